"""What the bot does in Feishu."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlencode

import aiohttp

from adapters.feishu import markup
from adapters.feishu.api import CARD_REFUSED, PRIVATE_DATA, TOO_OLD_TO_EDIT, Api, FeishuError, FeishuGone
from adapters.feishu.events import CHAT_OF, Events
from adapters.feishu.incoming import Message, from_history
from adapters.feishu.settings import LARK, SERVICE
from bot.model.card_events import CardEvent, Said, Unsaid
from bot.model.cards import Attachment, CardRef
from bot.model.durations import DAY, MINUTE
from bot.model.outcomes import Posted
from bot.model.pictures import Picture
from bot.ports.cards import Outgoing
from bot.ports.plugin import Host
from bot.support.cursors import Cursors
from bot.support.http import Json, require_attachment_fits, save_attachment
from bot.support.notes import Note
from bot.support.posting import PartPoster, plan_edit, remember_parts

_RECEIPT = "Get"
_DOWNLOAD_DEADLINE = aiohttp.ClientTimeout(total=120, sock_read=30)
_SUCCESSOR = Note("feishu/successor", str, expires=400 * DAY)
"""Feishu lets a post be edited for 14 days. After that a new status line takes the place of the old."""
_KEY_HOLDS = 50 * MINUTE
"""Feishu honours an idempotency key for an hour."""
_CLOCK_TOLERANCE = 10 * MINUTE
_UNKNOWN_PERSON = "100290"
_EMAIL = re.compile(r"([\w+-])[\w.+\\-]{0,63}@(?=[\w-]+\.\w)", re.ASCII)


class FeishuCards:
    def __init__(self, host: Host, api: Api, events: Events, cursors: Cursors) -> None:
        self._host, self._api, self._events, self._cursors = host, api, events, cursors
        self._poster = PartPoster[Message]()

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        parts = await _parts(post)
        keys = [markup.key_of(post.marker, number) for number in range(len(parts))]
        footnote = await self._footnote(card, post)

        async def send(number: int) -> Message:
            content = partial(markup.content, card, keys[number], post if number == len(parts) - 1 else None, footnote)
            return from_history(await _write(partial(self._send, card, keys[number]), content, parts[number]))

        must_look = post.again and self._host.now() - post.since > _KEY_HOLDS
        find_sent = partial(self._find_sent, card, keys, post.since)
        sent = await self._poster.post_all(post.marker, len(parts), send, find_sent, must_look)
        # An alert about the store has to get out while the store is down.
        with suppress(Exception):
            await remember_parts(self._host.store, SERVICE, [each.id for each in sent])
            await self._remember(card, post, sent[-1])
        return Posted(id=sent[-1].id, at=sent[-1].at)

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> bool:
        try:
            await self._rewrite(card, await _SUCCESSOR.get(self._host.store, id) or id, post)
        except FeishuGone as error:
            if error.code != TOO_OLD_TO_EDIT or post.purpose != "status":
                raise
            await _SUCCESSOR.set(self._host.store, (await self.post(card, post)).id, id)
        return True

    async def receipt(self, card: CardRef, id: str) -> None:
        await self._api.call("POST", f"im/v1/messages/{id}/reactions", json={"reaction_type": {"emoji_type": _RECEIPT}})

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        if not card.id:
            return []
        chat = (await self._api.message(card.id)).chat if card.recipient else card.place
        written: list[CardEvent] = []
        if await self._api.can_read(card):
            # Quoting replies from before the chat's cursor need no reading, since catching up has submitted them.
            written = await self._events.on_card(card, since or 0, max(since or 0, await self._cursors.channel(chat)))
            is_listed = any(isinstance(each, Said | Unsaid) and each.id == reply for each in written)
            if reply and not is_listed and await self._is_recalled(reply):
                written.append(Unsaid(card=card, id=reply))
        return written + await self._events.reactions(chat, posts)

    async def link(self, card: CardRef) -> str:
        client = f"https://applink.{'larksuite.com' if self._api.domain == LARK else 'feishu.cn'}/client"
        if card.recipient:
            return f"{client}/bot/open?appId={self._api.app_id}"
        root = await self._api.message(card.id) if card.id and await self._api.can_read(card) else None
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
        message, kind, key = (quote(part, safe="") for part in attachment.ref.split("/", 2))
        path = f"im/v1/messages/{message}/resources/{key}?type={kind}"
        async with self._api.request("GET", path, timeout=_DOWNLOAD_DEADLINE) as answer:
            require_attachment_fits(attachment.name, answer.content_length)
            await save_attachment(attachment.name, answer.content.iter_any(), to)

    async def upload(self, card: CardRef, picture: Picture, data: bytes) -> str:
        form = aiohttp.FormData({"image_type": "message"})
        form.add_field("image", data, filename=picture.id, content_type=picture.media_type)
        return str((await self._api.call("POST", "im/v1/images", data=form))["image_key"])

    async def discussion(self, card: CardRef, reply: str) -> list[Said]:
        return await self._events.discussion(card, reply)

    async def _is_recalled(self, id: str) -> bool:
        try:
            return (await self._api.message(id)).is_recalled
        except FeishuGone:
            return True

    async def _rewrite(self, card: CardRef, id: str, post: Outgoing) -> None:
        footnote = await self._footnote(card, post) if post.buttons else ""
        for number, (each, parts) in enumerate(await plan_edit(self._host.store, SERVICE, id, await _parts(post))):
            key = markup.key_of(post.marker, number)
            content = partial(markup.content, card, key, post if each == id else None, footnote)
            await _write(partial(self._patch, each), content, "\n\n".join(parts))

    async def _patch(self, id: str, content: str) -> Json:
        return await self._api.call("PATCH", f"im/v1/messages/{id}", json={"content": content})

    async def _footnote(self, card: CardRef, post: Outgoing) -> str:
        if post.purpose != "ask" or await self._api.can_read(card):
            return ""
        return self._host.text("feishu.mention_me", bot=(await self._api.me()).name)

    async def _send(self, card: CardRef, key: str, content: str) -> Json:
        body: Json = {"msg_type": "interactive", "content": content, "uuid": key}
        if card.id:
            body["reply_in_thread"] = not card.recipient
            return await self._api.call("POST", f"im/v1/messages/{card.id}/reply", json=body)
        body["receive_id"], kind = card.recipient or card.place, "open_id" if card.recipient else "chat_id"
        return await self._api.call("POST", "im/v1/messages", json=body, params={"receive_id_type": kind})

    async def _remember(self, card: CardRef, post: Outgoing, sent: Message) -> None:
        """Notes where answers to this post may come, for reactions and for catching up."""
        if post.purpose == "ask":
            await CHAT_OF.set(self._host.store, sent.chat, sent.id)
        if card.recipient:
            await CHAT_OF.set(self._host.store, sent.chat, card.recipient)
            await self._cursors.note_direct(sent.chat)
        else:
            await self._cursors.note_recent("threads", f"{card.place}/{card.id or sent.id}")

    async def _find_sent(self, card: CardRef, keys: list[str], since: float) -> dict[int, Message]:
        """Anyone can copy a key, so only the bot's own messages count."""
        if not await self._api.can_read(card):
            return {}
        chat = await CHAT_OF.get(self._host.store, card.recipient) if card.recipient else card.place
        messages = await self._api.replies(await self._api.message(card.id)) if card.id else []
        if chat and (card.recipient or not card.id):
            messages += await self._api.history(chat, since + self._api.clock_lead - _CLOCK_TOLERANCE)
        me = await self._api.me()
        own = [each for each in messages if me.has_id(each.sender.id)]
        return {number: each for each in own for number, key in enumerate(keys) if key in each.content}


async def _parts(post: Outgoing) -> list[str]:
    """A long text would hold up every other card while it is measured."""
    return await asyncio.to_thread(markup.parts, post.markdown.encode(errors="replace").decode())


async def _write(send: Callable[[str], Awaitable[Json]], content: Callable[[str, bool], str], text: str) -> Json:
    """Feishu refuses a whole card that mentions an account it does not know, or that holds an e-mail address."""
    pings = True
    while True:
        try:
            return await send(content(text, pings))
        except FeishuError as error:
            if error.code == CARD_REFUSED and _UNKNOWN_PERSON in error.cause and pings:
                pings = False
            elif error.code == PRIVATE_DATA and _EMAIL.search(text):
                text = _EMAIL.sub(r"\1…＠", text)
            else:
                raise
