"""Everything that runs while one machine serves."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from bot.engine import housekeeping, leases
from bot.engine.codec import from_inbox
from bot.engine.health import SelfCheck
from bot.engine.host import Bot
from bot.engine.leases import Lease
from bot.engine.outbox import Outbox
from bot.engine.store_alert import StoreAlert
from bot.engine.timers import Timers
from bot.model import addresses
from bot.model.events import Tick
from bot.model.schedule import MachineUp
from bot.ports.errors import Refused, words_of
from bot.ports.store import LEADER
from bot.support.backoff import Backoff

log = structlog.get_logger()

_INBOX_AT_ONCE = 100
_STEADY_AFTER = 60


class Server:
    def __init__(self, bot: Bot, machine_id: str) -> None:
        self._bot, self._id = bot, machine_id
        self._own = Lease(bot, leases.of_machine(bot.settings.machine), machine_id)
        self._lead = Lease(bot, LEADER, machine_id)
        self._inbox_changed = asyncio.Event()
        self.ready = asyncio.Event()

    async def claim(self) -> None:
        if not await self._own.take():
            raise self._name_taken()

    async def run(self) -> None:
        """Ends with a Refused in an ExceptionGroup if another machine takes this one's name."""
        bot = self._bot
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(bot.loop.run())
                tasks.create_task(self._keep_name())
                tasks.create_task(_supervised(StoreAlert(bot, lambda: self._own.failure).run))
                # Until the scheduler knows this machine's agents, it would hold every turn.
                await self.ready.wait()
                tasks.create_task(self._lead_when_possible())
                for work in (
                    SelfCheck(bot, bot.reports).run,
                    self._watch_store,
                    lambda: housekeeping.prune_hourly(bot),
                ):
                    tasks.create_task(_supervised(work))
                for adapter in bot.adapters.values():
                    tasks.create_task(_supervised(adapter.listen))
        finally:
            await self._lead.release()

    async def announce(self) -> None:
        settings = self._bot.settings
        machine = MachineUp(
            id=self._id,
            name=settings.machine,
            repos=[repo.name for repo in settings.repos],
            agents={role: agent.ref for role, agent in settings.agents.by_role.items()},
            max_running=settings.max_running,
            alone=not self._bot.store.shared,
        )
        # The Tick lets the alerts reach a destination that was just added.
        await self._bot.loop.submit([(machine.address, machine), (addresses.ALERTS, Tick())])
        await housekeeping.follow_people(self._bot)

    def _name_taken(self) -> Refused:
        return Refused(
            f'another machine named "{self._bot.settings.machine}" is serving from this store; give this one another'
            " `machine`, and delete machine.json from its data_dir if that was copied"
        )

    async def _keep_name(self) -> None:
        if not self._own.number:
            await self.claim()
        while self._own.number:
            await self._own.hold(self._serve_own)
        raise self._name_taken()

    async def _lead_when_possible(self) -> None:
        while True:
            await self._lead.wait_until_taken()
            await self._lead.hold(self._serve_as_leader)

    async def _serve_own(self) -> None:
        if self._bot.store.shared and self._own.number:
            self._bot.loop.fences = {self._own.name: self._own.number}
        await _supervised(self.announce)
        self.ready.set()
        outbox = Outbox(self._bot, self._id, partial(self._own.acting, self._own.number))
        with self._bot.loop.listening(outbox.wake):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_supervised(partial(leases.stay_registered, self._bot, self._id, self.announce)))
                tasks.create_task(outbox.run())
                tasks.create_task(self._bot.reports.clear_silent_sources())

    async def _serve_as_leader(self) -> None:
        bot = self._bot
        outbox, timers = Outbox(bot, LEADER, partial(self._lead.acting, self._lead.number)), Timers(bot)
        with bot.loop.listening(outbox.wake), bot.loop.listening(timers.wake):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(outbox.run())
                for work in (timers.run, self._read_inbox, partial(leases.report_dead_machines, bot)):
                    tasks.create_task(_supervised(work))
                for adapter in bot.adapters.values():
                    tasks.create_task(_supervised(adapter.poll))

    async def _watch_store(self) -> None:
        while True:
            self._inbox_changed.set()
            self._bot.loop.tell_listeners(None)
            await self._bot.store.changed()

    async def _read_inbox(self) -> None:
        while True:
            self._inbox_changed.clear()
            while entries := await self._bot.store.inbox(_INBOX_AT_ONCE):
                await self._bot.loop.submit([from_inbox(data) for _, data in entries], taken=[id for id, _ in entries])
            await self._inbox_changed.wait()


async def _supervised(work: Callable[[], Awaitable[None]]) -> None:
    """Run it until it returns, starting it again whenever it raises."""
    backoff, clock = Backoff(0.5, 10), asyncio.get_running_loop().time
    while True:
        began = clock()
        try:
            return await work()
        except Exception as error:
            if clock() - began > _STEADY_AFTER:
                backoff.reset()
            if not backoff.failures:
                log.warning("starting again", work=getattr(work, "__qualname__", ""), error=words_of(error))
                log.debug("its trace", exc_info=error)
            await backoff.sleep()
