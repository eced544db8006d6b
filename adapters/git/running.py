"""Running git."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from bot.support.programs import Finished, run
from bot.support.secrets import mask

LOCAL_SECONDS = 600
MOST_BYTES = 128 * 1024**2

# Automatic upkeep would go on in the background, be killed with its parent, and leave locks behind.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
GIT = ("git", *(part for setting in _SETTINGS for part in ("-c", setting)))
QUIET = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
IMPERSONAL = QUIET | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
"""The user's own settings matter only for reaching the remote. Elsewhere they would change what git does and prints."""


class GitError(Exception):
    pass


async def git(*arguments: str | Path, env: Mapping[str, str] | None = None, stdin: str = "") -> Finished:
    """Only for folders that no agent has been in."""
    return await run(
        [*GIT, *arguments],
        deadline=LOCAL_SECONDS,
        cwd=Path("/"),
        env={**IMPERSONAL, **(env or {})},
        stdin=os.fsencode(stdin),
        keep=MOST_BYTES,
    )


def required(finished: Finished, doing: str) -> Finished:
    if not finished.ok:
        raise GitError(mask(f"git could not {doing}: {finished.output}"))
    return finished


def fields(finished: Finished) -> Sequence[str]:
    """The output of a command that was given -z."""
    if finished.cut:
        raise GitError(f"git listed more than {MOST_BYTES:,} bytes, which is too much to look at")
    return finished.text.split("\0")[:-1]
