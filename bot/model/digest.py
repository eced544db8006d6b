"""The day's digest: what was delivered and merged, what waits, and what was spent."""

from msgspec import Struct

from bot.model.cards import CardRef, Person
from bot.model.effects import Effect
from bot.model.outcomes import Outcome
from bot.model.overview import StopKind
from bot.model.spending import Amount


class DigestRow(Struct):
    id: str
    title: str = ""
    """Empty where the reader may not see it."""
    url: str = ""
    stop_kind: StopKind | None = None
    waiting_for: list[Person] = []
    waiting_since: float | None = None


class DigestList(Struct):
    count: int = 0
    rows: list[DigestRow] = []
    """The first few."""


class Digest(Struct):
    day: str
    at: float
    delivered: DigestList
    merged: DigestList
    waiting: DigestList
    stopped: DigestList
    spent: Amount
    queued: int = 0
    """How many wait for a slot, a quota, the day's budget or the end of an outage."""

    @property
    def is_empty(self) -> bool:
        lists = self.delivered, self.merged, self.waiting, self.stopped
        return not (self.spent.turns or self.queued or any(each.count for each in lists))


class ReadDigest(Effect, kw_only=True):
    """Outcome: DigestRead. Rules see one record at a time, so the engine gathers this from the store's lists."""

    day: str
    card: CardRef | None = None
    """Where someone asked for it. None for the daily one."""

    @property
    def lane(self) -> str:
        return "digest"


class DigestRead(Outcome, kw_only=True):
    digest: Digest
    card: CardRef | None = None
