"""A preset in the sandbox.

A CLI's folder holds settings and hooks that run when its owner next uses it, and the owner's own chats. So the agent
gets a folder of its own in that place, with copies of the settings. Only the login file is the real one, because a
token that is renewed in a copy would sign the owner out.
"""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from adapters.command.presets import Preset
from bot.model.settings import Settings
from bot.ports.errors import Refused
from bot.support import sandbox

# Such as those given to MCP servers. The model vendor's own key has to stay.
_PUBLISHING_TOKENS = re.compile(rb"\b(?:glpat-|gh[opsu]_|github_pat_|xox[abeprs]-|xapp-)[\w.-]{10,}")


def require_store_out_of_reach(settings: Settings, redis_password: str) -> None:
    store = urlsplit(settings.store)
    if store.scheme.startswith("redis") and not redis_password and not store.password:
        raise Refused(
            "agents share this machine's network, so they could read and change a Redis that has no password; "
            "give it one (requirepass) and set REDIS_PASSWORD"
        )


def confined(
    settings: Settings,
    preset: Preset,
    arguments: list[str],
    *,
    own: Path,
    cwd: Path,
    writable: list[Path],
    readable: list[Path],
) -> list[str]:
    """`own` is where this agent's chat and copies are kept."""
    if not settings.sandbox:
        return arguments
    folder = _folder(preset)
    replaced = {folder: own / "folder"}
    replaced[folder].mkdir(mode=0o700, parents=True, exist_ok=True)
    shown = []
    for number, name in enumerate(preset.settings):
        if (path := folder / Path(name).expanduser()).is_file():
            replaced[path] = copy = own / f"{number}-{path.name}"
            copy.unlink(missing_ok=True)
            copy.touch(0o600)
            copy.write_bytes(_PUBLISHING_TOKENS.sub(b"withheld", path.read_bytes()))
        else:
            shown.append(path)
    return sandbox.confine(
        settings,
        arguments,
        cwd=cwd,
        writable=writable,
        readable=[*readable, *shown],
        logins=[str(folder / Path(name).expanduser()) for name in preset.logins],
        variables=preset.variables,
        replaced=replaced,
    )


def _folder(preset: Preset) -> Path:
    """The first choice whose variables are set."""
    choices = [Path(os.path.expandvars(choice)).expanduser() for choice in preset.folder]
    return next((choice for choice in choices if choice.is_absolute()), Path.home() / choices[-1])
