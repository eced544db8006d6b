"""Reads a message as Slack sends it: its id, its kind, and its markup as plain text."""

import html
import re
from collections.abc import Iterator, Mapping

from adapters.slack.settings import SERVICE
from bot.model.card_events import Unread
from bot.model.cards import Attachment, CardRef
from bot.support.http import Json
from bot.text.commands import BOT

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_PERSON = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_PERMALINK = re.compile(r"<https://[\w.-]+/archives/([A-Z0-9]+)/p(\d{10})(\d{6})")
_DOCUMENT_LINK = re.compile(r"<https://[\w.-]+\.slack\.com/(?:docs|lists)/\w+/(F\w+)")
_WRITTEN = (None, "thread_broadcast", "file_share", "me_message", "bot_message")
"""Other subtypes are Slack's own notices, such as of someone joining."""


def id_of(channel: str, ts: str) -> str:
    """A message's `ts` is unique only in its channel."""
    return f"{channel}/{ts}"


def parts_of(id: str) -> tuple[str, str]:
    channel, _, ts = id.partition("/")
    return channel, ts


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def card_of(channel: str, root: str, account: str = "") -> CardRef:
    """A thread. In a direct conversation its place is the one person who can act there."""
    return CardRef(SERVICE, f"@{account}" if is_direct(channel) else channel, id_of(channel, root))


def root_of(message: Json) -> str:
    return str(message.get("thread_ts") or message["ts"])


def is_top_level(message: Json) -> bool:
    return bool(root_of(message) == message["ts"])


def is_written(message: Json) -> bool:
    return message.get("subtype") in _WRITTEN


def is_by_person(message: Json) -> bool:
    return is_written(message) and "user" in message and "bot_id" not in message


def edit_of(message: Json) -> str:
    return str(message.get("edited", {}).get("ts", ""))


def changed_at(message: Json) -> float:
    return float(edit_of(message) or message["ts"])


def text_for(bot: str, message: Json) -> str:
    """What its author typed, with only the bot's mention spelled out, which needs no look-up."""
    return plain(message.get("text") or "", {bot: BOT[1:]})


def extras_of(message: Json) -> str:
    """Each pasted table, then as a quotation each message that it forwards or links to."""
    pieces = list(map(_table, tables_of(message)))
    for quoted in quoted_in(message):
        pieces += [f"&gt; {line}" for line in (quoted.get("text") or "").splitlines()]
    return "\n".join(filter(None, pieces))


def quoted_in(message: Json) -> list[Json]:
    return [each for each in message.get("attachments") or () if each.get("is_share") or each.get("is_msg_unfurl")]


def tables_of(message: Json) -> list[Json]:
    """A message's `text` holds nothing of them."""
    return [node for node in _nodes([message.get("blocks"), message.get("attachments")]) if node.get("type") == "table"]


def linked_messages(message: Json) -> list[tuple[str, str]]:
    """The channel and `ts` of each message that it links to, unless Slack has put that message into it."""
    quoted = {(each.get("channel_id"), each.get("ts")) for each in quoted_in(message)}
    linked = [(channel, f"{whole}.{part}") for channel, whole, part in _PERMALINK.findall(message.get("text") or "")]
    return [each for each in dict.fromkeys(linked) if each not in quoted]


def unread_in(message: Json) -> list[Unread]:
    files = _files(message)
    unread: list[Unread] = ["file" for file in files if file.get("mode") == "hidden_by_limit"]
    unread += ["audio" for file in files if _is_recording(file)]
    for each in quoted_in(message):
        if not (each.get("text") or each.get("files") or tables_of(each)):
            unread.append("message")
    # The bot could open a linked canvas that the people in this channel may not see, so it reads only attached ones.
    attached = {file["id"] for file in files}
    unread += ["document" for id in _DOCUMENT_LINK.findall(message.get("text") or "") if id not in attached]
    return unread


def mentioned(text: str) -> list[str]:
    return list(dict.fromkeys(_PERSON.findall(text)))


def plain(text: str, names: Mapping[str, str]) -> str:
    """Markup is read before entities are decoded, or a typed `<@U1>` would become a mention."""
    text = _MARKUP.sub(lambda match: _spelled(match, names), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def attachments_of(message: Json) -> list[Attachment]:
    """A file from another workspace comes without its address; its id then serves to ask for that."""
    return [
        Attachment(_name_of(file), address_of(file) or file["id"], file.get("size"))
        for file in _files(message)
        if file.get("mode") not in ("tombstone", "hidden_by_limit") and not _is_recording(file)
    ]


def address_of(file: Json) -> str:
    return file.get("url_private_download") or file.get("url_private") or ""


def _files(message: Json) -> list[Json]:
    return [file for each in (message, *quoted_in(message)) for file in each.get("files") or ()]


def _is_recording(file: Json) -> bool:
    return file.get("subtype") == "slack_audio"


def _name_of(file: Json) -> str:
    """Slack serves a canvas as a web page."""
    if file.get("mimetype") == "application/vnd.slack-docs" or file.get("filetype") in ("quip", "canvas"):
        return f"{file.get('title') or file.get('name') or file['id']}.html"
    return str(file.get("name") or file["id"])


def _nodes(value: object) -> Iterator[Json]:
    """Every object in a piece of JSON, in the order of reading."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        yield from _nodes(child)


def _table(table: Json) -> str:
    rows = [["".join(map(_cell_part, _nodes(cell))) for cell in row or ()] for row in table.get("rows") or ()]
    return "\n".join("| " + " | ".join(" ".join(cell.split()) for cell in row) + " |" for row in rows)


def _cell_part(node: Json) -> str:
    """In Slack's markup, like the text that it joins."""
    match node:
        case {"type": "link", "url": url}:
            text = f"{node['text']} ({url})" if node.get("text") not in (None, url) else url
        case {"type": "emoji", "name": name}:
            text = f":{name}:"
        case {"text": str(text), "style": {"strike": True}}:
            text = f"~{text}~"
        case {"text": str(text)}:
            pass
        case _:
            text = str(node.get("value", node.get("user_id", "")))
    return html.escape(text, quote=False).replace("|", "\\|")


def _spelled(match: re.Match[str], names: Mapping[str, str]) -> str:
    target, label = match[1], match[2] or ""
    sign, name = target[:1], target[1:]
    if sign == "#":
        return f"#{label or name}"
    if sign == "!" and name.startswith("date^"):
        return label
    if sign in ("@", "!"):
        name = names.get(name, name) if sign == "@" else label.removeprefix("@") or name.replace("^", "-")
        touches_a_word = match.string[match.end() : match.end() + 1].isalnum()
        return f"@{name} " if touches_a_word else f"@{name}"
    # Slack makes a link of whatever looks like an address; the label is then what was typed.
    if label and target in (label, f"http://{label}", f"https://{label}", f"mailto:{label}", f"tel:{label}"):
        return label
    return f"{label} ({target})" if label else target
