"""Tells whether two error texts have the same cause."""

import hashlib
import re

from bot.text.terminal import without_codes

_LENGTH = 2000
_NUMBER = r"\d+(?:[.,]\d+)*"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)(?:s|nes|rs|ur)?(?:day)?"
_UNIT = (
    r"(?:[nuµμm]?s|[mhdw]|(?:(?:milli)?sec(?:ond)?|min(?:ute)?|hr|hour|day|week|byte)s?|[kmgt]i?b?|b|[ap]m|st|nd|rd|th)"
)
_CHINESE_UNIT = r"(?:毫秒|秒|分[钟鐘]?|小?[时時]|[天年月日点點])"

_VOLATILE = re.compile(
    "|".join(
        [
            r"\b(?:req(?:uest)?|trace|span|correlation|session|log|ray|run|job|txn?)[ _-]?id\W{1,4}[\w.:/+=-]+",
            r"\b(?:req|msg)_\w{4,}",
            r"\b(?:req(?:uest)?|r?id|trace|ref)(?:=[\w-]+|[ :#]{1,3}(?=[a-z-]*\d)(?!\d{3}\b)[\w-]+)",
            r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"/(?:tmp|var/folders)/\S+",
            r"\b\d{4}-\d\d-\d\d[t ]\d\d:\d\d[\d:.,]*(?:z|[+-]\d\d:?\d\d)?",
            rf"\b(?:{_WEEKDAY}|{_MONTH}|today|tomorrow|yesterday)\b|[今明昨]天|[上下]午|(?:星期|[周週])[一二三四五六日天]",
            rf"(?<![a-z\d.,])(?:{_NUMBER} ?(?:{_UNIT}(?![a-z])|{_CHINESE_UNIT}) ?)+",
            r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}\b",
            r"(?<![a-z\d])(?=[a-z]*\d+[a-z]+\d|[a-z]+\d{4}|\d{4,}[a-z])[a-z\d]{6,}",
        ]
    ),
    re.ASCII,
)
_STATUS = r"(?:40[013489]|41[03]|42[29]|50[0234]|529)"
_IS = r"[\s\"':=：]{0,4}-?"
_COUNTED = r"(?:attempts?|try|tries|retry|retries|count|total|pid|line|port|depth|size|errors|failures|queued?|#|第)"
_NUMBERS = re.compile(
    rf"{_COUNTED}\W{{0,3}}{_NUMBER}"
    rf"|(?P<code>(?:status|code|errno|exit(?:ed)?|signal|错误码|状态码){_IS}\d{{1,8}}(?![.:]?\d)"
    rf"|(?:http(?:/[\d.]+)?|error|returned|answered){_IS}\d{{3,6}}(?![.:-]?\d)"
    rf"|(?<![\w.:/-]){_STATUS}(?![.:]?\d| ?[%a-z/\u3400-\u9fff])"
    r"|(?<=[a-z])\d+)"
    rf"|{_NUMBER}",
    re.ASCII,
)


def fingerprint(content: str) -> str:
    """A digest of the words, leaving out times, durations, counters and ids. Error codes and names like db2 count."""
    text = _VOLATILE.sub(" ", without_codes(content[-_LENGTH:].lower()))
    text = _NUMBERS.sub(lambda number: number["code"] or " ", text)
    # A set, so that a line repeated for each attempt counts once. The "s" goes, so that "1 error" equals "2 errors".
    words = {word.removesuffix("s") for word in re.findall(r"[^\W_]+", text)}
    return hashlib.sha256(" ".join(sorted(words)).encode(errors="replace")).hexdigest()[:12]
