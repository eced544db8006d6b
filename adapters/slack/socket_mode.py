"""Slack's connection: one of Bolt's Socket Mode handlers at a time, replaced when Slack asks or it breaks."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from adapters.slack.api import Api
from adapters.slack.listeners import is_for_bot
from bot.support.http import Json, parse_json

_DEADLINE = 10
_CHECK_EVERY = 0.25
"""The SDK tells nobody of a connection that was reset."""


class _Handler(AsyncSocketModeHandler):
    def __init__(self, app: AsyncApp, api: Api, tasks: asyncio.TaskGroup) -> None:
        super().__init__(app, api.app_token)
        self._api, self._tasks = api, tasks
        self._is_replaced = False
        # The SDK's own reconnecting hides why it fails, and closes the old connection before it opens the new one.
        self.client.connect_to_new_endpoint = self._replace  # type: ignore[method-assign]
        self.client.enqueue_message = self._receive  # type: ignore[method-assign]

    async def _receive(self, message: str) -> None:
        """Acknowledges at once what no listener wants, such as the echoes of the bot's posts. The rest goes straight
        to Bolt, since the SDK's queue would parse it a second time."""
        # Slack sends again what was not acknowledged, so no failure here needs to end the connection.
        with suppress(Exception):
            frame = parse_json(message)
            if "envelope_id" not in frame or is_for_bot(frame["payload"], await self._api.me()):
                self._tasks.create_task(self.client.run_message_listeners(frame, message))
            else:
                await self.client.send_socket_mode_response({"envelope_id": frame["envelope_id"]})

    async def wait_until_ended(self) -> None:
        while not self._is_replaced and await self.client.is_connected():
            await asyncio.sleep(_CHECK_EVERY)

    async def _replace(self, force: bool = False) -> None:
        self._is_replaced = True


class SocketMode:
    def __init__(self, app: AsyncApp, api: Api, tasks: asyncio.TaskGroup, on_hello: Callable[[int], None]) -> None:
        """Events are handled in `tasks`. `on_hello` is told how many connections the app has besides ours."""
        self._app, self._api, self._tasks, self._on_hello = app, api, tasks, on_hello
        self._handlers: list[_Handler] = []

    async def serve(self, connected: Callable[[], None]) -> None:
        """Returns when the connection has ended. Events that are being stored outlive it."""
        try:
            await self._api.me()
            address = await self._api.socket_address()
            self._handlers.append(handler := _Handler(self._app, self._api, self._tasks))
            handler.client.wss_uri = address
            handler.client.message_listeners.append(self._on_frame)
            async with asyncio.timeout(_DEADLINE):
                await handler.connect_async()  # type: ignore[no-untyped-call]
        except Exception:
            await self._close_handlers(keep=0)
            raise
        connected()
        # The old connection goes only now, so that a renewal leaves no gap.
        await self._close_handlers(keep=1)
        await handler.wait_until_ended()

    async def aclose(self) -> None:
        await self._close_handlers(keep=0)

    async def _on_frame(self, client: object, frame: Json, text: str | None) -> None:
        if frame.get("type") == "hello":
            self._on_hello(max(0, frame.get("num_connections", 1) - len(self._handlers)))

    async def _close_handlers(self, keep: int) -> None:
        while len(self._handlers) > keep:
            await self._handlers[0].close_async()  # type: ignore[no-untyped-call]
            del self._handlers[0]
