"""One Socket Mode connection at a time, renewed when Slack asks or it breaks."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import aiohttp
import msgspec
import structlog
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from adapters.slack.api import SDK_LOG, Api, Identity
from adapters.slack.intake import Intake
from bot.ports.errors import RateLimited

_DEADLINE = 10
_PING = 10
_LOOK_EVERY = 0.25
"""The SDK tells nobody of a connection that was reset."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 10.0
_GRACE = 5
"""Seconds without a connection that are no problem yet."""
log = structlog.get_logger()


class _Socket(SocketModeClient):
    """The SDK's client without its queue, which keeps no order, and its reconnecting, which hides why it fails."""

    def __init__(self, api: Api, me: Identity, intake: Intake, greeted: Callable[[int], None]) -> None:
        super().__init__(api.app_token, SDK_LOG, api.sdk, auto_reconnect_enabled=False, ping_interval=_PING)
        self._me, self._intake, self._greeted = me, intake, greeted
        self._retired = False

    async def enqueue_message(self, message: str) -> None:
        try:
            envelope = json.loads(message)
            if id := envelope.get("envelope_id"):
                await self._intake.take(envelope.get("payload", {}), self._me, partial(self._acknowledge, id))
            elif envelope["type"] == "hello":
                self._greeted(envelope.get("num_connections", 1))
            elif envelope["type"] == "disconnect":
                self._retired = True
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            log.warning("Slack sent something that cannot be read", error=repr(error))

    async def ended(self) -> None:
        while not self._retired and await self.is_connected():
            await asyncio.sleep(_LOOK_EVERY)

    async def _acknowledge(self, id: str) -> None:
        # If the connection has gone Slack sends the event again, and it acts once.
        with suppress(ConnectionError, aiohttp.ClientError):
            if self.current_session:
                await self.current_session.send_str(msgspec.json.encode({"envelope_id": id}).decode())


class Connection:
    def __init__(self, api: Api, intake: Intake, connected: Callable[[int], None]) -> None:
        """`connected` is told how many other connections the app has."""
        self._api, self._intake, self._connected = api, intake, connected
        self._down_since: float | None = None
        self._cause = ""
        self._sockets: list[_Socket] = []
        self.is_wanted = False

    @property
    def trouble(self) -> str:
        is_late = self._down_since is not None and time.monotonic() - self._down_since > _GRACE
        return f"no Socket Mode connection: {self._cause}" if is_late else ""

    async def keep_open(self) -> None:
        self.is_wanted = True
        pause = 0.0
        try:
            while True:
                self._down_since = self._down_since or time.monotonic()
                await asyncio.sleep(pause)
                began = time.monotonic()
                try:
                    await self._serve_once()
                except RateLimited as limit:
                    self._cause = "Slack limits how often the app may connect"
                    await asyncio.sleep(limit.seconds)
                except Exception as error:
                    self._cause = str(error) or "Slack's socket did not open in time"
                    log.warning("no connection to Slack", cause=self._cause)
                was_steady = self._down_since is None and time.monotonic() - began > 2 * _LOOK_EVERY
                pause = 0 if was_steady else min(max(2 * pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        finally:
            await self._close(keep=0)

    async def _serve_once(self) -> None:
        try:
            me, address = await self._api.me(), await self._api.socket_address()
            self._sockets.append(socket := _Socket(self._api, me, self._intake, self._greeted))
            socket.wss_uri = address
            async with asyncio.timeout(_DEADLINE):
                await socket.connect()  # type: ignore[no-untyped-call]
        except Exception:
            await self._close(keep=0)
            raise
        self._down_since = None
        # The old connection goes only now, so that a renewal leaves no gap.
        await self._close(keep=1)
        await socket.ended()
        self._cause = "Slack closed it"

    def _greeted(self, connections: int) -> None:
        self._connected(max(0, connections - len(self._sockets)))

    async def _close(self, keep: int) -> None:
        while len(self._sockets) > keep:
            await self._sockets[0].close()  # type: ignore[no-untyped-call]
            del self._sockets[0]
