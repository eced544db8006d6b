"""The long connection. An event is acknowledged only once it is stored; otherwise Feishu sends it again."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from urllib.parse import parse_qs, urlsplit

import structlog

from adapters.feishu.api import CREDENTIALS_CURE, DEADLINE, Api, FeishuRefused
from adapters.feishu.listener import Listener
from bot.model.limits import HTTP_BODY_BYTES
from bot.ports.errors import Refused
from bot.support.http import Json, parse_json

try:
    from lark_channel.core import LogLevel
    from lark_channel.ws import Client as SocketClient
    from lark_channel.ws.client import _new_ping_frame as ping_frame
    from lark_channel.ws.exception import ClientException
    from websockets.asyncio.client import connect
    from websockets.exceptions import ConnectionClosed
except ModuleNotFoundError as error:
    cure = "install the extra in reqbot's environment: pip install 'reqbot[feishu]'"
    raise Refused(f"Feishu needs its SDK ({error}); {cure}") from None

_answered: ContextVar[Json | None] = ContextVar("answered", default=None)
"""The event that the current task is about to acknowledge."""
log = structlog.get_logger()


class Socket(SocketClient):  # type: ignore[misc]
    """The SDK's frames, pings and acknowledgements. Its `start` is not used: that blocks for good on a loop of its own,
    waits minutes to reconnect, and cannot await a handler. This overrides private methods, so the SDK's version is
    pinned, and the tests run it whole."""

    def __init__(self, api: Api, listener: Listener, note_gap: Callable[[], None]) -> None:
        # At its usual level the SDK prints the connection's address, which holds a ticket.
        super().__init__(api.app_id, api.app_secret, LogLevel.CRITICAL, event_handler=self, domain=api.domain)
        self._listener, self._note_gap = listener, note_gap

    async def address(self) -> str:
        try:
            return str(await asyncio.to_thread(self._get_conn_url, timeout=DEADLINE))
        except ClientException as error:
            raise FeishuRefused(error.code, "no long connection for this app", CREDENTIALS_CURE) from None
        except Exception as error:
            raise ConnectionError(f"Feishu gave no address for the long connection ({type(error).__name__})") from None

    async def serve(self, handlers: asyncio.TaskGroup, connected: Callable[[], None]) -> None:
        """Until the connection ends. Events that are being stored outlive it, since a click is not sent again."""
        address = await self.address()
        self._service_id = parse_qs(urlsplit(address).query)["service_id"][0]
        async with connect(address, open_timeout=DEADLINE, close_timeout=1, max_size=HTTP_BODY_BYTES) as self._conn:
            connected()
            self._note_gap()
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
        _answered.set(event := parse_json(payload))
        return self._listener.acknowledgement(event)

    async def _write_message(self, data: bytes) -> None:
        if (event := _answered.get()) is not None:
            try:
                await self._listener.store(event)
            except Exception as error:
                log.warning("a Feishu event was not stored, and will be read later", error=repr(error))
                self._note_gap()
                raise
        await super()._write_message(data)
