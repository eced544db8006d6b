"""What the bot does in Feishu."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from adapters.feishu import files, layout, markup
from adapters.feishu.api import Api
from adapters.feishu.errors import CARD_REFUSED, FeishuError, Json
from adapters.feishu.history import History
from adapters.feishu.messages import Message, listed
from adapters.feishu.notes import Notes
from adapters.feishu.settings import LARK, SERVICE
from bot.model.card_events import CardEvent, Said, Unsaid
from bot.model.cards import Attachment, CardRef
from bot.model.durations import MINUTE
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.plugin import Host

_RECEIPT = "Get"
_KEY_HOLDS = 50 * MINUTE
"""Feishu honours an idempotency key for an hour."""
_CLOCKS_DIFFER = 10 * MINUTE
_UNKNOWN_PERSON = "100290"


class FeishuCards:
    def __init__(self, host: Host, api: Api, history: History, notes: Notes) -> None:
        self._host, self._api, self._history, self._notes = host, api, history, notes
        self._sent: dict[str, Message] = {}
        """The parts of posts that are not whole yet, by key. Sending them again would use up the rate limit."""

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        parts = await _parts(post)
        keys = [layout.key_of(post.marker, number) for number in range(len(parts))]
        if post.again and self._host.now() - post.since > _KEY_HOLDS:
            self._sent |= await self._got_through(card, keys, post.since)
        footnote = await self._footnote(card, post)
        for key, text in zip(keys, parts, strict=True):
            if key not in self._sent:
                ending = (post.buttons, footnote) if key == keys[-1] else ([], "")
                sent = await _write(partial(self._send, card, key), partial(layout.content, card, key, text, *ending))
                self._sent[key] = listed(sent)
        last = [self._sent.pop(key) for key in keys][-1]
        # An alert about the store has to get out while the store is down.
        with suppress(Exception):
            await self._note(card, post, last)
        return Posted(id=last.id, at=last.at)

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> None:
        parts = await _parts(post)
        key = layout.key_of(post.marker, len(parts) - 1)
        await _write(
            lambda content: self._api.call("PATCH", f"im/v1/messages/{id}", {"content": content}),
            partial(layout.content, card, key, parts[-1], post.buttons, ""),
        )

    async def receipt(self, card: CardRef, id: str) -> None:
        await self._api.call("POST", f"im/v1/messages/{id}/reactions", {"reaction_type": {"emoji_type": _RECEIPT}})

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        if not card.id:
            return []
        chat = (await self._history.message(card.id)).chat if card.recipient else card.place
        written: list[CardEvent] = []
        if await self._history.is_open(card):
            # Catching up has handed on all that stands in the chat itself before its mark.
            written = await self._history.card(card, since or 0, max(since or 0, await self._notes.chat(chat)))
            is_listed = any(isinstance(each, Said | Unsaid) and each.id == reply for each in written)
            if reply and not is_listed and await self._history.is_recalled(reply):
                written.append(Unsaid(card=card, id=reply))
        return written + await self._history.reactions(chat, posts)

    async def link(self, card: CardRef) -> str:
        client = f"https://applink.{'larksuite.com' if self._api.domain == LARK else 'feishu.cn'}/client"
        if card.recipient:
            return f"{client}/bot/open?appId={self._api.app_id}"
        root = await self._history.message(card.id) if card.id and await self._history.is_open(card) else None
        if root and root.thread:
            # Desktop and mobile clients spell the names differently.
            where = {"open_chat_id": card.place, "open_thread_id": root.thread}
            where |= {name.replace("_", ""): value for name, value in where.items()}
            return f"{client}/thread/open?{urlencode(where)}&thread_position=-1"
        # A card has no thread until its first reply.
        position = f"&position={root.position}" if root and root.position else ""
        return f"{client}/chat/open?openChatId={card.place}{position}"

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted | None:
        return None if beside.recipient else await self.post(CardRef(SERVICE, beside.place), post)

    async def download(self, attachment: Attachment, to: Path) -> None:
        await files.download(self._api, attachment, to)

    async def _footnote(self, card: CardRef, post: Outgoing) -> str:
        if post.purpose != "ask" or await self._history.is_open(card):
            return ""
        return self._host.text("feishu.mention_me", bot=(await self._api.me()).name)

    async def _send(self, card: CardRef, key: str, content: str) -> Json:
        body: Json = {"msg_type": "interactive", "content": content, "uuid": key}
        if card.id:
            body["reply_in_thread"] = not card.recipient
            return await self._api.call("POST", f"im/v1/messages/{card.id}/reply", body)
        body["receive_id"], kind = card.recipient or card.place, "open_id" if card.recipient else "chat_id"
        return await self._api.call("POST", "im/v1/messages", body, receive_id_type=kind)

    async def _note(self, card: CardRef, post: Outgoing, sent: Message) -> None:
        if post.purpose == "ask":
            await self._notes.note_ask(sent.id, sent.chat)
        if card.recipient:
            await self._notes.note_direct(sent.chat, card.recipient)
        else:
            await self._notes.note_thread(CardRef(SERVICE, card.place, card.id or sent.id))

    async def _got_through(self, card: CardRef, keys: list[str], since: float) -> dict[str, Message]:
        """Anyone can copy a key, so only the bot's own messages count."""
        if not await self._history.is_open(card):
            return {}
        chat = await self._notes.chat_of(card.recipient) if card.recipient else card.place
        messages = await self._history.thread(await self._history.message(card.id)) if card.id else []
        if chat and (card.recipient or not card.id):
            messages += await self._history.chat(chat, self._api.feishu_time(since) - _CLOCKS_DIFFER)
        me = await self._api.me()
        return {key: each for each in messages if me.is_named(each.sender.id) for key in keys if key in each.content}


async def _parts(post: Outgoing) -> list[str]:
    """A long text would hold up every other card while it is measured."""
    return await asyncio.to_thread(markup.parts, post.markdown.encode(errors="replace").decode())


async def _write(send: Callable[[str], Awaitable[Json]], content: Callable[[bool], str]) -> Json:
    """Feishu refuses a whole card that mentions an account it does not know."""
    try:
        return await send(content(True))
    except FeishuError as error:
        if error.code != CARD_REFUSED or _UNKNOWN_PERSON not in error.cause:
            raise
        return await send(content(False))
