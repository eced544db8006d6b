"""Sorts an agent's error by what would cure it. The wordings are data, in `errors.toml`."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from bot.text.reset_times import read_reset
from bot.text.terminal import without_codes

ErrorKind = Literal["quota", "transient", "login", "context", "other"]

_TAIL = 8192
_ERROR_LINES = 40  # a pretty-printed body may stand between an error's first line and the end
_PLAIN_LINES = 4
_NOTICE_LENGTH = 500
_LONG_WAIT = timedelta(minutes=15)
_GAP = r"(?:(?![.!?] )[^\n。]){0,48}?"
_CLAUSE_END = re.compile(r"[.,:;!·∙•|(\n。]| - |$")


@dataclass(frozen=True)
class ErrorReading:
    kind: ErrorKind
    reset_at: datetime | None = None


def read_error(text: str, now: datetime, zone: tzinfo) -> ErrorReading:
    """Read an error, or output that ends in one. `zone` is that of the agent's host, for times that name none."""
    passage = _last_error(text)
    kind = _kind(passage)
    if kind not in ("quota", "transient"):
        return ErrorReading(kind)
    reset_at = read_reset(passage, now, zone)
    if reset_at and reset_at - now > _LONG_WAIT:
        kind = "quota"  # whatever the vendor calls it, retrying soon cannot help
    return ErrorReading(kind, reset_at)


def error_kind(text: str) -> ErrorKind:
    """For callers that need no reset time."""
    return read_error(text, datetime.now(UTC), UTC).kind


def is_notice(text: str) -> bool:
    """Whether the last message of a turn that seemed to end well is a vendor's notice, not the agent's own words."""
    if len(text.strip()) > _NOTICE_LENGTH:
        return False
    lines = [_normalized(line) for line in _lines(text)]
    if not lines or len(lines) > _PLAIN_LINES or any(map(_only_mentions_errors, lines)):
        return False
    first = lines[0]
    if _matches("opening", first):
        return _kind("\n".join(lines)) != "other"
    kind, cause = _cause(first)
    if not cause or kind == "other":
        return False
    # Without a vendor's voice, the cause must be all that its clause says: "Rate limit exceeded banner" is a topic.
    after = _CLAUSE_END.split(cause.string[cause.end() :], maxsplit=1)[0]
    before = cause.string[: cause.start()]
    if _matches("reporting", before):
        return False
    stands_alone = _word_count(before) <= 3 and re.fullmatch(
        r"\w{0,8}( (limit|cap)s?)?( (for|on|by|to|in) .*)? ?", after
    )
    return _matches("vendor_opening", first) or bool(stands_alone)


def _word_count(text: str) -> float:
    """Length in words, taking two Chinese characters for one."""
    return len(re.findall(r"[a-z]+", text)) + len(re.findall(r"[\u4e00-\u9fff]", text)) / 2


def _lines(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", without_codes(text[-_TAIL:])).replace("’", "'")
    return [line for line in map(str.strip, plain.splitlines()) if not _matches("noise", _normalized(line))]


def _normalized(text: str) -> str:
    return text.lower().replace('\\"', '"').replace("\\n", " ")


def _last_error(text: str) -> str:
    """The last subject that the program said for itself; what it survived or merely printed earlier is no cause."""
    passage: list[str] = []
    for line in reversed(_lines(text)[-_ERROR_LINES:]):
        if _only_mentions_errors(_normalized(line)):
            break
        passage.insert(0, line)
        if _matches("opening", _normalized(line)):
            return "\n".join(passage)
    is_body = any(re.match(r"""["']?error["']?: ?\{""", line) for line in passage)
    return "\n".join(passage if is_body else passage[-_PLAIN_LINES:])


def _only_mentions_errors(line: str) -> bool:
    if _matches("opening", line):
        return line.startswith("assertion")
    if _matches("quoted", line):
        return True
    # A vendor's advice may follow its cause: "Overloaded. If this persists, …".
    prose = _patterns()["prose"].search(line)
    return bool(prose) and not (_matches("vendor_opening", line) and prose and _cause(line[: prose.start()])[1])


def _kind(passage: str) -> ErrorKind:
    """The vendor's sentence outweighs the status code around it, which gateways often get wrong."""
    sentence = _patterns()["wrapping"].sub(" ", _normalized(passage))
    if kind := _by_rules(sentence):
        return kind
    if (kind := _by_keywords(sentence)) in ("context", "quota"):
        return kind
    return _by_rules(passage) or _by_keywords(passage)


def _by_rules(passage: str) -> ErrorKind | None:
    spaced = passage.replace("_", " ")  # A code such as out_of_credits reads as its words.
    return next((kind for kind, cause in map(_cause, (passage, spaced)) if cause), None)


def _by_keywords(passage: str) -> ErrorKind:
    text = _without_harmless(passage)
    return next(
        (kind for kind, subject, failure in _keyword_rules() if subject.search(text) and failure.search(text)), "other"
    )


def _without_harmless(passage: str) -> str:
    return _patterns()["harmless"].sub(" ", _normalized(passage))


def _cause(passage: str) -> tuple[ErrorKind, re.Match[str] | None]:
    text = _without_harmless(passage)
    for kind, pattern, unless in _rules():
        if (found := pattern.search(text)) and not (unless and re.search(unless, text)):
            return kind, found
    return "other", None


def _matches(name: str, line: str) -> bool:
    return bool(_patterns()[name].search(line))


def _compile(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("~", _GAP), re.MULTILINE)


@cache
def _load() -> dict[str, Any]:
    return tomllib.loads(files("bot.text").joinpath("errors.toml").read_text("utf-8"))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    return {name: _compile(patterns) for name, patterns in _load().items() if name not in ("rules", "keywords")}


@cache
def _rules() -> list[tuple[ErrorKind, re.Pattern[str], str | None]]:
    return [(rule["kind"], _compile(rule["patterns"]), rule.get("unless")) for rule in _load()["rules"]]


@cache
def _keyword_rules() -> list[tuple[ErrorKind, re.Pattern[str], re.Pattern[str]]]:
    return [(rule["kind"], _compile(rule["subject"]), _compile(rule["failure"])) for rule in _load()["keywords"]]
