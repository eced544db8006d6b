"""Records that gather something from many requirements."""

from msgspec import Struct, field

from bot.model.cards import Person
from bot.model.events import Event
from bot.model.spending import Amount

LISTED_IDS = 50
COSTLIEST = 10


class DayActivity(Struct):
    """What happened on one day, whenever its requirements were opened. Its size is bounded."""

    spent: Amount = Amount()
    costliest: dict[str, Amount] = {}
    """The totals so far of the costliest requirements that had a turn on that day."""
    delivered: int = 0
    delivered_ids: list[str] = []
    """The first `LISTED_IDS` of them."""
    merged: int = 0
    merged_ids: list[str] = []


class Tally(Struct):
    """One day in `timezone`."""

    figures: dict[str, float] = {}
    """Sums over the whole life of the requirements that were opened on that day."""
    activity: DayActivity = field(default_factory=DayActivity)


class Counted(Event, kw_only=True):
    """Adds to a day's tally."""

    figures: dict[str, float] = {}
    activity: DayActivity | None = None


class ChangedFiles(Struct):
    """The files that each running requirement writes."""

    files: dict[str, dict[str, list[str]]] = {}
    told: list[tuple[str, str]] = []


class FilesChanged(Event, kw_only=True):
    requirement: str
    files: dict[str, list[str]]
    """By repository. Empty once it no longer runs."""


class Overlaps(Event, kw_only=True):
    other: str
    files: list[str]


class LongWait(Struct):
    id: str
    title: str
    url: str
    since: float
    who: list[Person]
    kind: str


class Overdue(Struct):
    waits: dict[str, LongWait] = {}
    tell_at: float | None = None
    told_at: float = 0


class WaitsLong(Event, kw_only=True):
    requirement: str
    wait: LongWait | None
    """None once the wait is over."""
