"""Which of a tracker's cards are read, and when.

A forge lists what has changed, so its poller can leave quiet cards alone. A tracker lists only ids, so every unfinished
card is read at every poll.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from adapters.tracker.cards import TrackerCards
from adapters.tracker.commands import TrackerCard, TrackerError, configured
from adapters.tracker.description import DescriptionSync
from adapters.tracker.sync import backlog_cutoff
from bot.model.card_events import Opened
from bot.model.cards import CardRef
from bot.model.durations import HOUR
from bot.model.overview import Overview
from bot.model.problem import Problem
from bot.model.stages import SETTLED
from bot.ports.errors import Gone, NotYet, words_of
from bot.ports.plugin import Host
from bot.support.pacing import NEW_CARDS_A_POLL

_LIST = ""
_AT_ONCE = 4
_QUIET_CARDS_A_POLL = 10
_MOST_RESTORES = 3
_ACTIVE_FOR = HOUR


@dataclass(slots=True)
class _Watch:
    round: int = 0
    """The number of the poll that last read it; 0 makes the next poll read it."""
    taken: bool = False
    active_until: float = 0
    hiding_text: str = ""
    """The fingerprint of the description, if it lacked the open ask at the last poll."""
    restores: int = 0


class Poller:
    def __init__(self, host: Host, cards: TrackerCards) -> None:
        self._host, self._cards, self._commands = host, cards, cards.commands
        self._watches: dict[str, _Watch] = {}
        self._round = self._opened = 0
        self._limit = asyncio.Semaphore(_AT_ONCE)
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._failures: dict[str, str] = {}
        """Jobs and failures are keyed by a card's id, or by _LIST for the `list` command."""

    async def follow(self) -> None:
        name, clock = self._commands.name, asyncio.get_running_loop().time
        await backlog_cutoff(self._host, name)
        try:
            while tracker := configured(self._host).get(name):
                next_at = clock() + tracker.poll
                await self.poll()
                await asyncio.sleep(next_at - clock())
            await self._host.report(f"tracker {name}")
        finally:
            for job in self._jobs.values():
                job.cancel()

    async def poll(self) -> None:
        """A command that outlasts the interval runs on beside the next poll, so that it holds up no other card."""
        settings = self._commands.settings
        self._round, self._opened = self._round + 1, 0
        running = {
            each.card.id: each.card for each in await self._host.open_cards(settings.name) if self._is_active(each)
        }
        for id, card in running.items():
            self._start(id, partial(self._sync, card))
        await asyncio.wait([self._start(_LIST, partial(self._list, running))], timeout=settings.poll)
        for id in self._due(running):
            self._start(id, partial(self._sync, CardRef(settings.name, settings.repo, id)))
        if self._jobs:
            await asyncio.wait(self._jobs.values(), timeout=settings.poll)
        self._failures = {key: text for key, text in self._failures.items() if key == _LIST or key in self._watches}
        problems = [
            Problem("service", settings.name, text, cure="tracker.cure") for _, text in sorted(self._failures.items())
        ]
        # Only the first in sorted order, so that one outage does not raise an alert for each card.
        await self._host.report(f"tracker {settings.name}", *problems[:1])

    def _is_active(self, card: Overview) -> bool:
        return card.phase not in SETTLED or self._host.now() < card.active_at + _ACTIVE_FOR

    def _start(self, key: str, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        if key not in self._jobs:
            self._jobs[key] = asyncio.create_task(self._attempt(key, work))
        return self._jobs[key]

    async def _attempt(self, key: str, work: Callable[[], Awaitable[None]]) -> None:
        try:
            with suppress(NotYet, Gone):
                await work()
            self._failures.pop(key, None)
        except Exception as error:
            self._failures[key] = words_of(error)
        finally:
            del self._jobs[key]

    async def _list(self, running: dict[str, CardRef]) -> None:
        ids = await self._commands.ids()
        self._watches = {id: self._watches.get(id) or _Watch() for id in [*running, *ids]}

    def _due(self, running: dict[str, CardRef]) -> list[str]:
        """New and active cards at every poll. Finished cards take turns, and so do those not meant for the bot."""
        watches = {id: watch for id, watch in self._watches.items() if id not in running}
        due = [id for id, watch in watches.items() if not watch.round or self._host.now() < watch.active_until]
        quiet = sorted(watches.keys() - due, key=lambda id: (watches[id].round, id))
        for taken in (True, False):
            due += [id for id in quiet if watches[id].taken == taken][:_QUIET_CARDS_A_POLL]
        return due

    async def _sync(self, card: CardRef) -> None:
        watch = self._watches.setdefault(card.id, _Watch())
        # A card that fails is read at every poll, or its problem would come and go.
        watch.round = 0
        async with self._limit, self._cards.sync(card) as sync:
            # Reads that are under way when the limit is reached still open their cards.
            if not sync.state.taken and self._opened >= NEW_CARDS_A_POLL:
                return
            try:
                fetched = await sync.refresh()
            except Gone:
                watch.round = self._round
                return
            self._opened += any(isinstance(event, Opened) for event in sync.submitted)
            if sync.submitted:
                watch.active_until = self._host.now() + _ACTIVE_FOR
            if isinstance(sync, DescriptionSync):
                await _restore_hidden_ask(sync, fetched, watch)
            await sync.set_status()
            watch.round, watch.taken = self._round, sync.state.taken


async def _restore_hidden_ask(sync: DescriptionSync, fetched: TrackerCard, watch: _Watch) -> None:
    if not await sync.hides_the_ask(fetched):
        watch.hiding_text, watch.restores = "", 0
    elif watch.hiding_text != sync.state.last_text:
        # Wait one more poll: someone may still be typing, or the tracker's reads may lag behind its writes.
        watch.hiding_text = sync.state.last_text
    elif watch.restores < _MOST_RESTORES:
        await sync.restore()
        watch.hiding_text, watch.restores = "", watch.restores + 1
    else:
        raise TrackerError(f"the description of {fetched.id} does not keep what `describe` writes; it may be too long")
