"""The reply area: which of its lines are new, and what they say together."""

import re

from adapters.tracker.memory import Shown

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


def label_for(ask: Shown) -> str:
    return PLAN if ask.kind == "plan" else CONFIRM


def lines_of(area: tuple[str, ...]) -> list[Line]:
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


def words_of(lines: list[Line]) -> str:
    """All that one save added is one reply, so that a yes beside a request is no yes."""
    if len(lines) == 1 and (bullet := _BULLET.match(lines[0][1])):
        # Editors carry the list on when a person starts a new line.
        lines = [(lines[0][0], lines[0][1][bullet.end() :])]
    said, last = [], ""
    for label, text in lines:
        said.append(f"{label}：{text}" if label.startswith("Q") and label != last else text)
        last = label
    return "\n".join(said).strip()


def answer(lines: list[Line], ask: Shown) -> bool:
    """Whether they stand where a yes to this ask belongs: on its own line, or on none."""
    labels = {label for label, _ in lines}
    return labels == {""} or (label_for(ask) in labels and labels <= {"", CONFIRM, PLAN})
