"""Sends each record a Tick when its stored deadline comes."""

import asyncio

from bot.engine.host import Bot
from bot.model.durations import HOUR
from bot.model.events import Tick
from bot.ports.store import Batch
from bot.support.backoff import Backoff
from bot.support.pacing import woken

_AT_ONCE = 100
_LONGEST_SLEEP = 60
"""The wall clock can jump, as when a laptop wakes."""
_FIRST_RETRY = 5


class Timers:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._changed, self._next = bot, asyncio.Event(), float("inf")
        self._ticked: dict[tuple[str, float], tuple[float, Backoff]] = {}
        """When to try again each deadline that its Tick did not move, as happens when a rule raises."""

    def wake(self, batch: Batch | None) -> None:
        if batch is None or any(record.due is not None and record.due < self._next for record in batch.records):
            self._changed.set()

    async def run(self) -> None:
        bot = self._bot
        while True:
            self._changed.clear()
            self._next = float("inf")
            earliest = await bot.store.due(_AT_ONCE + len(self._ticked))
            self._ticked = {each: self._ticked[each] for each in earliest if each in self._ticked}
            times = {each: self._ticked.get(each) or (each[1], Backoff(_FIRST_RETRY, HOUR)) for each in earliest}
            if due := {each: backoff for each, (at, backoff) in times.items() if at <= bot.now()}:
                await bot.loop.submit([(key, Tick()) for key, _ in due])
                self._ticked |= {each: (bot.now() + backoff.next(), backoff) for each, backoff in due.items()}
                continue
            self._next = min((at for at, _ in times.values()), default=self._next)
            await woken(self._changed, min(self._next - bot.now() + 0.001, _LONGEST_SLEEP))
