"""Reads how far a worker has got from its report, in words that a requester can use."""

import re
from typing import get_args

from bot.model.order import OrderStatus

_MOST_LINES, _MOST_CHARACTERS = 4, 150
_OWN_SECTION = re.compile(r"^#+ *(?:進度|进度|Progress)\s*$(.*?)(?=^#|\Z)", re.MULTILINE | re.DOTALL | re.IGNORECASE)
_CODE = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_PATH = re.compile(
    r"`?(?<![\w./-])(?:"
    r"[\w.~-]*(?:/[\w.-]+)*/[\w-]+\.[a-z]\w*|/?(?:[\w.-]+/){2,}[\w.-]*"  # a file in a folder, or several folders
    r"|[\w.-]+\.(?:py|[jt]sx?|vue|rb|go|rs|java|kt|php|cs|html|s?css|sql|json|ya?ml|toml|md|sh)\b"
    r"|T\d{4}\b[\w.-]*"  # a work order
    r")(?::\d+)?`?",
    re.ASCII,
)


def progress_of(report: str) -> list[str]:
    """The last lines that the worker wrote for the requester, or else of its whole report. File paths are left out."""
    section = _OWN_SECTION.search(report)
    text = section[1] if section and section[1].strip() else report
    lines = (line.strip("-*> \t") for line in _CODE.sub("", text).splitlines() if not line.startswith("#"))
    plain = (_PATH.sub("…", line[: 2 * _MOST_CHARACTERS])[:_MOST_CHARACTERS] for line in lines)
    return [line for line in plain if re.search(r"\w", line) and line not in get_args(OrderStatus)][-_MOST_LINES:]
