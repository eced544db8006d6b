"""Sends each record a Tick when its stored deadline comes."""

import asyncio
from contextlib import suppress

from bot.engine.host import Bot
from bot.model.events import Tick
from bot.ports.store import Batch

_AT_ONCE = 100
_LONGEST_SLEEP = 60
"""The wall clock can jump, as when a laptop wakes."""


class Timers:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._changed, self._next = bot, asyncio.Event(), float("inf")

    def wake(self, batch: Batch | None = None) -> None:
        if batch is None or any(record.due is not None and record.due < self._next for record in batch.records):
            self._changed.set()

    async def run(self) -> None:
        bot = self._bot
        while True:
            self._changed.clear()
            self._next = float("inf")
            earliest = await bot.store.due(_AT_ONCE)
            if ripe := [key for key, at in earliest if at <= bot.now()]:
                await bot.loop.submit([(key, Tick()) for key in ripe])
                continue
            self._next = earliest[0][1] if earliest else self._next
            with suppress(TimeoutError):
                async with asyncio.timeout(min(self._next - bot.now() + 0.001, _LONGEST_SLEEP)):
                    await self._changed.wait()
