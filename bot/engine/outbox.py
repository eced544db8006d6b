"""Carries out stored effects: in order within a lane, and lanes side by side."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from itertools import count

import structlog

from bot.engine import handlers
from bot.engine.attempt import Attempt
from bot.engine.codec import UNDECODABLE, Job, Unreadable, decode
from bot.engine.failures import Failure, note_failure, recall_failures
from bot.engine.host import Bot
from bot.model import addresses
from bot.model.effects import Edit, Effect, Notify, StopTurn
from bot.model.events import Event
from bot.model.outcomes import Retried
from bot.model.problem import Problem
from bot.ports.errors import NotYet
from bot.ports.store import Batch

log = structlog.get_logger()

_STORE_RETRY = 0.5
_STOPPED_WITHIN = 20
_SETTLED_AFTER = 40
"""By then an effect that was failing before a restart is a problem again, or has worked."""


@dataclass(slots=True)
class _Pending:
    position: str
    attempt: Attempt
    effect: Effect


class Outbox:
    """One runner's jobs, for as long as this process holds that runner's lease."""

    def __init__(self, bot: Bot, runner: str, acting: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        self._bot, self._runner, self._acting = bot, runner, acting
        self._lanes: dict[str, deque[_Pending]] = {}
        self._problems: dict[str, Problem] = {}
        self._more = asyncio.Event()

    def wake(self, batch: Batch | None = None) -> None:
        if batch is None or any(runner == self._runner for runner, _ in batch.jobs):
            self._more.set()

    async def run(self) -> None:
        after, restarted = None, True
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._clear_old_problems())
            while True:
                self._more.clear()
                try:
                    found = await self._bot.store.outbox(self._runner, after)
                except Exception:
                    await asyncio.sleep(_STORE_RETRY)
                    continue
                after = found[-1][0] if found else after
                jobs = [pending for position, data in found if (pending := await self._read(position, data, restarted))]
                if restarted:
                    await asyncio.gather(*(self._stop(each) for each in jobs if isinstance(each.effect, StopTurn)))
                for pending in jobs:
                    if (lane := pending.effect.lane) not in self._lanes:
                        self._lanes[lane] = deque()
                        tasks.create_task(self._drain(lane))
                    self._lanes[lane].append(pending)
                restarted = False
                await self._more.wait()

    async def _read(self, position: str, data: bytes, restarted: bool) -> _Pending | None:
        source = addresses.SCHEDULER
        try:
            job = decode(data, Job)
            source = job.source
            return _Pending(position, Attempt(self._bot, job, restarted, restarted), decode(job.effect, Effect))
        except UNDECODABLE as error:
            await self._submit([(source, Unreadable(error=str(error), data=data))], [(self._runner, position)])
            return None

    async def _stop(self, pending: _Pending) -> None:
        """A worker whose work went elsewhere ends before anything else begins. If that fails, its lane tries again."""
        with suppress(Exception):
            async with self._acting(), asyncio.timeout(_STOPPED_WITHIN):
                await handlers.carry_out(pending.attempt, pending.effect)

    async def _drain(self, lane: str) -> None:
        waiting = self._lanes[lane]
        while waiting:
            pending = waiting.popleft()
            events = await self._run_with_retries(pending, waiting)
            job = self._runner, pending.position
            if events or isinstance(pending.effect, Notify):
                # A commit whose answer was lost is made again, and its outcome must not count twice.
                await self._submit(events, [job], once=f"job {pending.attempt.job.id}")
            else:
                self._bot.loop.finish(job)
            if self._problems.pop(lane, None):
                await self._report()
        del self._lanes[lane]

    async def _run_with_retries(self, pending: _Pending, later: deque[_Pending]) -> list[tuple[str, Event]]:
        attempt, effect = pending.attempt, pending.effect
        used, since = await recall_failures(attempt, effect)
        for attempts in count(used + 1):
            if later and isinstance(effect, Edit):
                break
            try:
                async with self._acting():
                    return await handlers.carry_out(attempt, effect)
            except Exception as error:
                since = since or self._bot.now()
                failure = Failure(effect, error, attempts, self._bot.now() - since)
            attempt.again = True
            await note_failure(attempt, failure, since)
            if attempts == used + 1:
                log.warning(
                    "an effect failed", effect=type(effect).__name__, record=attempt.job.source, error=failure.text
                )
                log.debug("its trace", exc_info=failure.error)
            if gave_up := failure.gave_up(self._bot.settings):
                return handlers.addressed(attempt, effect, [gave_up])
            if attempts == 1 and failure.is_delivery and not isinstance(failure.error, NotYet):
                await self._submit(handlers.addressed(attempt, effect, [Retried()]), [])
            if failure.problem:
                self._problems[effect.lane] = failure.problem
                await self._report()
            await asyncio.sleep(failure.wait)
        return []

    async def _submit(self, events: list[tuple[str, Event]], done: list[tuple[str, str]], once: str = "") -> None:
        while True:
            try:
                return await self._bot.loop.submit(events, done, once=once)
            except Exception:
                await asyncio.sleep(_STORE_RETRY)

    async def _report(self) -> None:
        await self._bot.report(f"outbox {self._runner}", *self._problems.values())

    async def _clear_old_problems(self) -> None:
        await asyncio.sleep(_SETTLED_AFTER)
        await self._report()
