"""Carries out stored effects: in order within a lane, and lanes side by side."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from itertools import takewhile

import structlog

from bot.engine import handlers
from bot.engine.attempt import Attempt
from bot.engine.codec import UNDECODABLE, Job, Unreadable, decode
from bot.engine.failures import DELIVERIES, Failure, may_overtake
from bot.engine.host import Bot
from bot.model import addresses
from bot.model.durations import DAY
from bot.model.effects import Edit, Effect, Notify, RequirementEffect, StopTurn
from bot.model.events import Event
from bot.model.outcomes import Posted, Retried
from bot.model.problem import Problem
from bot.ports.errors import NotYet
from bot.ports.store import Batch, StoreError
from bot.support.notes import Note
from bot.support.pacing import woken

log = structlog.get_logger()

_FAILURES = Note("failures", tuple[int, float], expires=30 * DAY)
"""How often a delivery has failed and since when, so that restarts do not keep it from ever being given up."""
_STORE_RETRY = 0.5
_STOPPED_WITHIN = 20
_SETTLED_AFTER = 40
"""By then an effect that was failing before a restart is a problem again, or has worked."""


@dataclass(slots=True, eq=False)
class _Pending:
    position: str
    attempt: Attempt
    effect: Effect
    failures: int = 0
    failing_since: float | None = None
    retry_at: float = 0
    """By the event loop's clock."""


@dataclass(slots=True)
class _Lane:
    jobs: deque[_Pending] = field(default_factory=deque)
    grew: asyncio.Event = field(default_factory=asyncio.Event)

    def add(self, pending: _Pending) -> None:
        # The new job may make a failing one needless, so that one is tried at once and finds out.
        if self.jobs and isinstance(pending.effect, RequirementEffect | Edit):
            self.jobs[0].retry_at = 0
        self.jobs.append(pending)
        self.grew.set()

    async def next(self) -> _Pending:
        """The first job; or, while that waits to be tried again, one that need not wait for it."""
        while True:
            now, ready = asyncio.get_running_loop().time(), [self.jobs[0]]
            if ready[0].retry_at > now and isinstance(ready[0].effect, RequirementEffect):
                jobs = list(self.jobs)
                ready = [j for n, j in enumerate(jobs) if all(may_overtake(j.effect, e.effect) for e in jobs[:n])]
            if chosen := next((job for job in ready if job.retry_at <= now), None):
                for passed in takewhile(lambda job: job is not chosen, self.jobs):
                    passed.attempt.again = True  # so that it first checks whether it is still wanted
                return chosen
            self.grew.clear()
            await woken(self.grew, min(job.retry_at for job in ready) - now + 0.001)


class Outbox:
    """One runner's jobs, for as long as this process holds that runner's lease."""

    def __init__(self, bot: Bot, runner: str, acting: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        self._bot, self._runner, self._acting = bot, runner, acting
        self._lanes: dict[str, _Lane] = {}
        self._problems: dict[str, Problem] = {}
        """By the job's position."""
        self._more = asyncio.Event()

    def wake(self, batch: Batch | None) -> None:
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
                        self._lanes[lane] = _Lane()
                        tasks.create_task(self._drain(lane))
                    self._lanes[lane].add(pending)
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
        """After a restart, stops come first, since the work may now run on another machine. A failed one is retried
        in its lane."""
        with suppress(Exception):
            async with self._acting(), asyncio.timeout(_STOPPED_WITHIN):
                await handlers.carry_out(pending.attempt, pending.effect)

    async def _drain(self, name: str) -> None:
        lane = self._lanes[name]
        while lane.jobs:
            pending = await lane.next()
            is_replaced = isinstance(pending.effect, Edit) and len(lane.jobs) > 1
            events = [] if is_replaced else await self._try(pending)
            if events is None:
                continue
            lane.jobs.remove(pending)
            job = self._runner, pending.position
            if events or isinstance(pending.effect, Notify):
                # A commit whose answer was lost is made again, and its outcome must not count twice.
                await self._submit(events, [job], once=f"job {pending.attempt.job.id}")
            else:
                self._bot.loop.finish(job)
            if self._problems.pop(pending.position, None):
                await self._report()
        del self._lanes[name]

    async def _try(self, pending: _Pending) -> list[tuple[str, Event]] | None:
        """The events that result, or None if it has to be tried again."""
        attempt, effect = pending.attempt, pending.effect
        try:
            async with self._acting():
                return await handlers.carry_out(attempt, effect)
        except Exception as error:
            failure = await self._count(pending, error)
        attempt.again = True
        if failure.is_permanent:
            log.warning("an effect was dropped", effect=type(effect).__name__, error=failure.text)
            return handlers.addressed(attempt, effect, [Posted(refused=True)] if isinstance(effect, Notify) else [])
        if gave_up := failure.gave_up(self._bot.settings):
            events = handlers.addressed(attempt, effect, [gave_up])
            if not gave_up.away:
                return events
            await self._submit(events, [], once=f"away {attempt.job.id}")
        if failure.attempts == 1 and isinstance(effect, DELIVERIES) and not isinstance(failure.error, NotYet):
            await self._submit(handlers.addressed(attempt, effect, [Retried()]), [])
        if failure.problem:
            self._problems[pending.position] = failure.problem
            await self._report()
        pending.retry_at = asyncio.get_running_loop().time() + failure.wait
        return None

    async def _count(self, pending: _Pending, error: Exception) -> Failure:
        bot, job, effect, is_first = self._bot, pending.attempt.job, pending.effect, not pending.failures
        pending.failures, pending.failing_since = pending.failures + 1, pending.failing_since or bot.now()
        if isinstance(effect, DELIVERIES):
            with suppress(StoreError):  # a count that is lost only costs a few more tries
                if is_first and (earlier := await _FAILURES.get(bot.store, job.id)):
                    pending.failures, pending.failing_since = earlier[0] + 1, earlier[1]
                await _FAILURES.set(bot.store, (pending.failures, pending.failing_since), job.id)
        failure = Failure(effect, error, pending.failures, bot.now() - pending.failing_since)
        if is_first:
            log.warning("an effect failed", effect=type(effect).__name__, record=job.source, error=failure.text)
            log.debug("its trace", exc_info=error)
        return failure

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
