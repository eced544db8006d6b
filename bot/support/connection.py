"""Keeps a long connection to a service open, and knows since when and why it is down."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import structlog

from bot.ports.errors import RateLimited
from bot.support.backoff import Backoff

_FIRST_RETRY, _LONGEST_RETRY = 0.2, 10
GRACE = 5
"""Seconds without a connection that are no problem yet."""
_STEADY = 0.5
"""A connection that lasted this many seconds is renewed at once. A shorter one counts as a failed attempt."""
log = structlog.get_logger()


class Reconnector:
    def __init__(self, service: str) -> None:
        self._service = service
        self._down_since: float | None = None
        self._cause = ""
        self.is_running = False

    @property
    def outage(self) -> str:
        """Why there is no connection; empty while there is one, or only just none."""
        is_late = self._down_since is not None and time.monotonic() - self._down_since > GRACE
        return self._cause if is_late else ""

    async def run(self, serve: Callable[[Callable[[], None]], Awaitable[None]]) -> None:
        """`serve` opens one connection, calls its argument, and returns or raises when the connection has ended."""
        self.is_running = True
        backoff = Backoff(_FIRST_RETRY, _LONGEST_RETRY)
        while True:
            began = time.monotonic()
            self._down_since = self._down_since or began
            self._cause = self._cause or "it has not opened yet"
            try:
                await serve(self._connected)
                self._cause = f"{self._service} closed it"
            except RateLimited as limit:
                self._cause = f"{self._service} limits how often the app may connect"
                await asyncio.sleep(limit.seconds)
            except Exception as error:
                self._cause = str(error) or "it did not open in time"
                log.warning(f"no connection to {self._service}", cause=self._cause)
            if self._down_since is None and time.monotonic() - began > _STEADY:
                backoff.reset()
            else:
                self._down_since = self._down_since or time.monotonic()
                await backoff.sleep()

    def _connected(self) -> None:
        self._down_since = None
