"""What Slack delivers: stored in the order written, and acknowledged only then."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
import structlog

from adapters.slack.api import Api, Identity, Json, SlackGone
from adapters.slack.events import Events, card_of, edit_of, is_by_person, is_heard, is_top_level, is_written, root_of
from adapters.slack.ids import id_of, is_direct, thread
from adapters.slack.marks import Marks
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardChanged, CardEvent, Opened, Unsaid
from bot.ports.plugin import Host

Acknowledge = Callable[[], Awaitable[None]]
_MOST_KNOWN = 5000
log = structlog.get_logger()


class Intake:
    def __init__(self, host: Host, api: Api, events: Events, marks: Marks, missed: Callable[[], None]) -> None:
        self._host, self._api, self._events, self._marks, self._missed = host, api, events, marks, missed
        self._tasks: set[asyncio.Task[bool]] = set()
        self._last: dict[str, asyncio.Task[bool]] = {}
        self._known: dict[str, None] = {}

    async def take(self, payload: Json, me: Identity, acknowledge: Acknowledge) -> None:
        """Called in the order of delivery. It waits for nothing that could hold up another thread."""
        lanes = _lanes(payload, me)
        if lanes is None:
            await acknowledge()
            return
        before = [self._last[lane] for lane in lanes if lane in self._last]
        task = asyncio.create_task(self._store(payload, me, lanes, before, acknowledge))
        self._tasks.add(task)
        for lane in lanes:
            self._last[lane] = task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _store(
        self, payload: Json, me: Identity, lanes: list[str], before: list[asyncio.Task[bool]], acknowledge: Acknowledge
    ) -> bool:
        is_click = "event" not in payload
        try:
            earlier_stored = all([await task for task in before])
            # A click is in no history and is not sent again, so it is now or never.
            if not earlier_stored and not is_click:
                return False
            events = await (self._events.clicked(payload) if is_click else self._heard(payload["event"], me))
            if events:
                await self._host.submit(*events)
                if isinstance(events[0], Opened):
                    self._know(events[0].card.id)
            await acknowledge()
            return earlier_stored
        except Exception as error:
            log.warning("a Slack event was not stored, and will be read later", error=repr(error))
            self._missed()
            return False
        finally:
            task = asyncio.current_task()
            self._tasks.discard(task)
            for lane in lanes:
                if self._last.get(lane) is task:
                    del self._last[lane]

    async def _heard(self, event: Json, me: Identity) -> list[CardEvent]:
        if "item" in event:
            return [await self._events.reacted(event)]
        channel = event["channel"]
        match event.get("subtype"):
            case "message_deleted":
                return await self._deleted(channel, {"ts": event["deleted_ts"]} | event.get("previous_message", {}))
            case "message_changed" if event["message"].get("subtype") == "tombstone":
                return await self._deleted(channel, event["message"])
            case "message_changed":
                return await self._changed(channel, event, me)
        if is_direct(channel):
            await self._marks.note_direct(channel)
            return [await self._events.said(channel, event)]
        if not is_top_level(event):
            return await self._reply(channel, event)
        if not (is_by_person(event) and is_heard(self._host.settings, channel, event, me.user)):
            return []
        return [await self._events.opened(channel, event)]

    async def _changed(self, channel: str, event: Json, me: Identity) -> list[CardEvent]:
        message, previous = event["message"], event.get("previous_message")
        is_edit = message.get("text") != previous.get("text") if previous else edit_of(message)
        if not is_edit or not is_written(message):
            return []
        if not is_direct(channel) and not await self._is_followed(channel, root_of(message)):
            return []
        is_newly_tagged = previous and self._events.is_tagged(message, me.user) > self._events.is_tagged(
            previous, me.user
        )
        if is_newly_tagged and is_top_level(message) and channel in self._host.settings.card_places(SERVICE):
            opened = await self._events.opened(channel, message)
            if not await self._host.requirement_of(opened.card):
                return [msgspec.structs.replace(opened, sponsor=opened.author)]
        return [await self._events.said(channel, message | {"edited": {"ts": edit_of(message) or event["ts"]}})]

    async def _deleted(self, channel: str, message: Json) -> list[CardEvent]:
        """A top-level message that only joined a card does not close it."""
        card = card_of(channel, root_of(message), message.get("user", ""))
        if is_top_level(message) and (overview := await self._host.requirement_of(card)) and overview.card == card:
            return [CardChanged(card=card, closed=True)]
        return [Unsaid(card=card, id=id_of(channel, message["ts"]))]

    async def _reply(self, channel: str, message: Json) -> list[CardEvent]:
        card = thread(channel, root_of(message))
        if card.id in self._known:
            return [await self._events.said(channel, message)]
        if not await self._is_followed(channel, root_of(message)):
            return []
        earlier = await self._missed_card(channel, root_of(message))
        if earlier:
            # Stored here and now, so that the thread counts as known only once its card is safe.
            await self._host.submit(*earlier)
        self._know(card.id)
        return [await self._events.said(channel, message)]

    def _know(self, id: str) -> None:
        """The first message of this thread is stored, or is nothing to the bot."""
        self._known[id] = None
        if len(self._known) > _MOST_KNOWN:
            del self._known[next(iter(self._known))]

    async def _missed_card(self, channel: str, root: str) -> list[CardEvent]:
        """A reply may arrive before catching up has found its card, and would then be stored as heard by nobody."""
        card = thread(channel, root)
        if channel not in self._host.settings.card_places(SERVICE) or float(root) <= await self._marks.channel(channel):
            return []
        if await self._host.requirement_of(card):
            return []
        try:
            first, *replies = await self._events.read(card.id)
        except SlackGone:
            return []
        if not is_by_person(first):
            return []
        return [await self._events.opened(channel, first), *await self._events.in_thread(card, replies, 0, [])]

    async def _is_followed(self, channel: str, root: str) -> bool:
        """A card is still heard after its channel has left the settings."""
        return channel in self._host.settings.places(SERVICE) or bool(
            await self._host.requirement_of(thread(channel, root))
        )


def _lanes(payload: Json, me: Identity) -> list[str] | None:
    """What must be stored before it: its thread, and the earlier parts of a card that is written in several messages.
    None for what is not for the bot, such as the echo of its own posts."""
    if payload.get("type") == "block_actions":
        where = payload.get("container", {})
        if "message_ts" not in where:
            return None
        return [id_of(where["channel_id"], where.get("thread_ts") or where["message_ts"])]
    event = payload.get("event", {})
    if event.get("type") in ("reaction_added", "reaction_removed"):
        item = event["item"]
        return [id_of(item["channel"], item["ts"])] if item["type"] == "message" and event["user"] != me.user else None
    if event.get("type") not in ("message", "app_mention"):
        return None
    is_change = event.get("subtype") in ("message_changed", "message_deleted")
    message = (event.get("message") or event.get("previous_message") or event) if is_change else event
    is_own_card_deleted = event.get("subtype") == "message_deleted" and is_top_level(message)
    if (me.wrote(message) and not is_own_card_deleted) or not (is_change or is_written(event)):
        return None
    lanes = [id_of(event["channel"], root_of(message))]
    return [*lanes, id_of(event["channel"], message.get("user", ""))] if is_top_level(message) else lanes
