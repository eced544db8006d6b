"""What is wrong, who has been told of it, and what people can do about being told."""

from typing import Literal

from msgspec import Struct

from bot.model import addresses
from bot.model.cards import CardRef, Message, Person
from bot.model.events import Event
from bot.model.problem import NOTICES, Problem, ProblemKind

News = Literal["appeared", "changed", "flapping", "settled", "cleared"]


class Sighting(Struct):
    """A problem as one machine has it."""

    problem: Problem
    cause: str
    """The same for contents that differ only in times, counters and ids."""
    waiting: int = 0


class Alert(Struct):
    """One kind of problem with one subject. It outlives the problem for a while, so that a return is recognised."""

    id: str
    kind: ProblemKind
    subject: str
    since: float
    sightings: dict[str, Sighting] = {}
    """By machine. The last one stays after the problem has ended."""
    ended: float | None = None
    stirred: float = 0
    """When it last came, went or changed."""
    turns: list[tuple[float, str]] = []
    """When it lately came or changed, and to which cause."""
    flapping: bool = False
    hidden: bool = False
    retired: bool = False
    """It ended only because its machine was given up."""
    paged: int = 0
    """How many of the on-call people are to know."""
    paged_at: float = 0
    posts: list[CardRef] = []
    """The latest that told of it, where it can be answered."""
    looked_at: float = 0
    """When those were last read for answers that were never delivered."""
    acknowledged_by: Person | None = None
    silenced_until: float | None = None

    @property
    def open(self) -> bool:
        return self.ended is None or self.flapping

    @property
    def problem(self) -> Problem:
        return next(iter(self.sightings.values())).problem

    @property
    def causes(self) -> list[str]:
        return sorted({sighting.cause for sighting in self.sightings.values()})

    @property
    def waiting(self) -> int:
        return sum(sighting.waiting for sighting in self.sightings.values())

    @property
    def pages(self) -> bool:
        return self.kind not in NOTICES


class Told(Struct):
    causes: list[str]
    flapping: bool


class Listener(Struct):
    """What one destination knows, once it has taken the message that is on its way."""

    knows: dict[str, Told] = {}
    """By alert."""
    ticket: str = ""
    """Of the message that it has not taken yet."""
    about: list[str] = []
    """The alerts in that message."""
    service: str = ""
    """The chat where that message can be answered."""
    place: str = ""
    gathering_until: float | None = None


class Board(Struct):
    alerts: dict[str, Alert] = {}
    listeners: dict[str, Listener] = {}
    posts: dict[str, list[str]] = {}
    """The alerts in each recent post, by its link's address."""
    last_alert: int = 0
    last_message: int = 0
    due: float | None = None


class Standing(Struct):
    """A problem that stands, for the console, the command line and metrics."""

    id: str
    kind: ProblemKind
    subject: str
    content: str
    machines: list[str]
    since: float
    waiting: int
    acknowledged_by: Person | None
    silenced_until: float | None
    message: Message
    flapping: bool = False
    hidden: bool = False
    """It follows from another, so nobody is told of it."""


class AlertCommand(Event, kw_only=True):
    by: Person

    @property
    def address(self) -> str:
        return addresses.ALERTS


class Acknowledge(AlertCommand, kw_only=True):
    which: str = ""
    """An alert's id or subject; empty for all."""
    card: CardRef | None = None
    """Where to answer."""


class Silence(AlertCommand, kw_only=True):
    which: str = ""
    seconds: float | None = None
    """Zero ends a silence. None where no time could be read, which is answered with the way to write one."""
    card: CardRef | None = None


class TestAlert(AlertCommand, kw_only=True):
    __test__ = False  # pytest would collect it by its name
