"""What makes a message a card, and what to call it."""

import re
import unicodedata

from bot.text.commands import BOT

_TAG = re.compile(r"[\s*\ufeff]*[\[【［]\s*[AaＡ][IiＩ]\s*[\]】］][\s*]*")
_BOT = re.compile(rf"{BOT}(?![A-Za-z0-9_-])")
_TITLE_LENGTH = 60
_SLUG_LENGTH = 40


def has_tag(title: str) -> bool:
    return bool(_TAG.match(title))


def mentions_bot(text: str) -> bool:
    return bool(_BOT.search(text))


def is_tagged(text: str) -> bool:
    """Whether a top-level chat message is meant for the bot."""
    return has_tag(text) or mentions_bot(text)


def untagged(text: str) -> str:
    text = _BOT.sub("", text).strip()
    return text[tag.end() :] if (tag := _TAG.match(text)) else text


def title_of(text: str) -> str:
    lines = (line.strip(" \t#*>-，,：:") for line in untagged(text[:2000]).splitlines())
    title = " ".join(next(filter(None, lines), "").split())
    return title if len(title) <= _TITLE_LENGTH else f"{title[: _TITLE_LENGTH - 1]}…"


def slug_of(title: str) -> str:
    """The title's ASCII words; empty when it has none."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", title) if not unicodedata.combining(letter))
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:_SLUG_LENGTH].strip("-")
