"""Posts a text that was split into parts, each part exactly once, across failures and restarts; and edits it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Generic, TypeVar

from cachetools import FIFOCache

from bot.model.durations import DAY
from bot.ports.store import Store
from bot.support.notes import Note

Sent = TypeVar("Sent")
_MOST_UNFINISHED = 1000
_PART_IDS = Note("chat/parts", list[str], expires=400 * DAY)


class PartPoster(Generic[Sent]):
    """`Sent` is whatever the service answers for one part. Keep one poster for the adapter's whole life."""

    def __init__(self) -> None:
        # The parts sent so far, by marker, so that a retry need not rely on a history that may lag or be unreadable.
        self._unfinished: FIFOCache[str, dict[int, Sent]] = FIFOCache(_MOST_UNFINISHED)

    async def post_all(
        self,
        marker: str,
        count: int,
        send: Callable[[int], Awaitable[Sent]],
        find_sent: Callable[[], Awaitable[Mapping[int, Sent]]],
        again: bool,
    ) -> list[Sent]:
        """Parts are numbered from 0.

        `send` posts one part, marked with `marker` and its number. `find_sent` is called only if `again` is set, and
        reads those marks back. Anyone can copy a mark, so it must count only the bot's own messages.
        """
        sent = self._unfinished.setdefault(marker, {}) if count > 1 else {}
        if again:
            sent.update(await find_sent())
        for number in range(count):
            if number not in sent:
                sent[number] = await send(number)
        self._unfinished.pop(marker, None)
        return [sent[number] for number in range(count)]


async def remember_parts(store: Store, service: str, ids: list[str]) -> None:
    """The bot knows a post by its last part alone, and an edit has to reach the others too."""
    if len(ids) > 1:
        await _PART_IDS.set(store, ids, f"{service}/{ids[-1]}")


async def plan_edit(store: Store, service: str, id: str, parts: Sequence[str]) -> list[tuple[str, Sequence[str]]]:
    """Each message of a post, with the new parts that it is to hold. The last one holds all that have no message of
    their own, and a message for which no part is left holds an ellipsis."""
    *earlier, last = await _PART_IDS.get(store, f"{service}/{id}") or [id]
    parts = [*["…"] * (len(earlier) + 1 - len(parts)), *parts]
    return [*((each, [part]) for each, part in zip(earlier, parts, strict=False)), (last, parts[len(earlier) :])]
