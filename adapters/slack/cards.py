"""What the bot does in Slack."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from adapters.slack import mrkdwn
from adapters.slack.api import HISTORY, REPLIES, Api, SlackError, SlackGone, SlackRefused
from adapters.slack.events import Events
from adapters.slack.incoming import address_of, id_of, is_written, parts_of
from adapters.slack.settings import SERVICE
from bot.model.card_events import CardEvent, Said
from bot.model.cards import Attachment, Button, CardRef, Person
from bot.model.durations import DAY
from bot.model.outcomes import Posted
from bot.model.pictures import Picture
from bot.ports.cards import Outgoing, Uploaded
from bot.ports.errors import Gone, Refused
from bot.ports.plugin import Host
from bot.support.backoff import Backoff
from bot.support.chat_events import message_deleted
from bot.support.cursors import Cursors
from bot.support.http import Json, require_attachment_fits, save_attachment
from bot.support.lookups import Lookups
from bot.support.posting import PartPoster, plan_edit, remember_parts

_METADATA_TYPE = "reqbot_post"
_RECEIPT = "eyes"
_TEXT_BYTES = 4000
"""The most that chat.update takes as `text`."""
_LABEL_CHARACTERS = 75
_CLOCK_TOLERANCE = 600
_TICK = 1e-6
"""The smallest step of a `ts`."""
_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")
_DOWNLOAD_DEADLINE = aiohttp.ClientTimeout(total=120, sock_read=30)


class SlackCards:
    def __init__(self, host: Host, api: Api, events: Events, cursors: Cursors) -> None:
        self._host, self._api, self._events, self._cursors = host, api, events, cursors
        self._directs = Lookups(self._open_direct, fresh=DAY)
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
            await self._api.send("chat.update", {"channel": channel, "ts": ts, "parse": "none", "blocks": []} | content)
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
        api, name, address = self._api, attachment.name, attachment.ref
        require_attachment_fits(name, attachment.size)
        if address.isalnum():
            address = address_of((await api.get("files.info", file=address))["file"])
        if not is_slack_address(address, api.url):
            raise Refused(f"{name} is kept outside Slack")
        # aiohttp drops the token when a redirect leads to another host.
        token = api.authorization
        async with api.session.get(address, headers=token, proxy=api.sdk.proxy, timeout=_DOWNLOAD_DEADLINE) as response:
            if response.status in (404, 410):
                raise Gone(f"{name} was deleted")
            # Where the bot may not read a file, Slack sends it to a sign-in page and calls that success.
            is_page = response.ok and response.content_type == "text/html"
            is_expected = name.endswith((".html", ".htm")) and is_slack_address(str(response.url), api.url)
            if response.status in (401, 403) or (is_page and not is_expected):
                cure = "" if "files:read" in ((await api.sign_in()).scopes or ()) else "; the app needs files:read"
                raise Refused(f"Slack does not let the bot read {name}{cure}")
            if not response.ok:
                raise ConnectionError(f"Slack answered the download of {name} with HTTP {response.status}")
            await save_attachment(name, response.content.iter_any(), to)

    async def upload(self, card: CardRef, picture: Picture, data: bytes) -> str:
        """With no channel the file stays private, until a post shows it. Returns its id."""
        api, name = self._api, f"{picture.kind}-{picture.id[-12:]}"
        try:
            found = await api.get("files.getUploadURLExternal", filename=name, length=len(data))
        except SlackRefused as error:
            if error.code != "missing_scope":
                raise
            raise Refused("the app lacks the scope files:write; add it, and install the app again") from None
        id = str(found["file_id"])
        async with api.session.post(found["upload_url"], data=data, proxy=api.sdk.proxy) as response:
            if not response.ok:
                raise ConnectionError(f"Slack answered a picture's upload with HTTP {response.status}")
        await api.send("files.completeUploadExternal", {"files": [{"id": id, "title": picture.caption or name}]})
        # Slack scans a file first, and until then refuses a post that shows it. The caller sets the deadline.
        backoff = Backoff(0.25, 2)
        while not (await api.get("files.info", file=id))["file"].get("mimetype"):
            await backoff.sleep()
        return id

    async def discussion(self, card: CardRef, reply: str) -> list[Said]:
        me, channel = await self._api.me(), parts_of(card.id)[0]
        written = [each for each in await self._events.thread(card.id) if is_written(each) and not me.wrote(each)]
        return [await self._events.said(channel, each) for each in written]

    async def person(self, account: str) -> Person:
        return await self._events.users.get(account)

    async def _channel(self, card: CardRef) -> str:
        return await self._directs.get(card.recipient) if card.recipient else card.place

    async def _open_direct(self, account: str) -> str:
        channel: str = (await self._api.send("conversations.open", {"users": account}))["channel"]["id"]
        # An alert about the store has to get out while the store is down.
        with suppress(Exception):
            await self._cursors.note_direct(channel)
        return channel

    async def _send(self, channel: str, root: str, body: Json) -> str:
        body |= {"channel": channel, "unfurl_links": False, "unfurl_media": False}
        sent = await self._api.send("chat.postMessage", body | {"thread_ts": root} if root else body)
        if root and "thread_ts" not in sent["message"]:
            # Slack puts a reply to a deleted message at the top of the channel, where it makes no sense.
            with suppress(Exception):
                await self._api.send("chat.delete", {"channel": channel, "ts": sent["ts"]})
            raise Gone("the card was deleted")
        return str(sent["ts"])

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


def is_slack_address(address: str, api_url: str) -> bool:
    """Whoever shares a remote file chooses its address, and must not be sent the token."""
    found, own = urlsplit(address), urlsplit(api_url)
    allowed = {(own.scheme, own.hostname), *(("https", host) for host in _FILE_HOSTS)}
    return (found.scheme, found.hostname) in allowed and "@" not in found.netloc
