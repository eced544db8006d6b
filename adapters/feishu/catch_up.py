"""Reads Feishu's history for what was missed, edits included."""

from adapters.feishu.api import Api
from adapters.feishu.history import History
from adapters.feishu.settings import SERVICE
from bot.model.card_events import CardChanged, Opened
from bot.model.cards import CardRef
from bot.model.durations import HOUR, MINUTE
from bot.model.overview import Overview
from bot.ports.plugin import Host
from bot.support.catch_up import CatchUp, Priority
from bot.support.cursors import Cursors
from bot.support.pacing import between_reads


class FeishuCatchUp(CatchUp):
    channel_interval, direct_interval = 5 * MINUTE, 12 * HOUR

    def __init__(self, host: Host, api: Api, history: History, cursors: Cursors) -> None:
        super().__init__(host, SERVICE, cursors)
        self._api, self._history = api, history

    def routine_interval(self, card: Overview) -> float:
        return between_reads(self.host.now() - card.active_at)

    async def want_after_gap(self) -> None:
        """A chat's history does not show which of its threads have new replies."""
        for overview in self.open_cards.values():
            self.want(overview.card, Priority.AFTER_GAP, overview.active_at)
        for thread in await self.cursors.recent("threads"):
            self.want(CardRef(SERVICE, *thread.split("/")), Priority.ROUTINE, 0)

    async def read_channel(self, channel: str, is_direct: bool, after_gap: bool) -> None:
        can_read = is_direct or await self._api.hears_all()
        since, began = await self.cursors.channel(channel), self.cursors.now()
        # The cursor moves even so: a scope that is granted later must not make cards of old talk.
        messages = [each for each in await self._history.chat(channel, since) if each.at >= since] if can_read else []
        for message in messages:
            events = await self._history.events([message], is_direct)
            if message.thread and any(isinstance(event, Opened) and event.tagged for event in events):
                events += await self._history.events(await self._history.thread(message), is_direct)
            if events:
                await self.host.submit(*events)
        await self.cursors.was_read(channel, since, began)

    async def read_thread(self, card: CardRef, priority: Priority) -> None:
        since, began = await self.cursors.thread(card.id), self.cursors.now()
        written = await self._history.card(card, since) if await self._history.can_read(card) else []
        overview = await self.host.requirement_of(card)
        if not overview:
            written = [event for event in written if not isinstance(event, CardChanged)]
        if events := written + await self._history.reactions(card.place, overview.ask_posts if overview else []):
            await self.host.submit(*events)
        if written:
            await self.cursors.was_read(card.id, since, began)
