"""`_tower-state.md`. Its body is the authority, and each edit also updates the summary in the frontmatter."""

import re
from datetime import datetime

from bot.text.orders import frontmatter
from bot.text.orders.document import Document, Section
from bot.text.orders.editing import stamp
from bot.text.orders.folder import highest_number, order_id
from bot.text.orders.quoting import inline, one_line

FILE_NAME = "_tower-state.md"

_NUMBERS = "🔢 編號追蹤"
_WAITING = "⏳ 待處理事項"
_OURS = "reqbot"  # the subsection that holds the bot's to-do list, so that a person's own entries stay
_PLAIN_ID = re.compile(r"(?<![A-Za-z-])T[0-9]+")
_SAYS_NEXT = re.compile("(?i)下一|next")
_PAUSE_FIELD = re.compile(r"\s*[-*]? ?\**(paused_workorder|pause_reason|pause_time)\**[:：]\s*(.*)")


def highest_used(document: Document) -> int:
    """The highest order number that body or summary knows of; an order's file may be gone."""
    lines = [document.lines[n] for n in _number_lines(document)]
    following = frontmatter.mapping(document, "next_ids").get("workorder", "")
    used = [highest_number([line]) - bool(_SAYS_NEXT.search(line)) for line in lines]
    return max([0, highest_number([following]) - 1, *used])


def record_number(document: Document, number: int) -> Document:
    """Numbers only go up."""
    number = max(number, highest_used(document))
    document = _with_summary(document)
    for n in (found := _number_lines(document)):
        line = document.lines[n]
        wanted = order_id(number + bool(_SAYS_NEXT.search(line)))
        document = document.splice(n, n + 1, [_PLAIN_ID.sub(wanted, line, count=1)])
    if not found:
        document = _append(document, _NUMBERS, [f"- **工單最大編號**：{order_id(number)}"])
    return frontmatter.put_first_child(document, "next_ids", "workorder", order_id(number + 1))


def record_pause(document: Document, order: str, reason: str, at: datetime) -> Document:
    lines = [f"- paused_workorder: {order}", f"- pause_reason: {inline(reason) or '—'}", f"- pause_time: {stamp(at)}"]
    if [document.lines[n] for n in _pause_records(document).get(order, [])] == lines:
        return document
    document = clear_pause(document, order)
    if earlier := list(_pause_records(document).values()):
        return document.insert(earlier[-1][-1] + 1, lines)
    document, section = _ensure_section(document, _WAITING)
    return document.insert(section.body.start, lines)


def clear_pause(document: Document, order: str) -> Document:
    for n in reversed(_pause_records(document).get(order, [])):
        document = document.splice(n, n + 1, [])
    return document


def set_todo(document: Document, order: str, entry: str) -> Document:
    """An empty `entry` removes the order's. It goes first in the summary, since viewers show only the first few."""
    document, entry = _with_summary(document), one_line(entry)
    wanted = [f"- [ ] {order} {inline(entry)}"] if entry else []
    ours = document.section(f"{_OURS}$")
    old = [n for n in (ours.body if ours else ()) if document.lines[n].startswith(f"- [ ] {order} ")]
    if [document.lines[n] for n in old] == wanted:
        return document
    listed = frontmatter.items(document, "todo")
    replaced = {document.lines[n] for n in old}
    others = [item for item in listed if f"- [ ] {inline(item)}" not in replaced]
    for n in reversed(old):
        document = document.splice(n, n + 1, [])
    if ours:
        document = document.insert(ours.body.start, wanted)
    else:
        document = _append(document, _WAITING, ["", f"### {_OURS}", *wanted])
    return frontmatter.put_items(document, "todo", [f"{order} {entry}", *others] if entry else others)


def _with_summary(document: Document) -> Document:
    """Files from before Control Tower 5.13 have none."""
    if document.frontmatter:
        return document
    return document.insert(0, ["---", "schema_kind: tower-state", "summary_version: 1", "---"])


def _section(document: Document, heading: str) -> Section | None:
    return document.section(heading.split()[-1])


def _ensure_section(document: Document, heading: str) -> tuple[Document, Section]:
    if not _section(document, heading):
        document = document.insert(len(document.lines), ["", f"## {heading}"])
    section = _section(document, heading)
    assert section
    return document, section


def _append(document: Document, heading: str, lines: list[str]) -> Document:
    document, section = _ensure_section(document, heading)
    return document.insert(document.end_of_text(section.body), lines)


def _number_lines(document: Document) -> list[int]:
    """The first line that gives the highest order id, and the first that gives the next."""
    section = _section(document, _NUMBERS)
    found: dict[bool, int] = {}
    for n in document.unfenced(section.body if section else ()):
        line = document.lines[n]
        if re.search("(?i)工單|work ?order", line) and _PLAIN_ID.search(line):
            found.setdefault(bool(_SAYS_NEXT.search(line)), n)
    return list(found.values())


def _pause_records(document: Document) -> dict[str, list[int]]:
    records: dict[str, list[int]] = {}
    current: list[int] = []
    for n in document.unfenced(document.body):
        if not (field := _PAUSE_FIELD.match(document.lines[n])):
            current = []
            continue
        if field[1] == "paused_workorder":
            current = records.setdefault(field[2].strip(), [])
        current.append(n)
    return records
