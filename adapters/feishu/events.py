"""Turns Feishu's messages, reactions and clicks into the bot's events, whether they were delivered or read later."""

import hashlib
from contextlib import suppress
from typing import get_args

from adapters.feishu import incoming
from adapters.feishu.api import Api, FeishuGone, FeishuRefused, Identity
from adapters.feishu.incoming import Account, Message, seconds
from adapters.feishu.settings import SERVICE
from bot.model.card_events import CardEvent, Clicked, Opened, Reacted, Said, Unread, Unsaid
from bot.model.cards import Action, CardRef, Person, Standing
from bot.model.durations import DAY
from bot.ports.plugin import Host
from bot.support.chat_events import is_wanted_at_top_level, message_deleted, whole_text
from bot.support.directory import as_seen_in, one_word
from bot.support.http import Json
from bot.support.lookups import Lookups
from bot.support.notes import Note
from bot.text.cards import is_tagged
from bot.text.commands import BOT

CHAT_OF = Note("feishu/chat", str, expires=400 * DAY)
"""By an ask's id, its chat, which an app that hears only mentions cannot look up. By an account, its direct chat."""
_MOST_QUOTED = 10


class Events:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._members: Lookups[Account | None] = Lookups(self._member)

    async def of_message(self, message: Message, is_direct: bool) -> list[CardEvent]:
        """A new card, a reply, an edit or a recall; or nothing, if the message is not for the bot."""
        me, sender = await self._api.me(), message.sender
        card = CardRef(SERVICE, f"@{sender.id}" if is_direct else message.chat, message.root)
        if message.is_recalled and message.root:
            return [Unsaid(card=card, id=message.id)]
        if message.is_recalled:
            return await self.recalled(message.chat, message.id)
        if message.kind == "system" or me.has_id(sender.id):
            return []
        if is_direct or message.root:
            return [await self._said(card, message)]
        card = CardRef(SERVICE, message.chat, message.id)
        if message.is_edited and (overview := await self._host.requirement_of(card)):
            edited_before_opening = message.changed_at <= overview.created_at + self._api.clock_lead
            return [] if edited_before_opening else [await self._said(card, message)]
        text = incoming.content_of(message, self._bot_keys(message, me))[0]
        if not is_wanted_at_top_level(self._host.settings, SERVICE, message.chat, text, sender.is_bot):
            return []
        author, tagged = await self._person_in(sender, message.chat), is_tagged(text)
        # The mention may have been edited into a message that was already handled without it.
        sponsor = author if tagged and message.is_edited else None
        content = await self._content(message)
        return [Opened(card=card, author=author, at=message.at, tagged=tagged, sponsor=sponsor, **content)]

    async def of_messages(self, messages: list[Message], is_direct: bool) -> list[CardEvent]:
        ordered = sorted(messages, key=lambda message: message.at)
        return [event for message in ordered for event in await self.of_message(message, is_direct)]

    async def on_card(self, card: CardRef, since: float, quotes_since: float | None = None) -> list[CardEvent]:
        """What was written, edited or recalled on the card since then, other than its first text. Replies that quote
        the card stand in the chat itself, which is read only if `quotes_since` is given."""
        try:
            root = await self._api.message(card.id)
        except FeishuGone:
            root = None
        if not root or root.is_recalled:
            return await self.recalled(card.place, card.id)
        messages = ([root] if root.is_edited else []) + await self._api.replies(root)
        if quotes_since is not None:
            messages += [each for each in await self._api.history(root.chat, quotes_since) if each.root == root.id]
        news = {message.id: message for message in messages if message.changed_at >= since}
        events = await self.of_messages(list(news.values()), bool(card.recipient))
        return [event for event in events if not isinstance(event, Opened)]

    async def discussion(self, card: CardRef, reply: str) -> list[Said]:
        root, me = await self._api.message(card.id), await self._api.me()
        messages = {each.id: each for each in [root, *await self._api.replies(root)]}
        # A chain of quotations is in no thread, so it is followed backwards.
        for _ in range(_MOST_QUOTED):
            if not reply or reply in messages:
                break
            messages[reply] = await self._api.message(reply)
            reply = messages[reply].parent
        written = [each for each in messages.values() if not (each.is_recalled or me.has_id(each.sender.id))]
        return [await self._said(card, each) for each in sorted(written, key=lambda each: each.at)]

    async def reactions(self, chat: str, posts: list[str]) -> list[CardEvent]:
        found: list[CardEvent] = []
        for post in posts:
            with suppress(FeishuGone):
                async for each in self._api.items(f"im/v1/messages/{post}/reactions", user_id_type="open_id"):
                    if each["operator"]["operator_type"] == "user":
                        found.append(await self.reacted(chat, post, each["operator"]["operator_id"], each))
        return found

    async def recalled(self, chat: str, id: str) -> list[CardEvent]:
        """The events for a top-level message that was recalled."""
        return await message_deleted(self._host, CardRef(SERVICE, chat, id), id)

    async def reacted(self, chat: str, post: str, account: str, reaction: Json, removed: bool = False) -> Reacted:
        return Reacted(
            service=SERVICE,
            post=post,
            author=await self._person_in(Account(account), chat),
            name=incoming.emoji_name(reaction["reaction_type"]["emoji_type"]),
            at=seconds(reaction["action_time"]),
            removed=removed,
        )

    async def clicked(self, header: Json, click: Json) -> list[CardEvent]:
        value, context, operator = click["action"].get("value"), click["context"], click["operator"]
        if not isinstance(value, dict) or value.get("action") not in get_args(Action):
            return []
        account = Account(operator["open_id"], operator.get("tenant_key", ""))
        return [
            Clicked(
                card=CardRef(SERVICE, value["place"], value.get("root") or context["open_message_id"]),
                id=header["event_id"],
                author=await self._person_in(account, context["open_chat_id"]),
                action=value["action"],
                serial=int(value["serial"]),
                at=seconds(header["create_time"]),
            )
        ]

    async def _said(self, card: CardRef, message: Message) -> Said:
        content = await self._content(message)
        # An edit is told apart by its words, since more than an edit may move a message's time of update.
        words = repr((content["text"], content["attachments"])).encode()
        return Said(
            card=card,
            id=message.id,
            author=await self._person_in(message.sender, message.chat),
            at=message.changed_at,
            edit=hashlib.sha256(words).hexdigest()[:12] if message.is_edited else "",
            **content,
        )

    async def _content(self, message: Message) -> Json:
        """The fields of `Written`."""
        me = await self._api.me()
        others = {key: each for key, each in message.mentions.items() if key != "@_all" and not me.has_id(each.id)}
        people = {key: await self._person(account) for key, account in others.items()}
        names = self._bot_keys(message, me) | {key: person.name for key, person in people.items()}
        typed, attachments, unread = incoming.content_of(message, names)
        forwarded, unread = await self._forwarded(message) or ("", unread)
        return {
            "text": whole_text(self._host, typed, forwarded, unread),
            "attachments": attachments,
            "mentions": list(dict.fromkeys(people.values())),
            "has_extras": bool(forwarded),
            "unread": unread,
        }

    async def _forwarded(self, message: Message) -> tuple[str, list[Unread]] | None:
        """A forwarded chat history, as a quotation. Feishu lets no bot download the files in one."""
        if message.kind != "merge_forward":
            return None
        try:
            items = (await self._api.get(f"im/v1/messages/{message.id}"))["items"]
        except (FeishuGone, FeishuRefused):
            return None
        lines: list[str] = []
        unread: list[Unread] = []
        for each in (incoming.from_history(item) for item in items if item["msg_type"] != "merge_forward"):
            names = {key: one_word(account.name) for key, account in each.mentions.items()}
            text, files, missing = incoming.content_of(each, names)
            lines += [f"> {line}" for line in text.splitlines()]
            unread += [*missing, "file"] if files else missing
        return ("\n".join(lines), unread) if lines or unread else None

    def _bot_keys(self, message: Message, me: Identity) -> dict[str, str]:
        return {key: BOT[1:] for key, account in message.mentions.items() if me.has_id(account.id)}

    async def _person(self, account: Account) -> Person:
        """Their standing outside any chat: being mentioned in a private one does not make them a member."""
        standing: Standing = "bot"
        if not account.is_bot:
            standing = "colleague" if account.tenant == (await self._api.tenant())["tenant_key"] else "outsider"
        return Person(SERVICE, account.id, one_word(account.name) or account.id, standing)

    async def _person_in(self, account: Account, chat: str) -> Person:
        if account.is_bot:
            return await self._person(account)
        listed = await self._members.get(f"{chat} {account.id}") or account
        tenant = account.tenant or listed.tenant or await self._only_tenant(chat)
        person = await self._person(Account(account.id, tenant, listed.name))
        return await as_seen_in(self._host.settings, person, chat, self._is_private)

    async def _is_private(self, chat: str) -> bool:
        return (await self._api.chat(chat)).get("chat_type") == "private"

    async def _only_tenant(self, chat: str) -> str:
        is_internal = (await self._api.chat(chat)).get("external") is False
        return str((await self._api.tenant())["tenant_key"]) if is_internal else ""

    async def _member(self, key: str) -> Account | None:
        """Names come from the chat, so that the app needs no access to the organisation's contacts."""
        chat, id = key.split(" ")
        with suppress(FeishuRefused, FeishuGone):
            async for member in self._api.members(chat):
                if member.id == id:
                    return member
        return None
