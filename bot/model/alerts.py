"""The record of alerts: what is wrong, and who has been told. Also the events that acknowledge and silence them."""

from typing import Literal

from msgspec import Struct

from bot.model import addresses
from bot.model.cards import CardRef, Message, Person
from bot.model.events import Event
from bot.model.problem import NOTICES, Ending, Problem, ProblemKind

News = Literal["appeared", "changed", "flapping", "settled", "cleared"]


class Occurrence(Struct):
    """A problem on one machine."""

    problem: Problem
    cause: str
    """A fingerprint, which is the same for errors that differ only in times, counters and ids."""
    waiting: int = 0


class Alert(Struct):
    """One kind of problem with one subject. It outlives the problem for a while, so that a return is recognised."""

    id: str
    kind: ProblemKind
    subject: str
    since: float
    occurrences: dict[str, Occurrence] = {}
    """By machine. The last one stays after the problem has ended."""
    ended: float | None = None
    changed_at: float = 0
    """When it last came, went or changed."""
    changes: list[tuple[float, str]] = []
    """When it lately came or changed, and to which cause."""
    flapping: bool = False
    hidden: bool = False
    ending: Ending = "cured"
    paged: int = 0
    """How many of the on-call people are to know."""
    paged_at: float = 0
    posts: list[CardRef] = []
    """The latest chat posts about it. A reply to one of them acknowledges it."""
    posts_read_at: float = 0
    """When those posts were last read, to find replies that the chat never delivered."""
    acknowledged_by: Person | None = None
    silenced_until: float | None = None

    @property
    def open(self) -> bool:
        return self.ended is None or self.flapping

    @property
    def problem(self) -> Problem:
        return next(iter(self.occurrences.values())).problem

    @property
    def machines(self) -> list[str]:
        """Empty for a problem that belongs to no machine, such as the day's budget."""
        return [machine for machine in self.occurrences if machine]

    @property
    def causes(self) -> list[str]:
        return sorted({occurrence.cause for occurrence in self.occurrences.values()})

    @property
    def waiting(self) -> int:
        return sum(occurrence.waiting for occurrence in self.occurrences.values())

    @property
    def pages(self) -> bool:
        return self.kind not in NOTICES

    @property
    def ends_by_itself(self) -> bool:
        return all(occurrence.problem.until for occurrence in self.occurrences.values())


class LastSent(Struct):
    """What one destination was last told about an alert."""

    causes: list[str]
    flapping: bool


class DestinationState(Struct):
    """What one channel, notifier or person has been sent, including the message that is on its way."""

    sent: dict[str, LastSent] = {}
    """By alert."""
    ticket: str = ""
    """Identifies the message that is on its way. Empty when there is none."""
    about: list[str] = []
    """The alerts in that message."""
    service: str = ""
    """The chat where that message can be answered."""
    place: str = ""
    batch_until: float | None = None


class AlertState(Struct):
    alerts: dict[str, Alert] = {}
    destinations: dict[str, DestinationState] = {}
    posts: dict[str, list[str]] = {}
    """The alerts in each recent post, by its link's address."""
    last_alert: int = 0
    last_message: int = 0
    due: float | None = None


class OpenAlert(Struct):
    """An open alert, for the console, the command line and metrics."""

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
    """It is a symptom of another alert, so nobody is told of it."""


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
