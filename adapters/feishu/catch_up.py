"""Reads Feishu's history for what was missed, within a small part of the organisation's monthly quota of calls."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adapters.feishu.api import Api
from adapters.feishu.events import Events
from adapters.feishu.settings import SERVICE
from bot.model.card_events import Opened
from bot.model.cards import CardRef
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.overview import Overview
from bot.ports.errors import RateLimited
from bot.ports.plugin import Host
from bot.support.catch_up import CatchUp, Priority
from bot.support.cursors import Cursors
from bot.support.notes import Note

_SECONDS_A_CALL = DAY / 60
_CALLS_AHEAD = {Priority.CHANGED_IN_GAP: 600, Priority.AFTER_GAP: 450, Priority.ROUTINE: 300}
"""Catching up gets 60 calls a day, and may use so many in advance: 2,400 a month at most, however often the connection
breaks. The free plan has 10,000 for all of a company's apps."""
_EARNED_AT = Note("feishu/calls-earned-at", float)
"""When the daily allowance will have covered the calls made so far. It is stored, since every restart is a gap."""
_EDITS_READ_AFTER = 5 * MINUTE


class FeishuCatchUp(CatchUp):
    channel_interval, direct_interval = 12 * HOUR, 7 * DAY

    def __init__(self, host: Host, api: Api, events: Events, cursors: Cursors) -> None:
        super().__init__(host, SERVICE, cursors)
        self._api, self._events = api, events
        self._earned_at = 0.0
        self._reading = asyncio.Lock()

    def next_read(self, card: Overview, read_at: float) -> float:
        """Once after the card was last active, since not every app gets an event for an edit."""
        at = card.active_at + _EDITS_READ_AFTER
        return at if read_at < at else math.inf

    def delay(self, priority: Priority, ahead: int = 0) -> float:
        return max(0, self._earned_at - _CALLS_AHEAD[priority] * _SECONDS_A_CALL - self.host.now())

    async def want_after_gap(self) -> None:
        """A chat's history does not show which of its threads have new replies."""
        for each in self.open_cards.values():
            is_active = self.host.now() - each.active_at < DAY
            self.want(each.card, Priority.CHANGED_IN_GAP if is_active else Priority.AFTER_GAP, each.active_at)
        for thread in await self.cursors.recent("threads"):
            self.want(CardRef(SERVICE, *thread.split("/")), Priority.ROUTINE, 0)

    async def read_channel(self, channel: str, is_direct: bool, after_gap: bool) -> None:
        async with self._spending(Priority.ROUTINE if is_direct else Priority.CHANGED_IN_GAP):
            can_read = is_direct or await self._api.hears_all()
            since, began = await self.cursors.channel(channel), self.cursors.now()
            # Without the scope the cursor still moves, or granting it later would make cards of old messages.
            messages = await self._api.history(channel, since) if can_read else []
            for message in (each for each in messages if each.at >= since):
                events = await self._events.of_message(message, is_direct)
                # Its thread is a card's, or becomes one if someone has mentioned the bot there.
                if message.thread and any(isinstance(event, Opened) for event in events):
                    events += await self._events.of_messages(await self._api.replies(message), is_direct)
                if events:
                    await self.host.submit(*events)
            await self.cursors.was_read(channel, since, began)

    async def read_thread(self, card: CardRef, priority: Priority) -> None:
        async with self._spending(priority):
            since, began = await self.cursors.thread(card.id), self.cursors.now()
            written = await self._events.on_card(card, since) if await self._api.can_read(card) else []
            overview = await self.host.requirement_of(card)
            if events := written + await self._events.reactions(card.place, overview.ask_posts if overview else []):
                await self.host.submit(*events)
            if written:
                await self.cursors.was_read(card.id, since, began)

    @asynccontextmanager
    async def _spending(self, priority: Priority) -> AsyncIterator[None]:
        """Raises RateLimited if the allowance is used up, and otherwise charges the block's calls to it."""
        async with self._reading:
            self._earned_at = await _EARNED_AT.get(self.host.store) or 0
            if seconds := self.delay(priority):
                raise RateLimited(seconds)
            calls = self._api.answered_calls
            try:
                yield
            finally:
                spent = (self._api.answered_calls - calls) * _SECONDS_A_CALL
                self._earned_at = max(self._earned_at, self.host.now()) + spent
                await _EARNED_AT.set(self.host.store, self._earned_at)
