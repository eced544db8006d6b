"""The Bolt app. Its listeners store what Slack delivers, in the order written, and Bolt acknowledges only then."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial

import structlog
from cachetools import FIFOCache
from msgspec.structs import replace
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.authorization.async_authorize import AsyncAuthorize

from adapters.slack.api import SDK_LOG, Api, Identity, SlackGone
from adapters.slack.events import Events
from adapters.slack.incoming import (
    card_of,
    edit_of,
    id_of,
    is_by_person,
    is_direct,
    is_top_level,
    is_written,
    parts_of,
    root_of,
    text_for,
)
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardEvent, Opened
from bot.model.cards import CardRef
from bot.ports.plugin import Host
from bot.support.chat_events import is_followed, message_deleted
from bot.support.cursors import Cursors
from bot.support.http import Json
from bot.text.cards import is_tagged

_MOST_KNOWN = 5000
log = structlog.get_logger()


def is_for_bot(payload: Json, me: Identity) -> bool:
    """Whether a listener wants this event. Half of all events are echoes of the bot's own posts, which none wants."""
    if payload.get("type") == "block_actions":
        return "message_ts" in payload.get("container", {})
    event = payload.get("event", {})
    if event.get("type") in ("reaction_added", "reaction_removed"):
        return bool(event["item"]["type"] == "message" and event["user"] != me.user)
    if event.get("type") not in ("message", "app_mention"):
        return False
    message, subtype = _message_of(event), event.get("subtype")
    if me.wrote(message):
        return subtype == "message_deleted" and is_top_level(message)
    return subtype in ("message_changed", "message_deleted") or is_written(event)


class _App(AsyncApp):
    def _init_context(self, req: AsyncBoltRequest) -> None:
        """Bolt's own builds a new Web API client for every event, which is slow, and no listener here uses it."""
        req.context["client"] = self.client


class _AcceptAll(AsyncAuthorize):
    """Socket Mode delivers only this app's events, and the listeners use the adapter's own token."""

    async def __call__(self, **_: object) -> AuthorizeResult:
        return AuthorizeResult(enterprise_id=None, team_id=None)


class Listeners:
    def __init__(self, host: Host, api: Api, events: Events, cursors: Cursors, note_gap: Callable[[], None]) -> None:
        self._host, self._api, self._events, self._cursors, self._note_gap = host, api, events, cursors, note_gap
        self._latest: dict[str, asyncio.Future[bool]] = {}
        """For each thread, whether its latest event was stored."""
        self._known: FIFOCache[str, None] = FIFOCache(_MOST_KNOWN)
        """Threads whose first message is stored, or is nothing to the bot."""

    def app(self) -> AsyncApp:
        app = _App(
            name="reqbot",
            logger=SDK_LOG,
            client=self._api.sdk,
            # Bolt's own check calls auth.test at the first event, and acknowledges that event if the call fails.
            authorize=_AcceptAll(),  # type: ignore[no-untyped-call]
            process_before_response=True,
            # `is_for_bot` does this, and lets the deletion of the bot's own card through.
            ignoring_self_events_enabled=False,
            # These serve HTTP mode, workflow steps and assistants.
            request_verification_enabled=False,
            ssl_check_enabled=False,
            url_verification_enabled=False,
            attaching_function_token_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        for kind in ("message", "app_mention"):
            app.event(kind)(self._on_message)
        for kind in ("reaction_added", "reaction_removed"):
            app.event(kind)(self._on_reaction)
        app.block_action(re.compile(""))(self._on_click)
        app.error(self._on_error)
        return app

    async def _on_message(self, event: Json) -> None:
        channel, message = event["channel"], _message_of(event)
        order = [id_of(channel, root_of(message))]
        if is_top_level(message):
            # A card may be written in several top-level messages.
            order.append(id_of(channel, message.get("user", "")))
        await self._store(order, partial(self._message_events, channel, event))

    async def _on_reaction(self, event: Json) -> None:
        await self._store([id_of(event["item"]["channel"], event["item"]["ts"])], partial(self._events.reacted, event))

    async def _on_click(self, ack: AsyncAck, body: Json) -> None:
        where = body["container"]
        thread = id_of(where["channel_id"], where.get("thread_ts") or where["message_ts"])
        await self._store([thread], partial(self._events.clicked, body), is_repeatable=False)
        await ack()

    async def _on_error(self, error: Exception) -> None:
        """Bolt then sends no acknowledgement, so Slack delivers the event again."""
        log.warning("a Slack event was not stored, and will be read later", error=repr(error))
        self._note_gap()

    async def _store(
        self, order: list[str], read: Callable[[], Awaitable[list[CardEvent]]], is_repeatable: bool = True
    ) -> None:
        """Submits what `read` returns, once the earlier events that share a key in `order` have been stored."""
        earlier = [self._latest[key] for key in order if key in self._latest]
        stored: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._latest |= dict.fromkeys(order, stored)
        is_complete = False
        try:
            earlier_stored = all([await asyncio.shield(each) for each in earlier])
            # A click is in no history and is not sent again, so it is stored even out of order.
            if not earlier_stored and is_repeatable:
                raise ConnectionError("an earlier event of its thread was not stored")
            if events := await read():
                await self._host.submit(*events)
                if isinstance(events[0], Opened):
                    self._known[events[0].card.id] = None
            is_complete = earlier_stored
        finally:
            stored.set_result(is_complete)
            for key in order:
                if self._latest.get(key) is stored:
                    del self._latest[key]

    async def _message_events(self, channel: str, event: Json) -> list[CardEvent]:
        match event.get("subtype"):
            case "message_deleted":
                return await self._deleted(channel, {"ts": event["deleted_ts"]} | event.get("previous_message", {}))
            case "message_changed" if event["message"].get("subtype") == "tombstone":
                return await self._deleted(channel, event["message"])
            case "message_changed":
                return await self._changed(channel, event)
        if is_direct(channel):
            await self._cursors.note_direct(channel)
            return [await self._events.said(channel, event)]
        if not is_top_level(event):
            return await self._reply(channel, event)
        if not await self._events.is_wanted(channel, event):
            return []
        return [await self._events.opened(channel, event)]

    async def _changed(self, channel: str, event: Json) -> list[CardEvent]:
        message, previous = event["message"], event.get("previous_message", {})
        # Slack also reports a change when it adds a link's preview, which is no edit.
        is_edit = edit_of(message) != edit_of(previous) or (previous and message.get("text") != previous.get("text"))
        if not is_edit or not is_written(message):
            return []
        if not is_direct(channel) and not await is_followed(self._host, card_of(channel, root_of(message))):
            return []
        bot = (await self._api.me()).user
        is_newly_tagged = previous and is_tagged(text_for(bot, message)) and not is_tagged(text_for(bot, previous))
        if is_newly_tagged and is_top_level(message) and await self._events.is_wanted(channel, message):
            opened = await self._events.opened(channel, message)
            if not await self._host.requirement_of(opened.card):
                return [replace(opened, sponsor=opened.author)]
        return [await self._events.said(channel, message | {"edited": {"ts": edit_of(message) or event["ts"]}})]

    async def _deleted(self, channel: str, message: Json) -> list[CardEvent]:
        card = card_of(channel, root_of(message), message.get("user", ""))
        return await message_deleted(self._host, card, id_of(channel, message["ts"]))

    async def _reply(self, channel: str, message: Json) -> list[CardEvent]:
        card = card_of(channel, root_of(message))
        if card.id not in self._known:
            if not await is_followed(self._host, card):
                return []
            # Stored here and now, so that the thread counts as known only once its card is safe.
            if earlier := await self._missed_card(card):
                await self._host.submit(*earlier)
            self._known[card.id] = None
        return [await self._events.said(channel, message)]

    async def _missed_card(self, card: CardRef) -> list[CardEvent]:
        """A reply may arrive before catching up has found its card, and would then be dropped for having none."""
        channel, root = parts_of(card.id)
        if channel not in self._host.settings.card_places(SERVICE):
            return []
        if float(root) <= await self._cursors.channel(channel) or await self._host.requirement_of(card):
            return []
        try:
            first, *replies = await self._events.thread(card.id)
        except SlackGone:
            return []
        if not is_by_person(first):
            return []
        return [await self._events.opened(channel, first), *await self._events.in_thread(card, replies, 0, [])]


def _message_of(event: Json) -> Json:
    """An edit and a deletion are events of their own, with the message inside."""
    return event.get("message") or event.get("previous_message") or event
