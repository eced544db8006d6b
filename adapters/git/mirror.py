"""The bot's copy of a remote. Checkouts borrow its objects, so none is ever deleted. It holds no URL or credential."""

import asyncio
import hashlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cachetools import LRUCache

from adapters.git.commands import fields, git, required
from adapters.git.folders import Scratch, move_into_place, remove_locks
from adapters.git.origin import NETWORK_SECONDS, REMOTE, Origin, config_entries
from bot.model.settings import Repo
from bot.ports.errors import Refused
from bot.support.programs import Finished

_SETTINGS = """\
[gc]
\tauto = 0
\tpruneExpire = never
[receive]
\thideRefs = refs
"""
_FETCH = ("fetch", "--quiet", "--prune", "--no-write-fetch-head", "--no-recurse-submodules", REMOTE)
_EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_CHECKOUT_SETTINGS = {
    "remote.origin.pushurl": "/dev/null/only-reqbot-pushes",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "checkout.workers": "0",
}
_MAX_OBJECT_FILES = 50
_MAX_ANSWERS = 100
_FIRST_FETCH_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Fetched:
    mirror: "Mirror"
    repo: Repo
    origin: Origin
    heads: dict[str, str]
    """Each branch's commit."""
    default: str
    """The repository's `target`, or else the remote's default branch."""

    def target(self, wanted: str = "", *, exactly: bool = False) -> str:
        """The default stands in for a branch that is gone, as after a rename or a corrected setting."""
        target = wanted if wanted and (exactly or wanted in self.heads) else self.default
        if target in self.heads:
            return target
        if not self.heads:
            raise Refused(f"the origin of {self.origin.clone} has no commits; push a first one")
        fault = f"has no branch {target}" if target else "names no default branch"
        raise Refused(f"the origin of {self.origin.clone} {fault}; push it, or set `target` to a branch that it has")

    def source(self, target: str) -> "Source":
        return Source(self.mirror, self.origin, self.heads[target])


class Mirror:
    def __init__(self, path: Path, scratch: Scratch) -> None:
        self.path, self.scratch = path, scratch
        self._lock = asyncio.Lock()
        self._latest: Fetched | None = None
        self._latest_began = 0.0
        self._submodules: dict[str, Mirror] = {}
        self._answers: LRUCache[tuple[str, ...], Finished] = LRUCache(_MAX_ANSWERS)

    async def git(self, *arguments: str | Path, stdin: bytes = b"") -> Finished:
        return await git(f"--git-dir={self.path}", *arguments, stdin=stdin)

    async def cached_git(self, *arguments: str) -> Finished:
        """For a small question about fetched commits, named by id. They never change, so the answer is kept."""
        if not (answer := self._answers.get(arguments)):
            answer = await self.git(*arguments)
            if answer.status in (0, 1, 128):
                self._answers[arguments] = answer
        return answer

    async def fetch(self, repo: Repo) -> Fetched:
        """A fetch that began after this call is as good as its own, so callers that wait together share one."""
        called = time.monotonic()
        async with self._lock:
            if not (self._latest and self._latest.repo == repo and self._latest_began > called):
                began = time.monotonic()
                self._latest = await self._fetch(repo)
                self._latest_began = began
            return self._latest

    async def latest(self, repo: Repo) -> Fetched:
        """Fetches only the first time, and after the repository's settings have changed."""
        return self._latest if self._latest and self._latest.repo == repo else await self.fetch(repo)

    def of_submodule(self, origin: Origin) -> "Mirror":
        name = hashlib.sha256(origin.get("remote.origin.url").encode()).hexdigest()[:16]
        return self._submodules.setdefault(name, Mirror(self.path / "modules" / f"{name}.git", self.scratch))

    async def fetch_commit(self, origin: Origin, commit: str) -> Finished:
        """Fetches all branches, and that commit if none holds it. Returns how fetching the branches went."""
        async with self._lock:
            await self._create(origin)
            done = await self._download(origin)
            if done.ok and not await self.has(commit):
                await origin.git(self.path, *_FETCH, f"{commit}:refs/pinned/{commit}")
            return done

    async def has(self, commit: str) -> bool:
        return (await self.git("cat-file", "-e", f"{commit}^{{commit}}")).ok

    async def is_in(self, commit: str, history: str) -> bool:
        return commit == history or (await self.git("merge-base", "--is-ancestor", commit, history)).ok

    async def config_file(self, commit: str, name: str) -> list[tuple[str, str]]:
        """The entries of a file such as .gitmodules; none if it is missing."""
        return config_entries(await self.cached_git("config", "-z", "--list", f"--blob={commit}:{name}"))

    async def read_file(self, commit: str, paths: Sequence[str]) -> bytes:
        """The first of these regular files that the commit has, in any letter case. Empty files do not count."""
        # Unlike ls-tree, grep can ignore the case of paths, and need not list the whole tree. It leaves links out.
        patterns = (f":(icase,literal){path}" for path in paths)
        listed = await self.cached_git("grep", "--files-with-matches", "-z", "", commit, "--", *patterns)
        files = {name.lower(): name for name in fields(listed)}
        for path in paths:
            if name := files.get(f"{commit}:{path}".lower()):
                return required(await self.git("cat-file", "blob", name), "read a file").stdout
        return b""

    def clone_arguments(self, origin: Origin, folder: Path) -> list[str | Path]:
        settings = [f"--config={key}={value}" for key, value in (_CHECKOUT_SETTINGS | origin.identity).items()]
        return ["clone", "--quiet", "--shared", "--no-checkout", "--template=", *settings, self.path, folder]

    async def repack(self) -> None:
        """Each fetch adds files for objects and branches, which waste room and slow git down. No object is dropped."""
        async with self._lock:
            if len([*self.path.glob("objects/??/*"), *self.path.glob("objects/pack/*.pack")]) > _MAX_OBJECT_FILES:
                required(await self.git("repack", "-dq", "--geometric=2"), "repack")
                remove_locks(self.path)
                required(await self.git("pack-refs", "--all"), "repack")

    async def _fetch(self, repo: Repo) -> Fetched:
        origin = await Origin.of(repo.path)
        await self._create(origin)
        downloaded, default = await asyncio.gather(self._download(origin), self._default(repo, origin))
        required(downloaded, f"fetch from the origin of {origin.clone}")
        listed = await self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        heads = dict(line.split(" ") for line in required(listed, "list branches").text.split("\n")[:-1])
        # A remote that was made with `git init --bare` may point at a branch that nobody ever pushed.
        default = default or next((name for name in ("main", "master") if name in heads), "")
        return Fetched(self, repo, origin, heads, default)

    async def _download(self, origin: Origin) -> Finished:
        deadline = NETWORK_SECONDS if self._latest else _FIRST_FETCH_SECONDS
        done = await origin.git(self.path, *_FETCH, *_EVERYTHING, deadline=deadline)
        if not done.ok and remove_locks(self.path):
            done = await origin.git(self.path, *_FETCH, *_EVERYTHING, deadline=deadline)
        return done

    async def _default(self, repo: Repo, origin: Origin) -> str:
        if repo.target:
            return repo.target
        listed = await origin.git(self.path, "ls-remote", "--symref", REMOTE, "HEAD")
        required(listed, f"fetch from the origin of {origin.clone}")
        return found[1] if (found := re.search(r"^ref: refs/heads/(.+)\tHEAD$", listed.text, re.MULTILINE)) else ""

    async def _create(self, origin: Origin) -> None:
        if self.path.exists():
            return
        hashes = f"--object-format={origin.get('extensions.objectformat') or 'sha1'}"
        async with self.scratch.folder() as folder:
            made = folder / "mirror"
            required(await git("init", "--bare", "--template=", "-b", "reqbot", hashes, made), "make the mirror")
            with (made / "config").open("a") as config:
                config.write(_SETTINGS)
            move_into_place(made, self.path)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a checkout gets its submodules and LFS content."""

    mirror: Mirror
    origin: Origin
    commit: str
    """The target's. The bot fetches with its own credentials, so only addresses in this commit are used."""
