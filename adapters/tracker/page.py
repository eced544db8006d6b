"""A description's three parts: the requester's own text, the bot's section, and the reply area.

Each of the two headings ends in the revision's stamp. It is plain letters and digits, because trackers drop HTML
comments and escape punctuation, and it lets the language change while a card is open.
"""

import re
from dataclasses import dataclass

from bot.support import forge_text

_STAMP = re.compile(r"reqbot ([abc])([0-9a-f]{10})")
_RULE = re.compile(r"\s*(?:[-*_] ?){3,}\s*")


@dataclass(frozen=True, slots=True)
class Page:
    own: str
    stamp: str = ""
    body: tuple[str, ...] | None = None
    """None where the section's heading is missing."""
    area: tuple[str, ...] = ()
    intact: bool = False
    """It has both headings, of one revision, and no others."""


def stamps(stamp: str) -> tuple[str, str]:
    return f"reqbot a{stamp}", f"reqbot b{stamp}"


def comment_mark(stamp: str) -> str:
    return f"reqbot c{stamp}"


def comment_stamps(text: str) -> list[str]:
    return [stamp for part, stamp in _STAMP.findall(text) if part == "c"]


def defused(markdown: str) -> str:
    """Outside text in it pings nobody, runs no quick action, and cannot pass for a stamp."""
    return _STAMP.sub("reqbot \u2060\\1\\2", forge_text.defused(markdown))


def compose(own: str, top: str, body: str, bottom: str, area: str) -> str:
    return "\n\n".join(part for part in (own, "---" if own else "", top, body, bottom, area) if part) + "\n"


def parse(text: str) -> Page:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    found = [(number, match) for number, line in enumerate(lines) for match in _STAMP.finditer(line) if match[1] != "c"]
    top = next((each for each in found if each[1][1] == "a"), None)
    bottom = next((each for each in found if each[1][1] == "b" and (not top or each[0] >= top[0])), None)
    if not (first := top or bottom):
        return Page(own_text(lines))
    if top and bottom and top[0] == bottom[0]:
        raise ValueError("its description has lost its line breaks; the commands must pass plain text or Markdown")

    def after(heading: tuple[int, re.Match[str]], end: int | None = None) -> tuple[str, ...]:
        number, stamp = heading
        return (lines[number][stamp.end() :].strip(" *_#"), *lines[number + 1 : end])

    above = own_text(lines[: first[0]]).split("\n")
    return Page(
        own=own_text(above[:-1] if _RULE.fullmatch(above[-1]) else above),
        stamp=(bottom or first)[1][2],
        body=after(top, bottom[0] if bottom else None) if top else None,
        area=after(bottom) if bottom else (),
        intact=bool(top and bottom and len(found) == 2 and top[1][2] == bottom[1][2]),
    )


def own_text(lines: list[str]) -> str:
    return "\n".join(lines).lstrip("\n").rstrip()


def gist(line: str) -> str:
    """What is left of a line however an editor spells its Markdown."""
    return re.sub(r"[\s\\*_`#>+\u2060-]", "", line)
