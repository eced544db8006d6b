"""Finds the error in an agent's output and says what would cure it. The patterns for lines are in `errors.toml`."""

import re
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files

from bot.text.error_causes import ErrorKind, find_cause, plain_text
from bot.text.reset_times import read_reset
from bot.text.terminal import without_codes

_TAIL = 8192
_ERROR_LINES = 40  # a pretty-printed body may stand between an error's first line and the end
_PLAIN_LINES = 4
_NOTICE_LENGTH = 500
_LONG_WAIT = timedelta(minutes=15)


@dataclass(frozen=True)
class ErrorReading:
    kind: ErrorKind
    reset_at: datetime | None = None


def read_error(text: str, now: datetime, zone: tzinfo) -> ErrorReading:
    """Read an error, or output that ends in one. `zone` is that of the agent's host, for times that name none."""
    passage = _last_error(text)
    kind = find_cause(passage).kind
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
    lines = _lines(text)
    if not lines or len(lines) > _PLAIN_LINES or any(map(_only_mentions_errors, lines)):
        return False
    if find_cause("\n".join(lines)).kind == "other":
        return False
    first = lines[0]
    return _matches("opening", first) or _is_only_a_cause(_first_clause(first)) or _is_only_a_cause(first)


def _first_clause(line: str) -> str:
    return re.split(r"\.\s|[,;·。]", line)[0]


def _is_only_a_cause(line: str) -> bool:
    cause = find_cause(line)
    if not cause.is_certain or not _matches("complaint", line) or _matches("reporting", cause.before):
        return False
    if _matches("vendor_opening", line):
        is_about_a_limit = cause.kind in ("quota", "context")  # a vendor goes on to say which
        return _word_count(cause.before) <= 4 and (is_about_a_limit or _matches("after_cause", cause.after))
    # The cause must be all that its clause says: "Rate limit exceeded banner" is a topic.
    return _word_count(cause.before) <= 2 and _matches("after_cause", cause.after)


def _word_count(text: str) -> float:
    """Length in words that say something, taking two Chinese characters for one."""
    text = _patterns()["filler"].sub(" ", text)
    return len(re.findall(r"[a-z]+", text)) + len(re.findall(r"[\u4e00-\u9fff]", text)) / 2


def _lines(text: str) -> list[str]:
    plain = plain_text(without_codes(text[-_TAIL:]))[-_TAIL:]  # one character may unfold into many
    return [line for line in map(str.strip, plain.splitlines()) if not _matches("noise", line)]


def _last_error(text: str) -> str:
    """The last thing that the program said for itself; what it survived or merely printed earlier is no cause."""
    passage: list[str] = []
    for line in reversed(_lines(text)[-_ERROR_LINES:]):
        if _only_mentions_errors(line) and not _is_wordy_error(line):
            break
        passage.insert(0, line)
        if _matches("opening", line):
            return "\n".join(passage)
    is_body = any(re.match(r"""["']?error["']?: ?\{""", line) for line in passage)
    return "\n".join(passage if is_body else passage[-_PLAIN_LINES:])


def _only_mentions_errors(line: str) -> bool:
    if _matches("opening", line):
        return line.lower().startswith("assertion")
    if _matches("quoted", line):
        return True
    # A vendor's advice may follow its cause: "Overloaded. If this persists, …".
    prose = _patterns()["prose"].search(line.lower())
    return bool(prose and not (_matches("vendor_opening", line) and find_cause(line[: prose.start()]).is_certain))


def _is_wordy_error(line: str) -> bool:
    """Gateways word their errors freely, so some read like prose. That is excused only in a turn that failed."""
    if _matches("quoted", line):
        return False
    first_clause = _first_clause(line)
    return _matches("answer", line) or (not _matches("prose", first_clause) and _is_only_a_cause(first_clause))


def _matches(name: str, line: str) -> bool:
    return bool(_patterns()[name].search(line.lower().replace('\\"', '"').replace("\\n", " ")))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    table = tomllib.loads(files("bot.text").joinpath("errors.toml").read_text("utf-8"))
    return {name: re.compile("|".join(patterns)) for name, patterns in table.items()}
