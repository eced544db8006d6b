"""Following one card in a terminal: printing what the bot says, and passing on what the user types."""

import asyncio
import logging
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import click
import msgspec

from bot.app import acts, machine, plugins, queries
from bot.app.errors import Mistake
from bot.app.logs import start_logging
from bot.cli.common import say
from bot.cli.printing import plain, print_line
from bot.engine.codec import letter
from bot.engine.transaction import LEADER
from bot.model import addresses
from bot.model.cards import CardRef, message
from bot.model.events import Event
from bot.model.links import Link
from bot.model.requirement import Requirement
from bot.model.settings import Settings
from bot.ports.store import Store
from bot.rules.life import conversation, seats, status

_LOOK_EVERY = 0.05
_TAKEN_WITHIN = 15
_DRAINED_WITHIN = 5
Speaker = Callable[[Requirement], Awaitable[str | None]]
"""Gives the user's next reply, or None to leave."""


@dataclass
class Session:
    settings: Settings
    store: Store
    submit: Callable[..., Awaitable[None]] | None = None
    """Set when this process runs the loop itself."""
    is_served: bool = True
    shown: int = 0
    _status: str = ""

    async def send(self, event: Event, to: str = "") -> None:
        """Returns once it is applied, or at once when it has to wait for the next `serve`."""
        if self.submit:
            await self.submit(event, to=to)
            return
        data = letter(event, to)
        await self.store.enqueue(data)
        deadline = time.monotonic() + _TAKEN_WITHIN
        while self.is_served and any(waiting == data for _, waiting in await self.store.inbox(1000)):
            self.is_served = time.monotonic() < deadline
            await asyncio.sleep(_LOOK_EVERY)
        if not self.is_served:
            say("Stored. It takes effect when `reqbot serve` runs.", err=True)

    async def id_of(self, card: CardRef) -> str:
        found = await self.store.read(addresses.link(card.service, card.id))
        if not found or not (address := msgspec.json.decode(found[1], type=Link).to):
            raise Mistake("that text opens no requirement; describe what should change")
        return address.partition("/")[2]

    async def print_news(self, id: str) -> Requirement:
        r = await queries.requirement(self.store, id)
        for line in (await queries.thread(self.store, id, self.shown))[: r.lines - self.shown]:
            if line.message:
                print_line(self.settings, line)
        self.shown = r.lines
        if (now := plain(self.settings, status.line(r, time.time()))) != self._status and not is_at_rest(r):
            say(now + "\n", dim=True)
        self._status = now
        return r

    async def print_answer(self, id: str) -> None:
        """What the bot says at once, without waiting for any agent."""
        deadline = time.monotonic() + _DRAINED_WITHIN
        while (r := await self.print_news(id)) and time.monotonic() < deadline:
            if not r.closeout and (not r.consents or conversation.is_busy(r)):
                return
            await asyncio.sleep(_LOOK_EVERY)

    async def follow(self, id: str, speak: Speaker) -> Requirement:
        """Until the work is delivered or the user leaves."""
        while True:
            r = await self.print_news(id)
            if not is_at_rest(r):
                await asyncio.sleep(_LOOK_EVERY)
            elif r.finished or r.phase in ("acceptance", "answered") or (text := await speak(r)) is None:
                return r
            elif text.strip():
                await self.send(acts.reply(r, acts.operator(), text, r.ask.serial if r.ask else 0, time.time()))

    async def drain(self, r: Requirement) -> None:
        """Let the last effects, such as closing a work order, finish before the loop stops."""
        deadline = time.monotonic() + _DRAINED_WITHIN
        while self.submit and time.monotonic() < deadline and not (r.work and r.work.turn):
            if not await self.store.outbox(r.machine, None) and not await self.store.outbox(LEADER, None):
                return
            await asyncio.sleep(_LOOK_EVERY)


def is_at_rest(r: Requirement) -> bool:
    """Nothing more will happen until a person says something."""
    if r.consents or r.closeout or r.new_cards:
        return False
    if r.ask and (r.ask.lane or r.ask.kind == "cancel") and not r.ask.about.get("heals"):
        return True
    return (
        not conversation.is_busy(r)
        and bool(r.ask or r.pause or r.finished or r.phase == "answered")
        and not seats.hold(r)
    )


async def typed(r: Requirement) -> str | None:
    """A line from standard input. The thread that waits for it must not keep the process alive."""
    loop = asyncio.get_running_loop()
    line = loop.create_future()

    def read() -> None:
        loop.call_soon_threadsafe(line.set_result, sys.stdin.readline())

    if sys.stdin.isatty():
        click.secho("> ", fg="green", bold=True, nl=False)
    threading.Thread(target=read, daemon=True).start()
    text: str = await line
    say("" if sys.stdin.isatty() or not text else f"> {text.strip()}\n")
    return text.rstrip("\r\n") if text else None


@asynccontextmanager
async def opened(settings: Settings, *, may_serve: bool) -> AsyncIterator[Session]:
    """Through the `serve` that is running; or, if there is none and it may, with a loop of its own."""
    store = await plugins.open_store(settings.store, settings.data_dir)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(store.close)
        is_served = machine.is_serving(settings.data_dir) or (store.shared and (await store.held([LEADER]))[0])
        if is_served or not may_serve:
            yield Session(settings, store, is_served=is_served)
            return
        from bot.app.serving import serving

        start_logging(logging.WARNING)
        plugins.take_secrets(settings)
        unusable = [each.name for each in plugins.wanted(settings) if plugins.missing_secrets(each)]
        bot = await stack.enter_async_context(serving(settings, leave_out=("web", *unusable)))
        yield Session(settings, store, bot.submit)


def say_how_to_go_on(settings: Settings, r: Requirement) -> None:
    if not r.finished and r.phase != "answered":
        say(plain(settings, message("terminal.go_on", id=r.id, phase=r.phase)), dim=True, err=True)
