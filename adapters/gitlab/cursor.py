"""From when to list a project's changes, by GitLab's own timestamps."""

from dataclasses import dataclass
from datetime import UTC, datetime

from adapters.gitlab.rota import BLIND_SECONDS


@dataclass
class Cursor:
    """It lags so that an item is listed for as long as a note could fail to move its `updated_at`, and once more."""

    after: float
    saved: float
    newest: float = 0
    newest_seen_at: float = 0

    @property
    def query(self) -> dict[str, str]:
        after = datetime.fromtimestamp(self.after, UTC).isoformat()
        return {"updated_after": after, "order_by": "updated_at", "sort": "desc"}

    def advance(self, newest: float, started: float, ended: float) -> None:
        """After a listing, with the latest `updated_at` in it and its start and end by the bot's clock.

        Whatever the two clocks show, GitLab's has gone on from the newest timestamp as far as the bot's has since it
        saw that. The cursor stops just past it, so that no drift can carry it into the future.
        """
        if newest > self.newest:
            self.newest, self.newest_seen_at = newest, ended
        self.after = max(self.after, self.newest + min(started - self.newest_seen_at - BLIND_SECONDS, 1))
