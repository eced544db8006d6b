"""Running git: in the bot's own folders, in a clone that an agent has used, and against a remote."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bot.model.durations import HOUR
from bot.model.settings import Settings
from bot.ports.errors import Refused
from bot.support import sandbox
from bot.support.programs import Finished, run
from bot.support.secrets import mask

LOCAL_SECONDS = 600
MAX_OUTPUT_BYTES = 128 * 1024**2

# Automatic maintenance would go on in the background, be killed with its parent, and leave locks behind.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
GIT = ("git", *(part for setting in _SETTINGS for part in ("-c", setting)))
BASE_ENV = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
WITHOUT_USER_CONFIG = BASE_ENV | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
"""The user's own settings matter only for reaching the remote. Elsewhere they would change what git does and prints."""


class GitError(Exception):
    pass


async def git(*arguments: str | Path, env: Mapping[str, str] | None = None, stdin: str = "") -> Finished:
    """Only for folders that no agent has been in."""
    return await run(
        [*GIT, *arguments],
        deadline=LOCAL_SECONDS,
        cwd=Path("/"),
        env={**WITHOUT_USER_CONFIG, **(env or {})},
        stdin=os.fsencode(stdin),
        keep=MAX_OUTPUT_BYTES,
    )


def required(finished: Finished, doing: str) -> Finished:
    if not finished.ok:
        raise GitError(mask(f"git could not {doing}: {finished.output}"))
    return finished


def fields(finished: Finished) -> Sequence[str]:
    """The output of a command that was given -z."""
    if finished.cut:
        raise GitError(f"git listed more than {MAX_OUTPUT_BYTES:,} bytes, which is too much to look at")
    return finished.text.split("\0")[:-1]


_COMMAND_SECONDS = 2 * HOUR
_COMMAND_BYTES = 1024**2


@dataclass(frozen=True, slots=True)
class Clone:
    """A checkout that an agent, `setup` or `check` may have used. Its git settings can then run any program."""

    settings: Settings
    path: Path
    mirror: Path
    replaced: Mapping[Path, Path] = field(default_factory=dict)
    """Folders that another stands in for, in the sandbox."""

    async def git(self, *arguments: str | Path) -> Finished:
        command = self.git_command(f"--git-dir={self.path / '.git'}", f"--work-tree={self.path}", *arguments)
        return await run(command, deadline=LOCAL_SECONDS, cwd=self.path, keep=MAX_OUTPUT_BYTES)

    def git_command(self, *arguments: str | Path) -> list[str]:
        command = [
            "env",
            *(f"{name}={value}" for name, value in WITHOUT_USER_CONFIG.items()),
            *GIT,
            *map(str, arguments),
        ]
        agents = self.settings.agents.by_role.values()
        has_preset = any(agent.is_preset for agent in agents)
        # Other agents have the user's own rights, so plain git gives them nothing new.
        return command if not has_preset and sandbox.unavailable() else self._confined(command)

    async def run(self, command: Sequence[str]) -> Finished:
        """The repository's `setup` or `check`."""
        finished = await run(
            self._confined(command), ends_with_bot=True, deadline=_COMMAND_SECONDS, cwd=self.path, keep=_COMMAND_BYTES
        )
        return Finished(command[0], finished.status, finished.stdout, finished.stderr, finished.cut)

    async def commit_of(self, ref: str) -> str:
        """Empty if there is no such ref."""
        found = await self.git("rev-parse", "--quiet", "--verify", ref)
        return found.text.strip() if found.ok else ""

    async def is_in(self, commit: str, history: str) -> bool:
        return (await self.git("merge-base", "--is-ancestor", commit, history)).ok

    def _confined(self, command: Sequence[str]) -> list[str]:
        # The parent holds the requirement's other repositories, and is the one folder that no agent can swap.
        return sandbox.confine(
            self.settings,
            command,
            cwd=self.path,
            writable=[self.path.parent],
            readable=[self.mirror.parent],
            replaced=self.replaced,
        )


REMOTE = "reqbot-origin"
"""Not `origin`, so that the user's global settings for that name do not apply twice."""
NETWORK_SECONDS = 600
_OF_ORIGIN = re.compile(r"remote\.origin\.(url|pushurl|proxy|proxyauthmethod|uploadpack|receivepack|vcs)")
_OF_TRANSPORT = re.compile(r"(url|http|credential|ssh|protocol)\..+|core\.(sshcommand|gitproxy|askpass)")
# A stalled transfer would otherwise keep the mirror from everyone until the deadline.
_DEFAULTS = (("http.lowspeedlimit", "1"), ("http.lowspeedtime", "120"))


@dataclass(frozen=True, slots=True, repr=False)
class Origin:
    """Reaches the remote the way that the user's clone does. The clone is only read, and nothing is stored."""

    clone: Path
    settings: list[tuple[str, str]]

    @classmethod
    async def of(cls, clone: Path) -> Self:
        env = BASE_ENV | {"GIT_CEILING_DIRECTORIES": str(clone.resolve().parent)}
        listed = await run(
            ["git", "-C", clone, "config", "-z", "-l"], deadline=LOCAL_SECONDS, env=env, keep=MAX_OUTPUT_BYTES
        )
        entries = (entry.partition("\n") for entry in os.fsdecode(listed.stdout).split("\0")[:-1])
        settings = [(key, value if has_value else "true") for key, has_value, value in entries]
        if "remote.origin.url" in dict(settings):
            return cls(clone, settings)
        found = await run(["git", "-C", clone, "rev-parse", "--git-dir"], deadline=LOCAL_SECONDS, env=env)
        if found.ok:
            raise Refused(f"the clone {clone} has no remote named origin; add one with `git remote add origin URL`")
        raise Refused(f"cannot use {clone} as a clone ({found.output}); set `path` to the top folder of a git clone")

    @property
    def identity(self) -> dict[str, str]:
        """Who commits. Agents may have no home folder to read it from."""
        known = dict(self.settings)
        defaults = {"user.name": "reqbot", "user.email": "reqbot@localhost"}
        return {key: known.get(key) or default for key, default in defaults.items()}

    async def git(
        self, git_dir: Path, *arguments: str, env: Mapping[str, str] | None = None, deadline: float = NETWORK_SECONDS
    ) -> Finished:
        """It runs in the clone's folder, where a relative URL, key or certificate means what it does to the user."""
        passed = self._transport_config()
        variables = {**BASE_ENV, **(env or {}), "GIT_CONFIG_COUNT": str(len(passed))}
        for index, (key, value) in enumerate(passed):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        command = [*GIT, f"--git-dir={git_dir}", *arguments]
        return await run(command, deadline=deadline, cwd=self.clone, env=variables, keep=MAX_OUTPUT_BYTES)

    def _transport_config(self) -> list[tuple[str, str]]:
        """Global settings are among them, since some apply only inside the clone. An empty value restarts a list,
        which keeps git from adding these to the global ones that it reads for itself."""
        lists = ["credential.helper", "push.pushoption"]
        lists += [key for key, _ in self.settings if key.startswith("http.") and key.endswith(".extraheader")]
        passed = [*_DEFAULTS, *((key, "") for key in lists)]
        for key, value in self.settings:
            if own := _OF_ORIGIN.fullmatch(key):
                passed.append((f"remote.{REMOTE}.{own[1]}", value))
            elif _OF_TRANSPORT.fullmatch(key):
                passed.append((key, value))
        return passed
