"""Reads chats, threads and reactions as they stand now."""

from contextlib import suppress

from adapters.feishu.api import Api, FeishuGone
from adapters.feishu.events import Events
from adapters.feishu.incoming import Message, from_history
from bot.model.card_events import CardEvent, Opened, Said
from bot.model.cards import CardRef
from bot.model.durations import DAY
from bot.support.notes import Note

CHAT_OF = Note("feishu/chat", str, expires=400 * DAY)
"""The chat of an ask, which an app that hears only mentions cannot look up; or the direct chat with an account."""
_MOST_QUOTED = 10
_AS_SENT = {"card_msg_content_type": "user_card_content"}
"""Otherwise a card reads only as a request to upgrade the client."""


class History:
    def __init__(self, api: Api, events: Events) -> None:
        self._api, self._events = api, events

    async def can_read(self, card: CardRef) -> bool:
        return bool(card.recipient) or await self._api.hears_all()

    async def message(self, id: str) -> Message:
        return from_history((await self._api.get(f"im/v1/messages/{id}"))["items"][0])

    async def is_recalled(self, id: str) -> bool:
        try:
            return (await self.message(id)).is_recalled
        except FeishuGone:
            return True

    async def chat(self, id: str, since: float) -> list[Message]:
        """Oldest first. It has the replies that quote a message, but not those inside a thread."""
        return await self._list(container_id_type="chat", container_id=id, start_time=str(max(0, int(since))))

    async def thread(self, root: Message) -> list[Message]:
        if not root.thread:
            return []
        return [each for each in await self._list(container_id_type="thread", container_id=root.thread) if each.root]

    async def card(self, card: CardRef, since: float, quotes_since: float | None = None) -> list[CardEvent]:
        """What was written, edited or recalled there since then, the card's first text apart."""
        try:
            root = await self.message(card.id)
        except FeishuGone:
            root = None
        if not root or root.is_recalled:
            return await self._events.recalled(card.place, card.id)
        messages = [root] * root.is_edited + await self.thread(root)
        if quotes_since is not None:
            messages += [each for each in await self.chat(root.chat, quotes_since) if each.root == root.id]
        news = {message.id: message for message in messages if message.changed_at >= since}
        events = await self.events(list(news.values()), bool(card.recipient))
        return [event for event in events if not isinstance(event, Opened)]

    async def discussion(self, card: CardRef, reply: str) -> list[Said]:
        root, me = await self.message(card.id), await self._api.me()
        messages = {each.id: each for each in [root, *await self.thread(root)]}
        # A chain of quotations is in no thread, so it is followed backwards.
        for _ in range(_MOST_QUOTED):
            if not reply or reply in messages:
                break
            messages[reply] = await self.message(reply)
            reply = messages[reply].parent
        written = [each for each in messages.values() if not (each.is_recalled or me.has_id(each.sender.id))]
        return [await self._events.said(card, each) for each in sorted(written, key=lambda each: each.at)]

    async def events(self, messages: list[Message], is_direct: bool) -> list[CardEvent]:
        ordered = sorted(messages, key=lambda message: message.at)
        return [event for message in ordered for event in await self._events.of_message(message, is_direct)]

    async def reactions(self, chat: str, posts: list[str]) -> list[CardEvent]:
        found: list[CardEvent] = []
        for post in posts:
            with suppress(FeishuGone):
                async for each in self._api.items(f"im/v1/messages/{post}/reactions", user_id_type="open_id"):
                    if each["operator"]["operator_type"] == "user":
                        found.append(await self._events.reacted(chat, post, each["operator"]["operator_id"], each))
        return found

    async def _list(self, **where: str) -> list[Message]:
        return [from_history(item) async for item in self._api.items("im/v1/messages", **where, **_AS_SENT)]
