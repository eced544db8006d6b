"""Edits to an order. Each changes only its own lines, and changes nothing when it is made again."""

from datetime import datetime
from typing import Literal

from bot.text.orders import frontmatter, metadata, report
from bot.text.orders.document import Document, Section
from bot.text.orders.reading import AddendumKind, addenda, renew_count, status_word

_MIRRORS = {"started_at": metadata.STARTED, "completed_at": metadata.COMPLETED}
_NONE = "—"


def stamp(at: datetime) -> str:
    return at.isoformat(timespec="seconds")


def set_status(document: Document, status: str) -> Document:
    """Sets it in the frontmatter and in the body's field. A note after a status that is already right stays."""
    document = frontmatter.put_word(document, "status", status)
    if status_word(metadata.get(document, metadata.STATUS)) == status:
        return document
    return metadata.put(document, metadata.STATUS, status)


def set_time(document: Document, key: Literal["started_at", "completed_at"], at: datetime | None) -> Document:
    document = frontmatter.put(document, key, stamp(at)) if at else frontmatter.remove(document, key)
    return _mirror_time(document, _MIRRORS[key], at)


def set_pause(document: Document, reason: str, at: datetime, resumed_at: datetime | None) -> Document:
    document = metadata.put(document, metadata.PAUSED_AT, stamp(at))
    document = metadata.put(document, metadata.PAUSE_REASON, reason.strip() or _NONE)
    return _mirror_time(document, metadata.RESUMED_AT, resumed_at)


def touch(document: Document, at: datetime) -> Document:
    return frontmatter.put(document, "updated_at", stamp(at))


def add_addendum(document: Document, kind: AddendumKind, number: int, body: str) -> Document:
    """After earlier addenda, and before the rule above the report. People's words in `body` must be quoted."""
    present = addenda(document, kind)
    if number not in present:
        later = [section.start for other, section in present.items() if other > number]
        above = range(document.body.start, min([report.start(document), *later]))
        lines = ["", f"## 塔台補充（{kind} #{number}）", "", *body.strip("\n").split("\n")]
        document = _insert_block(document, document.end_of_text(above), lines)
    if kind != "Renew":
        return document
    count = max(number, renew_count(document))
    if frontmatter.text(document, "renew_count") != str(count):
        document = frontmatter.put(document, "renew_count", count)
    return metadata.put(document, metadata.RENEWS, str(count))


def add_to_section(document: Document, section: Section, text: str) -> Document:
    """Below what is written there, unless it is there already. People's words must be quoted."""
    if holds(document, section, text):
        return document
    lines, end = text.strip("\n").split("\n"), document.end_of_text(section.body)
    return _insert_block(document, end, lines if end == section.body.start else ["", *lines])


def holds(document: Document, section: Section, text: str) -> bool:
    """Editors trim the ends of lines, which changes no word."""
    wanted = "\n".join(line.rstrip() for line in text.strip("\n").split("\n"))
    return f"\n{wanted}\n" in "\n".join(["", *(document.lines[n].rstrip() for n in section.body), ""])


def add_to_report(document: Document, title: str, text: str) -> Document:
    """Under that subheading, which is added if need be: questions come first, and anything else last."""
    if section := report.section(document, title):
        return add_to_section(document, section, text)
    if not report.heading(document):
        document = document.insert(len(document.lines), ["", "---", "", "## 回報區"])
    main = report.heading(document)
    assert main
    subheadings = (each.start for each in document.sections if each.start in main.body and title == report.QUESTIONS)
    above = range(main.body.start, next(subheadings, main.stop))
    return _insert_block(document, document.end_of_text(above), ["", f"### {title}", *text.strip("\n").split("\n")])


def set_question_open(document: Document, is_open: bool) -> Document:
    if is_open:
        return frontmatter.put_word(document, "tower_question", "open")
    return frontmatter.remove(document, "tower_question")


def _insert_block(document: Document, at: int, lines: list[str]) -> Document:
    """Text directly above a rule would become a heading, and a quote would swallow text directly below it."""
    is_followed = at < len(document.lines) and document.lines[at].strip()
    return document.insert(at, [*lines, ""] if is_followed else lines)


def _mirror_time(document: Document, labels: metadata.Labels, at: datetime | None) -> Document:
    if at or metadata.get(document, labels):
        return metadata.put(document, labels, stamp(at) if at else _NONE)
    return document
