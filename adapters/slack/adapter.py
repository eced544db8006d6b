"""Puts Slack's parts together."""

import asyncio
from contextlib import suppress

import structlog

from adapters.slack.api import Api, SlackError, SlackRefused
from adapters.slack.cards import SlackCards
from adapters.slack.catch_up import CatchUp
from adapters.slack.connection import Connection
from adapters.slack.events import Events
from adapters.slack.intake import Intake
from adapters.slack.marks import Marks
from adapters.slack.people import People
from adapters.slack.settings import SERVICE
from bot.model.problem import Problem
from bot.ports.errors import RateLimited
from bot.ports.plugin import Adapter, Finding, Host, Probe

_START_DEADLINE = 5
log = structlog.get_logger()


class SlackAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._host = host
        url = host.settings.sections[SERVICE].api_url
        self._api = api = Api(url, host.secret("SLACK_BOT_TOKEN"), host.secret("SLACK_APP_TOKEN"))
        events, self._marks = Events(api, People(host, api)), Marks(host, api)
        self._catch_up = CatchUp(host, api, events, self._marks)
        self._intake = Intake(host, api, events, self._marks, self._catch_up.note_gap)
        self._connection = Connection(api, self._intake, self._connected)
        super().__init__(cards={SERVICE: SlackCards(api, events, self._marks)})

    async def start(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_DEADLINE):
                answers = await asyncio.gather(self._api.sign_in(), self._api.socket_address(), return_exceptions=True)
            for answer in answers:
                if isinstance(answer, SlackRefused):
                    raise answer
        for channel in self._host.settings.places(SERVICE):
            await self._marks.channel(channel)

    async def listen(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._catch_up.tell_leader())
            await self._connection.keep_open()

    async def poll(self) -> None:
        await self._catch_up.run()

    def probes(self) -> list[Probe]:
        return [Probe(SERVICE, self._problems, deadline=35)]

    async def examine(self) -> list[Finding]:
        from adapters.slack.examination import examine  # it loads a YAML parser, which serving does not need

        return await examine(self._api, self._host.settings)

    async def close(self) -> None:
        await self._intake.close()
        await self._api.close()

    def _connected(self, others: int) -> None:
        self._catch_up.note_gap()
        if others and not self._host.store.shared:
            log.warning("another program may be using this Slack app, and would take some of its events", others=others)

    async def _problems(self) -> list[Problem]:
        """While serving, the connection itself is the test of the app token."""
        causes = []
        for check in (self._api.sign_in, *([] if self._connection.is_wanted else [self._api.socket_address])):
            try:
                await check()
            except RateLimited:
                pass
            except (SlackError, ConnectionError) as error:
                causes.append(str(error))
        content = "; ".join(dict.fromkeys(causes)) or self._connection.trouble
        return [Problem("service", SERVICE, content)] if content else []
