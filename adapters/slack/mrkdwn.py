"""Markdown as Slack's mrkdwn, in which only the bot's own mentions ping."""

import asyncio
import re
import textwrap
from functools import cache, lru_cache

from markdown_it.tree import SyntaxTreeNode as Node

from bot.ports.cards import MENTION
from bot.support.markdown import Writer
from bot.support.splitting import split

_SECTION_CHARACTERS = 3000
_SHORT = 1000

_BARE_URL = re.compile(r"(https?://(?:[\w.~:/?#@!$&'*+,;=%-]|\([\w.%-]*\))*(?:[\w/=#%-]|\([\w.%-]*\)))", re.ASCII)
_SAFE_LINK = re.compile(r"https?://|mailto:", re.I)
_GAP = "\0"
"""Written beside each `*`, `_`, `~` and backtick, and made a space where Slack would not see the marker without one,
as next to a Chinese character. The parser removes any NUL from the text itself."""
_NEEDED_GAP = re.compile(r"(?<=[^\s\0(\[\"'])\0+(?=[^\s\0.,:;!?)\]\"'])")


async def parts(markdown: str) -> tuple[str, ...]:
    """Each fits a section block. Short texts recur, so they are cached. A long one would block the event loop."""
    return _short_parts(markdown) if len(markdown) <= _SHORT else await asyncio.to_thread(_parts, markdown)


def _parts(markdown: str) -> tuple[str, ...]:
    rendered = cache(render)
    return tuple(map(rendered, split(markdown, lambda text: _length(rendered(text)) <= _SECTION_CHARACTERS)))


_short_parts = lru_cache(maxsize=256)(_parts)


def render(markdown: str) -> str:
    """Never empty, since Slack refuses that."""
    text = _NEEDED_GAP.sub(" ", _Mrkdwn().write(markdown)).replace(_GAP, "")
    return MENTION.sub(_ping, text).strip() or _escaped(markdown.strip()) or "…"


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _ping(mention: re.Match[str]) -> str:
    return f"<@{mention[1]}>" if mention[1].isalnum() else f"@{mention[1]}"


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


class _Mrkdwn(Writer):
    bullet = "• "
    markers = {"strong": "*", "em": "_", "s": "~"}

    def text(self, text: str) -> str:
        """With automatic mentions off, Slack makes no links of bare addresses either."""
        pieces = map(_escaped, _BARE_URL.split(text))
        return "".join(f"<{piece}>" if index % 2 else piece for index, piece in enumerate(pieces))

    def styled(self, marker: str, text: str) -> str:
        """A marker does not reach across lines."""
        lines = (line.strip(_GAP) for line in text.split("\n"))
        return "\n".join(f"{_GAP}{marker}{line}{marker}{_GAP}" if line.strip() else line for line in lines)

    def code(self, code: str) -> str:
        return self.styled("`", _escaped(code))

    def code_block(self, code: str, language: str) -> str:
        return "```\n" + _escaped(code).replace("```", "`\u200b`\u200b`") + "\n```"

    def link(self, label: str, address: str) -> str:
        label, address = _escaped(label), _escaped(address).replace("|", "%7C")
        if _SAFE_LINK.match(address) and not MENTION.search(label):
            return f"<{address}|{label}>" if label else f"<{address}>"
        return f"{label} ({address})" if label else address

    def list_item(self, item: Node) -> str:
        """Slack reads a code block or a quotation only at the start of a line."""
        blocks = ((child.type in ("fence", "code_block", "blockquote"), self.block(child)) for child in item.children)
        lines = (text if is_flush else textwrap.indent(text, self.indent) for is_flush, text in blocks)
        return "\n".join(lines).lstrip(" ")
