"""Slack's markup as plain text."""

import re
from collections.abc import Mapping

from adapters.slack.api import Json
from bot.model.cards import Attachment

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_PERSON = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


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
