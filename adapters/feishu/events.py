"""Turns Feishu's messages, reactions and clicks into the bot's events, whether they were delivered or read later."""

import hashlib
from contextlib import suppress
from typing import get_args

from adapters.feishu import incoming
from adapters.feishu.api import Api
from adapters.feishu.errors import FeishuGone, FeishuRefused, Json
from adapters.feishu.incoming import Account, Message, seconds
from adapters.feishu.settings import SERVICE
from bot.model.card_events import CardChanged, CardEvent, Clicked, Opened, Reacted, Said, Unsaid
from bot.model.cards import Action, Attachment, CardRef, Person, Standing
from bot.ports.plugin import Host
from bot.support.directory import as_seen_in, one_word
from bot.support.lookups import Lookups
from bot.text.cards import is_tagged
from bot.text.commands import BOT


class Events:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._members: Lookups[Account | None] = Lookups(self._member)

    async def of_message(self, message: Message, is_direct: bool) -> list[CardEvent]:
        """Whatever a message means, wherever it is."""
        me, sender = await self._api.me(), message.sender
        card = CardRef(SERVICE, f"@{sender.id}" if is_direct else message.chat, message.root)
        if message.is_recalled and message.root:
            return [Unsaid(card=card, id=message.id)]
        if message.is_recalled:
            return await self.card_recalled(message.chat, message.id)
        if message.kind == "system" or me.has_id(sender.id):
            return []
        if is_direct or message.root:
            return [await self._said(card, message)]
        card = CardRef(SERVICE, message.chat, message.id)
        if message.is_edited and (overview := await self._host.requirement_of(card)):
            edited_before_opening = message.changed_at <= overview.created_at + self._api.clock_lead
            return [] if edited_before_opening else [await self._said(card, message)]
        if sender.is_bot or message.chat not in self._host.settings.card_places(SERVICE):
            return []
        return [await self._opened(card, message)]

    async def card_recalled(self, chat: str, id: str) -> list[CardEvent]:
        card = CardRef(SERVICE, chat, id)
        overview = await self._host.requirement_of(card)
        return [CardChanged(card=card, closed=True)] if overview and overview.card == card else []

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

    async def _opened(self, card: CardRef, message: Message) -> Opened:
        text, attachments, mentions = await self._read(message)
        author, tagged = await self._person_in(message.sender, message.chat), is_tagged(text)
        return Opened(
            card=card,
            author=author,
            text=text,
            at=message.at,
            tagged=tagged,
            attachments=attachments,
            mentions=mentions,
            # The mention may have been edited into a message that was already heard without it.
            sponsor=author if tagged and message.is_edited else None,
        )

    async def _said(self, card: CardRef, message: Message) -> Said:
        text, attachments, mentions = await self._read(message)
        return Said(
            card=card,
            id=message.id,
            author=await self._person_in(message.sender, message.chat),
            text=text,
            at=message.changed_at,
            # Told apart by its words, since more than an edit may move a message's time of update.
            edit=hashlib.sha256(repr((text, attachments)).encode()).hexdigest()[:12] if message.is_edited else "",
            attachments=attachments,
            mentions=mentions,
        )

    async def _read(self, message: Message) -> tuple[str, list[Attachment], list[Person]]:
        me = await self._api.me()
        others = {key: each for key, each in message.mentions.items() if key != "@_all" and not me.has_id(each.id)}
        people = {key: await self._person(account) for key, account in others.items()}
        names = {key: BOT[1:] for key, account in message.mentions.items() if me.has_id(account.id)}
        found = incoming.content_of(message, names | {key: person.name for key, person in people.items()})
        # It may be an objection, so it is handed on all the same.
        text, attachments = found or (self._host.text("feishu.unreadable", kind=message.kind), [])
        return text, attachments, list(dict.fromkeys(people.values()))

    async def _person(self, account: Account) -> Person:
        """As seen from no chat in particular: being mentioned in one makes nobody its member."""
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
