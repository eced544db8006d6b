"""Work that only the holder of a lease may do, and keeping the scheduler's list of machines true to who holds one."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from bot.engine.host import Bot
from bot.model.schedule import MachineDown

SECONDS: float = 10
_RENEWALS = 5
"""How often a lease is renewed while it lasts. No effect begins in the last interval, where it would be cut short."""
_MISSES = 5


def of_machine(name: str) -> str:
    return f"machine {name}"


class Lease:
    def __init__(self, bot: Bot, name: str, holder: str) -> None:
        self._bot, self.name, self._holder = bot, name, holder
        self.number: int | None = None
        self.failure: Exception | None = None
        self._interval = SECONDS / _RENEWALS
        self._ends_at = 0.0
        self._deadlines: set[asyncio.Timeout] = set()
        self._interrupted_at = 0.0

    async def take(self) -> bool:
        asked_at, before = self._bot.now(), self.number
        self.number = await self._bot.store.lease(self.name, self._holder, SECONDS)
        self._ends_at = asked_at + SECONDS
        for deadline in self._deadlines:
            if self.number == before and not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time() + self._left())
        return self.number is not None

    async def wait_until_taken(self) -> None:
        while not self.number:
            await self._renew()
            await asyncio.sleep(0 if self.number else self._interval)

    async def hold(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run the work, and end it when the lease has lapsed. `number` then says whether it was taken anew."""
        if not self._bot.store.shared:
            return await work()
        number = self.number
        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work())
            while self.number == number:
                await asyncio.sleep(self._interval)
                await self._renew()
            working.cancel()
        return None

    @asynccontextmanager
    async def acting(self, number: int | None) -> AsyncIterator[None]:
        """Begins only while the lease is surely held under this number, and raises TimeoutError once it may not be.
        A machine that wakes from a freeze must neither begin nor finish anything on the old lease."""
        if not self._bot.store.shared:
            yield
            return
        while self.number != number or self._left() < self._interval:
            await asyncio.sleep(self._interval / 20)
        async with asyncio.timeout(self._left()) as deadline:
            self._deadlines.add(deadline)
            try:
                yield
            except asyncio.CancelledError:
                self._interrupted_at = self._bot.now()
                raise
            finally:
                self._deadlines.remove(deadline)

    async def release(self) -> None:
        if not self.number:
            return
        with suppress(Exception):
            async with asyncio.timeout(self._interval):
                if self._bot.now() - self._interrupted_at < self._interval:
                    # A post that was cut short may still arrive, and the next holder has to find it.
                    await self._bot.store.lease(self.name, self._holder, self._interval)
                else:
                    await self._bot.store.release(self.name)

    def _left(self) -> float:
        return self._ends_at - self._bot.now()

    async def _renew(self) -> None:
        try:
            await self.take()
            self.failure = None
        except Exception as error:
            self.failure = error


async def report_dead_machines(bot: Bot) -> None:
    """A lease has to be missing for several checks, since after an outage of the store all are missing for a while."""
    missed: dict[str, int] = {}
    while bot.store.shared:
        await asyncio.sleep(SECONDS / 10)
        schedule = await bot.schedule()
        machines = [machine for machine in schedule.machines.values() if machine.id not in schedule.down]
        held = await bot.store.held([of_machine(machine.name) for machine in machines])
        missing = {machine.id for machine, is_held in zip(machines, held, strict=True) if not is_held}
        missed = {id: missed.get(id, 0) + 1 for id in missing}
        if dead := [id for id, times in missed.items() if times >= _MISSES]:
            await bot.submit(*(MachineDown(id=id) for id in dead))


async def stay_registered(bot: Bot, machine_id: str, announce: Callable[[], Awaitable[None]]) -> None:
    """The leader may call a machine dead just after it has come back."""
    while True:
        schedule = await bot.schedule()
        if machine_id in schedule.down or machine_id not in schedule.machines:
            await announce()
        # Another machine may have reported a record as broken, and this one has to notice when it works again.
        for outage in schedule.outages.values():
            if outage.problem.kind == "rule":
                bot.loop.broken.setdefault(outage.problem.subject, bot.now())
        if not bot.store.shared:
            return
        await asyncio.sleep(SECONDS / 2)
