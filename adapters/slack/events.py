"""Slack's messages, reactions and clicks as the bot's events, the same whether they were delivered or read later."""

import asyncio
from typing import cast, get_args

from adapters.slack.api import REPLIES, Api, Json
from adapters.slack.ids import id_of, is_direct, parts_of, thread
from adapters.slack.incoming import attachments_of, mentioned, plain, words_of
from adapters.slack.people import People
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardChanged, CardEvent, Clicked, Opened, Reacted, Said
from bot.model.cards import Action, CardRef, Person
from bot.model.settings import Settings
from bot.text.cards import is_tagged
from bot.text.commands import BOT, read_command

_WRITTEN = (None, "thread_broadcast", "file_share", "me_message", "bot_message")
"""Other subtypes are Slack's own notices, such as of someone joining."""


def root_of(message: Json) -> str:
    return str(message.get("thread_ts") or message["ts"])


def is_top_level(message: Json) -> bool:
    return bool(root_of(message) == message["ts"])


def is_written(message: Json) -> bool:
    return message.get("subtype") in _WRITTEN


def is_by_person(message: Json) -> bool:
    return is_written(message) and "user" in message and "bot_id" not in message


def is_heard(settings: Settings, channel: str, message: Json, bot: str) -> bool:
    """At a channel's top level: anything where cards are taken, and commands where the bot only tells."""
    if channel in settings.card_places(SERVICE):
        return True
    return channel in settings.places(SERVICE) and bool(read_command(plain(words_of(message), {bot: BOT[1:]})))


def edit_of(message: Json) -> str:
    return str(message.get("edited", {}).get("ts", ""))


def touched_at(message: Json) -> float:
    return float(edit_of(message) or message["ts"])


def card_of(channel: str, root: str, account: str) -> CardRef:
    """A thread. In a direct conversation its place is the one person who can act there."""
    return CardRef(SERVICE, f"@{account}", id_of(channel, root)) if is_direct(channel) else thread(channel, root)


class Events:
    def __init__(self, api: Api, people: People) -> None:
        self._api, self._people = api, people

    async def opened(self, channel: str, message: Json) -> Opened:
        text, mentions = await self._text(message)
        return Opened(
            card=thread(channel, message["ts"]),
            author=await self._people.author(message, channel),
            text=text,
            at=float(message["ts"]),
            tagged=is_tagged(text),
            attachments=attachments_of(message),
            mentions=mentions,
        )

    async def said(self, channel: str, message: Json) -> Said:
        text, mentions = await self._text(message)
        author = await self._people.author(message, channel)
        is_outside_threads = is_direct(channel) and is_top_level(message)
        return Said(
            card=CardRef.direct(SERVICE, author.account)
            if is_outside_threads
            else card_of(channel, root_of(message), author.account),
            id=id_of(channel, message["ts"]),
            author=author,
            text=text,
            at=touched_at(message),
            edit=edit_of(message),
            attachments=attachments_of(message),
            mentions=mentions,
        )

    async def reacted(self, event: Json) -> Reacted:
        channel = event["item"]["channel"]
        return Reacted(
            service=SERVICE,
            post=id_of(channel, event["item"]["ts"]),
            author=await self._people.acting(event["user"], channel),
            name=event["reaction"],
            at=float(event["event_ts"]),
            removed=event["type"] == "reaction_removed",
        )

    async def clicked(self, payload: Json) -> list[CardEvent]:
        container, account = payload["container"], payload["user"]["id"]
        channel, ts = container["channel_id"], container["message_ts"]
        root = container.get("thread_ts") or payload.get("message", {}).get("thread_ts") or ts
        return [
            Clicked(
                card=card_of(channel, root, account),
                id=f"{id_of(channel, ts)}/{account}/{press['action_ts']}",
                author=await self._people.acting(account, channel),
                action=cast(Action, press["action_id"]),
                serial=int(press["value"]),
                at=float(press["action_ts"]),
            )
            for press in payload["actions"]
            if press["action_id"] in get_args(Action) and press.get("value", "").isdecimal()
        ]

    def is_tagged(self, message: Json, bot: str) -> bool:
        return is_by_person(message) and is_tagged(plain(words_of(message), {bot: BOT[1:]}))

    async def read(self, id: str, share: int = 0) -> list[Json]:
        """The whole thread, since any message in it may have been edited. Each page may repeat the first message."""
        channel, ts = parts_of(id)
        found = await self._api.every(REPLIES, "messages", share, channel=channel, ts=ts)
        return list({message["ts"]: message for message in found}.values())

    async def in_thread(self, card: CardRef, messages: list[Json], since: float, posts: list[str]) -> list[CardEvent]:
        """What was written or edited after `since`, the card's first text apart, and the reactions on these posts."""
        channel, me = parts_of(card.id)[0], await self._api.me()
        events: list[CardEvent] = []
        for message in messages:
            is_card = is_top_level(message)
            if is_card and message.get("subtype") == "tombstone":
                return [CardChanged(card=card, closed=True)]
            is_news = touched_at(message) > since and (not is_card or edit_of(message))
            if is_news and is_written(message) and not me.wrote(message):
                events.append(await self.said(channel, message))
            if id_of(channel, message["ts"]) in posts:
                events += await self.reactions(channel, message)
        return events

    async def reactions(self, channel: str, message: Json) -> list[Reacted]:
        if any(len(reaction["users"]) < reaction["count"] for reaction in message.get("reactions", ())):
            message = await self.with_all_reactions(channel, message["ts"])
        post, me = id_of(channel, message["ts"]), await self._api.me()
        return [
            Reacted(service=SERVICE, post=post, author=await self._people.acting(user, channel), name=reaction["name"])
            for reaction in message.get("reactions", ())
            for user in reaction["users"]
            if user != me.user
        ]

    async def with_all_reactions(self, channel: str, ts: str) -> Json:
        return dict((await self._api.get("reactions.get", channel=channel, timestamp=ts, full="true"))["message"])

    async def _text(self, message: Json) -> tuple[str, list[Person]]:
        text, bot = words_of(message), (await self._api.me()).user
        others = [account for account in mentioned(text) if account != bot]
        people = await asyncio.gather(*map(self._people.named, others)) if others else []
        return plain(text, {person.account: person.name for person in people} | {bot: BOT[1:]}), people
