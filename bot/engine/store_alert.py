"""Watches the store, and alerts on-call when it is damaged, unsafe or cannot be written."""

import asyncio
import secrets
from collections.abc import Callable

import msgspec
import structlog

from bot.engine import handlers
from bot.engine.attempt import Attempt
from bot.engine.codec import Job
from bot.engine.host import Bot
from bot.model import addresses
from bot.model.alerts import AlertState
from bot.model.effects import Effect, Post
from bot.model.events import Event, Tick
from bot.model.problem import ALL_TURNS, Problem, ProblemGone, ProblemSeen
from bot.ports.errors import words_of
from bot.ports.store import Batch, Conflict, Fenced
from bot.rules import alerts
from bot.rules.change import Change
from bot.support.secrets import mask

log = structlog.get_logger()

_EVERY = 1
_ALERT_AFTER = 3
"""Failed checks in a row before the alert, so that a quick restart of Redis wakes nobody."""


class StoreAlert:
    """While nothing can be stored, the alerts' own rules run on a state in memory."""

    def __init__(self, bot: Bot, lease_failure: Callable[[], Exception | None]) -> None:
        self._bot, self._lease_failure, self._alerts = bot, lease_failure, AlertState()
        self._unsent: list[tuple[Attempt, Effect]] = []
        self._stored_fault: str | None = None

    async def run(self) -> None:
        bot, rounds = self._bot, 0
        while True:
            await asyncio.sleep(_EVERY)
            failure = await self._write_failure()
            if failure and rounds + 1 == _ALERT_AFTER:
                log.error("the store cannot be written", error=str(failure))
                problem = Problem("store", "store", mask(words_of(failure)), ALL_TURNS)
                self._apply(ProblemSeen(problem=problem, machine=bot.settings.machine))
            elif not failure and rounds >= _ALERT_AFTER:
                self._apply(ProblemGone(kind="store", subject="store", machine=bot.settings.machine))
                await bot.reports.flush()
            rounds = rounds + 1 if failure else 0
            if (due := alerts.due(self._alerts)) and due <= bot.now():
                self._apply(Tick())
            await self._send()

    async def _write_failure(self) -> Exception | None:
        bot = self._bot
        try:
            if bot.loop.failure and not isinstance(bot.loop.failure, Conflict | Fenced):
                await bot.store.commit(Batch(seen=[f"written {secrets.token_hex(8)}"], now=bot.now()))
            await self._store_fault(await bot.store.fault())
        except Exception as error:
            return error
        bot.loop.failure = None
        return self._lease_failure()

    async def _store_fault(self, fault: str) -> None:
        """A store that still takes writes gets an ordinary alert, which people can acknowledge."""
        if fault == self._stored_fault:
            return
        bot, problem = self._bot, Problem("store", "store", mask(fault))
        if fault:
            await bot.submit(ProblemSeen(problem=problem, machine=bot.settings.machine))
        elif any(outage.problem.kind == "store" for outage in (await bot.schedule()).outages.values()):
            await bot.submit(ProblemGone(kind="store", subject="store", machine=bot.settings.machine))
        self._stored_fault = fault

    def _apply(self, event: Event) -> None:
        change = Change(addresses.ALERTS, self._bot.now(), self._bot.settings)
        alerts.apply(self._alerts, event, change)
        for effect in change.effects:
            if isinstance(effect, Post):
                effect.buttons = []  # a click could not be stored
            job = Job(secrets.token_hex(12), addresses.ALERTS, change.now, msgspec.Raw())
            self._unsent.append((Attempt(self._bot, job), effect))

    async def _send(self) -> None:
        unsent, self._unsent = self._unsent, []
        outcomes = await asyncio.gather(*(handlers.carry_out(*each) for each in unsent), return_exceptions=True)
        for (attempt, effect), outcome in zip(unsent, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                attempt.again = True
                self._unsent.append((attempt, effect))
            else:
                for _, event in outcome:
                    self._apply(event)
