"""Stores the events that Feishu delivers, in each chat's order of delivery."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from adapters.feishu.api import Api, FeishuGone, FeishuRefused
from adapters.feishu.events import CHAT_OF, Events
from adapters.feishu.incoming import Message, from_event
from adapters.feishu.scopes import CLICKED, EDITED, REACTED, RECALLED, RECEIVED, UNREACTED
from adapters.feishu.settings import SERVICE
from bot.model.card_events import CardChanged, CardEvent
from bot.model.cards import CardRef
from bot.ports.plugin import Host
from bot.support.chat_events import is_followed
from bot.support.cursors import Cursors
from bot.support.http import Json

_LATE = 10
"""Seconds. Feishu first sends an event again after 15."""


class Listener:
    def __init__(self, host: Host, api: Api, events: Events, cursors: Cursors) -> None:
        self._host, self._api, self._events, self._cursors = host, api, events, cursors
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def acknowledgement(self, payload: Json) -> Json | None:
        """What the acknowledgement will carry."""
        if payload.get("header", {}).get("event_type") != CLICKED:
            return None
        return {"toast": {"type": "info", "content": self._host.text("feishu.clicked")}}

    async def store(self, payload: Json) -> None:
        """Raises if it could not."""
        header, event = payload.get("header", {}), payload.get("event", {})
        chat = event.get("message", event).get("chat_id") or event.get("context", {}).get("open_chat_id", "")
        async with self._locks[chat]:
            if events := await self._events_of(header, event):
                await self._host.submit(*events)

    async def _events_of(self, header: Json, event: Json) -> list[CardEvent]:
        kind = header.get("event_type")
        if kind in (RECEIVED, EDITED):
            return await self._written(from_event(event, kind == EDITED), event["message"]["chat_type"] == "p2p")
        if kind == RECALLED:
            return await self._recalled(event["chat_id"], event["message_id"])
        if kind in (REACTED, UNREACTED) and event["operator_type"] == "user":
            return await self._reacted(event, kind == UNREACTED)
        return await self._events.clicked(header, event) if kind == CLICKED else []

    async def _written(self, message: Message, is_direct: bool) -> list[CardEvent]:
        card = CardRef(SERVICE, message.chat, message.root or message.id)
        if is_direct:
            await self._cursors.note_direct(message.chat)
            await CHAT_OF.set(self._host.store, message.chat, message.sender.id)
        elif not await is_followed(self._host, card):
            return []
        try:
            message = await self._refreshed(message)
        except FeishuGone:
            return []
        earlier = [] if is_direct else await self._missed_card(card, message)
        return earlier + await self._events.of_message(message, is_direct)

    async def _refreshed(self, message: Message) -> Message:
        """An event that is sent again has the words as first written: a yes, say, that has since become a no."""
        if self._cursors.now() - message.changed_at > _LATE:
            with suppress(FeishuRefused):
                return await self._api.message(message.id)
        return message

    async def _missed_card(self, card: CardRef, reply: Message) -> list[CardEvent]:
        """A reply may arrive before catching up has found its card. One that mentions the bot would be taken for a
        mention in someone else's thread. Any other is simply read again with the card."""
        me = await self._api.me()
        if not (reply.root and any(me.has_id(each.id) for each in reply.mentions.values())):
            return []
        if await self._host.requirement_of(card) or not await self._api.can_read(card):
            return []
        with suppress(FeishuGone, FeishuRefused):
            root = await self._api.message(card.id)
            if root.at > await self._cursors.channel(card.place):
                return await self._events.of_messages([root, *await self._api.replies(root)], is_direct=False)
        return []

    async def _recalled(self, chat: str, id: str) -> list[CardEvent]:
        """The event names no thread, so the message is looked up. If that is refused, the recall is still found when
        the card is read before a yes counts."""
        events = await self._events.recalled(chat, id)
        if chat in self._host.settings.places(SERVICE) and not any(isinstance(each, CardChanged) for each in events):
            with suppress(FeishuGone, FeishuRefused):
                message = await self._api.message(id)
                return await self._events.of_message(message, is_direct=False) if message.is_recalled else []
        return events

    async def _reacted(self, event: Json, removed: bool) -> list[CardEvent]:
        """The event names no chat, and whether its author is a member depends on the chat."""
        post = event["message_id"]
        try:
            chat = await CHAT_OF.get(self._host.store, post) or (await self._api.message(post)).chat
        except (FeishuGone, FeishuRefused):
            return []
        return [await self._events.reacted(chat, post, event["user_id"]["open_id"], event, removed)]
