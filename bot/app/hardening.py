"""Keeps the bot's secrets from the agents that run as the same user."""

import ctypes
import os
import resource
import sys
from pathlib import Path

from bot.app.errors import Mistake

_PR_SET_DUMPABLE = 4
_ENVIRONMENT_BOUNDS = slice(47, 49)
"""Among the fields of /proc/self/stat that follow the program's name."""


def make_undumpable() -> None:
    """Other processes of this user can then read neither its memory nor its first environment."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def wipe_taken_variables() -> None:
    """Root can still read the first environment, in which a variable stays after it has been removed."""
    if sys.platform == "linux":
        at, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[_ENVIRONMENT_BOUNDS])
        for entry in ctypes.string_at(at, end - at).split(b"\0"):
            if entry.partition(b"=")[0] not in os.environb:
                ctypes.memset(at, 0, len(entry))
            at += len(entry) + 1


def refuse_agents() -> None:
    if any(name in os.environ for name in ("REQBOT_STEP", "REQBOT_AGENT", "PASEO_AGENT_ID")):
        raise Mistake("this command acts in a person's name, so an agent may not run it; use a terminal of your own")
