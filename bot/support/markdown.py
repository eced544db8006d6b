"""Parses Markdown that holds outside text, and writes it afresh in a service's own markup."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.tree import SyntaxTreeNode as Node

_WORD = r"[^\[\]\\]|\\."
_LINK_START = re.compile(rf"\[(?:{_WORD}|\[(?:{_WORD}|\[(?:{_WORD})*+\])*+\])*+\]\(", re.DOTALL)
"""A label, with brackets in it two deep at most, and the opening of its address."""
_MENTION_ENTITY = re.compile(r"&#(?:x0*e00[01]|0*5734[45]);", re.I)
"""The parser would decode these into the two characters that enclose the bot's own mentions."""


def tree(markdown: str) -> Node:
    return Node(_parser().parse(_MENTION_ENTITY.sub("\ufffd", markdown)))


def address_of(link: Node) -> str:
    """Of a link or an image."""
    return str(link.attrs.get("href") or link.attrs.get("src") or "")


def leaves(node: Node) -> list[str]:
    """Its words without their styles, with a space for each line break."""
    return [each.content or " " for each in node.walk(include_self=False) if not each.children]


class Writer:
    """Writes plain text. A service's writer overrides what its markup spells differently."""

    bullet = "- "
    indent = "    "
    quote = "> "
    cell_separator = " | "
    """A table becomes one line for each row, since none fits a phone."""
    markers: Mapping[str, str] = {}
    """By node type: `strong`, `em` and `s`. Headings and a table's header are written as `strong`."""

    def write(self, markdown: str) -> str:
        return self.blocks(tree(markdown).children).strip()

    def text(self, text: str) -> str:
        return text

    def styled(self, marker: str, text: str) -> str:
        return f"{marker}{text}{marker}"

    def code(self, code: str) -> str:
        return code

    def code_block(self, code: str, language: str) -> str:
        return code

    def link(self, label: str, address: str) -> str:
        """Also an image. The label is empty for a bare address in angle brackets."""
        # The space keeps punctuation that follows from being read as part of the address.
        return address if label in ("", address) else f"{label} {address} "

    def list_item(self, item: Node) -> str:
        return self.blocks(item.children, "\n").replace("\n", f"\n{self.indent}")

    def blocks(self, nodes: Sequence[Node], between: str = "\n\n") -> str:
        return between.join(map(self.block, nodes))

    def block(self, node: Node) -> str:
        match node.type:
            case "fence" | "code_block":
                info = node.info.strip()
                # Whatever follows the opening marks and is no language's name was meant to be read.
                language, first_line = (info, "") if re.fullmatch(r"[\w+#-]*", info, re.ASCII) else ("", f"{info}\n")
                return self.code_block((first_line + node.content).rstrip("\n"), language)
            case "blockquote":
                return self.quote + self.blocks(node.children).replace("\n", f"\n{self.quote}")
            case "bullet_list":
                return "\n".join(self.bullet + self.list_item(item) for item in node.children)
            case "ordered_list":
                items = enumerate(node.children, int(node.attrs.get("start", 1)))
                return "\n".join(f"{number}. {self.list_item(item)}" for number, item in items)
            case "table" | "thead" | "tbody":
                return self.blocks(node.children, "\n")
            case "tr":
                return self.blocks(node.children, self.cell_separator)
            case "hr":
                return "———"
        return self._inline(node, ()).strip()

    def _inline(self, node: Node, markers: tuple[str, ...]) -> str:
        """`markers` are those that are open around it."""
        match node.type:
            case "text" | "text_special":
                return self.text(node.content)
            case "softbreak" | "hardbreak":
                return "\n"
            case "code_inline":
                return self.code(node.content)
            case "link" | "image":
                # An autolink's label is its address percent-decoded, which could spell a mention's marks.
                return self.link("" if node.markup == "autolink" else "".join(leaves(node)).strip(), address_of(node))
        marker = self.markers.get("strong" if node.type in ("heading", "th") else node.type, "")
        inner = "".join(self._inline(child, (*markers, marker)) for child in node.children)
        return self.styled(marker, inner) if marker and marker not in markers else inner


def for_outside_text(parser: MarkdownIt) -> MarkdownIt:
    parser.inline.ruler.before("link", "bare_bracket", _bare_bracket)
    parser.inline.ruler.at("emphasis", _emphasis)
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


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark drops the signs in `单价*数量*折扣` and `__init__`, and misses the bold in `**目标：**财务`."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    run = state.src[start : state.pos]
    before, after = state.src[start - 1] if start else " ", state.src[state.pos : state.pos + 1] or " "
    is_ascii = (before + after).isascii()
    for each in state.delimiters[known:]:
        if run == "*":
            each.open, each.close = each.open and before.isspace(), each.close and not after.isalnum()
            each.close = each.close and (before.isalnum() or after.isspace())
        elif run == "__" or (is_ascii and ((before + after).isalnum() or before == after == "/")):
            each.open = each.close = False
        elif run == "**" and not is_ascii:
            each.open, each.close = not after.isspace(), not before.isspace()
    return True
