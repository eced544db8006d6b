"""The long connection. An event is acknowledged only once it is stored; otherwise Feishu sends it again."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from urllib.parse import parse_qs, urlsplit

import structlog

from adapters.feishu.api import DEADLINE, Api
from adapters.feishu.errors import CREDENTIALS_CURE, FeishuRefused, Json
from adapters.feishu.intake import Intake
from adapters.feishu.sdk import ClientException, ConnectionClosed, LogLevel, SocketClient, connect, ping_frame
from bot.model.limits import HTTP_BODY_BYTES

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 15.0
_GRACE = 5
"""Seconds without a connection that are no problem yet; one that lasted as long was steady."""
_answered: ContextVar[Json | None] = ContextVar("answered", default=None)
"""The event that the current task is about to acknowledge."""
log = structlog.get_logger()


class _Socket(SocketClient):  # type: ignore[misc]
    """The SDK's frames, pings and acknowledgements. Its `start` is not used: that blocks for good on a loop of its own,
    waits minutes to reconnect, and cannot await a handler."""

    def __init__(self, api: Api, answer: Callable[[Json], Json | None], store: Callable[[Json], Awaitable[None]]):
        # At its usual level the SDK prints the connection's address, which holds a ticket.
        super().__init__(api.app_id, api.app_secret, LogLevel.CRITICAL, event_handler=self, domain=api.domain)
        self._api, self._answer, self._store = api, answer, store

    async def address(self) -> str:
        try:
            return str(await self._api.in_thread(lambda: self._get_conn_url(timeout=DEADLINE)))
        except ClientException as error:
            raise FeishuRefused(error.code, "no long connection for this app", CREDENTIALS_CURE) from None
        except ConnectionError:
            raise
        except Exception as error:
            raise ConnectionError(f"Feishu gave no address for the long connection ({error})") from None

    async def serve(self, handlers: asyncio.TaskGroup, connected: Callable[[], None]) -> None:
        """Until the connection ends. Events that are being stored outlive it, since a click is not sent again."""
        address = await self.address()
        self._service_id = parse_qs(urlsplit(address).query)["service_id"][0]
        async with connect(address, open_timeout=DEADLINE, close_timeout=1, max_size=HTTP_BODY_BYTES) as self._conn:
            connected()
            pings = asyncio.create_task(self._ping_loop())
            try:
                async for frame in self._conn:
                    handlers.create_task(self._handle_message(frame))
            finally:
                pings.cancel()

    async def _ping_loop(self) -> None:
        # The SDK's own goes to sleep once more when it is cancelled in the middle of a ping.
        with suppress(ConnectionClosed):
            while True:
                await self._conn.send(ping_frame(int(self._service_id)).SerializeToString())
                await asyncio.sleep(self._ping_interval)

    def _do_without_validation(self, payload: bytes) -> Json | None:
        """The SDK's call to its event handler."""
        _answered.set(event := json.loads(payload))
        return self._answer(event)

    async def _write_message(self, data: bytes) -> None:
        if (event := _answered.get()) is not None:
            await self._store(event)
        await super()._write_message(data)


class Connection:
    def __init__(self, api: Api, intake: Intake, missed: Callable[[], None]) -> None:
        self._api, self._intake, self._missed = api, intake, missed
        self._down_since: float | None = None
        self._cause = ""
        self._is_wanted = False

    async def check(self) -> None:
        """Raises what is wrong. While serving, the connection is its own test."""
        if not self._is_wanted:
            await self._socket().address()
        elif self._down_since is not None and time.monotonic() - self._down_since > _GRACE:
            raise ConnectionError(f"no long connection: {self._cause}")

    async def keep_open(self) -> None:
        self._is_wanted = True
        pause = _FIRST_PAUSE
        async with asyncio.TaskGroup() as handlers:
            while True:
                began = time.monotonic()
                self._down_since = self._down_since or began
                try:
                    await self._socket().serve(handlers, self._connected)
                    self._cause = "Feishu closed it"
                except Exception as error:
                    self._cause = str(error) or "it did not open in time"
                log.warning("no connection to Feishu", cause=self._cause)
                was_steady = self._down_since is None and time.monotonic() - began > _GRACE
                pause = _FIRST_PAUSE if was_steady else pause
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)

    def _socket(self) -> _Socket:
        return _Socket(self._api, self._intake.answer, self._store)

    def _connected(self) -> None:
        self._down_since = None
        self._missed()

    async def _store(self, payload: Json) -> None:
        try:
            await self._intake.store(payload)
        except Exception as error:
            log.warning("a Feishu event was not stored, and will be read later", error=repr(error))
            self._missed()
            raise
