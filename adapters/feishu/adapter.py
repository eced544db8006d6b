"""Puts Feishu's parts together."""

import asyncio
from contextlib import suppress

from adapters.feishu.api import Api
from adapters.feishu.cards import FeishuCards
from adapters.feishu.catch_up import CatchUp
from adapters.feishu.connection import Connection
from adapters.feishu.errors import FeishuError, FeishuRefused
from adapters.feishu.events import Events
from adapters.feishu.examination import examine
from adapters.feishu.history import History
from adapters.feishu.intake import Intake
from adapters.feishu.notes import Notes
from adapters.feishu.settings import SERVICE
from bot.model.problem import Problem
from bot.ports.errors import RateLimited
from bot.ports.plugin import Adapter, Finding, Host, Probe

_START_DEADLINE = 5


class FeishuAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._host = host
        domain = host.settings.sections[SERVICE].domain
        self._api = api = Api(domain, host.secret("FEISHU_APP_ID"), host.secret("FEISHU_APP_SECRET"))
        events, self._notes = Events(host, api), Notes(host, api)
        history = History(api, events)
        self._catch_up = CatchUp(host, api, history, self._notes)
        self._connection = Connection(api, Intake(host, api, events, history, self._notes), self._catch_up.note_gap)
        super().__init__(cards={SERVICE: FeishuCards(host, api, history, self._notes)})

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_START_DEADLINE):
                await self._api.sign_in()
        except FeishuRefused:
            raise
        except (FeishuError, RateLimited, OSError):
            pass  # the probe tells of it
        for chat in self._host.settings.places(SERVICE):
            await self._notes.chat(chat)

    async def listen(self) -> None:
        await self._connection.keep_open()

    async def poll(self) -> None:
        await self._catch_up.run()

    def probes(self) -> list[Probe]:
        return [Probe(SERVICE, self._problems)]

    async def examine(self) -> list[Finding]:
        return await examine(self._api, self._host.settings)

    async def close(self) -> None:
        self._api.close()

    async def _problems(self) -> list[Problem]:
        try:
            with suppress(RateLimited):
                await self._api.sign_in()
                # Nobody's standing is known without it, so nobody would be heard.
                await self._api.tenant()
            await self._connection.check()
        except (FeishuError, ConnectionError) as error:
            return [Problem("service", SERVICE, str(error))]
        return []
