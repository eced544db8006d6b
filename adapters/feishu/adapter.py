"""Puts Feishu's parts together."""

import asyncio
from contextlib import suppress

from adapters.feishu.api import Api, FeishuError, FeishuRefused
from adapters.feishu.cards import FeishuCards
from adapters.feishu.catch_up import FeishuCatchUp
from adapters.feishu.doctor import examine
from adapters.feishu.events import Events
from adapters.feishu.listener import Listener
from adapters.feishu.long_connection import Socket
from adapters.feishu.settings import SERVICE
from bot.model.durations import HOUR
from bot.ports.errors import RateLimited
from bot.ports.plugin import Finding, Host
from bot.support.backoff import Backoff
from bot.support.chat_adapter import ChatAdapter
from bot.support.cursors import Cursors

_CHECK_EVERY = 12 * HOUR


class FeishuAdapter(ChatAdapter):
    def __init__(self, host: Host) -> None:
        self._api = api = Api(host)
        events, cursors = Events(host, api), Cursors(host, SERVICE, lambda: api.clock_lead)
        super().__init__("Feishu", FeishuCards(host, api, events, cursors), FeishuCatchUp(host, api, events, cursors))
        self._listener = Listener(host, api, events, cursors)
        self._failure, self._check_at, self._recheck = "", 0.0, Backoff(30, 2 * HOUR)

    async def check_credentials(self) -> None:
        await self._api.sign_in()

    async def listen(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            await self.keep_connected(lambda connected: self._socket().serve(tasks, connected))

    async def problem(self) -> str:
        """Every call counts against a monthly quota, so while serving the connection is the main test."""
        if self._api.is_quota_spent or self.host.now() >= self._check_at or not self.is_listening:
            await self._check()
        return self._failure or (self.outage and f"no long connection: {self.outage}")

    async def examine(self) -> list[Finding]:
        return await examine(self._api, self.host.settings)

    async def close(self) -> None:
        await self._api.aclose()

    async def _check(self) -> None:
        try:
            with suppress(RateLimited):
                await self._api.sign_in()
                # Without the tenant nobody counts as a colleague, so every message would be ignored.
                await self._api.tenant()
            if not self.is_listening:
                await self._socket().address()
        except (FeishuError, ConnectionError) as error:
            # Only a refusal uses up quota. After any other failure the next probe may check again for free.
            wait = self._recheck.next() if isinstance(error, FeishuRefused) else 0
            self._failure, self._check_at = str(error), self.host.now() + wait
        else:
            if self._failure:
                self.catch_up.note_gap()
            self._failure, self._check_at = "", self.host.now() + _CHECK_EVERY
            self._recheck.reset()

    def _socket(self) -> Socket:
        return Socket(self._api, self._listener, self.catch_up.note_gap)
