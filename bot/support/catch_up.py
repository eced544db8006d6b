"""Reads a chat service's history for what its connection did not deliver.

A gap is any time in which events may have been lost: before a connect, or when one could not be stored.
"""

import asyncio
import heapq
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from enum import IntEnum
from typing import NamedTuple

from bot.model.cards import CardRef
from bot.model.durations import MINUTE
from bot.model.overview import Overview
from bot.model.problem import Problem
from bot.ports.errors import Gone, RateLimited, Refused, words_of
from bot.ports.plugin import Host
from bot.support.backoff import Backoff
from bot.support.cursors import Cursors
from bot.support.notes import Note
from bot.support.pacing import woken

GAP_POLL = 1.0
"""How often the leader checks the store for a gap on another machine, in seconds."""
_GAP = Note("chat/gap", float)
_FIRST_RETRY = 0.5
_IDLE_WAIT = 5.0


class Priority(IntEnum):
    """Why a thread is read. The highest goes first."""

    ROUTINE = 1
    CHANGED = 2
    AFTER_GAP = 3
    CHANGED_IN_GAP = 4


class _Wanted(NamedTuple):
    priority: Priority
    is_asking: bool
    at: float
    card: CardRef


class CatchUp(ABC):
    """Decides what to read when, retries it, and reports failures. A service's subclass does the reading."""

    channel_interval: float = MINUTE
    direct_interval: float = 10 * MINUTE
    reads_at_once = 1

    def __init__(self, host: Host, service: str, cursors: Cursors) -> None:
        self.host, self.service, self.cursors = host, service, cursors
        self.open_cards: dict[str, Overview] = {}
        self._gap, self._gap_to_share, self._wake = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._leads = False
        self._wanted: dict[str, _Wanted] = {}
        self._read_at: dict[str, float] = {}
        self._retry_at: dict[str, float] = {}
        self._backoffs: dict[str, Backoff] = {}
        self._failures: dict[str, str] = {}

    @abstractmethod
    async def read_channel(self, channel: str, is_direct: bool, after_gap: bool) -> None:
        """Submit what is new at its top level, then move its cursor."""

    @abstractmethod
    async def read_thread(self, card: CardRef, priority: Priority) -> None:
        """Submit what is new in it, then move its cursor."""

    @abstractmethod
    async def want_after_gap(self) -> None:
        """Call `want` for the threads that may have changed without their channel showing it."""

    @abstractmethod
    def next_read(self, card: Overview, read_at: float) -> float:
        """When to read an open card again although nothing suggests that it changed. It may be `math.inf`."""

    @abstractmethod
    def delay(self, priority: Priority, ahead: int = 0) -> float:
        """Seconds until the service's limits have room for such a read, behind `ahead` others."""

    def want(self, card: CardRef, priority: Priority, at: float) -> None:
        """Queues a read. Within a priority, cards that wait for an answer go first, then those with the latest `at`."""
        is_asking = card.id in self.open_cards and bool(self.open_cards[card.id].ask_posts)
        wanted = _Wanted(priority, is_asking, at, card)
        self._wanted[card.id] = max(wanted, self._wanted.get(card.id, wanted), key=_rank)
        self._wake.set()

    def note_gap(self) -> None:
        self._gap.set()
        if not self._leads:
            self._gap_to_share.set()

    async def share_gaps(self) -> None:
        """Runs on every machine, since the one that missed something need not be the one that catches up."""
        while await self._gap_to_share.wait():
            self._gap_to_share.clear()
            try:
                await _GAP.set(self.host.store, time.time(), self.service)
            except Exception:
                # The store's failure is often the very reason for the gap.
                self._gap_to_share.set()
                await asyncio.sleep(GAP_POLL)

    async def run(self) -> None:
        """Runs on the machine that leads."""
        tasks = [asyncio.create_task(work()) for work in (self._read_channels, self._read_threads, self._watch_gaps)]
        self._leads = True
        try:
            await asyncio.gather(*tasks)
        finally:
            self._leads = False
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._failures.clear()
            await self._report()

    async def _watch_gaps(self) -> None:
        known = await _GAP.get(self.host.store, self.service)
        while True:
            await asyncio.sleep(GAP_POLL)
            if (latest := await _GAP.get(self.host.store, self.service)) != known:
                known = latest
                self._gap.set()

    async def _read_channels(self) -> None:
        # A start is a gap, and so is the opening of the connection just after it. One round can cover both.
        await woken(self._gap, GAP_POLL)
        self._gap.set()
        behind: set[str] = set()
        while True:
            is_gap = self._gap.is_set()
            self._gap.clear()
            self.open_cards = {each.card.id: each for each in await self.host.open_cards(self.service)}
            with_cards = {*self.host.settings.card_places(self.service)}
            with_cards |= {each.card.place for each in self.open_cards.values()}
            directs = await self.cursors.directs()
            intervals = dict.fromkeys([*self.host.settings.places(self.service), *with_cards], self.channel_interval)
            intervals |= dict.fromkeys(directs, self.direct_interval)
            self._forget_all_but({*intervals, *self.open_cards, *self._wanted})
            if is_gap:
                self._read_at.clear()
                self._retry_at.clear()
                behind = set(intervals)
            due = [id for id, interval in intervals.items() if self._due_at(id, interval) <= self.host.now()]
            reads = (self._try(id, self.read_channel(id, id in directs, id in behind), id in with_cards) for id in due)
            behind -= {id for id, is_done in zip(due, await asyncio.gather(*reads), strict=True) if is_done}
            if is_gap:
                await self.want_after_gap()
                self._wake.set()
            await self._report()
            waits = (self._due_at(id, interval) - self.host.now() for id, interval in intervals.items())
            await woken(self._gap, min([MINUTE, *waits]))

    async def _read_threads(self) -> None:
        while True:
            self._wake.clear()
            batch = self._next_threads()
            if batch and not self.delay(batch[0].priority):
                await asyncio.gather(*map(self._read_wanted, batch))
                continue
            retries = (wait for at in self._retry_at.values() if (wait := at - self.host.now()) > 0)
            await woken(self._wake, min([self.delay(batch[0].priority) if batch else _IDLE_WAIT, *retries]))

    def _next_threads(self) -> list[_Wanted]:
        """The threads of the highest priority that the rate limit has room for, and at least one. If none is wanted,
        the open card whose routine read is most overdue."""
        now = self.host.now()
        if ready := [wanted for id, wanted in self._wanted.items() if self._retry_at.get(id, 0) <= now]:
            first = heapq.nlargest(self.reads_at_once, ready, key=_rank)
            first = [wanted for wanted in first if wanted.priority == first[0].priority]
            return first[: sum(not self.delay(first[0].priority, ahead) for ahead in range(len(first))) or 1]
        idle = self.open_cards.keys() - self._wanted.keys()
        due_at = {id: self.next_read(self.open_cards[id], self._read_at.get(id, 0)) for id in idle}
        id = min(due_at, key=due_at.__getitem__, default="")
        return [_Wanted(Priority.ROUTINE, False, 0, self.open_cards[id].card)] if id and due_at[id] <= now else []

    async def _read_wanted(self, wanted: _Wanted) -> None:
        card, failure = wanted.card, self._failures.get(wanted.card.id)
        self._wanted.pop(card.id, None)
        if not await self._try(card.id, self.read_thread(card, wanted.priority), card.id in self.open_cards):
            self.want(card, wanted.priority, wanted.at)
        if failure != self._failures.get(card.id):
            await self._report()

    async def _try(self, id: str, read: Awaitable[None], has_cards: bool) -> bool:
        """False if it is to be tried again."""
        try:
            await read
        except RateLimited as limit:
            self._retry_at[id] = self.host.now() + limit.seconds
            return False
        except Exception as error:
            is_lasting = isinstance(error, Refused | Gone)
            # A channel that only gets alerts may be unreadable, since no card can be missed there.
            if has_cards or not is_lasting:
                backoff = self._backoffs.setdefault(id, Backoff(_FIRST_RETRY, self.channel_interval))
                self._retry_at[id] = self.host.now() + backoff.next()
                self._failures[id] = f"cannot read {id}: {error}" if is_lasting else words_of(error)
                return False
        for notes in (self._retry_at, self._backoffs, self._failures):
            notes.pop(id, None)
        self._read_at[id] = self.host.now()
        return True

    def _due_at(self, id: str, interval: float) -> float:
        return self._retry_at.get(id) or self._read_at.get(id, 0) + interval

    def _forget_all_but(self, ids: set[str]) -> None:
        for notes in (self._read_at, self._retry_at, self._backoffs, self._failures):
            for id in notes.keys() - ids:
                del notes[id]

    async def _report(self) -> None:
        """Only the oldest failure is reported, so that one outage is one problem."""
        problems = [Problem("service", self.service, cause) for cause in self._failures.values()]
        await self.host.report(f"{self.service} catch-up", *problems[:1])


def _rank(wanted: _Wanted) -> tuple[Priority, bool, float]:
    return wanted[:3]
