"""A coding CLI in the sandbox.

A CLI's folder holds settings and hooks that run when its owner next uses it, and the owner's own chats. So the agent
gets a folder of its own in that place, with copies of the settings. Only the login file is the real one, because a
token that is renewed in a copy would sign the owner out.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from bot.model.setting_types import Section
from bot.model.settings import Settings
from bot.ports.agents import Briefing
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.support import sandbox
from bot.support.secrets import without_publishing_tokens


class CliHome(Section):
    """Where a CLI keeps its files, and which variables it needs. docs/agents.md explains the keys."""

    folder: Annotated[list[str], Field(min_length=1)]
    logins: list[str] = []
    settings: list[str] = []
    variables: list[str] = []
    sandbox_environment: dict[str, str] = {}

    @property
    def path(self) -> Path:
        """The first choice of `folder` whose variables are set."""
        choices = [Path(os.path.expandvars(choice)).expanduser() for choice in self.folder]
        return next((choice for choice in choices if choice.is_absolute()), Path.home() / choices[-1])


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
    return [*folders, *(path for path in briefing.writable if path != briefing.order)]


def sandboxed(
    settings: Settings,
    home: CliHome,
    arguments: list[str],
    *,
    agent_dir: Path,
    cwd: Path,
    writable: Sequence[Path],
    readable: Sequence[Path] = (),
) -> list[str]:
    """The arguments that run the CLI in the sandbox. This agent's chats and copies are kept in `agent_dir`."""
    if not settings.sandbox:
        return arguments
    folder = home.path
    replaced = {folder: agent_dir / "folder"}
    replaced[folder].mkdir(mode=0o700, parents=True, exist_ok=True)
    shown = []
    for number, name in enumerate(home.settings):
        if (path := folder / Path(name).expanduser()).is_file():
            replaced[path] = copy = agent_dir / f"{number}-{path.name}"
            copy.unlink(missing_ok=True)
            copy.touch(0o600)
            copy.write_bytes(without_publishing_tokens(path.read_bytes()))
        else:
            shown.append(path)
    return sandbox.confine(
        settings,
        arguments,
        cwd=cwd,
        writable=writable,
        readable=[*readable, *shown],
        logins=[str(folder / Path(name).expanduser()) for name in home.logins],
        variables=home.variables,
        replaced=replaced,
    )
