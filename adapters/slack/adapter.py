"""Puts Slack's parts together."""

import asyncio
from contextlib import suppress

import structlog

from adapters.slack.api import Api, SlackError, SlackRefused
from adapters.slack.cards import SlackCards
from adapters.slack.catch_up import SlackCatchUp
from adapters.slack.events import Events
from adapters.slack.listeners import Listeners
from adapters.slack.settings import SERVICE
from adapters.slack.socket_mode import SocketMode
from bot.model.problem import Problem
from bot.ports.errors import RateLimited
from bot.ports.plugin import Adapter, Finding, Host, Probe
from bot.support.connection import Reconnector
from bot.support.cursors import Cursors

_START_DEADLINE = 5
log = structlog.get_logger()


class SlackAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._host = host
        url = host.settings.sections[SERVICE].api_url
        self._api = api = Api(url, host.secret("SLACK_BOT_TOKEN"), host.secret("SLACK_APP_TOKEN"))
        events, self._cursors = Events(host, api), Cursors(host, SERVICE, lambda: api.clock_lead)
        self._catch_up = SlackCatchUp(host, api, events, self._cursors)
        self._listeners = Listeners(host, api, events, self._cursors, self._catch_up.note_gap)
        self._reconnector = Reconnector("Slack")
        super().__init__(cards={SERVICE: SlackCards(host, api, events, self._cursors)})

    async def start(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_DEADLINE):
                answers = await asyncio.gather(self._api.sign_in(), self._api.socket_address(), return_exceptions=True)
            for answer in answers:
                if isinstance(answer, SlackRefused):
                    raise answer
        for channel in self._host.settings.places(SERVICE):
            await self._cursors.channel(channel)

    async def listen(self) -> None:
        socket = SocketMode(self._listeners.app(), self._api, self._on_hello)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._catch_up.share_gaps())
                await self._reconnector.run(socket.serve)
        finally:
            await socket.close()

    async def poll(self) -> None:
        await self._catch_up.run()

    def probes(self) -> list[Probe]:
        return [Probe(SERVICE, self._problems, deadline=35)]

    async def examine(self) -> list[Finding]:
        from adapters.slack.doctor import examine  # it loads a YAML parser, which serving does not need

        return await examine(self._api, self._host.settings)

    async def close(self) -> None:
        await self._api.aclose()

    def _on_hello(self, others: int) -> None:
        self._catch_up.note_gap()
        if others and not self._host.store.shared:
            log.warning("another program may be using this Slack app, and would take some of its events", others=others)

    async def _problems(self) -> list[Problem]:
        """While serving, the connection itself is the test of the app token."""
        causes = []
        for check in (self._api.sign_in, *([] if self._reconnector.is_running else [self._api.socket_address])):
            try:
                await check()
            except RateLimited:
                pass
            except (SlackError, ConnectionError) as error:
                causes.append(str(error))
        if not causes and (outage := self._reconnector.outage):
            causes.append(f"no Socket Mode connection: {outage}")
        return [Problem("service", SERVICE, "; ".join(dict.fromkeys(causes)))] if causes else []
