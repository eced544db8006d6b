"""Reads an agent's result file. The error's text tells the agent what to mend."""

import json
from datetime import datetime, tzinfo
from typing import TypeVar

import msgspec

from bot.model.agents import StepName
from bot.model.results import TalkResult, WorkResult
from bot.model.stages import REVIEWS

Result = TypeVar("Result", TalkResult, WorkResult)


class InvalidResult(ValueError):
    pass


def read_talk_result(text: str | None) -> TalkResult:
    result = _read(text, TalkResult)
    if result == TalkResult():
        raise InvalidResult('it says nothing; write {"silent": true} if no answer is needed')
    return result


def read_work_result(text: str | None, step: StepName) -> WorkResult:
    result = _read(text, WorkResult)
    if step in REVIEWS and result.status == "done" and not result.verdict:
        raise InvalidResult("a finished review needs a `verdict`")
    if (result.status == "blocked" or (step in REVIEWS and result.verdict == "ask")) and not result.business_questions:
        raise InvalidResult("`blocked` and `ask` need `business_questions`, each with a recommendation")
    return result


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
        msgspec.json.encode(result)  # half of a surrogate pair is valid JSON, but cannot be stored
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InvalidResult(f"it is not JSON of the right shape: {error}") from None
    return result
