"""Finds what no connection delivered, edits included: after each connect, after a failure, and on a timer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from adapters.feishu.api import Api
from adapters.feishu.errors import FeishuGone, FeishuRefused
from adapters.feishu.history import History
from adapters.feishu.notes import Notes
from adapters.feishu.settings import SERVICE
from bot.model.card_events import CardChanged, Opened
from bot.model.cards import CardRef
from bot.model.durations import HOUR, MINUTE
from bot.model.problem import Problem
from bot.ports.errors import RateLimited, words_of
from bot.ports.plugin import Host
from bot.support.pacing import between_reads, woken

EVERY = MINUTE
_CHATS_EVERY, _OTHERS_EVERY = 5 * MINUTE, 12 * HOUR
_FIRST_RETRY = 0.5
_BURST, _PAUSE = 15, 0.2
"""After so many reads each waits this long, which leaves live work most of the 1,000 calls a minute."""
_Read = Callable[[], Awaitable[None]]


class CatchUp:
    def __init__(self, host: Host, api: Api, history: History, notes: Notes) -> None:
        self._host, self._api, self._history, self._notes = host, api, history, notes
        self._gap = asyncio.Event()
        self._read_at: dict[str, float] = {}
        self._failures: dict[str, str] = {}

    def note_gap(self) -> None:
        """Something may have been missed."""
        self._gap.set()

    async def run(self) -> None:
        self._gap.set()
        retry = 0.0
        try:
            while True:
                if self._gap.is_set():
                    self._gap.clear()
                    self._read_at.clear()
                retry = 0 if await self._round() else min(2 * retry or _FIRST_RETRY, EVERY)
                await woken(self._gap, retry or EVERY)
        finally:
            await self._host.report("feishu catch-up")

    async def _round(self) -> bool:
        """False if something is worth another try soon."""
        plan = await self._plan()
        self._read_at = {id: at for id, at in self._read_at.items() if id in plan}
        self._failures = {id: cause for id, cause in self._failures.items() if id in plan}
        now = self._host.now()
        due = [id for id, (every, _) in plan.items() if id not in self._read_at or self._read_at[id] + every <= now]
        for count, id in enumerate(due):
            await asyncio.sleep(_PAUSE if count >= _BURST else 0)
            # With Feishu away, each further read would only wait for its deadline too.
            if isinstance(await self._try(id, plan[id][1]), ConnectionError) and not await self._answers():
                break
        # Of all failures the oldest is told, so that one outage is one problem.
        problems = [Problem("service", SERVICE, cause) for cause in self._failures.values()]
        await self._host.report("feishu catch-up", *problems[:1])
        return all(self._read_at.get(id, 0) >= now for id in due)

    async def _plan(self) -> dict[str, tuple[float, _Read]]:
        """Each place with the seconds between its reads, the likeliest first."""
        cards = await self._host.open_cards(SERVICE)
        plan: dict[str, tuple[float, _Read]] = {}
        for chat in [*self._host.settings.places(SERVICE), *(overview.card.place for overview in cards)]:
            plan[chat] = _CHATS_EVERY, partial(self._chat, chat, is_direct=False)
        for overview in sorted(cards, key=lambda each: (bool(each.ask_posts), each.active_at), reverse=True):
            quiet = self._host.now() - overview.active_at
            plan[overview.card.id] = between_reads(quiet), partial(self._thread, overview.card)
        for chat in await self._notes.directs():
            plan[chat] = _OTHERS_EVERY, partial(_unless_lost, partial(self._chat, chat, is_direct=True))
        for card in await self._notes.threads():
            plan.setdefault(card.id, (_OTHERS_EVERY, partial(_unless_lost, partial(self._thread, card))))
        return plan

    async def _try(self, id: str, read: _Read) -> Exception | None:
        try:
            await read()
        except RateLimited as limit:
            await asyncio.sleep(limit.seconds)
        except Exception as error:
            self._failures[id] = words_of(error)
            if isinstance(error, FeishuRefused | FeishuGone):
                self._failures[id] = f"cannot read {id}: {error}"
                self._read_at[id] = self._host.now()
            return error
        else:
            self._read_at[id] = self._host.now()
            self._failures.pop(id, None)
        return None

    async def _answers(self) -> bool:
        with suppress(Exception):
            return bool(await self._api.sign_in())
        return False

    async def _chat(self, chat: str, is_direct: bool) -> None:
        can_read = is_direct or await self._api.hears_all()
        since, began = await self._notes.chat(chat), self._notes.now()
        # The mark moves even so: a scope that is granted later must not make cards of old talk.
        messages = [each for each in await self._history.chat(chat, since) if each.at >= since] if can_read else []
        for message in messages:
            events = await self._history.events([message], is_direct)
            if message.thread and any(isinstance(event, Opened) and event.tagged for event in events):
                events += await self._history.events(await self._history.thread(message), is_direct)
            if events:
                await self._host.submit(*events)
        await self._notes.was_read(chat, since, began)

    async def _thread(self, card: CardRef) -> None:
        since, began = await self._notes.thread(card.id), self._notes.now()
        written = await self._history.card(card, since) if await self._history.is_open(card) else []
        overview = await self._host.requirement_of(card)
        if not overview:
            written = [event for event in written if not isinstance(event, CardChanged)]
        if events := written + await self._history.reactions(card.place, overview.ask_posts if overview else []):
            await self._host.submit(*events)
        if written:
            await self._notes.was_read(card.id, since, began)


async def _unless_lost(read: _Read) -> None:
    """Nobody has to mend a conversation that has gone with its person or its chat."""
    with suppress(FeishuRefused, FeishuGone):
        await read()
