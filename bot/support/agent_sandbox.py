"""A coding CLI in the sandbox, for every runtime that starts one.

A CLI's folder holds the owner's own chats, and settings and hooks that run when the owner next uses it. So the agent
gets a folder of its own in that place, with copies of the settings. Only a renewed login goes back to the owner.
"""

import asyncio
import json
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from bot.model.setting_types import Section
from bot.model.settings import Settings
from bot.ports.agents import Briefing
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.support import programs, sandbox
from bot.support.launcher.logins import LoginCopy
from bot.support.secrets import without_publishing_tokens
from bot.support.turns import Job

_OPENCODE_PLUGIN = Path(__file__).with_name("opencode_plugin.js")


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]


class CliHome(Section):
    """Where a CLI keeps its files, and which variables it needs. docs/agents.md explains the keys."""

    folder: Annotated[list[str], Field(min_length=1)]
    logins: list[str] = []
    settings: list[str] = []
    variables: list[str] = []
    named_variables: Pattern = ""
    environment: dict[str, str] = {}
    sandbox_environment: dict[str, str] = {}
    opencode_plugin: bool = False

    @property
    def path(self) -> Path:
        """The first choice of `folder` whose variables are set."""
        choices = [Path(os.path.expandvars(choice)).expanduser() for choice in self.folder]
        return next((choice for choice in choices if choice.is_absolute()), Path.home() / choices[-1])

    def paths(self, names: list[str]) -> list[Path]:
        return [self.path / Path(name).expanduser() for name in names]

    def find_in_settings(self, pattern: str) -> list[Any]:
        files = [path for path in self.paths(self.settings) if pattern and path.is_file()]
        return [found for path in files for found in re.findall(pattern, path.read_text(errors="replace"))]

    def with_environment(self, inherited: Mapping[str, str], settings: Settings) -> dict[str, str]:
        """The inherited variables, with those that the CLI needs."""
        environment = self.environment | dict(inherited)
        if settings.sandbox:
            environment |= self.sandbox_environment
        if self.opencode_plugin:
            environment["OPENCODE_CONFIG_CONTENT"] = _with_plugin(environment.get("OPENCODE_CONFIG_CONTENT") or "{}")
        return environment


@cache
def known_homes() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("cli_homes.toml").read_text("utf-8"))


def require_store_out_of_reach(host: Host) -> None:
    store = urlsplit(host.settings.store)
    if store.scheme.startswith("redis") and not host.secret("REDIS_PASSWORD") and not store.password:
        raise Refused(
            "agents share this machine's network, so they could read and change a Redis that has no password; "
            "give it one (requirepass) and set REDIS_PASSWORD"
        )


def writable_folders(briefing: Briefing) -> list[Path]:
    """Both the bot and the agent save a file by replacing it, which a mount of the file alone does not survive."""
    folders = [file.parent for file in (briefing.result, briefing.order) if file]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    return list(dict.fromkeys([*folders, *(path for path in briefing.writable if path != briefing.order)]))


@dataclass(frozen=True, slots=True)
class AgentSandbox:
    """With `sandbox = false` it changes nothing, and the agent uses the owner's folder."""

    settings: Settings
    home: CliHome
    agent_dir: Path
    """Holds this agent's chats, and its copies of the owner's files."""

    @property
    def folder(self) -> Path:
        """What the agent sees as the CLI's folder."""
        return self.agent_dir / "folder" if self.settings.sandbox else self.home.path

    def login_copies(self) -> list[tuple[str, str]]:
        """A login that lies deeper is mounted instead, since the agent could swap a folder on its path for a link."""
        copied = [path for path in self.home.paths(self.home.logins) if self._is_copied(path)]
        return [(str(path.resolve()), str(self.folder / path.name)) for path in copied]

    def command(
        self, arguments: list[str], cwd: Path, writable: Sequence[Path], readable: Sequence[Path] = ()
    ) -> list[str]:
        """Raises Refused if the program is missing, or the sandbox cannot run."""
        arguments = [programs.require(arguments[0], cwd), *arguments[1:]]
        if not self.settings.sandbox:
            return arguments
        home, replaced = self.home, {self.home.path: self.folder}
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shown = [_OPENCODE_PLUGIN] if home.opencode_plugin else []
        for number, path in enumerate(home.paths(home.settings)):
            # A CLI may save its settings by replacing the file, so a copy is mounted only where it has to be.
            copy = self.folder / path.name if path.parent == home.path else self.agent_dir / f"{number}-{path.name}"
            if path.is_dir():
                shown.append(path)
            elif _copy_settings(path, copy) and path.parent != home.path:
                replaced[path] = copy
        return sandbox.confine(
            self.settings,
            arguments,
            cwd=cwd,
            writable=writable,
            readable=[*readable, *shown],
            logins=[str(path) for path in home.paths(home.logins) if not self._is_copied(path)],
            variables=[*home.variables, *map(str, home.find_in_settings(home.named_variables))],
            replaced=replaced,
        )

    def add_to(self, job: Job) -> None:
        job["environment"] = self.home.with_environment(job["environment"], self.settings)
        job["logins"] = self.login_copies()
        job["wrapped"] = True

    def _is_copied(self, login: Path) -> bool:
        return self.settings.sandbox and login.parent == self.home.path and not login.is_dir()


@asynccontextmanager
async def outside_a_turn(
    settings: Settings, home: CliHome, arguments: list[str]
) -> AsyncIterator[tuple[list[str], Path]]:
    """For a short check: the command that runs the CLI in a throwaway sandbox, and an empty folder to run it in."""
    await asyncio.to_thread(sandbox.unavailable)  # Its first call runs a program.
    with tempfile.TemporaryDirectory(prefix="reqbot-check-", ignore_cleanup_errors=True) as name:
        (cwd := Path(name, "empty")).mkdir()
        box = AgentSandbox(settings, home, Path(name))
        command = box.command(arguments, cwd, writable=[cwd])
        logins = [LoginCopy(*paths) for paths in box.login_copies()]
        try:
            yield command, cwd
        finally:
            for login in logins:
                login.sync()


def _copy_settings(real: Path, copy: Path) -> bool:
    """Whatever the agent has left under the copy's name goes first. Returns whether the owner has such a file."""
    shutil.rmtree(copy, ignore_errors=True)
    copy.unlink(missing_ok=True)
    if real.is_file():
        copy.touch(0o600, exist_ok=False)
        copy.write_bytes(without_publishing_tokens(real.read_bytes()))
    return real.is_file()


def _with_plugin(config: str) -> str:
    try:
        given = json.loads(config)
        return json.dumps(given | {"plugin": [*given.get("plugin", []), _OPENCODE_PLUGIN.as_uri()]})
    except (ValueError, TypeError, AttributeError):
        raise Refused("OPENCODE_CONFIG_CONTENT has to be a JSON object, without comments") from None
