"""What an order says, whichever of Control Tower's forms it has."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from bot.text.orders import folder, frontmatter, metadata, report
from bot.text.orders.document import Document, Section

AddendumKind = Literal["Renew", "執行中"]

_NOT_STARTED = ("TODO", "READY")
_STRUCK_OUT = re.compile(r"~~[^~]*~~|<!--[^<>]*-->|^\s*:\w+:")
_OUTCOME = re.compile(r"(?:[-*] )?\**完成[狀状][態态]\**[:：]\**(.*)")
_QUESTION = re.compile(r"#### Q-([0-9]{1,6})[:：]\s*(.*)")
_ANSWER = re.compile(r"- \*\*塔台答覆 Q-([0-9]{1,6})\*\*")
_WORD = re.compile(r"IN[ -]PROGRESS|[A-Z]+(?:_[A-Z]+)*")


@dataclass(frozen=True)
class OrderReading:
    id: str
    title: str
    status: str  # the file's own word in capitals, which may be none of Control Tower's; or UNKNOWN
    renew_count: int
    report: str  # empty while the area holds only the template
    mirrored_status: str | None  # what the body says, where that differs from the frontmatter


def read_order(document: Document, file_name: str) -> OrderReading:
    written_id = frontmatter.text(document, "id") or metadata.get(document, metadata.ID) or ""
    declared = status_word(frontmatter.text(document, "status"))
    mirrored = status_word(metadata.get(document, metadata.STATUS))
    written = document.text(report.area(document)).strip()
    return OrderReading(
        id=folder.id_in_text(written_id) or folder.id_of_file(file_name) or file_name,
        title=frontmatter.text(document, "title") or metadata.get(document, metadata.TITLE) or _title(document),
        status=declared or mirrored or "UNKNOWN",
        renew_count=renew_count(document),
        report=written if report.is_filled(written) else "",
        mirrored_status=mirrored if declared and mirrored != declared else None,
    )


def renew_count(document: Document) -> int:
    """A Renew section may have been added without the count."""
    counted = frontmatter.text(document, "renew_count") or ""
    return max(len(addenda(document, "Renew")), int(counted) if re.fullmatch("[0-9]{1,6}", counted) else 0)


def reported_status(document: Document) -> str:
    """The worker's own word under 完成狀態, which need not be the order's status."""
    section = report.section(document, report.OUTCOME)
    lines = (document.lines[n] for n in (section.body if section else ()))
    words = (status_word(line) for line in lines if report.is_filled(line.lstrip("> ")))
    area = document.unfenced(report.area(document))
    labelled = (found[1] for n in area if (found := _OUTCOME.match(document.lines[n])))
    return next(filter(None, [*words, *map(status_word, filter(report.is_filled, labelled))]), "")


def questions(document: Document) -> dict[str, int]:
    """The number of each question under 待塔台決策, by its text."""
    section = report.section(document, report.QUESTIONS)
    headings = (_QUESTION.match(document.lines[n]) for n in document.unfenced(section.body if section else ()))
    return {heading[2].strip(): int(heading[1]) for heading in headings if heading}


def open_questions(document: Document) -> dict[str, int]:
    answered = {int(found[1]) for n in document.unfenced(document.body) if (found := _ANSWER.match(document.lines[n]))}
    return {text: number for text, number in questions(document).items() if text and number not in answered}


def addenda(document: Document, kind: AddendumKind) -> dict[int, Section]:
    """By number. A heading with a literal N, or with no number, is a placeholder."""
    title = re.compile(rf"塔台補充 ?\( ?{kind} ?#? ?([0-9]{{1,6}})", re.IGNORECASE)
    return {int(found[1]): each for each in document.sections if each.level == 2 and (found := title.match(each.title))}


def status_word(value: str | None) -> str | None:
    """The first word counts: a note after it may name other statuses."""
    if not (found := _WORD.search(_STRUCK_OUT.sub("", unicodedata.normalize("NFKC", value or "")).upper())):
        return None
    return "PENDING" if found[0] in _NOT_STARTED else re.sub("[ -]", "_", found[0])


def _title(document: Document) -> str:
    heading = next((document.lines[each.start] for each in document.sections if each.level == 1), "")
    return re.sub(r"^\s*#\s*(工單\s*)?(([A-Z]+-)?T[\d.]+(-\w+(?= ))?[\s:：—–-]*)?", "", heading).strip()
