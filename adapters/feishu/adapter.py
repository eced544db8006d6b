"""Puts Feishu's parts together."""

import asyncio
from contextlib import suppress

from adapters.feishu.api import Api, FeishuError, FeishuRefused
from adapters.feishu.cards import FeishuCards
from adapters.feishu.catch_up import FeishuCatchUp
from adapters.feishu.doctor import examine
from adapters.feishu.events import Events
from adapters.feishu.history import History
from adapters.feishu.listener import Listener
from adapters.feishu.long_connection import Socket
from adapters.feishu.settings import SERVICE
from bot.model.durations import HOUR
from bot.model.problem import Problem
from bot.ports.errors import RateLimited
from bot.ports.plugin import Adapter, Finding, Host, Probe
from bot.support.backoff import Backoff
from bot.support.connection import Reconnector
from bot.support.cursors import Cursors

_START_DEADLINE = 5
_CHECK_EVERY = 12 * HOUR


class FeishuAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._host = host
        domain = host.settings.sections[SERVICE].domain
        self._api = api = Api(domain, host.secret("FEISHU_APP_ID"), host.secret("FEISHU_APP_SECRET"))
        events, self._cursors = Events(host, api), Cursors(host, SERVICE, lambda: api.clock_lead)
        history = History(api, events)
        self._catch_up = FeishuCatchUp(host, api, history, self._cursors)
        self._listener = Listener(host, api, events, history, self._cursors)
        self._reconnector = Reconnector("Feishu")
        self._failure, self._check_at, self._recheck = "", 0.0, Backoff(30, 2 * HOUR)
        super().__init__(cards={SERVICE: FeishuCards(host, api, history, self._cursors)})

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_START_DEADLINE):
                await self._api.sign_in()
        except FeishuRefused:
            raise
        except (FeishuError, RateLimited, OSError):
            pass  # the probe tells of it
        for chat in self._host.settings.places(SERVICE):
            await self._cursors.channel(chat)

    async def listen(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._catch_up.share_gaps())
            await self._reconnector.run(lambda connected: self._socket().serve(tasks, connected))

    async def poll(self) -> None:
        await self._catch_up.run()

    def probes(self) -> list[Probe]:
        return [Probe(SERVICE, self._problems)]

    async def examine(self) -> list[Finding]:
        return await examine(self._api, self._host.settings)

    async def close(self) -> None:
        await self._api.aclose()

    async def _problems(self) -> list[Problem]:
        """Every call counts against a monthly quota, so while serving the connection is the main test."""
        if self._api.is_quota_spent or self._host.now() >= self._check_at or not self._reconnector.is_running:
            await self._check()
        outage = self._reconnector.outage
        cause = self._failure or (outage and f"no long connection: {outage}")
        return [Problem("service", SERVICE, cause)] if cause else []

    async def _check(self) -> None:
        try:
            with suppress(RateLimited):
                await self._api.sign_in()
                # Without the tenant nobody counts as a colleague, so every message would be ignored.
                await self._api.tenant()
            if not self._reconnector.is_running:
                await self._socket().address()
        except (FeishuError, ConnectionError) as error:
            # A call that does not arrive costs nothing, and neither does one over the quota.
            wait = self._recheck.next() if isinstance(error, FeishuRefused) else 0
            self._failure, self._check_at = str(error), self._host.now() + wait
        else:
            if self._failure:
                self._catch_up.note_gap()
            self._failure, self._check_at = "", self._host.now() + _CHECK_EVERY
            self._recheck.reset()

    def _socket(self) -> Socket:
        return Socket(self._api, self._listener, self._catch_up.note_gap)
