"""Messages, reactions and clicks as the bot's events, the same whether they were delivered or read later."""

import hashlib
from typing import get_args

from adapters.feishu import incoming
from adapters.feishu.api import Api
from adapters.feishu.errors import Json
from adapters.feishu.messages import Account, Message, seconds
from adapters.feishu.people import People
from adapters.feishu.settings import SERVICE
from bot.model.card_events import CardChanged, CardEvent, Clicked, Opened, Reacted, Said, Unsaid
from bot.model.cards import Action, Attachment, CardRef, Person
from bot.ports.plugin import Host
from bot.text.cards import is_tagged
from bot.text.commands import BOT


class Events:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api, self._people = host, api, People(host, api)

    async def of(self, message: Message, is_direct: bool) -> list[CardEvent]:
        """Whatever a message means, wherever it is."""
        me, sender = await self._api.me(), message.sender
        card = CardRef(SERVICE, f"@{sender.id}" if is_direct else message.chat, message.root)
        if message.is_recalled and message.root:
            return [Unsaid(card=card, id=message.id)]
        if message.is_recalled:
            return await self.card_recalled(message.chat, message.id)
        if message.kind == "system" or me.is_named(sender.id):
            return []
        if is_direct or message.root:
            return [await self._said(card, message)]
        card = CardRef(SERVICE, message.chat, message.id)
        if message.is_edited and (overview := await self._host.requirement_of(card)):
            was_opened_so = message.changed_at <= self._api.feishu_time(overview.created_at)
            return [] if was_opened_so else [await self._said(card, message)]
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
            author=await self._people.acting(Account(account), chat),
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
                author=await self._people.acting(account, context["open_chat_id"]),
                action=value["action"],
                serial=int(value["serial"]),
                at=seconds(header["create_time"]),
            )
        ]

    async def _opened(self, card: CardRef, message: Message) -> Opened:
        text, attachments, mentions = await self._read(message)
        author, tagged = await self._people.acting(message.sender, message.chat), is_tagged(text)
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
            author=await self._people.acting(message.sender, message.chat),
            text=text,
            at=message.changed_at,
            # Told apart by its words, since more than an edit may move a message's time of update.
            edit=hashlib.sha256(repr((text, attachments)).encode()).hexdigest()[:12] if message.is_edited else "",
            attachments=attachments,
            mentions=mentions,
        )

    async def _read(self, message: Message) -> tuple[str, list[Attachment], list[Person]]:
        me = await self._api.me()
        others = {key: each for key, each in message.mentions.items() if key != "@_all" and not me.is_named(each.id)}
        people = {key: await self._people.named(account) for key, account in others.items()}
        names = {key: BOT[1:] for key, account in message.mentions.items() if me.is_named(account.id)}
        found = incoming.read(message, names | {key: person.name for key, person in people.items()})
        # It may be an objection, so it is handed on all the same.
        text, attachments = found or (self._host.text("feishu.unreadable", kind=message.kind), [])
        return text, attachments, list(dict.fromkeys(people.values()))
