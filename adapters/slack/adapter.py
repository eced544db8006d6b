"""Puts Slack's parts together."""

import asyncio
from contextlib import aclosing

import structlog

from adapters.slack.api import Api, SlackError, SlackRefused
from adapters.slack.cards import SlackCards
from adapters.slack.catch_up import SlackCatchUp
from adapters.slack.events import Events
from adapters.slack.listeners import Listeners
from adapters.slack.settings import SERVICE
from adapters.slack.socket_mode import SocketMode
from bot.ports.errors import RateLimited
from bot.ports.plugin import Finding, Host
from bot.support.chat_adapter import ChatAdapter
from bot.support.cursors import Cursors

log = structlog.get_logger()


class SlackAdapter(ChatAdapter):
    def __init__(self, host: Host) -> None:
        self._api = api = Api(host)
        events, cursors = Events(host, api), Cursors(host, SERVICE, lambda: api.clock_lead)
        super().__init__("Slack", SlackCards(host, api, events, cursors), SlackCatchUp(host, api, events, cursors))
        self._listeners = Listeners(host, api, events, cursors, self.catch_up.note_gap)

    async def check_credentials(self) -> None:
        for answer in await asyncio.gather(self._api.sign_in(), self._api.socket_address(), return_exceptions=True):
            if isinstance(answer, SlackRefused):
                raise answer

    async def listen(self) -> None:
        async with (
            asyncio.TaskGroup() as tasks,
            aclosing(SocketMode(self._listeners.app(), self._api, tasks, self._on_hello)) as socket,
        ):
            await self.keep_connected(socket.serve)

    async def problem(self) -> str:
        """While serving, the connection itself is the test of the app token."""
        causes = []
        for check in [self._api.sign_in] if self.is_listening else [self._api.sign_in, self._api.socket_address]:
            try:
                await check()
            except RateLimited:
                pass
            except (SlackError, ConnectionError) as error:
                causes.append(str(error))
        return "; ".join(dict.fromkeys(causes)) or (self.outage and f"no Socket Mode connection: {self.outage}")

    async def examine(self) -> list[Finding]:
        from adapters.slack.doctor import examine  # it loads a YAML parser, which serving does not need

        return await examine(self._api, self.host.settings)

    async def close(self) -> None:
        await self._api.aclose()

    def _on_hello(self, others: int) -> None:
        self.catch_up.note_gap()
        if others and not self.host.store.shared:
            log.warning("another program may be using this Slack app, and would take some of its events", others=others)
