"""Markdown on its way to a forge, where outside text could run an action, ping people or close an issue."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bot.ports.cards import MENTION, Uploaded

TITLE_LIMIT = 255
CLOSING_VERBS = r"clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?"
DESCRIPTION_BYTES = 1_000_000
_JOINER = "\u2060"
"""Invisible to a reader, and the end of any name or keyword to a forge."""

_UNWANTED = dict.fromkeys((0, ord("\r"), 0xE002, 0xE003))
_AT = r"(?<![A-Za-z0-9])(?:@|&(?:#0*64|#[xX]0*40|commat);)(?=\S)"
_NUMBERED_PAGE = r"/(?:issues|pull|discussions)/"
_NUMBER = rf"(?:(?<!&)#|(?<=\\&)#|&(?:#0*35|#[xX]0*23|num);|(?i:\bGH-|{_NUMBERED_PAGE}))(?=\d|&#)"
_SIGN = (
    r"(?u:(?<=[\w)）])\*(?=[\w(（]))|(?<=[A-Za-z0-9])\*\*(?=[A-Za-z0-9])|(?<=/)\*\*?(?=/)|(?<![\w\\])__(?=\w{1,60}__)"
)
"""What Markdown would take for emphasis and drop, as in `1*2*3`, `2**10` and `__init__`."""
_RISK = re.compile(
    r"(?P<link>https?://[\w.:-]+/[\w/.~%+=&?#@-]*)"
    rf"|(?P<at>{_AT})|(?P<number>{_NUMBER})|(?P<sign>{_SIGN})"
    r"|(?<!\\)(?:\\\\)*<(?=[A-Za-z/!?])(?!https?://[^\s<>]*>)",
    re.ASCII,
)
_SITE = re.compile("\ue002(\\d+)\ue003")
_EVERYONE = re.compile(r"@(?=all(?![A-Za-z0-9]))", re.IGNORECASE)
_ACCOUNT = re.compile(r"(?!all$)\w[\w.-]*", re.ASCII | re.IGNORECASE)
_NAME_CHARACTER = re.compile(r"[\w/-]", re.ASCII)
_CLOSING = re.compile(
    rf"(?<![A-Za-z])(?=(?i:{CLOSING_VERBS})"
    r":?\s{1,20}(?i:issues?\s{1,20})?(?:[\w./-]{0,255}#\d|https?://|\[issue:|[A-Z][A-Z0-9_]{1,30}-\d))."
)
_DRAFT_PREFIX = re.compile(r"^(?:(?:draft:|\[draft]|\(draft\))\s*)+", re.IGNORECASE)
_MARKER = re.compile(r"<!-- reqbot:(\w+) -->\s*\Z")
TEMPLATE_PATHS = [
    ".gitlab/merge_request_templates/Default.md",
    ".github/pull_request_template.md",
    "pull_request_template.md",
    "docs/pull_request_template.md",
]
_NOT_FOR_READERS = re.compile(r"(?ms)<!--.*?(?:-->|\Z)|^/[a-z_]+(?: [^\n]*)?$|%\{\w+}|[\ufeff\ue000\ue001]")
"""Hints for the author, GitLab's quick actions and variables, and the characters that would make a mention."""
_HEADING = re.compile(r"(?m)^#+ +(.+)")


def sanitized(markdown: str, own_links: Collection[str] | None = None) -> str:
    """The same to a reader, but only the bot's own mentions have any effect. Apply it last, and once.

    With `own_links`, nothing but those links makes a cross-reference to an issue or a pull request.
    """
    text = _outside_code_escaped(markdown.translate(_UNWANTED).strip("\n").rstrip(), own_links)
    # Forges and their versions disagree on where code ends, so what could do real harm is broken in code too.
    text = _EVERYONE.sub(f"@{_JOINER}", text).replace("<!-- reqbot", f"<!-- {_JOINER}reqbot")
    text = MENTION.sub(_mention, _with_line_breaks(text))
    # A space at the very start could be stripped on the way.
    return re.sub(r"\A\s*/", f"{_JOINER}/", text).replace("\n/", "\n /")


def description(
    markdown: str, token: str = "", size: int = DESCRIPTION_BYTES, own_links: Collection[str] | None = None
) -> str:
    """For a merge request, whose words can also close issues. The token is hidden at its end."""
    text = cut(_CLOSING.sub(rf"\g<0>{_JOINER}", sanitized(markdown, own_links)), size)
    return _with_marker(text, token) if token else text


def with_pictures(markdown: str, pictures: Sequence[Uploaded]) -> str:
    """Appends each picture under its caption. The result still has to be sanitized."""
    blocks = [_with_fence_closed(markdown)] if pictures else [markdown]
    for picture in pictures:
        caption = re.sub(r"[][\\`*_~|&#>+=.-]", r"\\\g<0>", " ".join(MENTION.sub(r"\1", picture.caption).split()))
        blocks.append(f"{caption}\n![]({picture.handle})".lstrip())
    return "\n\n".join(blocks)


def tokens_in(text: str) -> list[str]:
    """Anywhere in it, since people and other bots add to a description. It may be inside JSON."""
    return re.findall(r"(?:<|\\u003c)!-- reqbot:([\w-]+) --", text)


def draft_prefix(title: str) -> str:
    return found[0] if (found := _DRAFT_PREFIX.match(title)) else ""


def title(text: str, prefix: str = "Draft: ") -> str:
    """One line that leaves room for the prefix, and that no program takes for an option or a file name."""
    line = _DRAFT_PREFIX.sub("", " ".join(MENTION.sub(r"\1", text).translate(_UNWANTED).split()))
    line = re.sub(f"{_AT}|{_NUMBER}", rf"\g<0>{_JOINER}", _CLOSING.sub(rf"\g<0>{_JOINER}", line))
    line = _JOINER + line if line.startswith(("@", "-")) else line
    room = TITLE_LIMIT - len(prefix)
    return line if len(line) <= room else f"{line[: room - 1]}…"


def cut(text: str, size: int) -> str:
    """At most so many bytes of UTF-8."""
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= size else data[: size - 3].decode(errors="ignore") + "…"


def marked(markdown: str, marker: str, own_links: Collection[str] | None = None) -> str:
    """Sanitized, with a hidden marker by which to find it again."""
    return _with_marker(sanitized(markdown, own_links), marker)


def _with_marker(text: str, marker: str) -> str:
    return f"{_with_fence_closed(text)}\n\n<!-- reqbot:{marker} -->"


def _with_fence_closed(text: str) -> str:
    *_, last = _parser().parse(f"{text}\n\nend")
    return f"{text}\n{last.markup}" if last.type == "fence" else text


def marker_of(text: str) -> str:
    """Anyone can type one, so it means something only in the bot's own text."""
    return found[1] if (found := _MARKER.search(text[-200:])) else ""


@cache
def _parser(inline: bool = False) -> MarkdownIt:
    """Parsing within paragraphs is most of the work."""
    return MarkdownIt("js-default").disable([] if inline else ["inline"])


def _tokens(text: str) -> Iterator[Token]:
    for token in _parser(inline="`" in text and "\ue002" in text).parse(text):
        yield from token.children or [token]


def _outside_code_escaped(text: str, own_links: Collection[str] | None) -> str:
    """Each risky spot is numbered and the text parsed, to learn which of them are in code and can stay as they are."""
    numbered = _RISK.sub(lambda risk: f"{risk[0]}\ue002{risk.start()}\ue003", text)
    code = "".join(token.content for token in _tokens(numbered) if token.type in ("fence", "code_block", "code_inline"))
    in_code = set(map(int, _SITE.findall(code)))

    def escaped(risk: re.Match[str]) -> str:
        if risk.start() in in_code:
            return risk[0]
        if risk["link"]:
            link = risk[0].replace("@", "%40")
            if own_links is None or link.rstrip(".") in own_links:
                return link
            # A browser still follows it, but the forge no longer sees a number.
            return re.sub(rf"({_NUMBERED_PAGE})(\d)", r"\1%3\2", link.replace("&#", "%26#"), flags=re.IGNORECASE)
        if risk["sign"]:
            return "".join(f"\\{sign}" for sign in risk[0])
        if risk["number"]:
            return risk[0] if own_links is None else risk[0] + _JOINER
        return risk[0] + _JOINER if risk["at"] else f"{risk[0][:-1]}&lt;"

    return _RISK.sub(escaped, text)


def _with_line_breaks(text: str) -> str:
    lines = text.split("\n")
    for token in _parser().parse(text):
        if token.type == "inline" and token.map:
            for number in range(token.map[0], token.map[1] - 1):
                if not lines[number].endswith(("  ", "\\")):
                    lines[number] += "  "
    return "\n".join(lines)


def _mention(found: re.Match[str]) -> str:
    if not _ACCOUNT.fullmatch(found[1]):
        return found[1]
    before, after = found.string[found.start() - 1 : found.start()], found.string[found.end() : found.end() + 1]
    return f"{' ' if _NAME_CHARACTER.match(before) else ''}@{found[1]}{' ' if _NAME_CHARACTER.match(after) else ''}"


def with_template(description: str, template: str) -> str:
    """The description, with the blank template at its end unless the worker has filled that in."""
    template = _NOT_FOR_READERS.sub("", template.replace("\r", "")).strip()
    headings = [_words(line) for line in _HEADING.findall(template) or template.splitlines() if _words(line)]
    lines = set(map(_words, description.splitlines()))
    is_filled_in = 2 * sum(any(line.startswith(heading) for line in lines) for heading in headings) >= len(headings)
    return description if is_filled_in else f"{description}\n\n---\n\n{template}"


def _words(line: str) -> str:
    """Without Markdown's signs, or the tick in a task's box."""
    return " ".join(re.findall(r"[^\W_]+", line.casefold().replace("[x]", "")))
