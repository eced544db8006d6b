"""Something wrong with a machine or a service."""

from typing import Literal

from msgspec import Struct

from bot.model import addresses
from bot.model.events import Event

ProblemKind = Literal[
    "check",  # an entry of health.checks
    "runtime",  # unreachable, refusing our password, or unable to start agents
    "login",
    "quota",
    "quota_low",
    "service",  # a chat, a tracker or a forge
    "token_expiry",
    "disk",
    "store",
    "settings",
    "setup",  # a repository's copy files or setup command
    "effect",
    "stalled",
    "rule",
    "machine",
    "pictures",  # a service refuses them
    "budget",  # the day's cap on spending
]
NOTICES: tuple[ProblemKind, ...] = ("quota_low", "token_expiry")
"""Warnings of what is coming. They page nobody."""
Ending = Literal["cured", "retired", "replaced"]
"""With the last two nothing was cured: its machine was given up, or its agent was taken out of the settings."""
Source = Literal["probe", "work"]

ALL_TURNS = "*"


def runtime_scope(runtime: str) -> str:
    return f"runtime:{runtime}"


class Problem(Struct, frozen=True):
    kind: ProblemKind
    subject: str
    """What people call the broken part: a check's name, `paseo`, an agent's label, `slack`, a requirement's id."""
    content: str
    """The cause, in the words of whatever failed."""
    blocks: str = ""
    """Whose turns wait: ALL_TURNS, a `runtime_scope`, an agent's key, or nobody's."""
    until: float | None = None
    """When it ends by itself."""
    cure: str = ""
    """The key of a message that says what to do, where the kind's own is too vague. It gets `subject` and `machine`."""
    used: float | None = None
    """For `quota_low`: the share of the window that is spent, from 0 to 1."""
    resets_at: float | None = None
    """For `quota`: when it returns, if that is known. `until` is later by a margin, or else the next try."""
    requirements: tuple[str, ...] = ()
    """Requirements that it holds up outside the scheduler, such as by an effect that keeps failing."""


class ProblemSeen(Event, kw_only=True):
    """Sent to the scheduler, which holds the work that it blocks and passes it on to the alerts."""

    problem: Problem
    machine: str
    source: Source = "probe"
    waiting: int = 0
    """How many requirements it holds; the scheduler fills this in."""

    @property
    def address(self) -> str:
        return addresses.SCHEDULER


class ProblemGone(Event, kw_only=True):
    """A source withdraws only what it reported itself. The alerts hear of it once no source is left."""

    kind: ProblemKind
    subject: str
    machine: str
    source: Source = "probe"
    waiting: int = 0
    ending: Ending = "cured"

    @property
    def address(self) -> str:
        return addresses.SCHEDULER
