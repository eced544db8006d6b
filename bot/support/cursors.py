"""How far a chat service has been read. It is kept in the store, for whichever machine leads."""

import asyncio
from collections.abc import Callable

from bot.model.durations import DAY
from bot.ports.plugin import Host
from bot.support.notes import Note
from bot.support.pacing import OVERLAP

_CURSOR = Note("chat/cursor", float, expires=400 * DAY)
_RECENT = Note("chat/recent", list[str], expires=400 * DAY)
_MOST_RECENT = 30


class Cursors:
    """All times are by the service's clock. Channels and threads share one space of ids."""

    def __init__(self, host: Host, service: str, clock_lead: Callable[[], float]) -> None:
        self._host, self._service, self._clock_lead = host, service, clock_lead
        self._list_lock = asyncio.Lock()

    def now(self) -> float:
        return self._host.now() + self._clock_lead()

    async def channel(self, id: str) -> float:
        """What was written after this may have been missed. A new channel starts now, so old talk opens no cards."""
        if not (since := await self.thread(id)):
            await self.move(id, since := self.now())
        return since

    async def thread(self, id: str) -> float:
        return await _CURSOR.get(self._host.store, f"{self._service}/{id}") or 0

    async def move(self, id: str, to: float) -> None:
        await _CURSOR.set(self._host.store, to, f"{self._service}/{id}")

    async def was_read(self, id: str, since: float, began: float) -> None:
        """Call it once the events of a read are stored. The cursor moves to a little before the read `began`."""
        await self.move(id, max(since, began - OVERLAP))

    async def directs(self) -> list[str]:
        """The direct conversations that were used last. A bot cannot list them, or only with one more scope."""
        return await self.recent("directs")

    async def note_direct(self, channel: str) -> None:
        await self.channel(channel)
        await self.note_recent("directs", channel)

    async def recent(self, name: str) -> list[str]:
        return await _RECENT.get(self._host.store, f"{self._service}/{name}") or []

    async def note_recent(self, name: str, entry: str) -> None:
        async with self._list_lock:
            entries = await self.recent(name)
            # An entry near the front is in no danger of dropping out, so most posts need no write.
            if entry not in entries[: _MOST_RECENT // 3]:
                latest = list(dict.fromkeys([entry, *entries]))[:_MOST_RECENT]
                await _RECENT.set(self._host.store, latest, f"{self._service}/{name}")
