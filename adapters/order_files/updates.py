"""Brings the bot's lines of an order's file, and of the state file, in line with the stored order."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from bot.model.agents import Question
from bot.model.order import Addendum, Order
from bot.model.settings import Settings
from bot.support.rendering import environment
from bot.support.secrets import mask
from bot.text.orders import editing, frontmatter, quoting, report, state
from bot.text.orders.document import Document
from bot.text.orders.editing import stamp
from bot.text.orders.folder import highest_number
from bot.text.orders.reading import AddendumKind, addenda, open_questions, questions

_KINDS: dict[str, AddendumKind] = {"note": "執行中", "renew": "Renew"}
_REPORTED = ("DONE", "PARTIAL", "BLOCKED", "FAILED")


class Wording:
    def __init__(self, settings: Settings) -> None:
        self._zone = settings.zone
        self._templates = environment(settings.language)
        self.quote, self.inline = _masking(quoting.quote), _masking(quoting.inline)
        self._helpers: dict[str, Any] = {
            "quote": self.quote,
            "inline": self.inline,
            "code": _masking(quoting.code),
            "scalar": _masking(quoting.scalar),
            "mask": mask,
            "stamp": lambda at: stamp(self.local_time(at)),
        }
        self._parts = self._templates.get_template("orders/parts.md").make_module(self._helpers)

    def local_time(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, self._zone)

    def new_file(self, name: str, **values: Any) -> Document:
        text = self._templates.get_template(f"orders/{name}.md").render(self._helpers | values)
        return Document.parse(text.rstrip("\n") + "\n")

    def part(self, name: str, *values: Any) -> str:
        return str(getattr(self._parts, name)(*values)).strip("\n")


def _masking(form: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: form(mask(text))


def update_order(document: Document, order: Order, words: Wording, now: float) -> Document:
    document = _update_fields(document, order, words)
    for question in (each for addendum in order.addenda for each in addendum.answers):
        document = _add_question(document, question, questions(document), words, now)
    for question in order.questions:  # one that is asked again after its answer is a new one
        document = _add_question(document, question, open_questions(document), words, now)
    for addendum in order.addenda:
        document = _add_addendum(document, addendum, order.questions, words)
    document = _add_renew_history(document, order, words)
    document = _add_summary(document, order, words)
    is_over = order.status in _REPORTED
    if is_over:
        document = _add_closing(document, order, words)
    document = _fill_in_if_empty(document, report.OUTCOME, order.status if is_over else "", words)
    ended = stamp(words.local_time(order.completed_at)) if is_over and order.completed_at is not None else ""
    return _fill_in_if_empty(document, report.TIME, ended, words)


def fill_brief(document: Document, brief: str, words: Wording) -> Document:
    """An order that was filed while it waited has one line in its place. What a person wrote beside that stays."""
    section = document.section("任務指令")
    line = words.part("brief_to_come")
    at = next((n for n in (section.body if section else ()) if document.lines[n].strip() == line), None)
    return document.splice(at, at + 1, words.quote(brief).split("\n")) if brief and at is not None else document


def update_state(document: Document, order: Order, words: Wording) -> Document:
    document = state.record_number(document, highest_number([order.id]))
    if order.status == "PAUSED" and order.pause:
        reason = words.part("pause_reason", order)
        document = state.record_pause(document, order.id, reason, words.local_time(order.pause.at))
    else:
        document = state.clear_pause(document, order.id)
    return state.set_todo(document, order.id, words.part("todo", order))


def _update_fields(document: Document, order: Order, words: Wording) -> Document:
    started, completed, resumed = (
        None if at is None else words.local_time(at)
        for at in (order.started_at, order.completed_at, order.pause.resumed_at if order.pause else None)
    )
    document = editing.set_status(document, order.status)
    document = editing.set_time(editing.set_time(document, "started_at", started), "completed_at", completed)
    if order.pause:
        reason = words.part("pause_reason", order)
        document = editing.set_pause(document, reason, words.local_time(order.pause.at), resumed)
    if order.affects_files:
        document = frontmatter.put_items(document, "affects_files", order.affects_files)
    return editing.set_question_open(document, bool(order.questions))


def _add_question(
    document: Document, question: Question, there: dict[str, int], words: Wording, now: float
) -> Document:
    if question.text in there or words.inline(question.text) in there:
        return document
    number = max(questions(document).values(), default=0) + 1
    return editing.add_to_report(document, report.QUESTIONS, words.part("question", question, number, now))


def _add_addendum(document: Document, addendum: Addendum, still_open: list[Question], words: Wording) -> Document:
    kind = _KINDS[addendum.kind]
    # The worker may have put its questions in other words in the file than in its result.
    left = {text for each in still_open for text in (each.text, words.inline(each.text))}
    answered = [number for text, number in open_questions(document).items() if addendum.answers and text not in left]
    body = words.part("addendum", addendum, answered)
    document = editing.add_addendum(document, kind, addendum.number, body)
    # A heading proves nothing: a person may have taken the number by hand, or a worker may have emptied the section.
    section = addenda(document, kind)[addendum.number]
    if addendum.text.strip() and not editing.holds(document, section, words.quote(addendum.text)):
        return editing.add_to_section(document, section, body)
    return document


def _add_renew_history(document: Document, order: Order, words: Wording) -> Document:
    for renew in order.addenda:
        is_settled = renew.understood or (order.completed_at or 0) > renew.at
        logged = re.search(rf"Renew ?#{renew.number}(?!\d)", report.written_under(document, report.RENEW_HISTORY))
        if renew.kind == "renew" and is_settled and not logged:
            document = editing.add_to_report(document, report.RENEW_HISTORY, words.part("renew_history", renew))
    return document


def _add_summary(document: Document, order: Order, words: Wording) -> Document:
    written = report.written_under(document, report.SUMMARY)
    is_the_workers = written and not written.lstrip().startswith(words.part("mark"))
    if not order.summary.strip() or is_the_workers:
        return document
    return editing.add_to_report(document, report.SUMMARY, words.part("summary", order.summary))


def _add_closing(document: Document, order: Order, words: Wording) -> Document:
    title, written = words.part("closing_title"), document.text(report.area(document))
    if not order.closing or words.part("closing_outcome", order) in written:
        return document
    return editing.add_to_report(document, title, words.part("closing", order, written))


def _fill_in_if_empty(document: Document, title: str, value: str, words: Wording) -> Document:
    """Adds a line where the worker wrote none. It goes when the order reopens, or it would look like a new report."""
    mark, section = words.part("mark"), report.section(document, title)
    line = value + mark
    for n in reversed(section.body if section else ()):
        if document.lines[n].endswith(mark) and document.lines[n] != line:
            document = document.splice(n, n + 1, [])
    if not value or report.written_under(document, title):
        return document
    return editing.add_to_report(document, title, line)
