"""The base of an adapter for a chat service that delivers events over a long connection, and keeps a history."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

import structlog

from bot.model.problem import Problem
from bot.ports.cards import Cards
from bot.ports.errors import RateLimited, Refused
from bot.ports.plugin import Adapter, Probe
from bot.support.backoff import Backoff
from bot.support.catch_up import CatchUp

_START_DEADLINE = 5
_PROBE_DEADLINE = 35
_FIRST_RETRY, _LONGEST_RETRY = 0.2, 10
GRACE = 5
"""Seconds without a connection that are no problem yet."""
_STEADY = 0.5
"""A connection that lasted this many seconds is renewed at once. A shorter one counts as a failed attempt."""
log = structlog.get_logger()


class ChatAdapter(Adapter, ABC):
    """A subclass's `listen` calls `keep_connected`."""

    def __init__(self, title: str, cards: Cards, catch_up: CatchUp) -> None:
        super().__init__(cards={catch_up.service: cards})
        self.host, self.title, self.catch_up = catch_up.host, title, catch_up
        self.is_listening = False
        self._down_since: float | None = None
        self._cause = "it has not opened yet"

    @abstractmethod
    async def check_credentials(self) -> None:
        """Raises Refused if they are wrong, which stops the start."""

    @abstractmethod
    async def problem(self) -> str:
        """What is wrong with the service now, an `outage` included. Empty if nothing is."""

    @property
    def outage(self) -> str:
        """Why there is no connection. Empty while there is one, and for the first seconds without."""
        is_late = self._down_since is not None and time.monotonic() - self._down_since > GRACE
        return self._cause if is_late else ""

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_START_DEADLINE):
                await self.check_credentials()
        except Refused:
            raise
        except Exception:
            pass  # a service that is only down must not stop the start, and the probe reports it
        for channel in self.host.settings.places(self.catch_up.service):
            await self.catch_up.cursors.channel(channel)

    async def poll(self) -> None:
        await self.catch_up.run()

    def probes(self) -> list[Probe]:
        return [Probe(self.catch_up.service, self._problems, deadline=_PROBE_DEADLINE)]

    async def keep_connected(self, serve: Callable[[Callable[[], None]], Awaitable[None]]) -> None:
        """`serve` opens one connection, calls its argument, and returns or raises when the connection has ended."""
        self.is_listening = True
        backoff = Backoff(_FIRST_RETRY, _LONGEST_RETRY)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.catch_up.share_gaps())
            while True:
                began = time.monotonic()
                self._down_since = self._down_since or began
                try:
                    await serve(self._connected)
                    self._cause = f"{self.title} closed it"
                except RateLimited as limit:
                    self._cause = f"{self.title} limits how often the app may connect"
                    await asyncio.sleep(limit.seconds)
                except Exception as error:
                    self._cause = str(error) or "it did not open in time"
                    log.warning(f"no connection to {self.title}", cause=self._cause)
                if self._down_since is None and time.monotonic() - began > _STEADY:
                    backoff.reset()
                else:
                    self._down_since = self._down_since or time.monotonic()
                    await backoff.sleep()

    def _connected(self) -> None:
        self._down_since = None

    async def _problems(self) -> list[Problem]:
        cause = await self.problem()
        return [Problem("service", self.catch_up.service, cause)] if cause else []
