"""What the bot does in Slack."""

from contextlib import suppress
from pathlib import Path

from adapters.slack import files, mrkdwn
from adapters.slack.api import HISTORY, REPLIES, Api, Json, SlackError, SlackGone
from adapters.slack.events import Events
from adapters.slack.ids import id_of, parts_of, ts_of
from adapters.slack.marks import Marks
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardChanged, CardEvent, Unsaid
from bot.model.cards import Attachment, Button, CardRef
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone, Unpostable

_MARKED = "reqbot_post"
_RECEIPT = "eyes"
_BAD_CONTENT = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text")
_TEXT_BYTES = 4000
"""The most that chat.update takes as `text`."""
_LABEL_CHARACTERS = 75
_CLOCKS_DIFFER = 600
_TICK = 1e-6


class SlackCards:
    def __init__(self, api: Api, events: Events, marks: Marks) -> None:
        self._api, self._events, self._marks = api, events, marks
        self._directs: dict[str, str] = {}
        self._half_posted: set[str] = set()

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        channel, root = parts_of(card.id) if card.id else (await self._channel(card), "")
        parts = await mrkdwn.parts(post.markdown)
        there = await self._posted(channel, root, post) if post.again or post.marker in self._half_posted else {}
        for number, text in enumerate(parts, 1):
            if number not in there:
                body = _content(text, post.buttons if number == len(parts) else [])
                body["metadata"] = {"event_type": _MARKED, "event_payload": {"marker": post.marker, "part": number}}
                there[number] = await self._send(channel, root, body)
                self._half_posted.add(post.marker)
        self._half_posted.discard(post.marker)
        return Posted(id=id_of(channel, there[len(parts)]), at=float(there[len(parts)]))

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> None:
        channel, ts = parts_of(id)
        content = _content((await mrkdwn.parts(post.markdown))[-1], post.buttons)
        await self._write("chat.update", {"channel": channel, "ts": ts, "parse": "none", "blocks": []} | content)

    async def receipt(self, card: CardRef, id: str) -> None:
        channel, ts = parts_of(id)
        try:
            await self._api.send("reactions.add", {"channel": channel, "timestamp": ts, "name": _RECEIPT})
        except SlackError as error:
            if error.code not in ("already_reacted", "too_many_emoji", "too_many_reactions"):
                raise

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        try:
            messages = await self._events.read(card.id) if card.id else []
        except SlackGone:
            return [CardChanged(card=card, closed=True)]
        events = await self._events.in_thread(card, messages, (since or 0) - _TICK, posts)
        in_thread = {id_of(parts_of(card.id)[0], message["ts"]) for message in messages}
        for channel, ts in (parts_of(post) for post in posts if post not in in_thread):
            with suppress(SlackGone):
                events += await self._events.reactions(channel, await self._events.with_all_reactions(channel, ts))
        if reply and reply not in in_thread:
            # Asked for by itself, lest a listing that lags cost someone their yes.
            try:
                await self._events.with_all_reactions(*parts_of(reply))
            except SlackGone:
                events.append(Unsaid(card=card, id=reply))
        return events

    async def link(self, card: CardRef) -> str:
        if not card.id:
            return f"https://slack.com/app_redirect?channel={await self._channel(card)}"
        channel, ts = parts_of(card.id)
        return str((await self._api.get("chat.getPermalink", channel=channel, message_ts=ts))["permalink"])

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted | None:
        return None if beside.recipient else await self.post(CardRef(SERVICE, beside.place), post)

    async def download(self, attachment: Attachment, to: Path) -> None:
        await files.download(self._api, attachment, to)

    async def _channel(self, card: CardRef) -> str:
        if not (account := card.recipient):
            return card.place
        if account not in self._directs:
            channel = (await self._api.send("conversations.open", {"users": account}))["channel"]["id"]
            # An alert about the store has to get out while the store is down.
            with suppress(Exception):
                await self._marks.note_direct(channel)
            self._directs[account] = channel
        return self._directs[account]

    async def _send(self, channel: str, root: str, body: Json) -> str:
        body |= {"channel": channel, "unfurl_links": False, "unfurl_media": False}
        sent = await self._write("chat.postMessage", body | {"thread_ts": root} if root else body)
        if root and "thread_ts" not in sent["message"]:
            # Slack puts a reply to a deleted message at the top of the channel, where it makes no sense.
            with suppress(Exception):
                await self._api.send("chat.delete", {"channel": channel, "ts": sent["ts"]})
            raise Gone("the card was deleted")
        return str(sent["ts"])

    async def _write(self, method: str, body: Json) -> Json:
        try:
            return await self._api.send(method, body)
        except SlackError as error:
            if error.code in _BAD_CONTENT:
                raise Unpostable(str(error)) from None
            raise

    async def _posted(self, channel: str, root: str, post: Outgoing) -> dict[int, str]:
        """The `ts` of each part that got through. Anyone can copy a marker, so only the bot's own messages count."""
        me = await self._api.me()
        where: Json = {"channel": channel, "oldest": ts_of(self._api.slack_time(post.since) - _CLOCKS_DIFFER)}
        method, where = (REPLIES, where | {"ts": root}) if root else (HISTORY, where)
        found = {}
        for message in await self._api.every(method, "messages", include_all_metadata="true", **where):
            payload = message.get("metadata", {}).get("event_payload", {})
            if me.wrote(message) and payload.get("marker") == post.marker:
                found[int(payload["part"])] = message["ts"]
        return found


def _content(text: str, buttons: list[Button]) -> Json:
    data = text.encode(errors="replace")
    if not buttons and len(data) <= _TEXT_BYTES:
        return {"text": text}
    blocks: list[Json] = [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}]
    if buttons:
        blocks.append({"type": "actions", "elements": [_button(button) for button in buttons]})
    return {"text": text if len(data) <= _TEXT_BYTES else _preview(data), "blocks": blocks}


def _preview(data: bytes) -> str:
    """Beside blocks, `text` shows only in notifications."""
    text = data[: _TEXT_BYTES - 3].decode(errors="ignore")
    for opening, closing in ("<>", "&;"):
        if text.rfind(opening) > text.rfind(closing):
            text = text[: text.rfind(opening)]
    return f"{text}…"


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": button.label[:_LABEL_CHARACTERS]}
    element = {"type": "button", "text": label, "action_id": button.action, "value": str(button.serial)}
    return element if button.action == "deny" else element | {"style": "primary"}
