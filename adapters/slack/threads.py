"""Reads the threads of open cards for what was missed, the likeliest first, within Slack's rate limit."""

import asyncio
import heapq
import time
from collections.abc import Awaitable, Callable, Sequence
from enum import IntEnum

from adapters.slack.api import REPLIES, Api, SlackGone, SlackRefused
from adapters.slack.events import Events, touched_at
from adapters.slack.marks import Marks
from bot.model.card_events import CardChanged
from bot.model.durations import HOUR
from bot.model.overview import Overview
from bot.ports.errors import RateLimited, words_of
from bot.ports.plugin import Host
from bot.support.pacing import between_reads, woken

_AT_ONCE = 8
_RECENT_ASKS = 25
_IDLE_LOOK = 5.0
_LONGEST_RETRY = 60


class Need(IntEnum):
    """Why a thread is read. It waits while this many reads were made in the last minute, live ones included;
    Slack allows at least 50."""

    MOVED_IN_GAP = 45
    ASKED_IN_GAP = 30
    MOVED = 20
    ROUTINE = 10


class Threads:
    def __init__(
        self, host: Host, api: Api, events: Events, marks: Marks, report: Callable[[str, str], Awaitable[None]]
    ) -> None:
        self._host, self._api, self._events, self._marks, self._report = host, api, events, marks, report
        self.cards: dict[str, Overview] = {}
        self._needs: dict[str, tuple[Need, float]] = {}
        self._read_at: dict[str, float] = {}
        self._newest: dict[str, float] = {}
        self._retries: dict[str, tuple[float, float]] = {}
        self._wake = asyncio.Event()

    async def follow(self, cards: Sequence[Overview]) -> None:
        self.cards = {overview.card.id: overview for overview in cards}
        for id in self._retries.keys() - self.cards.keys():
            await self._report(id, "")
        for notes in (self._needs, self._read_at, self._newest, self._retries):
            for id in notes.keys() - self.cards.keys():
                del notes[id]

    async def saw(self, id: str, changed_at: float, in_gap: bool) -> None:
        """A channel's history shows when an open card was last edited or replied to."""
        if id not in self._newest:
            self._newest[id] = await self._marks.thread(id)
        if changed_at > self._newest[id]:
            self._want(id, Need.MOVED_IN_GAP if in_gap else Need.MOVED, changed_at)

    def after_gap(self) -> None:
        """Reactions and edits move no thread, so only reading it shows them."""
        asking = (overview for overview in self.cards.values() if overview.ask_posts)
        for overview in heapq.nlargest(_RECENT_ASKS, asking, key=lambda overview: overview.active_at):
            self._want(overview.card.id, Need.ASKED_IN_GAP, overview.active_at)
        self._read_at.clear()
        self._retries = {id: (0, pause) for id, (_, pause) in self._retries.items()}
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            need, ids = self._next()
            if ids and not self._api.delay(REPLIES, need):
                await asyncio.gather(*(self._visit(id, need) for id in ids))
                continue
            retries = [at - time.monotonic() for at, _ in self._retries.values()]
            waits = [self._api.delay(REPLIES, need) if ids else _IDLE_LOOK, *(wait for wait in retries if wait > 0)]
            await woken(self._wake, min(waits))

    def _want(self, id: str, need: Need, at: float) -> None:
        self._needs[id] = max((need, at), self._needs.get(id, (need, at)))
        self._wake.set()

    def _next(self) -> tuple[Need, list[str]]:
        """The greatest need, and as many of its threads as may be read now; or the one that has to wait."""
        now = time.monotonic()
        resting = {id for id, (at, _) in self._retries.items() if at > now}
        if wanted := {id: need for id, need in self._needs.items() if id not in resting}:
            need = max(wanted.values())[0]
            equals = [id for id in wanted if wanted[id][0] == need]
            room = sum(not self._api.delay(REPLIES, need - taken) for taken in range(_AT_ONCE))
            return need, heapq.nlargest(room or 1, equals, key=lambda id: (self._is_asking(id), wanted[id]))
        today = self._host.now()
        due = [(at, id) for id in self.cards if id not in resting and (at := self._due(id, today)) <= today]
        return Need.ROUTINE, [min(due)[1]] if due else []

    def _is_asking(self, id: str) -> bool:
        return bool(self.cards[id].ask_posts)

    def _due(self, id: str, now: float) -> float:
        every = between_reads(now - self.cards[id].active_at)
        return self._read_at.get(id, 0) + (every if self._is_asking(id) else 5 * every)

    async def _visit(self, id: str, need: Need) -> None:
        wanted = self._needs.pop(id, None)
        try:
            if overview := self.cards.get(id):
                await self._read(overview, need)
        except Exception as error:
            if id not in self.cards:
                return
            if wanted:
                self._want(id, *wanted)
            if not isinstance(error, RateLimited):
                pause = min(2 * self._retries.get(id, (0, 0.25))[1], _LONGEST_RETRY)
                self._retries[id] = time.monotonic() + (HOUR / 6 if isinstance(error, SlackRefused) else pause), pause
                await self._report(id, words_of(error))
        else:
            self._read_at[id] = self._host.now()
            if self._retries.pop(id, None):
                await self._report(id, "")

    async def _read(self, overview: Overview, need: Need) -> None:
        card = overview.card
        since = await self._marks.thread(card.id)
        try:
            messages = await self._events.read(card.id, need)
        except SlackGone:
            await self._host.submit(CardChanged(card=card, closed=True))
            return
        newest = max(map(touched_at, messages))
        posts = (await self._host.requirement_of(card) or overview).ask_posts
        if touched_at(messages[0]) <= self._api.slack_time(overview.created_at):
            # The card was opened with that edit already in its text.
            messages[0] = {key: value for key, value in messages[0].items() if key != "edited"}
        if events := await self._events.in_thread(card, messages, since, posts):
            await self._host.submit(*events)
        if newest > since:
            await self._marks.thread_read(card.id, newest)
        self._newest[card.id] = max(newest, since)
