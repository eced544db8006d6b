"""The report area: where it is, and whether a worker has written in it."""

import re
import unicodedata
from collections.abc import Sequence

from bot.text.orders.document import Document, Section

QUESTIONS = "待塔台決策"
OUTCOME = "完成狀態"
SUMMARY = "產出摘要"
RENEW_HISTORY = "Renew 歷程"
TIME = "回報時間"

# Best match first: `## 回報` counts only if there is no clearer heading. `回報區要求` belongs to the task.
_TITLES = [
    re.compile(rf"(?:工[單单]|worker|sub-session)? ?(?:{names}) ?(?:$|[(:—/-])", re.IGNORECASE)
    for names in ("回報區|回报区", "執行回報|執行[紀記]錄|完成回報|執行報告", "回報|執行結果|report")
]
# Titles of sections that the Tower (whoever gives the orders) adds after the report. Any other there is the worker's.
_TOWERS = re.compile(
    "塔台|提醒|備註|附錄|參考|注意|指示|指令|指引|規範|規則|範圍|相關|關聯|條件|標準|元資料|限制|禁止|依賴|背景|目標|Session"
)

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>\n]*>|\{[^{}]*\}|【[^【】]*】")
_LAYOUT = re.compile(r"#{1,6}\s|```|~~~|[-*+] \[ \]|(?:[-*+] |\d+\. )?\*\*(?!\W*(?:[A-Z]{4}|已))[^*]+\*\*$")
_LABEL = re.compile(r"^(?:\*\*[^*]{1,60}\*\*|[^:,。]{1,40}):(?!//|\d\d)")
_NOTHING = re.compile(
    r"(?i)(?:\d+\.)?[\W_]*+(?:不適用|不适用|[暫尚]?無|无|待[填補定]\w{0,6}|尚?未(?:開始|執行|填寫?)|n/?a|tbd|todo|none|pending)?[\W_]*"
)
_BLANK = re.compile(r"(?<![\w_])_{3,}|_{3,}(?![\w_])|YYYY|HH:MM")
_CHOICE = re.compile(
    r"[\W_]*+(?:[A-Z_]{2,12}|是|否|已更新|不適用)(?:\W{0,4}[/|]\W{0,4}(?:[A-Z_]{2,12}|是|否|已更新|不適用))+\W*"
)
_NOTICE = re.compile(r"請.{0,12}填|以下由|由.{0,20}填|[後時此]填[寫入]|請勿")
_TICK = re.compile(r"[✅✔✓❌]|\b(?:PASS|FAIL)")


def heading(document: Document) -> Section | None:
    for level in (2, 1, 3):
        for title in _TITLES[: 3 if level == 2 else 1]:
            if found := next((s for s in document.sections if s.level == level and title.match(s.title)), None):
                return found
    return None


def start(document: Document) -> int:
    """The line of the report's heading, or the file's end."""
    found = heading(document)
    return found.start if found else len(document.lines)


def area(document: Document) -> list[int]:
    """The lines that are the worker's to write."""
    if not (main := heading(document)):
        return []
    lines: list[int] = []
    is_workers = False
    tops = {each.start: each for each in document.sections if each.level <= max(main.level, 2)}
    for n in document.body:
        if top := tops.get(n):
            is_named = n == main.start or any(title.match(top.title) for title in _TITLES[:2])
            is_workers = is_named or (n > main.start and not _TOWERS.search(top.title))
        if is_workers and n != main.start:
            lines.append(n)
    return lines


def section(document: Document, title: str) -> Section | None:
    """A worker that appends its report repeats the template's headings, so the last that is filled in counts."""
    lines = set(area(document))
    found = [each for each in document.sections if each.start in lines and each.title.startswith(title)]
    filled = [each for each in found if is_filled(document.text(range(each.start, each.stop)))]
    return filled[-1] if filled else next(iter(found), None)


def written_under(document: Document, title: str) -> str:
    """Empty while the subsection is missing or holds only hints."""
    found = section(document, title)
    text = document.text(range(found.start, found.stop)) if found else ""
    return text.partition("\n")[2] if is_filled(text) else ""


def is_filled(text: str) -> bool:
    """Whether the text holds more than a template puts there: headings, notices, hints, labels and blanks."""
    lines = [line.strip() for line in _COMMENT.sub("", unicodedata.normalize("NFKC", text)).split("\n")]
    kept: list[str] = []
    is_lead_in = True
    for n, line in enumerate(lines):
        is_lead_in = is_lead_in and line[:1] in ("", ">")
        if not (is_lead_in or _LAYOUT.match(line) or is_table_header(lines, n)):
            kept.append(line)
    rest = re.sub(r"(?m)^[-*+] \[[xX]\]", "✅", "\n".join(kept))
    for _ in range(3):  # hints nest, and may run over several lines
        rest = _BRACKETED.sub("", rest)
    return any(map(_says_something, rest.split("\n")))


def gist(text: str) -> str:
    """A report's own words, for a reader who does not know its headings."""
    parts = (part.strip() for part in re.split(r"(?m)^#{1,3} .*$", text))
    return "\n\n".join(filter(is_filled, parts))


def is_table_header(lines: Sequence[str], n: int) -> bool:
    return n + 1 < len(lines) and bool(re.fullmatch(r"\s*+\|[\s:]*+-[-|:\s]*+", lines[n + 1]))


def _says_something(line: str) -> bool:
    if _BLANK.search(line) or _NOTICE.search(line):
        return False
    if line.startswith("|"):
        cells = line[1:].removesuffix("|").split("|")
        return any(map(_is_tick, cells)) or all(map(_is_answer, cells))
    return _is_answer(_LABEL.sub("", line).strip())


def _is_tick(text: str) -> bool:
    return bool(_TICK.search(text)) and "/" not in text


def _is_answer(text: str) -> bool:
    return _is_tick(text) or not (_NOTHING.fullmatch(text) or _CHOICE.fullmatch(text))
