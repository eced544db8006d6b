"""Finds the acceptance criteria in a summary. Walkthroughs name a criterion by its place among them."""

import re

_LABEL = re.compile(
    r"^[#*_【> \t-]*+(?:\d[.、] ?|[一二三四五六]、)?[*_]*"
    r"(?:怎[样樣么麼]算(?:做好|完成)|[验驗]收(?:标准|標準|条件|條件)|完成(?:标准|標準)|done when|acceptance criteria)"
    r"(?:[（(][^\n)）]{0,40}[)）])?[*_】 \t]*+(?:[:：？?]|$)[*_]*",
    re.IGNORECASE | re.MULTILINE,
)
_NUMBERED = re.compile(
    r"[*_]*(?:[(（]\d{1,2}[)）]|\d{1,2}(?:\.(?!\d{1,2}(?:\s|$|%))|[．、)）]))(?:\*\*|__)?\s*|[①-⑳]\s*"
)
_FIRST_ITEM = re.compile(r"^(?:1[.．、)）](?!\d)|[(（]1[)）]|①)", re.MULTILINE)
_BULLET = re.compile(r"[-*+•]\s+(?:\[[ x]\]\s+)?")
_CIRCLED = re.compile(r"(?<=\S)[ \t]*(?=[①-⑳])")


def criteria(summary: str) -> list[str]:
    """The items of the list under the last label such as "Done when:". Without a label, the last numbered list."""
    summary = summary.replace("\r\n", "\n")
    starts = [label.end() for label in _LABEL.finditer(summary)] or [at.start() for at in _FIRST_ITEM.finditer(summary)]
    if not starts:
        return []
    text = summary[starts[-1] :].strip(" \t").strip("\n")
    if text.lstrip().startswith("①") and not re.search(r"^[ \t]*②", text, re.MULTILINE):
        text = _CIRCLED.sub("\n", text)
    lines = text.splitlines()
    marker = next((each for line in lines[:3] for each in (_NUMBERED, _BULLET) if each.match(line.lstrip())), None)
    if not marker:
        return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")[:1] if paragraph.strip()]
    items: list[list[str]] = []
    indent, after_gap = 0, False
    for line in lines:
        words = line.lstrip()
        depth = len(line) - len(words)
        if (found := marker.match(words)) and (not items or depth <= indent + 1):
            items.append([words[found.end() :].strip()])
            indent = depth
        elif items and words:
            if words.startswith("#") or (after_gap and depth <= indent):
                break
            items[-1].append(words.strip())
        after_gap = not words
    return [" ".join(item) for item in items]
