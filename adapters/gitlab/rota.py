"""Which cards and drafts to read next, when there are more than a poll's calls can cover."""

from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeVar

from bot.model.durations import MINUTE
from bot.support.pacing import between_reads

BLIND_SECONDS = MINUTE + 10
"""A note moves `updated_at` only if that is over a minute old, so for this long only the notes themselves tell."""
_QUIET_CALLS_A_MINUTE = 60
"""For all quiet cards and drafts together, however short `poll` is."""
_BURST_SECONDS = 15


@dataclass(kw_only=True)
class Watch:
    place: str
    calls: int = 1
    """What a read costs when nothing is new."""
    active_at: float = 0
    read_at: float = 0
    longest_wait: float = 30 * MINUTE
    owed_since: float | None = None
    """The `updated_at` with which GitLab listed it, until it has been read."""
    changed: bool = False
    """That `updated_at` was news."""
    updated_at: float = 0
    failure: Exception | None = None

    def listed(self, updated_at: float, now: float) -> None:
        self.owed_since = self.owed_since or updated_at
        if updated_at != self.updated_at:
            self.updated_at, self.changed, self.active_at = updated_at, True, now

    def is_hot(self, now: float) -> bool:
        return self.owed_since is not None or now - self.active_at < BLIND_SECONDS

    def lateness(self, now: float, poll: float) -> float:
        """1 when it falls due."""
        wait = poll if self.is_hot(now) else between_reads(now - self.active_at, poll, self.longest_wait)
        # Polls do not start exactly `poll` apart, and one that is a little early must not skip a hot card.
        return (now - self.read_at + poll / 2) / wait


_W = TypeVar("_W", bound=Watch)


class Rota:
    def __init__(self) -> None:
        self._spent_until = 0.0

    def due(self, watches: list[_W], now: float, poll: float) -> list[_W]:
        """Those just active take turns with the latest of the rest, so that neither kind is starved."""
        late = sorted(watches, key=lambda watch: watch.lateness(now, poll), reverse=True)
        late = [watch for watch in late if watch.lateness(now, poll) >= 1]
        hot = sorted((w for w in late if w.is_hot(now)), key=lambda w: (w.changed, w.active_at), reverse=True)
        self._spent_until = max(self._spent_until, now - max(poll, _BURST_SECONDS))
        affordable = [watch for watch in late if watch.is_hot(now) or self._afford(watch, now)]
        return list({id(watch): watch for watch in chain(*zip_longest(hot, affordable)) if watch}.values())

    def _afford(self, quiet: Watch, now: float) -> bool:
        if self._spent_until >= now:
            return False
        self._spent_until += quiet.calls * MINUTE / _QUIET_CALLS_A_MINUTE
        return True
