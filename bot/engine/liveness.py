"""Keeps the scheduler's list of machines true to who holds a lease."""

import asyncio
from collections.abc import Awaitable, Callable

from bot.engine import leases
from bot.engine.host import Bot
from bot.model.schedule import MachineDown

_MISSES = 5


async def report_dead_machines(bot: Bot) -> None:
    """Dead means missing for two renewals' time: after an outage of the store, every lease is missing for one."""
    missed: dict[str, int] = {}
    while bot.store.shared:
        await asyncio.sleep(leases.SECONDS / 10)
        schedule = await bot.schedule()
        machines = [machine for machine in schedule.machines.values() if machine.id not in schedule.down]
        held = await bot.store.held([leases.of_machine(machine.name) for machine in machines])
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
        # Whoever next applies an event to such a record clears its problem.
        for outage in schedule.outages.values():
            if outage.problem.kind == "rule":
                bot.loop.broken.setdefault(outage.problem.subject, bot.now())
        if not bot.store.shared:
            return
        await asyncio.sleep(leases.SECONDS / 2)
