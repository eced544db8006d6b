"""For pollers: from when to list a service's changes, and which items to read next within a budget of calls."""

from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeVar

from bot.model.durations import MINUTE
from bot.support.pacing import between_reads

ACTIVE_SECONDS = MINUTE + 10
"""For this long after a change an item is read at every poll. GitLab does not list it again within that minute."""
_QUIET_CALLS_A_MINUTE = 60
"""For all quiet items together, however short the interval between polls is."""
_BURST_SECONDS = 15
_CHEAP_FIRST_CALLS = 80
"""So many calls of first reads count as ordinary ones, so that a small team does not wait after a restart."""


@dataclass
class ListCursor:
    """From when to list changes, by the service's timestamps. It lags, so an item is listed while it is active."""

    after: float
    saved: float
    newest: float = 0
    newest_seen_at: float = 0

    def advance(self, newest: float, started: float, ended: float) -> None:
        """After a listing, with the latest `updated_at` in it and its start and end by the bot's clock.

        Whatever the two clocks show, the service's has gone on from the newest timestamp as far as the bot's has since
        it saw that. The cursor stops just past it, so that no drift can carry it into the future.
        """
        if newest > self.newest:
            self.newest, self.newest_seen_at = newest, ended
        self.after = max(self.after, self.newest + min(started - self.newest_seen_at - ACTIVE_SECONDS, 1))


@dataclass(kw_only=True)
class Watch:
    """One card or draft that is being polled."""

    calls: int = 1
    """What a read costs when nothing is new."""
    active_at: float = 0
    read_at: float = 0
    longest_wait: float = 30 * MINUTE
    unread_since: float | None = None
    """The `updated_at` with which the service listed it, until it has been read."""
    changed: bool = False
    """That `updated_at` was news."""
    updated_at: float = 0
    failure: Exception | None = None

    def listed(self, updated_at: float, now: float) -> None:
        self.unread_since = self.unread_since or updated_at
        if updated_at != self.updated_at:
            self.updated_at, self.changed, self.active_at = updated_at, True, now

    def is_active(self, now: float) -> bool:
        return self.unread_since is not None or now - self.active_at < ACTIVE_SECONDS

    def lateness(self, now: float, poll: float) -> float:
        """1 when it falls due."""
        wait = poll if self.is_active(now) else between_reads(now - self.active_at, poll, self.longest_wait)
        # Polls do not start exactly `poll` apart, and one that is a little early must not skip an active item.
        return (now - self.read_at + poll / 2) / wait


_W = TypeVar("_W", bound=Watch)


class Schedule:
    def __init__(self, first_read_cost: int = 1) -> None:
        self._first_read_cost, self._first_calls = first_read_cost, 0
        self._spent_until = self._started_at = 0.0

    def due(self, watches: list[_W], now: float, poll: float) -> list[_W]:
        """Active items take turns with the latest of the rest, so that neither kind is starved."""
        self._started_at = self._started_at or now
        # After a start nothing has been read. Those items must not all come before one that has just fallen due.
        unread = 2 + (now - self._started_at) / Watch.longest_wait

        def lateness(watch: _W) -> float:
            return watch.lateness(now, poll) if watch.read_at or watch.is_active(now) else unread

        late = sorted((w for w in watches if lateness(w) >= 1), key=lambda w: (lateness(w), w.active_at), reverse=True)
        active = sorted((w for w in late if w.is_active(now)), key=lambda w: (w.changed, w.active_at), reverse=True)
        self._spent_until = max(self._spent_until, now - max(poll, _BURST_SECONDS))
        affordable = [watch for watch in late if watch.is_active(now) or self._afford(watch, now)]
        return list({id(watch): watch for watch in chain(*zip_longest(active, affordable)) if watch}.values())

    def _afford(self, quiet: Watch, now: float) -> bool:
        if self._spent_until >= now:
            return False
        self._first_calls += 0 if quiet.read_at else quiet.calls
        weight = 1 if quiet.read_at or self._first_calls <= _CHEAP_FIRST_CALLS else self._first_read_cost
        self._spent_until += weight * quiet.calls * MINUTE / _QUIET_CALLS_A_MINUTE
        return True
