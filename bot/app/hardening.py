"""Keeps the bot's secrets from the agents that run as the same user."""

import ctypes
import os
import resource
import sys

from bot.app.errors import Mistake

_PR_SET_DUMPABLE = 4


def make_undumpable() -> None:
    """Other processes of this user can then read neither its memory nor its first environment."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def refuse_agents() -> None:
    if any(name in os.environ for name in ("REQBOT_STEP", "REQBOT_AGENT", "PASEO_AGENT_ID")):
        raise Mistake("this command acts in a person's name, so an agent may not run it; use a terminal of your own")
