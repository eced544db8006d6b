"""What the bot does in Slack."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from adapters.slack import files, mrkdwn
from adapters.slack.api import HISTORY, REPLIES, Api, SlackError, SlackGone
from adapters.slack.events import Events
from adapters.slack.incoming import id_of, is_written, parts_of
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardEvent, Said
from bot.model.cards import Attachment, Button, CardRef, Person
from bot.model.outcomes import Posted
from bot.model.pictures import Picture
from bot.ports.cards import Outgoing, Uploaded
from bot.ports.errors import Gone, Unpostable
from bot.ports.plugin import Host
from bot.support.chat_events import message_deleted
from bot.support.cursors import Cursors
from bot.support.http import Json
from bot.support.posting import PartPoster, plan_edit, remember_parts

_METADATA_TYPE = "reqbot_post"
_RECEIPT = "eyes"
_BAD_CONTENT = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text")
_TEXT_BYTES = 4000
"""The most that chat.update takes as `text`."""
_LABEL_CHARACTERS = 75
_CLOCK_TOLERANCE = 600
_TICK = 1e-6


class SlackCards:
    def __init__(self, host: Host, api: Api, events: Events, cursors: Cursors) -> None:
        self._host, self._api, self._events, self._cursors = host, api, events, cursors
        self._directs: dict[str, str] = {}
        self._poster = PartPoster[str]()

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        channel, root = parts_of(card.id) if card.id else (await self._channel(card), "")
        parts = await mrkdwn.parts(post.markdown)

        async def send(number: int) -> str:
            body = _content(parts[number : number + 1], post if number == len(parts) - 1 else None)
            mark = {"event_type": _METADATA_TYPE, "event_payload": {"marker": post.marker, "part": number + 1}}
            return await self._send(channel, root, body | {"metadata": mark})

        find_sent = partial(self._find_sent, channel, root, post)
        sent = await self._poster.post_all(post.marker, len(parts), send, find_sent, post.again)
        await remember_parts(self._host.store, SERVICE, [id_of(channel, ts) for ts in sent])
        return Posted(id=id_of(channel, sent[-1]), at=float(sent[-1]))

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> bool:
        for each, parts in await plan_edit(self._host.store, SERVICE, id, await mrkdwn.parts(post.markdown)):
            channel, ts = parts_of(each)
            content = _content(parts, post if each == id else None)
            await self._write("chat.update", {"channel": channel, "ts": ts, "parse": "none", "blocks": []} | content)
        return True

    async def receipt(self, card: CardRef, id: str) -> None:
        channel, ts = parts_of(id)
        try:
            await self._api.send("reactions.add", {"channel": channel, "timestamp": ts, "name": _RECEIPT})
        except SlackError as error:
            if error.code not in ("already_reacted", "too_many_emoji", "too_many_reactions"):
                raise

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        try:
            messages = await self._events.thread(card.id) if card.id else []
        except SlackGone:
            return await message_deleted(self._host, card, card.id)
        events = await self._events.in_thread(card, messages, (since or 0) - _TICK, posts)
        in_thread = {id_of(parts_of(card.id)[0], message["ts"]) for message in messages}
        for channel, ts in (parts_of(post) for post in posts if post not in in_thread):
            with suppress(SlackGone):
                events += await self._events.reactions(channel, await self._events.message(channel, ts))
        return events + await self._events.deleted_among(card, [reply], messages)

    async def link(self, card: CardRef) -> str:
        if not card.id:
            return f"https://slack.com/app_redirect?channel={await self._channel(card)}"
        channel, ts = parts_of(card.id)
        return str((await self._api.get("chat.getPermalink", channel=channel, message_ts=ts))["permalink"])

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted | None:
        return None if beside.recipient else await self.post(CardRef(SERVICE, beside.place), post)

    async def download(self, attachment: Attachment, to: Path) -> None:
        await files.download(self._api, attachment, to)

    async def upload(self, card: CardRef, picture: Picture, data: bytes) -> str:
        return await files.upload(self._api, picture, data)

    async def discussion(self, card: CardRef, reply: str) -> list[Said]:
        me, channel = await self._api.me(), parts_of(card.id)[0]
        written = [each for each in await self._events.thread(card.id) if is_written(each) and not me.wrote(each)]
        return [await self._events.said(channel, each) for each in written]

    async def person(self, account: str) -> Person:
        return await self._events.users.get(account)

    async def _channel(self, card: CardRef) -> str:
        if not (account := card.recipient):
            return card.place
        if account not in self._directs:
            channel = (await self._api.send("conversations.open", {"users": account}))["channel"]["id"]
            # An alert about the store has to get out while the store is down.
            with suppress(Exception):
                await self._cursors.note_direct(channel)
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

    async def _find_sent(self, channel: str, root: str, post: Outgoing) -> dict[int, str]:
        """The `ts` of each part that got through. Anyone can copy a marker, so only the bot's own messages count."""
        me = await self._api.me()
        oldest = max(0, post.since + self._api.clock_lead - _CLOCK_TOLERANCE)
        where: Json = {"channel": channel, "oldest": f"{oldest:.6f}"}
        method, where = (REPLIES, where | {"ts": root}) if root else (HISTORY, where)
        found = {}
        for message in await self._api.all_pages(method, "messages", include_all_metadata="true", **where):
            payload = message.get("metadata", {}).get("event_payload", {})
            if me.wrote(message) and payload.get("marker") == post.marker:
                found[int(payload["part"]) - 1] = message["ts"]
        return found


def _content(parts: Sequence[str], post: Outgoing | None) -> Json:
    """One message. `post` is given for the last one, which has its pictures and buttons."""
    text = "\n\n".join(parts)
    data = text.encode(errors="replace")
    extras = [_image(picture) for picture in post.pictures] if post else []
    if post and post.buttons:
        extras.append({"type": "actions", "elements": [_button(button) for button in post.buttons]})
    if not extras and len(data) <= _TEXT_BYTES:
        return {"text": text}
    sections = [{"type": "section", "text": {"type": "mrkdwn", "text": part, "verbatim": True}} for part in parts]
    return {"text": text if len(data) <= _TEXT_BYTES else _preview(data), "blocks": [*sections, *extras]}


def _image(picture: Uploaded) -> Json:
    block: Json = {"type": "image", "slack_file": {"id": picture.handle}, "alt_text": picture.caption.strip() or "🖼"}
    return block | {"title": {"type": "plain_text", "text": picture.caption}} if picture.caption.strip() else block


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
