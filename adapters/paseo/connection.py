"""One WebSocket to the daemon, from its greeting to its end: requests matched to replies, pushes and keep-alive."""

import asyncio
import os
import re
import uuid
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Self

import aiohttp

from adapters.paseo.protocol import HostNotAllowed, Rejected, Unreachable, WrongPassword
from bot.support.http import Json

HANDSHAKE_SECONDS = 10.0
PING_EVERY = 10.0
"""Once it has been pinged, Paseo cuts a socket that stays silent for 45 s."""
READ_TIMEOUT = 35.0
_MAX_FRAME_BYTES = 64 << 20
_BAD_PASSWORD = 4401
_DATA = (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY)
_SUBPROTOCOL = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HELLO = {
    "type": "hello",
    "clientType": "cli",
    "protocolVersion": 1,
    # A version of Paseo, not ours. Without one it hides the agents of all but three providers.
    "appVersion": "0.5.0",
    "capabilities": {"selective_agent_timeline": True, "all_providers": True, "hello_rejection": True},
}


class Connection:
    def __init__(self, url: str, pushed: Callable[[Json], None]) -> None:
        self.url = url
        self.features: Json = {}
        self._pushed = pushed
        self._replies: dict[str, asyncio.Queue[Json | None]] = {}
        self._resources = AsyncExitStack()
        self._socket: aiohttp.ClientWebSocketResponse[bool]
        self._reader: asyncio.Task[None]

    @property
    def is_open(self) -> bool:
        return not self._reader.done() and not self._socket.closed

    async def open(self, password: str) -> Self:
        async with AsyncExitStack() as resources:
            try:
                async with asyncio.timeout(HANDSHAKE_SECONDS):
                    http = await resources.enter_async_context(aiohttp.ClientSession())
                    # Older daemons read the password only here, and newer ones will read it only in the hello.
                    protocols = [f"paseo.bearer.{password}"] if _SUBPROTOCOL.fullmatch(password) else []
                    self._socket = await http.ws_connect(self.url, protocols=protocols, max_msg_size=_MAX_FRAME_BYTES)
                    await self._send_hello(password)
            except aiohttp.WSServerHandshakeError as error:
                # The error holds the request's headers, and so the password.
                failure = HostNotAllowed if error.status == 403 else Unreachable
                raise failure(f"{self.url} answered HTTP {error.status} instead of opening Paseo's socket") from None
            except (aiohttp.ClientError, OSError, ValueError) as error:
                raise Unreachable(f"Paseo does not answer at {self.url}: {_cause(error)}") from None
            self._resources = resources.pop_all()
        self._reader = asyncio.create_task(self._read_frames())
        return self

    async def close(self) -> None:
        self._reader.cancel()
        await asyncio.wait([self._reader])
        await self._resources.aclose()

    async def request(self, message: Json, deadline: float) -> list[Json]:
        """The payloads of the updates that share the request's id, and last that of its reply."""
        message = {"requestId": uuid.uuid4().hex} | message
        replies = self._replies[message["requestId"]] = asyncio.Queue()
        payloads = []
        try:
            async with asyncio.timeout(deadline):
                await self._socket.send_json({"type": "session", "message": message})
                while reply := await replies.get():
                    payloads.append(reply["payload"])
                    if reply["type"] == "rpc_error":
                        raise Rejected(reply["payload"].get("error"))
                    if not reply["type"].endswith(".update"):
                        return payloads
        except TimeoutError:
            raise Unreachable(f"Paseo did not answer {message['type']} within {deadline:g} s") from None
        except (aiohttp.ClientError, OSError):
            pass
        finally:
            self._replies.pop(message["requestId"], None)
        raise Unreachable(f"The connection to Paseo at {self.url} was lost")

    async def _send_hello(self, password: str) -> None:
        # Sockets that share a client id share one session, and would get each other's replies.
        hello = _HELLO | {"clientId": f"reqbot-{uuid.uuid4().hex}"}
        if password:
            hello["auth"] = {"kind": "password", "password": password}
        # An old daemon closes at once on a wrong password, and its reason is still there to be read.
        with suppress(ConnectionError):
            await self._socket.send_json(hello)
        while (frame := await self._socket.receive()).type is aiohttp.WSMsgType.TEXT:
            payload = _session_message(frame.json()).get("payload", {})
            if payload.get("status") == "server_info":
                self.features = payload.get("features") or {}
                return
        if frame.data == _BAD_PASSWORD:
            unsent = password and not _SUBPROTOCOL.fullmatch(password)
            hint = "; before 0.10 it cannot take one with spaces or signs such as / = @ :" if unsent else ""
            raise WrongPassword(f"Paseo refuses our password ({frame.extra}){hint}")
        raise Unreachable(f"Paseo at {self.url} closed the connection ({frame.extra or self._socket.close_code})")

    async def _read_frames(self) -> None:
        pinging = asyncio.create_task(self._ping())
        try:
            with suppress(TimeoutError, ValueError):
                while (frame := await self._socket.receive(READ_TIMEOUT)).type in _DATA:
                    if frame.type is aiohttp.WSMsgType.TEXT:
                        self._route(_session_message(frame.json()))
        finally:
            pinging.cancel()
            for replies in self._replies.values():
                replies.put_nowait(None)

    async def _ping(self) -> None:
        with suppress(aiohttp.ClientError, OSError):
            while True:
                await asyncio.sleep(PING_EVERY)
                await self._socket.send_json({"type": "ping"})

    def _route(self, message: Json) -> None:
        if message.get("type") == "agent_stream":
            self._pushed(message["payload"])
        elif replies := self._replies.get(message.get("payload", {}).get("requestId")):
            replies.put_nowait(message)


def _session_message(frame: object) -> Json:
    """Empty for a pong, and for whatever later versions add."""
    match frame:
        case {"type": "session", "message": {"type": str(), "payload": dict()} as message}:
            return dict(message)
    return {}


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no greeting within {HANDSHAKE_SECONDS:g} s"
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, ConnectionError):
        return os.strerror(error.errno or 0).lower()
    return str(error)
