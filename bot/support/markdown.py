"""Parsing Markdown that holds outside text, for adapters that write it afresh in their service's markup."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode as Node

_WORD = r"[^\[\]\\]|\\."
_LINK_START = re.compile(rf"\[(?:{_WORD}|\[(?:{_WORD}|\[(?:{_WORD})*+\])*+\])*+\]\(", re.DOTALL)
"""A label, with brackets in it two deep at most, and the opening of its address."""


def tree(markdown: str) -> Node:
    return Node(_parser().parse(markdown))


def address_of(link: Node) -> str:
    """Of a link or an image."""
    return str(link.attrs.get("href") or link.attrs.get("src") or "")


def leaves(node: Node) -> list[str]:
    """Its words without their styles, with a space for each line break."""
    return [each.content or " " for each in node.walk(include_self=False) if not each.children]


def for_outside_text(parser: MarkdownIt) -> MarkdownIt:
    parser.inline.ruler.before("link", "bare_bracket", _bare_bracket)
    # A link's definition would vanish from the text, and may be in another part than its use.
    return parser.disable("reference")


@cache
def _parser() -> MarkdownIt:
    return for_outside_text(MarkdownIt("js-default"))


def _bare_bracket(state: StateInline, silent: bool) -> bool:
    """The parser would look for a link a hundred brackets deep from each one, which takes seconds for a long run."""
    bracket = state.pos + (state.src[state.pos] == "!")
    if not state.src.startswith("[", bracket) or _LINK_START.match(state.src, bracket):
        return False
    if not silent:
        state.pending += state.src[state.pos]
    state.pos += 1
    return True
