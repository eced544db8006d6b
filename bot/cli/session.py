"""Handing events to the bot: to the `serve` that runs, or to a loop in this process."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from bot.app import machine, plugins, queries, stores
from bot.app.errors import Mistake
from bot.cli.common import say
from bot.engine.codec import to_inbox
from bot.model import addresses
from bot.model.cards import CardRef
from bot.model.events import Event
from bot.model.links import Link
from bot.model.settings import Settings
from bot.ports.store import LEADER, Store

POLL_SECONDS = 0.05
_TAKEN_WITHIN = 15
_DRAINED_WITHIN = 5


@dataclass
class Session:
    settings: Settings
    store: Store
    submit: Callable[..., Awaitable[None]] | None = None
    """Set when this process runs the loop itself."""

    async def is_served(self) -> bool:
        if self.submit or machine.is_serving(self.settings.data_dir):
            return True
        return self.store.shared and (await self.store.held([LEADER]))[0]

    async def send(self, event: Event, to: str = "") -> bool:
        """Whether it has been applied. If not, it is stored for the next `serve`, and the user is told so."""
        if self.submit:
            await self.submit(event, to=to)
            return True
        data = to_inbox(event, to)
        await self.store.enqueue(data)
        deadline = time.monotonic() + _TAKEN_WITHIN
        while any(waiting == data for _, waiting in await self.store.inbox(1000)):
            if time.monotonic() > deadline or not await self.is_served():
                say("Stored. It takes effect when `reqbot serve` runs.", err=True)
                return False
            await asyncio.sleep(POLL_SECONDS)
        return True

    async def id_of(self, card: CardRef) -> str:
        if not (address := (await queries.record(self.store, addresses.link(card.service, card.id), Link)).to):
            raise Mistake("that text opens no requirement; describe what should change")
        return address.partition("/")[2]

    async def drain(self) -> None:
        """Let the last effects, such as closing a work order, finish before this process's loop stops."""
        deadline = time.monotonic() + _DRAINED_WITHIN
        runners = (machine.identify(self.settings.data_dir), LEADER) if self.submit else ()
        while time.monotonic() < deadline and any([await self.store.outbox(runner, None) for runner in runners]):
            await asyncio.sleep(POLL_SECONDS)


def log_only_faults() -> None:
    from bot.app.logs import start_logging

    start_logging(logging.WARNING)
    # It warns of an "unknown child process" when the loop is left while a program runs.
    logging.getLogger("asyncio").setLevel(logging.ERROR)


@asynccontextmanager
async def open_session(settings: Settings, *, may_serve: bool) -> AsyncIterator[Session]:
    """Through the `serve` that is running; or, if there is none and it may, with a loop of its own."""
    session = Session(settings, await stores.open_store(settings))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(session.store.close)
        if may_serve and not await session.is_served():
            from bot.app.serving import serving

            log_only_faults()
            plugins.take_secrets(settings)
            unusable = [each.name for each in plugins.wanted(settings) if plugins.missing_secrets(each)]
            with suppress(machine.AlreadyServing):  # another command was quicker, and serves this one too
                bot = await stack.enter_async_context(serving(settings, leave_out=("web", *unusable)))
                session.submit = bot.submit
        yield session
