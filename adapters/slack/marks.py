"""How far each channel and thread has been read, by Slack's clock, kept in the store for whichever machine leads."""

import msgspec

from adapters.slack.api import Api
from bot.model.durations import HOUR
from bot.ports.plugin import Host
from bot.support.pacing import OVERLAP

_DIRECTS = "slack/directs"
_MOST_DIRECTS = 20
_THREAD_KEPT = 400 * 24 * HOUR


class _Span(msgspec.Struct):
    first: float
    """When the bot began to listen there. Nothing older is a card."""
    since: float


class Marks:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._noted: set[str] = set()

    def now(self) -> float:
        return self._api.slack_time(self._host.now())

    async def channel(self, channel: str) -> float:
        """What was written after this may have been missed. Asking about a new channel begins to listen there."""
        return (await self._span(channel)).since

    async def channel_read(self, channel: str, began: float) -> None:
        first = (await self._span(channel)).first
        await self._keep(channel, _Span(first, max(first, began - OVERLAP)))

    async def thread(self, id: str) -> float:
        return float(await self._host.store.recall(f"slack/thread/{id}") or 0)

    async def thread_read(self, id: str, newest: float) -> None:
        await self._host.store.remember(f"slack/thread/{id}", repr(newest).encode(), _THREAD_KEPT)

    async def directs(self) -> list[str]:
        """The direct conversations that came into use last. Listing all would take one more scope."""
        return (await self._host.store.recall(_DIRECTS) or b"").decode().split()

    async def note_direct(self, channel: str) -> None:
        if channel not in self._noted:
            await self.channel(channel)
            latest = list(dict.fromkeys([channel, *await self.directs()]))[:_MOST_DIRECTS]
            await self._host.store.remember(_DIRECTS, " ".join(latest).encode())
            self._noted.add(channel)

    async def _span(self, channel: str) -> _Span:
        if stored := await self._host.store.recall(f"slack/channel/{channel}"):
            return msgspec.json.decode(stored, type=_Span)
        await self._keep(channel, span := _Span(self.now(), self.now()))
        return span

    async def _keep(self, channel: str, span: _Span) -> None:
        await self._host.store.remember(f"slack/channel/{channel}", msgspec.json.encode(span))
