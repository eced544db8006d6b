"""Reads an agent's result file. The error's text tells the agent what to mend."""

import json
from datetime import datetime, tzinfo
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

import msgspec

from bot.model import limits
from bot.model.agents import StepName
from bot.model.results import Part, TalkResult, WorkResult
from bot.model.stages import REVIEWS

Result = TypeVar("Result", TalkResult, WorkResult)

_PARTS = range(2, 9)
_QUESTION = 2000


class InvalidResult(ValueError):
    pass


def read_talk_result(text: str | None) -> TalkResult:
    result = _read(text, TalkResult)
    if result == TalkResult():
        raise InvalidResult('it says nothing; write {"silent": true} if no answer is needed')
    to_confirm = [result.summary or "", *(part.title + part.summary for part in result.parts or ())]
    if sum(map(len, to_confirm)) > limits.SUMMARY_CHARACTERS:
        raise InvalidResult(f"people read the summary on a phone; keep it under {limits.SUMMARY_CHARACTERS} characters")
    if result.parts:
        _check_parts(result.parts)
    result.reply = result.reply and clip(result.reply)
    return result


def read_work_result(text: str | None, step: StepName) -> WorkResult:
    result = _read(text, WorkResult)
    if step in REVIEWS and result.status == "done" and not result.verdict:
        raise InvalidResult("a finished review needs a `verdict`")
    if (result.status == "blocked" or (step in REVIEWS and result.verdict == "ask")) and not result.business_questions:
        raise InvalidResult("`blocked` and `ask` need `business_questions`, each with a recommendation")
    result.summary, result.details = clip(result.summary), clip(result.details)
    for answer in result.answers:
        answer.text = clip(answer.text)
    return result


def clip(text: str, most: int = limits.ACCOUNT_CHARACTERS) -> str:
    """The beginning and the end of a text that is too long, such as one with a log pasted in."""
    return text if len(text) <= most else f"{text[: most * 3 // 4]}\n…\n{text[-(most // 4 - 3) :]}"


def _check_parts(parts: list[Part]) -> None:
    if len(parts) not in _PARTS:
        raise InvalidResult(f"`parts` needs {_PARTS[0]} to {_PARTS[-1]} parts, or [] for none")
    if len({part.title.strip() for part in parts}) < len(parts):
        raise InvalidResult("each of the `parts` needs a title of its own")
    follows = {number: part.after for number, part in enumerate(parts, 1)}
    if any(other not in follows for after in follows.values() for other in after):
        raise InvalidResult(f"`after` holds numbers of parts, from 1 to {len(parts)}")
    try:
        TopologicalSorter(follows).prepare()
    except CycleError:
        raise InvalidResult("the parts wait for each other in a circle; mend `after`") from None


def read_start(text: str, zone: tzinfo) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(zone).timestamp()
    except (ValueError, OverflowError):
        raise InvalidResult(f"`start_at` must be an ISO 8601 time, not {text[:40]!r}") from None


def _read(text: str | None, shape: type[Result]) -> Result:
    if text is None:
        raise InvalidResult("the file was not written")
    try:
        fields = json.loads(text)
        if isinstance(fields, dict):
            # Models write null or "" for what they mean to leave out.
            fields = {key: value for key, value in fields.items() if value is not None and str(value).strip()}
        result = msgspec.convert(fields, shape)
        if any(len(each.text + each.recommended) > _QUESTION for each in result.business_questions or ()):
            raise ValueError(f"a question with its recommendation has {_QUESTION} characters at most")
        msgspec.json.encode(result)  # half of a surrogate pair is valid JSON, but cannot be stored
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InvalidResult(f"it is not JSON of the right shape: {error}") from None
    return result
