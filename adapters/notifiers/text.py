"""Markdown as plain text."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode


def plain_text(markdown: str) -> str:
    from bot.support.markdown import tree

    return _text(tree(markdown)).strip()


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
