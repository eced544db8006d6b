"""Work that only the holder of a lease may do."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from bot.engine.host import Bot

SECONDS = 10
_RENEW_EVERY = 2
_MARGIN = 2


def of_machine(name: str) -> str:
    return f"machine {name}"


class Lease:
    def __init__(self, bot: Bot, name: str, holder: str) -> None:
        self._bot, self.name, self._holder = bot, name, holder
        self.number: int | None = None
        self.failure: Exception | None = None
        self._good_until = 0.0

    async def take(self) -> bool:
        asked_at = self._bot.now()
        self.number = await self._bot.store.lease(self.name, self._holder, SECONDS)
        self._good_until = asked_at + SECONDS - _MARGIN if self.number else 0
        return self.number is not None

    async def is_certain(self) -> None:
        """Returns only while it is surely held. A machine that wakes from a freeze must not act on the old lease."""
        while self._bot.store.shared and self._bot.now() > self._good_until:
            await asyncio.sleep(0.1)

    async def hold(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run the work while the lease is held, from its beginning each time that the lease is taken anew."""
        if not self._bot.store.shared:
            await self.take()
            await work()
            return
        while True:
            while not self.number:
                await self._renew()
                await asyncio.sleep(0 if self.number else _RENEW_EVERY)
            number = self.number
            async with asyncio.TaskGroup() as tasks:
                working = tasks.create_task(work())
                while self.number == number:
                    await asyncio.sleep(_RENEW_EVERY)
                    await self._renew()
                working.cancel()

    async def give_up(self) -> None:
        if self.number:
            with suppress(Exception):
                await asyncio.wait_for(self._bot.store.release(self.name), _MARGIN)

    async def _renew(self) -> None:
        try:
            await self.take()
            self.failure = None
        except Exception as error:
            self.failure = error
