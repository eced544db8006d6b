"""Reads a message as Slack sends it: its id, its kind, and its markup as plain text."""

import re
from collections.abc import Mapping

from adapters.slack.api import Json
from adapters.slack.settings import SERVICE
from bot.model.cards import Attachment, CardRef
from bot.text.commands import BOT

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_PERSON = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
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
    """Its text with only the bot's mention spelled out, which needs no look-up."""
    return plain(words_of(message), {bot: BOT[1:]})


def words_of(message: Json) -> str:
    """Its own text, and as a quotation that of each message that it forwards."""
    text: str = message.get("text") or ""
    for shared in message.get("attachments", ()):
        if shared.get("is_share") and shared.get("text"):
            text += "".join(f"\n&gt; {line}" for line in shared["text"].splitlines())
    # Half an emoji, left by a client that cut the text, could never be stored.
    return text.encode(errors="replace").decode()


def mentioned(text: str) -> list[str]:
    return list(dict.fromkeys(_PERSON.findall(text)))


def plain(text: str, names: Mapping[str, str]) -> str:
    """Markup is read before entities are decoded, or a typed `<@U1>` would become a mention."""
    text = _MARKUP.sub(lambda match: _spelled(match, names), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def attachments_of(message: Json) -> list[Attachment]:
    """A file from another workspace comes without its address; its id then serves to ask for that."""
    return [
        Attachment(file.get("name") or file["id"], address_of(file) or file["id"], file.get("size"))
        for file in message.get("files", ())
        if file.get("mode") not in ("tombstone", "hidden_by_limit")
    ]


def address_of(file: Json) -> str:
    return file.get("url_private_download") or file.get("url_private") or ""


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
