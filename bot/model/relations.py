"""What ties a requirement to others: the card that it came from, urgent work, and parts."""

from typing import Literal

from msgspec import Struct

from bot.model.agents import Question
from bot.model.asks import AskKind, Confirmation
from bot.model.cards import Attachment, Person
from bot.model.events import Event
from bot.model.pictures import Picture
from bot.model.results import Part
from bot.model.stages import Phase

Urgency = Literal["", "first", "preempts"]


class Origin(Struct):
    """The requirement from whose card another was opened, as it stood then."""

    id: str
    url: str
    urgent: bool = False
    summary: str = ""
    drafts: list[str] = []
    attachments: list[Attachment] = []
    pictures: list[Picture] = []
    part: str = ""
    """For a part: the key under which the whole knows it."""


class NewCard(Struct):
    text: str
    requester: Person
    urgent: bool
    is_part: bool = False


class Branched(Event, kw_only=True):
    """Sent to a requirement by one that was opened from its card."""

    id: str
    url: str
    urgent: bool


class Hotfix(Event, kw_only=True):
    """Sent by an urgent requirement to the one that it interrupted, as its work moves."""

    id: str
    ended: Phase | Literal[""] = ""
    files: dict[str, list[str]] = {}
    patch: str = ""


class PartTerms(Event, kw_only=True):
    """Sent by the whole to one of its parts, whenever any of this changes."""

    part: Part
    whole: str
    """The summary of the whole."""
    repos: list[str]
    target: str
    start_at: float | None
    confirmation: Confirmation
    answers: list[Question]
    remarks: dict[str, str]
    instructions: list[tuple[str, Person]]
    """All that were given on the whole's card, each with its author."""
    after: list[str]
    """The ids of the parts that it follows."""
    may_start: bool
    paused: bool
    urgency: Urgency
    confidential: bool
    requester: Person | None = None


class PartCancelled(Event, kw_only=True):
    by: Person


class PartNews(Event, kw_only=True):
    """Sent by a part to the whole."""

    key: str
    id: str
    url: str
    phase: Phase
    merged: bool = False
    waits_for: AskKind | Literal["pause", ""] = ""


class PartOfWhole(Struct):
    """A part, as the whole knows it."""

    key: str
    part: Part
    id: str = ""
    """Empty until its card is open."""
    url: str = ""
    phase: Phase = "waiting"
    merged: bool = False
    waits_for: AskKind | Literal["pause", ""] = ""
    waived: bool = False
    """It is missing, and the requester has said what becomes of the parts that follow it."""
    terms: PartTerms | None = None
    """What was last sent to the part."""

    @property
    def finished(self) -> bool:
        return self.phase in ("done", "cancelled")

    @property
    def is_missing(self) -> bool:
        """It was cancelled, or accepted where the bot cannot see a merge, so the target may lack its work."""
        return self.finished and not (self.merged or self.waived)


class Relations(Struct):
    origin: Origin | None = None
    new_cards: dict[str, NewCard] = {}
    """The cards that are being opened from this one, by ticket."""
    hotfix: Hotfix | None = None
    """The urgent work that it is paused for."""
    default_targets: dict[str, str] = {}
    """By repository. Known only for work that interrupted other work."""
    overlaps: dict[str, list[str]] = {}
    """The files that other running requirements change too, by their id."""
    same_as: str = ""
    parts: list[PartOfWhole] = []
    has_parts_elsewhere: bool = False
    """The card's service would not open cards for the parts, so those are in the console."""
    terms: PartTerms | None = None
    """For a part: what the whole last told it."""
    told_whole: PartNews | None = None

    @property
    def parent(self) -> str | None:
        return self.origin.id if self.origin and self.origin.part else None

    @property
    def after(self) -> list[str]:
        return self.terms.after if self.terms else []
