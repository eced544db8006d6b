"""Which cards and drafts to read next, when there are more than a poll's calls can cover."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeVar

from bot.model.durations import MINUTE

BLIND_SECONDS = MINUTE + 10
"""A note moves `updated_at` only if that is over a minute old, so for this long only the notes themselves tell."""
_QUIET_SHARE = 0.1
"""The wait between two reads, as a share of how long the card has been quiet."""


@dataclass(kw_only=True)
class Watch:
    place: str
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

    def lateness(self, now: float, poll: float) -> float:
        """1 when it falls due."""
        quiet = now - self.active_at
        hot = self.owed_since is not None or quiet < BLIND_SECONDS
        wait = poll if hot else max(poll, min(quiet * _QUIET_SHARE, self.longest_wait))
        # Polls do not start exactly `poll` apart, and one that is a little early must not skip a hot card.
        return (now - self.read_at + poll / 2) / wait


_W = TypeVar("_W", bound=Watch)


def in_order(watches: Iterable[_W], now: float, poll: float) -> list[_W]:
    """Those that are due. The most recently active take turns with the latest, so that neither kind is starved."""
    due = [watch for watch in watches if watch.lateness(now, poll) >= 1]
    active = sorted(due, key=lambda watch: (watch.changed, watch.active_at), reverse=True)
    late = sorted(due, key=lambda watch: watch.lateness(now, poll), reverse=True)
    return list({id(watch): watch for watch in chain(*zip_longest(active, late)) if watch}.values())
