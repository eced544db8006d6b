"""Markdown as plain text that pings nobody, in parts that fit."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_TAG = re.compile(r"<(?=[/@A-Za-z])")
_MENTION = re.compile(r"(?<![A-Za-z0-9/])@(?=\S)|@(?=_?all|_user|所有人)")


def plain_text(markdown: str) -> str:
    from bot.support.markdown import tree

    return _text(tree(markdown)).strip()


def harmless(text: str) -> str:
    """Even in plain text, robots act on tags such as `<at …>` and `<@…>`, and on `@all`."""
    return _MENTION.sub("@\u200b", _TAG.sub("＜", text))


def split(text: str, limit: int) -> list[str]:
    """Parts of at most `limit` bytes of UTF-8, broken between paragraphs or lines where that wastes little."""
    parts = []
    rest = text.encode(errors="replace")
    while len(rest) > limit:
        head = rest[:limit].decode(errors="ignore").encode()
        breaks = (head.rfind(mark, limit // 2) for mark in (b"\n\n", b"\n", b" "))
        end = next((at for at in breaks if at > 0), len(head))
        parts.append(rest[:end].decode())
        rest = rest[end:].lstrip()
    return [part for part in (*parts, rest.decode()) if part.strip()]


def _text(node: SyntaxTreeNode) -> str:
    children = [_text(child) for child in node.children]
    match node.type:
        case "root" | "blockquote":
            return "\n\n".join(children)
        case "bullet_list":
            return "\n".join(f"- {item}" for item in children)
        case "ordered_list":
            first = int(node.attrs.get("start", 1))
            return "\n".join(f"{number}. {item}" for number, item in enumerate(children, first))
        case "list_item" | "table" | "thead" | "tbody":
            return "\n".join(children)
        case "tr":
            return " | ".join(children)
        case "link" | "image":
            words, url = "".join(children), str(node.attrs.get("href") or node.attrs.get("src", ""))
            return url if words in ("", url) else f"{words} {url} "
        case "softbreak" | "hardbreak":
            return "\n"
        case "fence" | "code_block":
            return node.content.rstrip("\n")
        case "text" | "code_inline":
            return node.content
    return "".join(children)
