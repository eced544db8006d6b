"""Edits to an order. Each changes only its own lines, and changes nothing when it is made again."""

import re
import unicodedata
from datetime import datetime

from bot.text.orders import frontmatter, metadata, report
from bot.text.orders.document import Document, Section
from bot.text.orders.reading import AddendumKind, addenda, read_order

_CLOSED = ("DONE", "FIXED", "PARTIAL", "BLOCKED", "FAILED", "ABANDONED")


def stamp(at: datetime) -> str:
    return at.isoformat(timespec="seconds")


def set_status(document: Document, status: str, at: datetime) -> Document:
    """In the frontmatter and its mirror, with the times that go with it."""
    before = read_order(document, "")
    if before.status == status and not before.mirrored_status:
        return document
    document = metadata.put(frontmatter.put_word(document, "status", status), metadata.STATUS, status)
    if status == "IN_PROGRESS" and not _has_time(document, "started_at", metadata.STARTED):
        document = _put_time(document, "started_at", metadata.STARTED, at)
    if status in _CLOSED:
        document = _put_time(document, "completed_at", metadata.COMPLETED, at)
    elif _has_time(document, "completed_at", metadata.COMPLETED):
        document = metadata.put(frontmatter.remove(document, "completed_at"), metadata.COMPLETED, "—")
    if before.status == "PAUSED" and status not in ("PAUSED", *_CLOSED):
        document = metadata.put(document, metadata.RESUMED_AT, stamp(at))
    return frontmatter.put(document, "updated_at", stamp(at))


def record_pause(document: Document, reason: str, at: datetime) -> Document:
    if metadata.get(document, metadata.RESUMED_AT):
        document = metadata.put(document, metadata.RESUMED_AT, "—")
    document = metadata.put(document, metadata.PAUSED_AT, stamp(at))
    return metadata.put(document, metadata.PAUSE_REASON, reason.strip() or "—")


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
    count = max(number, read_order(document, "").renew_count)
    if frontmatter.text(document, "renew_count") != str(count):
        document = frontmatter.put(document, "renew_count", count)
    return metadata.put(document, metadata.RENEWS, str(count))


def add_to_report(document: Document, title: str, text: str) -> Document:
    """Below what is written under that subheading, which is added if need be. People's words must be quoted."""
    if not report.heading(document):
        document = document.insert(len(document.lines), ["", "---", "", "## 回報區"])
    lines = text.strip("\n").split("\n")
    if section := report_section(document, title):
        if "\n".join(["", *lines, ""]) in f"\n{document.text(section.body)}\n":
            return document
        end = document.end_of_text(section.body)
        return _insert_block(document, end, lines if end == section.body.start else ["", *lines])
    main = report.heading(document)
    assert main
    return _insert_block(document, document.end_of_text(main.body), ["", f"### {title}", *lines])


def report_section(document: Document, title: str) -> Section | None:
    area = set(report.area(document))
    wanted = unicodedata.normalize("NFKC", title)
    return next((each for each in document.sections if each.start in area and each.title.startswith(wanted)), None)


def set_question_open(document: Document, is_open: bool) -> Document:
    if is_open:
        return frontmatter.put_word(document, "tower_question", "open")
    return frontmatter.remove(document, "tower_question")


def _insert_block(document: Document, at: int, lines: list[str]) -> Document:
    """Text directly above a rule would become a heading, and a quote would swallow text directly below it."""
    is_followed = at < len(document.lines) and document.lines[at].strip()
    return document.insert(at, [*lines, ""] if is_followed else lines)


def _has_time(document: Document, key: str, labels: metadata.Labels) -> bool:
    return bool(re.search(r"\d{4}-\d\d", frontmatter.text(document, key) or metadata.get(document, labels) or ""))


def _put_time(document: Document, key: str, labels: metadata.Labels, at: datetime) -> Document:
    return metadata.put(frontmatter.put(document, key, stamp(at)), labels, stamp(at))
