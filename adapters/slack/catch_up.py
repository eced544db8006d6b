"""Reads Slack's history for what was missed, within its rate limit."""

import heapq
from collections.abc import AsyncIterator
from contextlib import suppress

from adapters.slack.api import HISTORY, REPLIES, Api, SlackGone
from adapters.slack.events import Events
from adapters.slack.incoming import card_of, changed_at, id_of, is_by_person, is_top_level, parts_of, text_for
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardEvent
from bot.model.cards import CardRef
from bot.model.overview import Overview
from bot.ports.plugin import Host
from bot.support.catch_up import CatchUp, Priority
from bot.support.chat_events import message_deleted
from bot.support.cursors import Cursors
from bot.support.http import Json
from bot.support.pacing import between_reads
from bot.text.cards import is_tagged, mentions_bot

_SHARE = {Priority.CHANGED_IN_GAP: 45, Priority.AFTER_GAP: 30, Priority.CHANGED: 20, Priority.ROUTINE: 10}
"""A read of this priority waits while the last minute has had this many reads of threads. Slack allows at least 50."""
_HISTORY_SHARE_AFTER_GAP, _HISTORY_SHARE = 45, 25
_ASKS_AFTER_GAP = 25
_OLD_PAGES = 5
"""How far past the unread messages a channel is read, to see which older threads have new replies. Without a gap it
is read only as far as its oldest open card."""


class SlackCatchUp(CatchUp):
    reads_at_once = 8

    def __init__(self, host: Host, api: Api, events: Events, cursors: Cursors) -> None:
        super().__init__(host, SERVICE, cursors)
        self._api, self._events = api, events

    def next_read(self, card: Overview, read_at: float) -> float:
        return read_at + between_reads(self.host.now() - card.active_at) * (1 if card.ask_posts else 5)

    def delay(self, priority: Priority, ahead: int = 0) -> float:
        return self._api.delay(REPLIES, _SHARE[priority] - ahead)

    async def want_after_gap(self) -> None:
        """A channel's history does not show reactions and edits in its threads."""
        asking = (each for each in self.open_cards.values() if each.ask_posts)
        for each in heapq.nlargest(_ASKS_AFTER_GAP, asking, key=lambda each: each.active_at):
            self.want(each.card, Priority.AFTER_GAP, each.active_at)

    async def read_channel(self, channel: str, is_direct: bool, after_gap: bool) -> None:
        await self._api.me()
        since, began = await self.cursors.channel(channel), self.cursors.now()
        changed: list[tuple[CardRef, float]] = []
        async for messages in self._history(channel, since, after_gap):
            for message in reversed(messages):
                at = max(changed_at(message), float(message.get("latest_reply", 0)))
                if not (overview := self.open_cards.get(id_of(channel, message["ts"]))):
                    with suppress(SlackGone):
                        await self._read_other(channel, is_direct, message, since)
                elif at > await self.cursors.thread(overview.card.id):
                    changed.append((overview.card, at))
                    if after_gap and at > since:
                        self.want(overview.card, Priority.CHANGED_IN_GAP, at)
        # Less urgent threads are queued only now. Otherwise they could use up the rate limit before a later page
        # shows an urgent one.
        for card, at in changed:
            if at <= since or not after_gap:
                self.want(card, Priority.CHANGED, at)
        await self.cursors.was_read(channel, since, began)

    async def read_thread(self, card: CardRef, priority: Priority) -> None:
        since, overview = await self.cursors.thread(card.id), await self.host.requirement_of(card)
        kept = await self.host.reply_ids(overview.id) if overview else []
        try:
            messages = await self._events.thread(card.id, _SHARE[priority])
        except SlackGone:
            await self.host.submit(*await message_deleted(self.host, card, card.id))
            return
        newest = max(map(changed_at, messages))
        if overview and changed_at(messages[0]) <= overview.created_at + self._api.clock_lead:
            # The card was opened with that edit already in its text.
            messages[0].pop("edited", None)
        events = await self._events.in_thread(card, messages, since, overview.ask_posts if overview else [])
        if events := events + await self._events.deleted_among(card, kept, messages):
            await self.host.submit(*events)
        if newest > since:
            await self.cursors.move(card.id, newest)

    async def _history(self, channel: str, since: float, after_gap: bool) -> AsyncIterator[list[Json]]:
        """Top-level messages, newest first: all after `since` together, and then older ones a page at a time."""
        cards = (float(ts) for place, ts in map(parts_of, self.open_cards) if place == channel)
        oldest_card = min(cards, default=since)
        share = _HISTORY_SHARE_AFTER_GAP if after_gap else _HISTORY_SHARE
        found: list[Json] = []
        old_pages = 0
        # With `oldest`, Slack would page forwards from there.
        async for page in self._api.pages(HISTORY, "messages", share, channel=channel):
            found += filter(is_top_level, page)
            if page and (reached := float(page[-1]["ts"])) <= since:
                yield found
                found, old_pages = [], old_pages + 1
                if old_pages == _OLD_PAGES or (reached <= oldest_card and not after_gap):
                    return
        yield found

    async def _read_other(self, channel: str, is_direct: bool, message: Json, since: float) -> None:
        """A message that is no open card: a new one, a finished one, an alert, a direct message, or just talk."""
        me, card = await self._api.me(), card_of(channel, message["ts"])
        events: list[CardEvent] = []
        if is_direct and is_by_person(message) and changed_at(message) > since:
            events.append(await self._events.said(channel, message))
        elif float(message["ts"]) > since and await self._events.is_wanted(channel, message):
            events.append(await self._events.opened(channel, message))
        latest, newest = float(message.get("latest_reply", 0)), 0.0
        if latest > since and latest > (read_to := max(since, await self.cursors.thread(card.id))):
            is_ours = is_direct or me.wrote(message) or is_tagged(text_for(me.user, message))
            is_ours = is_ours or bool(await self.host.requirement_of(card))
            if is_ours or channel in self.host.settings.card_places(SERVICE):
                share = _SHARE[Priority.CHANGED_IN_GAP if is_ours else Priority.AFTER_GAP]
                replies = (await self._events.thread(card.id, share))[1:]
                newest = max(map(changed_at, replies), default=0)
                # Any thread becomes a card when someone mentions the bot in it.
                if is_ours or any(mentions_bot(text_for(me.user, each)) for each in replies):
                    events += await self._events.in_thread(card, replies, read_to, [])
        if events:
            await self.host.submit(*events)
        if newest:
            await self.cursors.move(card.id, newest)
