"""Running git: in the bot's own folders, and in a clone that an agent may have used."""

import re
import shlex
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from bot.model.durations import HOUR
from bot.model.settings import Settings
from bot.support import sandbox
from bot.support.files import read_regular
from bot.support.programs import Finished, run
from bot.support.secrets import mask

LOCAL_SECONDS = 600
MAX_OUTPUT_BYTES = 128 * 1024**2

# Automatic maintenance would go on in the background, be killed with its parent, and leave locks behind.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
GIT = ("git", *(part for setting in _SETTINGS for part in ("-c", setting)))
BASE_ENV = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_DEFAULT_REF_FORMAT": "files"}
WITHOUT_USER_CONFIG = BASE_ENV | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
"""The user's own settings matter only for reaching the remote. Elsewhere they would change what git does and prints."""
LFS_FILTER = {
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.required": "true",
    # A checkout cannot reach the remote. The bot fetches the content afterwards.
    "lfs.skipdownloaderrors": "true",
}
GITLINK = "160000"
"""The mode of a tree entry that links to a submodule's commit."""
REGULAR_FILE = "100"
"""How the modes of regular files begin."""
COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
LOCAL_COMMITS = ("rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--branches", "refs/stash")
"""Followed by `--not` and what is safe elsewhere, this prints something if a clone holds commits of its own."""
_COMMAND_SECONDS = 2 * HOUR
_COMMAND_BYTES = 1024**2


class GitError(Exception):
    pass


async def git(*arguments: str | Path, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> Finished:
    """Only for folders that no agent has been in."""
    return await run(
        [*GIT, *arguments],
        deadline=LOCAL_SECONDS,
        cwd=Path("/"),
        env={**WITHOUT_USER_CONFIG, **(env or {})},
        stdin=stdin,
        keep=MAX_OUTPUT_BYTES,
    )


def update_arguments(mirror: Path) -> list[str | Path]:
    """Makes a checkout's `origin/*` the mirror's branches."""
    options = ("--quiet", "--prune", "--no-recurse-submodules", "--no-write-fetch-head")
    return ["fetch", *options, mirror, "+refs/heads/*:refs/remotes/origin/*"]


def as_lines(names: Sequence[str]) -> bytes:
    """For a command's standard input."""
    return "".join(f"{name}\n" for name in names).encode()


def required(finished: Finished, doing: str) -> Finished:
    if not finished.ok:
        raise GitError(mask(f"git could not {doing}: {finished.output}"))
    return finished


def fields(finished: Finished) -> Sequence[str]:
    """The output of a command that was given -z."""
    if finished.cut:
        raise GitError(f"git listed more than {MAX_OUTPUT_BYTES:,} bytes, which is too much to look at")
    return finished.text.split("\0")[:-1]


class TreeEntry(NamedTuple):
    mode: str
    type: str
    id: str
    path: str


def tree_entries(listed: Finished) -> list[TreeEntry]:
    """The output of `git ls-tree -z`."""
    return [TreeEntry(*re.split(r"[ \t]", entry, maxsplit=3)) for entry in fields(listed)]


def has_lfs() -> bool:
    return shutil.which("git-lfs") is not None


@dataclass(frozen=True, slots=True)
class Clone:
    """A checkout that an agent, `setup` or `check` may have used. Its git settings can then run any program."""

    settings: Settings
    root: Path
    mirrors: Path
    replaced: Mapping[Path, Path] = field(default_factory=dict)
    """In the sandbox, each of these folders is replaced by another."""
    subfolder: Path = Path()
    """Set for a submodule."""

    @property
    def path(self) -> Path:
        return self.root / self.subfolder

    @property
    def exists(self) -> bool:
        git_dir = self.path / ".git"
        return (git_dir / "HEAD").is_file() and not self.path.is_symlink() and not git_dir.is_symlink()

    @property
    def current_branch(self) -> str:
        """Empty if it is on none."""
        return self._read("HEAD").partition("ref: refs/heads/")[2]

    def submodule(self, path: str) -> Self:
        return replace(self, subfolder=self.subfolder / path)

    async def git(self, *arguments: str | Path, stdin: bytes = b"") -> Finished:
        folders = ("-C", self.path, f"--git-dir={self.path / '.git'}", f"--work-tree={self.path}")
        return await self.git_anywhere(*folders, *arguments, stdin=stdin)

    async def git_anywhere(self, *arguments: str | Path, stdin: bytes = b"") -> Finished:
        """With the same rights, but not tied to this repository."""
        command = self.git_command(*arguments)
        return await run(command, deadline=LOCAL_SECONDS, cwd=self.root, stdin=stdin, keep=MAX_OUTPUT_BYTES)

    def git_command(self, *arguments: str | Path) -> list[str]:
        variables = [f"{name}={value}" for name, value in WITHOUT_USER_CONFIG.items()]
        lfs = [part for key, value in LFS_FILTER.items() for part in ("-c", f"{key}={value}")] if has_lfs() else []
        command = ["env", *variables, *GIT, *lfs, *map(str, arguments)]
        has_preset = any(agent.is_preset for agent in self.settings.agents.by_role.values())
        # Only presets are sandboxed. Any other agent has the user's rights already, and gains nothing from plain git.
        return command if not has_preset and sandbox.unavailable() else self._confined(command)

    async def run(self, command: Sequence[str]) -> Finished:
        """The repository's `setup` or `check`."""
        finished = await run(
            self._confined(command), ends_with_bot=True, deadline=_COMMAND_SECONDS, cwd=self.root, keep=_COMMAND_BYTES
        )
        return replace(finished, program=command[0])

    async def commit_of(self, ref: str) -> str:
        """Empty if there is no such ref."""
        found = await self.git("rev-parse", "--quiet", "--verify", ref)
        return found.text.strip() if found.ok else ""

    async def tip_of(self, branch: str) -> str:
        """Git keeps it in a file until it packs its refs, and reading that saves starting a sandbox."""
        ref = f"refs/heads/{branch}"
        return tip if COMMIT_ID.fullmatch(tip := self._read(ref)) else await self.commit_of(ref)

    async def is_in(self, commit: str, history: str) -> bool:
        return (await self.git("merge-base", "--is-ancestor", commit, history)).ok

    async def update_from(self, mirror: Path) -> None:
        required(await self.git(*update_arguments(mirror)), "update a checkout")

    async def send(self, commit: str, receiving_git: Callable[..., Awaitable[Finished]]) -> bool:
        """False if this clone lacks the commit. The sender has only an agent's rights, and each object is checked."""
        if not self.exists or not COMMIT_ID.fullmatch(commit):
            return False
        sender = shlex.join(self.git_command("-c", "uploadpack.allowAnySHA1InWant=true", "upload-pack"))
        fetched = await receiving_git(
            *("-c", "fetch.fsckObjects=true", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head"),
            *("--no-recurse-submodules", f"--upload-pack={sender}", self.path / ".git", commit),
        )
        if not fetched.ok and not await self.commit_of(f"{commit}^{{commit}}"):
            return False
        required(fetched, "take the commit from the worktree")
        return True

    def _read(self, name: str) -> str:
        with suppress(OSError, ValueError):
            return read_regular(self.path / ".git" / name, 1000).decode().strip()
        return ""

    def _confined(self, command: Sequence[str]) -> list[str]:
        # The parent holds the requirement's other repositories, and is the one folder that no agent can swap.
        writable = [self.root.parent]
        return sandbox.confine(
            self.settings, command, cwd=self.root, writable=writable, readable=[self.mirrors], replaced=self.replaced
        )
