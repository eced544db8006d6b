"""Markdown as Slack's mrkdwn, in which only the bot's own mentions ping."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from markdown_it.tree import SyntaxTreeNode as Node

from bot.ports.cards import MENTION
from bot.support.markdown import address_of, leaves, tree
from bot.support.splitting import split

_SECTION_CHARACTERS = 3000
_SHORT = 1000

_HAS_MARKUP = re.compile(r"[\\`*_\[<&~|#\r\0]|^\s*(?:[-+=>]|\d+[.)])|^[ \t]|[ \t]$|\n\n\n", re.M)
_FORGED_MARK = re.compile(r"&#(?:x0*e00[01]|0*5734[45]);", re.I)
_BARE_URL = re.compile(r"(https?://(?:[\w.~:/?#@!$&'*+,;=%-]|\([\w.%-]*\))*(?:[\w/=#%-]|\([\w.%-]*\)))", re.ASCII)
_SAFE_LINK = re.compile(r"https?://|mailto:", re.I)
_MISSED_BOLD = re.compile(r"\*\*(?=\S)([^*\n]+)(?<=\S)\*\*")
"""CommonMark leaves `**目标：**财务` as it is, since the colon touches the closing stars."""
_MARKERS = {"strong": "*", "em": "_", "s": "~"}
_GAP = "\0"
"""Beside a marker. Slack reads one only next to a space or ASCII punctuation. The parser lets no NUL through."""
_NEEDED_GAP = re.compile(r"(?<=[^\s\0(\[\"'])\0+(?=[^\s\0.,:;!?)\]\"'])")


async def parts(markdown: str) -> tuple[str, ...]:
    """Each fits a section block. Short texts recur, and a long one would hold up every other card."""
    return _short_parts(markdown) if len(markdown) <= _SHORT else await asyncio.to_thread(_parts, markdown)


def _parts(markdown: str) -> tuple[str, ...]:
    rendered = cache(render)
    return tuple(map(rendered, split(markdown, lambda text: _length(rendered(text)) <= _SECTION_CHARACTERS)))


_short_parts = lru_cache(maxsize=256)(_parts)


def render(markdown: str) -> str:
    """Never empty, since Slack refuses that."""
    if _HAS_MARKUP.search(markdown):
        root = tree(_FORGED_MARK.sub("\ufffd", markdown))
        text = _NEEDED_GAP.sub(" ", "\n\n".join(_blocks(root.children))).replace(_GAP, "")
    else:
        text = _linked(markdown)
    return MENTION.sub(_ping, text).strip() or _escaped(markdown.strip()) or "…"


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _ping(mention: re.Match[str]) -> str:
    return f"<@{mention[1]}>" if mention[1].isalnum() else f"@{mention[1]}"


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _linked(text: str) -> str:
    """With automatic mentions off, Slack makes no links of bare addresses either."""
    pieces = map(_escaped, _BARE_URL.split(text))
    return "".join(f"<{piece}>" if index % 2 else piece for index, piece in enumerate(pieces))


def _blocks(nodes: Sequence[Node]) -> Iterator[str]:
    for node in nodes:
        match node.type:
            case "heading":
                yield _marked("*", _inline(node.children, "*"))
            case "fence" | "code_block":
                yield "```\n" + _escaped(node.content.rstrip("\n")).replace("```", "`\u200b`\u200b`") + "\n```"
            case "blockquote":
                yield "\n".join(f"> {line}" for line in "\n\n".join(_blocks(node.children)).split("\n"))
            case "bullet_list" | "ordered_list":
                yield "\n".join(_items(node))
            case "table":
                rows = (row for section in node.children for row in section.children)
                yield "\n".join(" | ".join(_blocks(row.children)) for row in rows)
            case "th":
                yield _marked("*", _inline(node.children, "*"))
            case "hr":
                yield "———"
            case _:
                yield _inline(node.children)


def _items(node: Node) -> Iterator[str]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        blocks = [
            text if child.type in ("fence", "code_block", "blockquote") else "    " + text.replace("\n", "\n    ")
            for child, text in zip(item.children, _blocks(item.children), strict=True)
        ]
        yield ("• " if node.type == "bullet_list" else f"{number}. ") + "\n".join(blocks).lstrip(" ")


def _inline(nodes: Sequence[Node], within: str = "") -> str:
    return "".join(_span(node, within) for node in nodes)


def _span(node: Node, within: str) -> str:
    match node.type:
        case "text" | "text_special":
            return _MISSED_BOLD.sub(lambda bold: _marked("" if "*" in within else "*", bold[1]), _linked(node.content))
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return _marked("`", _escaped(node.content))
        case "link" | "image":
            return _link(node)
    marker = _MARKERS.get(node.type, "")
    return _marked("" if marker in within else marker, _inline(node.children, within + marker))


def _marked(marker: str, text: str) -> str:
    """A marker does not reach across lines."""
    if not marker:
        return text
    lines = (line.strip(_GAP) for line in text.split("\n"))
    return "\n".join(f"{_GAP}{marker}{line}{marker}{_GAP}" if line.strip() else line for line in lines)


def _link(node: Node) -> str:
    address = _escaped(address_of(node)).replace("|", "%7C")
    # An autolink's label is its address percent-decoded, which could spell a mention's marks.
    label = "" if node.markup == "autolink" else _escaped("".join(leaves(node)).strip())
    if _SAFE_LINK.match(address) and not MENTION.search(label):
        return f"<{address}|{label}>" if label else f"<{address}>"
    return f"{label} ({address})" if label else address
