"""The labelled fields under `## 元資料`, in list, table or bare form."""

import re

from bot.text.orders import report
from bot.text.orders.document import Document
from bot.text.orders.quoting import inline

ID = ("工單編號", "編號", "工單 ID", "ID")
TITLE = ("任務名稱", "標題")
STATUS = ("狀態", "状态", "status")
RENEWS = ("Renew 次數",)
STARTED = ("開始時間",)
COMPLETED = ("完成時間",)
PAUSED_AT = ("暫停時間",)
PAUSE_REASON = ("暫停原因",)
RESUMED_AT = ("恢復時間",)

Labels = tuple[str, ...]  # the first is the one that is written

_ROW = r"\s*+\|\s*+\**{label}\**\s*+\| ?(?P<value>(?:\\.|[^|\\])*?) ?(?:\||$)"
_ITEM = r"\s*+(?:[-*+]\s++)?\**{label}(?:\**\s*+[:：]|[:：]\*\*(?!\w))(?:\*\*(?=\s))?\s*+(?P<value>.*)"


def get(document: Document, labels: Labels) -> str | None:
    found = _find(document, labels)
    return found[1]["value"].strip() or None if found else None


def put(document: Document, labels: Labels, value: str) -> Document:
    """Change the value where it stands, or add the field in the form that its neighbours have."""
    if found := _find(document, labels):
        n, field = found
        line = field.string[: field.start("value")] + inline(value) + field.string[field.end("value") :]
        return document.splice(n, n + 1, [line])
    item = f"- **{labels[0]}**：{inline(value)}"
    if not (status := _find(document, STATUS)):
        if document.frontmatter and not _own_section(document):
            return document  # nothing mirrors the frontmatter here
        region = _region(document)
        headings = (each.start + 1 for each in document.sections if each.start in region)
        return document.insert(region.start if _own_section(document) else next(headings, region.start), [item])
    n, field = status
    is_table = field.string.lstrip().startswith("|")
    neighbour = re.compile(r"\s*\|" if is_table else r"\s*([-*+] |\*\*)|\s+\S")
    region = _region(document)
    fields = set(document.unfenced(region))
    end = next((m for m in region if m > n and not (m in fields and neighbour.match(document.lines[m]))), region.stop)
    return document.insert(end, [f"| **{labels[0]}** | {inline(value)} |" if is_table else item])


def _find(document: Document, labels: Labels) -> tuple[int, re.Match[str]] | None:
    any_label = re.compile("|".join(labels).replace(" ", " ?"), re.IGNORECASE)
    lines = [n for n in document.unfenced(_region(document)) if any_label.search(document.lines[n])]
    for label in labels:
        forms = [re.compile(form.format(label=label.replace(" ", " ?")), re.IGNORECASE) for form in (_ROW, _ITEM)]
        for n in lines:
            for form in forms:
                if (field := form.match(document.lines[n])) and not _heads_a_table(document, n, field):
                    return n, field
    return None


def _heads_a_table(document: Document, n: int, field: re.Match[str]) -> bool:
    """`| 狀態 | 說明 |` names columns, but a table without a header starts with a real field."""
    return report.is_table_header(document.lines, n) and not re.search("[A-Za-z]", field["value"])


def _own_section(document: Document) -> range | None:
    section = document.section(r"(?i)(工單)?元(資料|数据|數據)|metadata|基本資訊|工單資訊")
    return section.body if section and section.start < report.start(document) else None


def _region(document: Document) -> range:
    own = _own_section(document)
    end = report.start(document)
    return range(document.body.start, end) if own is None else range(own.start, min(own.stop, end))
