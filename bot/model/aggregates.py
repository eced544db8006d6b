"""Records that gather something from many requirements."""

from msgspec import Struct

from bot.model.cards import Person
from bot.model.events import Event


class Tally(Struct):
    """The figures of the requirements that were opened on one day (UTC)."""

    figures: dict[str, float] = {}


class Counted(Event, kw_only=True):
    figures: dict[str, float]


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
    """None once it is over."""
