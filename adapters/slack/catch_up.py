"""Finds what was written while no connection delivered it: after each connect, after a failure, and on a timer."""

import asyncio
import time
from contextlib import suppress

from adapters.slack.api import HISTORY, Api, Json, SlackGone, SlackRefused
from adapters.slack.events import Events, is_by_person, is_heard, is_top_level, touched_at
from adapters.slack.ids import id_of, is_direct, parts_of, thread
from adapters.slack.marks import Marks
from adapters.slack.settings import SERVICE
from adapters.slack.threads import Need, Threads
from bot.model.card_events import CardEvent
from bot.model.durations import HOUR
from bot.model.problem import Problem
from bot.ports.errors import RateLimited, words_of
from bot.ports.plugin import Host
from bot.support.pacing import woken

EVERY = 60.0
LOOK_FOR_GAPS = 1.0
_GAP = "slack/gap"
_DIRECTS_EVERY = HOUR / 6
_OLD_PAGES, _ENOUGH = 5, 150
"""How far past the unread messages a history is followed, to see which older threads have moved."""
_SHARE_IN_GAP, _SHARE = 45, 25


class CatchUp:
    def __init__(self, host: Host, api: Api, events: Events, marks: Marks) -> None:
        self._host, self._api, self._events, self._marks = host, api, events, marks
        self._gap, self._gap_to_share = asyncio.Event(), asyncio.Event()
        self._failures: dict[str, str] = {}
        self._leads = False

    def note_gap(self) -> None:
        """Something may have been missed."""
        self._gap.set()
        if not self._leads:
            self._gap_to_share.set()

    async def tell_leader(self) -> None:
        """The machine that missed something need not be the one that catches up."""
        while await self._gap_to_share.wait():
            self._gap_to_share.clear()
            try:
                await self._host.store.remember(_GAP, repr(time.time()).encode())
            except Exception:
                # The store's failure is often the very reason for the gap.
                self._gap_to_share.set()
                await asyncio.sleep(LOOK_FOR_GAPS)

    async def run(self) -> None:
        threads = Threads(self._host, self._api, self._events, self._marks, self._report)
        tasks = [asyncio.create_task(work) for work in (self._rounds(threads), threads.run(), self._watch_others())]
        self._leads = True
        try:
            await asyncio.gather(*tasks)
        finally:
            self._leads = False
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._failures.clear()
            await self._report("", "")

    async def _watch_others(self) -> None:
        known = await self._host.store.recall(_GAP)
        while True:
            await asyncio.sleep(LOOK_FOR_GAPS)
            if (latest := await self._host.store.recall(_GAP)) != known:
                known = latest
                self._gap.set()

    async def _rounds(self, threads: Threads) -> None:
        # At a start the connection is about to open, and one round after that covers both gaps.
        await woken(self._gap, LOOK_FOR_GAPS)
        self._gap.set()
        retry, directs_at = 0.0, 0.0
        again: list[str] = []
        while True:
            is_new_gap = self._gap.is_set()
            self._gap.clear()
            await threads.follow(await self._host.open_cards(SERVICE))
            places = [*self._host.settings.places(SERVICE), *(parts_of(id)[0] for id in threads.cards)]
            if is_new_gap or time.monotonic() > directs_at:
                places += await self._marks.directs()
                directs_at = time.monotonic() + _DIRECTS_EVERY
            places = list(dict.fromkeys([*places, *again]))
            for place in [place for place in self._failures if place not in places and "/" not in place]:
                await self._report(place, "")
            done = await asyncio.gather(*(self._try(place, threads, is_new_gap or bool(again)) for place in places))
            if is_new_gap:
                threads.after_gap()
            again = [place for place, is_done in zip(places, done, strict=True) if not is_done]
            retry = min(2 * retry or 0.5, EVERY) if again else 0
            await woken(self._gap, retry or EVERY)

    async def _try(self, channel: str, threads: Threads, in_gap: bool) -> bool:
        """False if it is worth another try soon."""
        try:
            await self._read(channel, threads, in_gap)
        except RateLimited:
            return False
        except Exception as error:
            # No card is missed where the bot only tells, and a post that is refused there is a problem of its own.
            has_cards = channel in self._host.settings.card_places(SERVICE) or any(
                parts_of(id)[0] == channel for id in threads.cards
            )
            if isinstance(error, SlackRefused) and not has_cards:
                return True
            await self._report(channel, words_of(error))
            return False
        await self._report(channel, "")
        return True

    async def _read(self, channel: str, threads: Threads, in_gap: bool) -> None:
        await self._api.me()
        since, began = await self._marks.channel(channel), self._marks.now()
        others = []
        for message in await self._history(channel, since, threads, _SHARE_IN_GAP if in_gap else _SHARE):
            changed_at = max(touched_at(message), float(message.get("latest_reply", 0)))
            if (id := id_of(channel, message["ts"])) in threads.cards:
                await threads.saw(id, changed_at, in_gap and changed_at > since)
            elif changed_at > since:
                others.append(message)
        for message in reversed(others):
            with suppress(SlackGone):
                await self._other(channel, message, since)
        await self._marks.channel_read(channel, began)

    async def _history(self, channel: str, since: float, threads: Threads, share: int) -> list[Json]:
        """Top-level messages, newest first: all after `since`, and some before it."""
        oldest_card = min((float(ts) for place, ts in map(parts_of, threads.cards) if place == channel), default=since)
        found: list[Json] = []
        old_pages = 0
        # With `oldest`, Slack would page forwards from there.
        async for page in self._api.pages(HISTORY, "messages", share, channel=channel):
            found += filter(is_top_level, page)
            if page and (reached := float(page[-1]["ts"])) <= since:
                old_pages += 1
                if old_pages == _OLD_PAGES or (reached <= oldest_card and len(found) >= _ENOUGH):
                    break
        return found

    async def _other(self, channel: str, message: Json, since: float) -> None:
        """A message that is no open card: a new one, a finished one, an alert, a direct message, or just talk."""
        me, card = await self._api.me(), thread(channel, message["ts"])
        events: list[CardEvent] = []
        if is_direct(channel) and is_by_person(message) and touched_at(message) > since:
            events.append(await self._events.said(channel, message))
        elif (
            is_by_person(message)
            and float(message["ts"]) > since
            and is_heard(self._host.settings, channel, message, me.user)
        ):
            events.append(await self._events.opened(channel, message))
        latest, newest = float(message.get("latest_reply", 0)), 0.0
        is_ours = is_direct(channel) or me.wrote(message) or self._events.is_tagged(message, me.user)
        if latest > since and (is_ours or await self._host.requirement_of(card)):
            read_to = max(since, await self._marks.thread(card.id))
            if latest > read_to:
                messages = await self._events.read(card.id, Need.MOVED_IN_GAP)
                events += await self._events.in_thread(card, messages[1:], read_to, [])
                newest = max(map(touched_at, messages))
        if events:
            await self._host.submit(*events)
        if newest:
            await self._marks.thread_read(card.id, newest)

    async def _report(self, what: str, failure: str) -> None:
        """Of all failures the oldest is told, so that one outage is one problem with one content."""
        if failure:
            self._failures[what] = failure
        else:
            self._failures.pop(what, None)
        oldest = next(iter(self._failures.values()), "")
        await self._host.report("slack catch-up", *([Problem("service", SERVICE, oldest)] if oldest else []))
