"""Finds the cause that an error's wording names. The words and the rules are data, in `error_causes.toml`."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec

from bot.text.search import simplifier

ErrorKind = Literal["quota", "transient", "login", "context", "other"]

# A name may hold any word: the "max" of qwen3-max is no limit.
_NAME = re.compile(
    r"""https?://[^\s"',。]{1,300}"""
    r"|\b[A-Za-z](?=[\w.-]{0,40}\d)[\w.]{0,40}-[\w.-]{0,60}\w"  # a model's
    r"|\b(?=[a-z]{0,9}\d)\w{16,80}"  # a request's
    r"|\b\w{1,40}/[\w/]{1,80}\.[a-z]{2,4}\b",  # a file's
    re.ASCII,
)
_ESCAPED_CHINESE = re.compile(r"\\{1,4}u([2-9f][0-9a-f]{3})")  # as JSON may write it
_WORD_JOINT = re.compile(r"(?<=[a-z])\.?(?=[A-Z][a-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|_|(?<=\w)-(?=\w)")
_SPELLED_OUT = {"can't": "can not", "cannot": "can not", "n't": " not", "'ve": " have", "'re": " are"}
_STATUS = re.compile(
    r"(?:^|[(<\[]|(?:error|status|code|http|rejected|returned|failed|param|错误|码|返回|失败)\W{0,5})"
    r"([45]\d\d)\b(?![.,]\d| tokens)"
    r"|\b([45]\d\d)(?=:? (?:unauthorized|forbidden|too many|bad |not found|service un|internal|status code|\{))",
    re.MULTILINE,
)
_CLAUSE_BREAK = re.compile(r"\.(?!\w)|,(?!\d)|:(?![\da-z])|[;!?·∙•|{}\n。—]| - ")
_WORD_EDGE = r"(?:(?<![a-z])|(?![a-z]))"  # Chinese has no spaces, so \b would not do
_FEW_WORDS = r"(?:(?: \S{1,20}){0,3} |(?<![a-z]).{0,14})"  # what ~ stands for, in English and in Chinese


@dataclass(frozen=True)
class Cause:
    kind: ErrorKind
    is_certain: bool = False
    before: str = ""
    """What else is said, up to the last word that names the cause."""
    after: str = ""
    """The rest of that word's clause."""


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    kind: ErrorKind
    when: list[str] = []
    also: list[str] = []
    unless: list[str] = []
    status: list[str] = []
    certain: bool = False


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    wrapping: list[str]
    idioms: dict[str, str]
    words: dict[str, str]
    rules: list[_Rule]


def plain_text(text: str) -> str:
    """In half-width forms and Simplified characters, so that no pattern needs two spellings."""
    text = _ESCAPED_CHINESE.sub(lambda escape: chr(int(escape[1], 16)), text)
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    return re.sub(r"[\u4e00-\u9fff]+", lambda run: simplifier()(run[0]).replace("帐", "账"), text)


def find_cause(error: str) -> Cause:
    """`error` has been through `plain_text`."""
    text = _as_words(error)
    wrapping = _pattern("|".join(_table().wrapping))
    # A gateway answers with a status of its own, and quotes the vendor's after it.
    statuses = [found[1] or found[2] for found in _STATUS.finditer(text)][-1:]
    statuses += [found[0] for found in wrapping.finditer(text)]
    for idiom, meaning in _table().idioms.items():
        text = _pattern(idiom).sub(meaning, text)
    clauses = list(dict.fromkeys(map(str.strip, _CLAUSE_BREAK.split(wrapping.sub("\n", text)))))
    for rule in _table().rules:
        needs = [(rule.when, clauses), (rule.also, clauses), (rule.status, statuses)]
        if all(_fit(*need) for need in needs if need[0]) and not _fit(rule.unless, clauses):
            return Cause(rule.kind, rule.certain, *(_fit(rule.when, clauses) or ()))
    return Cause("other")


def _as_words(error: str) -> str:
    text = _WORD_JOINT.sub(" ", _NAME.sub("x", error.replace("\\n", " ").replace("\\", ""))).lower()
    for short, long in _SPELLED_OUT.items():
        text = text.replace(short, long)
    return text


def _fit(combinations: list[str], clauses: list[str]) -> tuple[str, str] | None:
    """`Cause.before` and `Cause.after` for the first clause that fits a combination such as "a + b - c"."""
    for index, clause in enumerate(clauses):
        for combination in combinations:
            wanted, *unwanted = combination.split(" - ")
            names = wanted.split(" + ")
            found = [word for name in names if (word := _words(name).search(clause))]
            if len(found) == len(names) and not any(_words(name).search(clause) for name in unwanted):
                end = max(word.end() for word in found)
                before = " ".join([*clauses[:index], clause[:end]])
                for word in found:
                    before = before.replace(word[0], " ", 1)
                return before, clause[end:]
    return None


@cache
def _words(name: str) -> re.Pattern[str]:
    words = re.split(r", |\n", _table().words[name])
    return _pattern(rf"{_WORD_EDGE}(?:{'|'.join(words)})(?:s|e?d|ing)?{_WORD_EDGE}")


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source.replace("~", _FEW_WORDS))


@cache
def _table() -> _Table:
    return msgspec.convert(tomllib.loads(files("bot.text").joinpath("error_causes.toml").read_text("utf-8")), _Table)
