"""Turns Slack's messages, reactions and clicks into the bot's events, whether they were delivered or read later."""

import asyncio
from contextlib import suppress
from typing import cast, get_args

from adapters.slack import incoming
from adapters.slack.api import REPLIES, Api, SlackError, SlackGone
from adapters.slack.incoming import card_of, changed_at, edit_of, id_of, is_direct, is_top_level, is_written, parts_of
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardEvent, Clicked, Opened, Reacted, Said, Unsaid
from bot.model.cards import Action, CardRef, Person, Standing
from bot.ports.errors import RateLimited
from bot.ports.plugin import Host
from bot.support.chat_events import is_wanted_at_top_level, message_deleted, whole_text
from bot.support.directory import as_seen_in, one_word
from bot.support.http import Json
from bot.support.lookups import Lookups
from bot.text.cards import is_tagged
from bot.text.commands import BOT

_MOST_LINKED = 5


class Events:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self.users, self._privacy = Lookups(self._user), Lookups(self._is_private)

    async def is_wanted(self, channel: str, message: Json) -> bool:
        """Whether a top-level message in a channel is handed on to the rules."""
        me, by_bot = await self._api.me(), not incoming.is_by_person(message)
        if me.wrote(message) or not is_written(message):
            return False
        text = incoming.text_for(me.user, message)
        return is_wanted_at_top_level(self._host.settings, SERVICE, channel, text, by_bot)

    async def opened(self, channel: str, message: Json) -> Opened:
        return Opened(
            card=card_of(channel, message["ts"]),
            author=await self._author(message, channel),
            at=float(message["ts"]),
            tagged=is_tagged(incoming.text_for((await self._api.me()).user, message)),
            **await self._content(channel, message),
        )

    async def said(self, channel: str, message: Json) -> Said:
        author = await self._author(message, channel)
        is_outside_threads = is_direct(channel) and is_top_level(message)
        return Said(
            card=CardRef.direct(SERVICE, author.account)
            if is_outside_threads
            else card_of(channel, incoming.root_of(message), author.account),
            id=id_of(channel, message["ts"]),
            author=author,
            at=changed_at(message),
            edit=edit_of(message),
            **await self._content(channel, message),
        )

    async def deleted_among(self, card: CardRef, ids: list[str], thread: list[Json]) -> list[CardEvent]:
        """A history shows no deletions. It can also lag, so a message that it lacks is asked for by itself."""
        channel, listed = parts_of(card.id)[0], {message["ts"] for message in thread}
        deleted: list[CardEvent] = []
        for place, ts in map(parts_of, ids):
            if place == channel and ts not in listed:
                try:
                    await self.message(channel, ts)
                except SlackGone:
                    deleted.append(Unsaid(card=card, id=id_of(channel, ts)))
        return deleted

    async def reacted(self, event: Json) -> list[CardEvent]:
        channel = event["item"]["channel"]
        reacted = Reacted(
            service=SERVICE,
            post=id_of(channel, event["item"]["ts"]),
            author=await self._person_in(event["user"], channel),
            name=event["reaction"],
            at=float(event["event_ts"]),
            removed=event["type"] == "reaction_removed",
        )
        return [reacted]

    async def clicked(self, payload: Json) -> list[CardEvent]:
        container, account = payload["container"], payload["user"]["id"]
        channel, ts = container["channel_id"], container["message_ts"]
        root = container.get("thread_ts") or payload.get("message", {}).get("thread_ts") or ts
        return [
            Clicked(
                card=card_of(channel, root, account),
                id=f"{id_of(channel, ts)}/{account}/{press['action_ts']}",
                author=await self._person_in(account, channel),
                action=cast(Action, press["action_id"]),
                serial=int(press["value"]),
                at=float(press["action_ts"]),
            )
            for press in payload["actions"]
            if press["action_id"] in get_args(Action) and press.get("value", "").isdecimal()
        ]

    async def thread(self, id: str, share: int = 0) -> list[Json]:
        """The whole thread, since any message in it may have been edited. Each page may repeat the first message."""
        channel, ts = parts_of(id)
        found = await self._api.all_pages(REPLIES, "messages", share, channel=channel, ts=ts)
        return list({message["ts"]: message for message in found}.values())

    async def in_thread(self, card: CardRef, messages: list[Json], since: float, posts: list[str]) -> list[CardEvent]:
        """What was written or edited after `since`, the card's first text apart, and the reactions on these posts."""
        channel, me = parts_of(card.id)[0], await self._api.me()
        events: list[CardEvent] = []
        for message in messages:
            is_card = is_top_level(message)
            if is_card and message.get("subtype") == "tombstone":
                return await message_deleted(self._host, card, card.id)
            is_news = changed_at(message) > since and (not is_card or edit_of(message))
            if is_news and is_written(message) and not me.wrote(message):
                events.append(await self.said(channel, message))
            if id_of(channel, message["ts"]) in posts:
                events += await self.reactions(channel, message)
        return events

    async def reactions(self, channel: str, message: Json) -> list[Reacted]:
        if any(len(reaction["users"]) < reaction["count"] for reaction in message.get("reactions", ())):
            message = await self.message(channel, message["ts"])
        post, me = id_of(channel, message["ts"]), await self._api.me()
        return [
            Reacted(service=SERVICE, post=post, author=await self._person_in(user, channel), name=reaction["name"])
            for reaction in message.get("reactions", ())
            for user in reaction["users"]
            if user != me.user
        ]

    async def message(self, channel: str, ts: str) -> Json:
        """Any one message, in a thread or not, with all its reactions."""
        return dict((await self._api.get("reactions.get", channel=channel, timestamp=ts, full="true"))["message"])

    async def _content(self, channel: str, message: Json) -> Json:
        """The fields of `Written`."""
        if links := incoming.linked_messages(message):
            linked = await asyncio.gather(*(self._linked(channel, *link) for link in links[:_MOST_LINKED]))
            linked += [{}] * len(links[_MOST_LINKED:])
            quoted = [each | {"is_msg_unfurl": True} for each in linked]
            message = message | {"attachments": [*(message.get("attachments") or ()), *quoted]}
        typed, extras, bot = message.get("text") or "", incoming.extras_of(message), (await self._api.me()).user
        others = [account for account in incoming.mentioned(typed + extras) if account != bot]
        people = await asyncio.gather(*map(self.users.get, others)) if others else []
        names = {person.account: person.name for person in people} | {bot: BOT[1:]}
        unread = incoming.unread_in(message)
        return {
            "text": whole_text(self._host, incoming.plain(typed, names), incoming.plain(extras, names), unread),
            "attachments": incoming.attachments_of(message),
            "mentions": [person for person in people if person.account in incoming.mentioned(typed)],
            "has_extras": bool(extras or message.get("attachments")),
            "unread": unread,
        }

    async def _linked(self, here: str, channel: str, ts: str) -> Json:
        """Empty if it cannot be read. The bot is in private channels that the people here may not see."""
        with suppress(SlackError, RateLimited):
            if channel == here or not (is_direct(channel) or await self._privacy.get(channel)):
                return await self.message(channel, ts)
        return {}

    async def _person_in(self, account: str, channel: str) -> Person:
        return await as_seen_in(self._host.settings, await self.users.get(account), channel, self._privacy.get)

    async def _author(self, message: Json, channel: str) -> Person:
        """An app that writes with a person's token is a bot too."""
        if "bot_id" in message or "user" not in message:
            name = message.get("username") or message.get("bot_profile", {}).get("name", "")
            account = message.get("bot_id", "bot")
            return Person(SERVICE, account, one_word(name) or account, "bot")
        return await self._person_in(message["user"], channel)

    async def _user(self, account: str) -> Person:
        try:
            user = (await self._api.get("users.info", user=account))["user"]
        except SlackGone:
            return Person(SERVICE, account, account, "outsider")
        return person_of(user, (await self._api.me()).team)

    async def _is_private(self, channel: str) -> bool:
        return bool((await self._api.get("conversations.info", channel=channel))["channel"].get("is_private"))


def person_of(user: Json, team: str) -> Person:
    profile = user.get("profile", {})
    names = (profile.get("display_name"), profile.get("real_name"), user.get("name"), user["id"])
    name = next(filter(None, (one_word(name or "") for name in names)))
    return Person(SERVICE, user["id"], name, _standing(user, team))


def _standing(user: Json, team: str) -> Standing:
    if user.get("is_bot") or user.get("is_app_user") or user["id"] == "USLACKBOT":
        return "bot"
    teams = (user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ()))
    if team not in teams or user.get("is_stranger") or user.get("deleted"):
        return "outsider"
    return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "colleague"
