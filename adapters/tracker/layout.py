"""A description's three parts: the requester's own text, the bot's section, and the reply area.

Each of the two headings ends in the revision's stamp. It is plain letters and digits, because trackers drop HTML
comments and escape punctuation, and it lets the language change while a card is open.
"""

import re
from dataclasses import dataclass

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
_RULE = re.compile(r"\s*(?:[-*_] ?){3,}\s*")


@dataclass(frozen=True, slots=True)
class Description:
    own: str
    stamp: str = ""
    body: tuple[str, ...] | None = None
    """None where the section's heading is missing."""
    area: tuple[str, ...] = ()
    intact: bool = False
    """It has both headings, of one revision, and no others."""


def stamps(stamp: str) -> tuple[str, str]:
    return f"reqbot a{stamp}", f"reqbot b{stamp}"


def comment_stamp(stamp: str) -> str:
    return f"reqbot c{stamp}"


def comment_stamps(text: str) -> list[str]:
    return [stamp for part, stamp in _STAMP.findall(text) if part == "c"]


def sanitized(markdown: str) -> str:
    """Escaped so that outside text pings nobody, runs no quick action, and cannot pass for a stamp."""
    return _STAMP.sub("reqbot \u2060\\1\\2", forge_text.sanitized(markdown))


def compose(own: str, top: str, body: str, bottom: str, area: str) -> str:
    return "\n\n".join(part for part in (own, "---" if own else "", top, body, bottom, area) if part) + "\n"


def parse(text: str) -> Description:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    found = [(number, match) for number, line in enumerate(lines) for match in _STAMP.finditer(line) if match[1] != "c"]
    top = next((each for each in found if each[1][1] == "a"), None)
    bottom = next((each for each in found if each[1][1] == "b" and (not top or each[0] >= top[0])), None)
    if not (first := top or bottom):
        return Description(requester_text(lines))
    if top and bottom and top[0] == bottom[0]:
        raise ValueError("its description has lost its line breaks; the commands must pass plain text or Markdown")

    def after(heading: tuple[int, re.Match[str]], end: int | None = None) -> tuple[str, ...]:
        number, stamp = heading
        return (lines[number][stamp.end() :].strip(" *_#"), *lines[number + 1 : end])

    above = requester_text(lines[: first[0]]).split("\n")
    return Description(
        own=requester_text(above[:-1] if _RULE.fullmatch(above[-1]) else above),
        stamp=(bottom or first)[1][2],
        body=after(top, bottom[0] if bottom else None) if top else None,
        area=after(bottom) if bottom else (),
        intact=bool(top and bottom and len(found) == 2 and top[1][2] == bottom[1][2]),
    )


def requester_text(lines: list[str]) -> str:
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
