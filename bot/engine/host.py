"""The bot as adapters and effect handlers see it."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from bot.engine.codec import decode, read_record
from bot.engine.loop import Loop
from bot.engine.reports import Reports
from bot.model import addresses, tags
from bot.model.cards import CardRef, message
from bot.model.events import Event
from bot.model.links import Link
from bot.model.overview import OpenDraftView, Overview
from bot.model.problem import Problem
from bot.model.requirement import Line, Requirement
from bot.model.schedule import Schedule
from bot.model.settings import Settings
from bot.ports.agents import Runtime
from bot.ports.browser import Browser
from bot.ports.cards import Cards
from bot.ports.forge import Drafts, Forge
from bot.ports.orders import Orders
from bot.ports.plugin import Adapter, Console
from bot.ports.store import Store, StoreError
from bot.ports.vcs import Vcs
from bot.rules.requirement.thread.status import overview
from bot.support import secrets
from bot.support.notes import Note
from bot.support.rendering import render

T = TypeVar("T")
_STUCK_AFTER = 30
_LAST_REPORT = Note("last report", float, expires=1)


class Bot:
    def __init__(self, settings: Settings, store: Store, now: Callable[[], float] = time.time) -> None:
        self.settings, self.store, self.now = settings, store, now
        self.adapters: dict[str, Adapter] = {}
        self.loop = Loop(store, lambda: self.settings, now)
        self.reports = Reports(self)
        self.reply_milliseconds: Counter[int] = Counter()
        """How long replies took to reach a conversation that was free, up to a second."""

    def secret(self, name: str) -> str:
        return secrets.secret(name)

    def text(self, key: str, /, **values: Any) -> str:
        return render(self.settings, message(key, **values))

    async def submit(self, *events: Event, to: str = "") -> None:
        await self.loop.submit([(to or event.address, event) for event in events])

    async def report(self, source: str, *problems: Problem) -> None:
        if problems:
            try:
                await _LAST_REPORT.set(self.store, self.now())
            except StoreError as error:
                # An adapter that cannot save its cursor fails too, and would get the blame for a full disk.
                self.loop.failure = error
                problems = tuple(each for each in problems if each.kind not in ("service", "effect"))
                if not problems:
                    return
        await self.reports.report(source, problems)

    def is_alive(self) -> bool:
        return not self.loop.failure and self.now() - (self.loop.busy_since or self.now()) < _STUCK_AFTER

    async def open_cards(self, service: str) -> Sequence[Overview]:
        return [decode(brief, Overview) for brief in await self.store.find(tags.open_in(service))]

    async def open_drafts(self) -> Sequence[OpenDraftView]:
        return [draft for brief in await self.store.find(tags.DRAFTS) for draft in decode(brief, Overview).drafts]

    async def requirement_of(self, card: CardRef) -> Overview | None:
        link = await read_record(self.store, addresses.link(card.service, card.id), Link) or Link()
        kind, _, id = link.to.partition("/")
        found = await self.requirement(id) if kind == "requirement" else None
        return overview(found) if found else None

    async def requirement(self, id: str) -> Requirement | None:
        return await read_record(self.store, addresses.requirement(id), Requirement)

    async def reply_ids(self, requirement: str) -> list[str]:
        lines = (decode(row, Line) for row in await self.store.rows(addresses.thread(requirement)))
        return list(dict.fromkeys(line.id for line in lines if line.id and line.author and line.text))

    async def schedule(self) -> Schedule:
        return await read_record(self.store, addresses.SCHEDULER, Schedule) or Schedule()

    def cards(self, service: str) -> Cards:
        for adapter in self.adapters.values():
            if service in adapter.cards:
                return adapter.cards[service]
        raise LookupError(f"{service} is not set up on this machine")

    def runtime(self, name: str) -> Runtime:
        if name not in self.adapters or not (runtime := self.adapters[name].runtime):
            raise LookupError(f"the runtime {name} is not installed")
        return runtime

    def forge(self, repo: str) -> Forge | None:
        return next((each.forge for each in self.adapters.values() if each.forge and each.forge.serves(repo)), None)

    @property
    def vcs(self) -> Vcs:
        return _required("git", (adapter.vcs for adapter in self.adapters.values()))

    @property
    def drafts(self) -> Drafts:
        return _required("merge request", (adapter.drafts for adapter in self.adapters.values()))

    @property
    def orders(self) -> Orders:
        return _required("work order", (adapter.orders for adapter in self.adapters.values()))

    @property
    def console(self) -> Console | None:
        return next((adapter.console for adapter in self.adapters.values() if adapter.console), None)

    @property
    def browser(self) -> Browser | None:
        return next((adapter.browser for adapter in self.adapters.values() if adapter.browser), None)


def _required(name: str, offered: Iterable[T | None]) -> T:
    for port in offered:
        if port:
            return port
    raise LookupError(f"no {name} adapter is installed")
