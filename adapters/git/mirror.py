"""The bot's copy of a remote. Checkouts borrow its objects, so none is ever deleted. It holds no URL or credential."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

from adapters.git.commands import NETWORK_SECONDS, REMOTE, Origin, git, required
from adapters.git.folders import Scratch, move_into_place, remove_locks
from bot.model.settings import Repo
from bot.ports.errors import Refused

_SETTINGS = """\
[gc]
\tauto = 0
\tpruneExpire = never
[receive]
\thideRefs = refs
"""
_FETCH = (
    *("fetch", "--quiet", "--prune", "--no-write-fetch-head", "--no-recurse-submodules", REMOTE),
    *("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"),
)
_CHECKOUT_SETTINGS = {
    "remote.origin.pushurl": "/dev/null/only-reqbot-pushes",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "checkout.workers": "0",
}
_MAX_PACKS = 50
_FIRST_FETCH_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Fetched:
    origin: Origin
    heads: dict[str, str]
    """Each branch's commit."""
    default: str
    """The repository's `target`, or else the remote's default branch."""

    def target(self, named: str = "") -> str:
        target = named or self.default
        if target in self.heads:
            return target
        if not self.heads:
            raise Refused(f"the origin of {self.origin.clone} has no commits; push a first one")
        fault = f"has no branch {target}" if target else "names no default branch"
        raise Refused(f"the origin of {self.origin.clone} {fault}; push it, or set `target` to a branch that it has")


class Mirror:
    def __init__(self, path: Path, scratch: Scratch) -> None:
        self.path, self._scratch = path, scratch
        self._lock = asyncio.Lock()
        self._begun = 0
        self._latest: tuple[int, Repo, Fetched] | None = None

    async def fetch(self, repo: Repo) -> Fetched:
        """Callers that wait together share the next fetch."""
        begun_before = self._begun
        async with self._lock:
            if not (self._latest and self._latest[0] > begun_before and self._latest[1] == repo):
                self._begun += 1
                self._latest = self._begun, repo, await self._fetch(repo)
            return self._latest[2]

    async def latest(self, repo: Repo) -> Fetched:
        return self._latest[2] if self._latest and self._latest[1] == repo else await self.fetch(repo)

    async def check_out(self, fetched: Fetched, folder: Path, start: str, branch: str) -> None:
        """Make a new clone with `branch` at the remote's branch `start`."""
        settings = [f"--config={key}={value}" for key, value in (_CHECKOUT_SETTINGS | fetched.origin.identity).items()]
        cloned = await git("clone", "--quiet", "--shared", "--no-checkout", "--template=", *settings, self.path, folder)
        required(cloned, "clone the mirror")
        switched = await git("-C", folder, "checkout", "--quiet", "--no-track", "-B", branch, fetched.heads[start])
        required(switched, f"check out {start}")

    async def repack(self) -> None:
        """Every large fetch adds a pack, and many packs slow git down."""
        async with self._lock:
            if len(list(self.path.glob("objects/pack/*.pack"))) > _MAX_PACKS:
                required(await git(f"--git-dir={self.path}", "repack", "-adq", "--keep-unreachable"), "repack")

    async def _fetch(self, repo: Repo) -> Fetched:
        origin = await Origin.of(repo.path)
        if not self.path.exists():
            await self._create(origin)
        _, default = await asyncio.gather(self._download(origin), self._default(repo, origin))
        listed = await git(
            f"--git-dir={self.path}", "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"
        )
        heads = dict(line.split(" ") for line in required(listed, "list branches").text.split("\n")[:-1])
        # A remote that was made with `git init --bare` may point at a branch that nobody ever pushed.
        return Fetched(origin, heads, default or next((name for name in ("main", "master") if name in heads), ""))

    async def _download(self, origin: Origin) -> None:
        deadline = NETWORK_SECONDS if self._latest else _FIRST_FETCH_SECONDS
        done = await origin.git(self.path, *_FETCH, deadline=deadline)
        if not done.ok and remove_locks(self.path):
            done = await origin.git(self.path, *_FETCH, deadline=deadline)
        required(done, f"fetch from the origin of {origin.clone}")

    async def _default(self, repo: Repo, origin: Origin) -> str:
        if repo.target:
            return repo.target
        listed = await origin.git(self.path, "ls-remote", "--symref", REMOTE, "HEAD")
        required(listed, f"reach the origin of {origin.clone}")
        return found[1] if (found := re.search(r"^ref: refs/heads/(.+)\tHEAD$", listed.text, re.MULTILINE)) else ""

    async def _create(self, origin: Origin) -> None:
        hashes = f"--object-format={dict(origin.settings).get('extensions.objectformat', 'sha1')}"
        async with self._scratch.folder() as folder:
            made = folder / "mirror"
            required(await git("init", "--bare", "--template=", "-b", "reqbot", hashes, made), "make the mirror")
            with (made / "config").open("a") as config:
                config.write(_SETTINGS)
            move_into_place(made, self.path)
