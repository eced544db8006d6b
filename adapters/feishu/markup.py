"""Markdown as a card's rich text. It is written afresh from the parse, so no tag of outside text gets through."""

import json
import re
from collections.abc import Sequence

from markdown_it.tree import SyntaxTreeNode as Node

from bot.ports.cards import MENTION
from bot.support.markdown import address_of, leaves, tree
from bot.support.splitting import split

_PART_BYTES = 16_000
"""As sent. A card may have 30 KB, measured after Feishu has expanded its markup."""
_SPECIAL = re.compile(r"[&<>*_~`\[\]\\|]|^[#+=-]|!$|(?<=\d)[.)](?= |$)")
_PIECE = re.compile(rf"{MENTION.pattern}|(?a:(https?://[\w.~:/?#@!$&+,;=%-]*[\w/=#%-]))|\*\*(?=\S)([^*]+)(?<=\S)\*\*")
"""A mention, a bare address, or bold that CommonMark misses, as it does `**目标：**财务`."""
_TAG_IN_CODE = re.compile(r"<(?=\s*/?\s*(?:at|person)\b)", re.I)
_STYLES = {"strong": "**", "em": "*", "s": "~~", "heading": "**", "th": "**"}


def parts(markdown: str) -> list[str]:
    """Markdown still, each short enough for one card."""
    return split(markdown, lambda text: _bytes_sent(render(text)) <= _PART_BYTES)


def render(markdown: str, pings: bool = True) -> str:
    # An entity can spell a mention's marks, so only those that the source holds may ping.
    writer = _Writer(frozenset(MENTION.findall(markdown) if pings else ()))
    return writer.blocks(tree(markdown).children).strip() or _escaped(markdown.strip()) or "…"


def preview(markdown: str) -> str:
    """One plain line, for notifications and the list of chats."""
    words = " ".join(leaves(tree(markdown[:400])))
    return " ".join(re.sub("[<>*\ue000\ue001]", " ", MENTION.sub("", words)).split())[:80]


def _bytes_sent(text: str) -> int:
    """A card travels as JSON inside JSON."""
    return len(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False).encode())


class _Writer:
    def __init__(self, pinged: frozenset[str]) -> None:
        self._pinged = pinged

    def blocks(self, nodes: Sequence[Node], between: str = "\n\n") -> str:
        return between.join(map(self._block, nodes))

    def _block(self, node: Node) -> str:
        match node.type:
            case "fence" | "code_block":
                bar, language = _bar(node.content, 3), re.sub(r"\W.*", "", node.info.strip())
                return f"{bar}{language}\n{_code(node.content).rstrip()}\n{bar}"
            case "blockquote":
                return "> " + self.blocks(node.children).replace("\n", "\n> ")
            case "bullet_list":
                return "\n".join(f"- {self._item(item)}" for item in node.children)
            case "ordered_list":
                items = enumerate(node.children, int(node.attrs.get("start", 1)))
                return "\n".join(f"{number}. {self._item(item)}" for number, item in items)
            # Feishu refuses a card with more than a few tables, and none fits a phone.
            case "table" | "thead" | "tbody":
                return self.blocks(node.children, "\n")
            case "tr":
                return self.blocks(node.children, " &#124; ")
            case "hr":
                return "———"
        return self._span(node, ()).strip()

    def _item(self, item: Node) -> str:
        return self.blocks(item.children, "\n").replace("\n", "\n    ")

    def _span(self, node: Node, styles: tuple[str, ...]) -> str:
        match node.type:
            case "text" | "text_special":
                return self._text(node.content, styles)
            case "softbreak" | "hardbreak":
                return "\n"
            case "code_inline":
                bar = _bar(node.content, 1)
                return f"{bar} {_code(node.content)} {bar}" if "`" in node.content else f"`{_code(node.content)}`"
            # An image that was not uploaded first would have the whole card refused.
            case "link" | "image":
                return _link("".join(leaves(node)), address_of(node))
        style = _STYLES.get(node.type, "")
        inner = "".join(self._span(child, (*styles, style)) for child in node.children)
        return inner if not style or style in styles else _styled(style, inner)

    def _text(self, text: str, styles: tuple[str, ...]) -> str:
        written, done = "", 0
        for piece in _PIECE.finditer(text):
            written += _escaped(text[done : piece.start()])
            done = piece.end()
            account, address, bold = piece.groups()
            if address:
                written += _link(address, address)
            elif bold:
                written += self._text(bold, styles) if "**" in styles else _styled("**", self._text(bold, styles))
            elif account in self._pinged and re.fullmatch(r"ou_[\w-]+", account, re.ASCII):
                written += f"<at id={account}></at>"
            else:
                written += _escaped(f"@{account}")
        return written + _escaped(text[done:])


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda sign: f"&#{ord(sign[0])};", text)


def _styled(style: str, text: str) -> str:
    """Between punctuation and a letter, a marker is not read as one."""
    if not (text := text.strip()):
        return ""
    return f"{' ' * (not text[0].isalnum())}{style}{text}{style}{' ' * (not text[-1].isalnum())}"


def _link(label: str, address: str) -> str:
    if not re.match(r"https?://", address, re.I):
        return _escaped(f"{label} ({address})" if label else address)
    return f"[{_escaped(label.strip() or address)}]({address.replace('(', '%28').replace(')', '%29')})"


def _bar(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def _code(code: str) -> str:
    """Entities would show in code, so a tag that pings is broken by a space of no width."""
    return _TAG_IN_CODE.sub("<\u200b", code)
