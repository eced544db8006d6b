"""A description's three parts: the requester's own text, the bot's section, and the reply area.

Each of the two headings ends in a stamp: the id of that revision of the text. The bot finds a heading by its stamp,
whatever the language. A stamp is plain letters and digits, because trackers drop HTML comments and escape punctuation.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from adapters.tracker.state import ShownAsk
from bot.support import forge_text

CONFIRM, PLAN = "confirm", "plan"
Line = tuple[str, str]
"""A label (`Q1`, CONFIRM, PLAN, or none for free text) and the words."""

_LABEL = re.compile(
    r"\s*(?:\\?[-+*•]\s*)?[*_]*"
    r"(?:(?P<question>[QＱ]\s?\d{1,3})|(?P<plan>方案[确確][认認]|confirm plan)|[确確][认認]|confirm)"
    r"[*_]*\s*[:：](?:\*\*|__)?",
    re.IGNORECASE,
)
_BLANK = re.compile(r"(?:[\s\u200b\u2060\ufeff]|&nbsp;|<br ?/?>)*")
_BULLET = re.compile(r"\s*[-+*•](?:\s+|$)")
_STAMP = re.compile(r"reqbot ([abc])([0-9a-f]{10})")
_SECTION, _REPLIES, _COMMENT = "a", "b", "c"
"""The letter before a stamp says what it is on: one of the two headings, or a comment."""
_RULE = re.compile(r"\s*(?:[-*_] ?){3,}\s*")


@dataclass(frozen=True, slots=True)
class Description:
    requester_text: str
    stamp: str = ""
    section: tuple[str, ...] | None = None
    """The lines of the bot's section; None where its heading is missing."""
    area: tuple[str, ...] = ()
    intact: bool = False
    """It has both headings, of one revision, and no others."""


class _Heading(NamedTuple):
    line: int
    kind: str
    stamp: str
    rest: str
    """What someone wrote after the stamp, on the same line."""


def heading_stamps(stamp: str) -> tuple[str, str]:
    return f"reqbot {_SECTION}{stamp}", f"reqbot {_REPLIES}{stamp}"


def stamped_comment(markdown: str, stamp: str) -> str:
    return f"{sanitized(markdown)}\n\nreqbot {_COMMENT}{stamp}"


def comment_stamps(text: str) -> list[str]:
    return [stamp for kind, stamp in _STAMP.findall(text) if kind == _COMMENT]


def sanitized(markdown: str) -> str:
    """Escaped so that outside text pings nobody, runs no quick action, and cannot pass for a stamp."""
    return _STAMP.sub("reqbot \u2060\\1\\2", forge_text.sanitized(markdown))


def compose(requester_text: str, *bots_parts: str) -> str:
    parts = (requester_text, "---", *bots_parts) if requester_text else bots_parts
    return "\n\n".join(filter(None, parts)) + "\n"


def parse(text: str) -> Description:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    headings = [
        _Heading(number, found[1], found[2], line[found.end() :].strip(" *_#"))
        for number, line in enumerate(lines)
        for found in _STAMP.finditer(line)
        if found[1] != _COMMENT
    ]
    top = next((each for each in headings if each.kind == _SECTION), None)
    bottom = next((each for each in headings if each.kind == _REPLIES and (not top or each.line >= top.line)), None)
    if not (first := top or bottom):
        return Description(trimmed(lines))
    if top and bottom and top.line == bottom.line:
        raise ValueError("its description has lost its line breaks; the commands must pass plain text or Markdown")
    above = trimmed(lines[: first.line]).split("\n")
    return Description(
        requester_text=trimmed(above[:-1] if _RULE.fullmatch(above[-1]) else above),
        stamp=(bottom or first).stamp,
        section=(top.rest, *lines[top.line + 1 : bottom.line if bottom else None]) if top else None,
        area=(bottom.rest, *lines[bottom.line + 1 :]) if bottom else (),
        intact=bool(top and bottom and len(headings) == 2 and top.stamp == bottom.stamp),
    )


def trimmed(lines: list[str]) -> str:
    return "\n".join(lines).lstrip("\n").rstrip()


def without_markup(line: str) -> str:
    """For comparing lines, since editors rewrite Markdown and white space when they save."""
    return re.sub(r"[\s\\*_`#>+\u2060-]", "", line)


def label_for(ask: ShownAsk) -> str:
    return PLAN if ask.kind == "plan" else CONFIRM


def reply_lines(area: tuple[str, ...]) -> list[Line]:
    """A label holds until the next label or empty line."""
    found, label = [], ""
    for line in area:
        if match := _LABEL.match(line):
            number = match["question"] and int(match["question"][1:].strip())
            label = f"Q{number}" if match["question"] else PLAN if match["plan"] else CONFIRM
            line = line[match.end() :].strip()
        elif _BLANK.fullmatch(line):
            label = ""
        if not _BLANK.fullmatch(line) and not _BULLET.fullmatch(line):
            found.append((label, line.rstrip()))
    return found


def reply_text(lines: list[Line]) -> str:
    """All that one save added is one reply, so that a yes beside a change request confirms nothing."""
    if len(lines) == 1 and (bullet := _BULLET.match(lines[0][1])):
        # Editors carry the list on when a person starts a new line.
        lines = [(lines[0][0], lines[0][1][bullet.end() :])]
    said, last = [], ""
    for label, text in lines:
        said.append(f"{label}：{text}" if label.startswith("Q") and label != last else text)
        last = label
    return "\n".join(said).strip()


def answers_ask(lines: list[Line], ask: ShownAsk) -> bool:
    """Whether the lines are where a yes to this ask belongs: after the ask's label, or after no label."""
    labels = {label for label, _ in lines}
    return labels == {""} or (label_for(ask) in labels and labels <= {"", CONFIRM, PLAN})
