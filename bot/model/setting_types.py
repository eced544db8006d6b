"""The kinds of value that reqbot.toml holds, for the bot's settings and for adapters' own."""

import re
import unicodedata
from datetime import time
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)

from bot.model.durations import format_duration, parse_duration
from bot.model.spelling import nearest


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: object, info: ValidationInfo) -> object:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = [key for key in table if key not in known] if isinstance(table, dict) else []
        if unknown and cls.model_config.get("extra") == "forbid":
            known += (info.context or {}).get("more keys", {}).get(cls.__name__, [])
            known = [key for key in known if key not in ("file", "sections", "chats", "places", "channels")]
            raise ValueError(
                "; ".join(f"unknown key {key} (the nearest is {nearest(key, known, 0)})" for key in unknown)
            )
        return table


def _expanded(path: Path | str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise ValueError(f"{path} names the home of an unknown user; write ~/ for your own") from None


def _anchored(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the settings file, so that every command finds the same place."""
    return Path((info.context or {}).get("folder", "."), _expanded(path)).absolute()


def _command(arguments: object) -> object:
    if isinstance(arguments, str):
        raise ValueError(f"a command is a list of arguments, like {arguments.split()!r}".replace("'", '"'))
    if isinstance(arguments, list) and arguments and isinstance(arguments[0], str) and arguments[0].startswith("~"):
        return [str(_expanded(arguments[0])), *arguments[1:]]
    return arguments


def _time_of_day(given: object) -> str:
    """TOML's own bare time is taken too, and so are the full-width digits and colon of a Chinese input method."""
    text = f"{given:%H:%M}" if isinstance(given, time) else unicodedata.normalize("NFKC", str(given)).strip()
    if text and not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text):
        raise ValueError(f'{given!r} is not a time of day; write one from "00:00" to "23:59"')
    return text


def _hours(given: object) -> str:
    times = re.split("[-–—~～－]", str(given))
    if given != "" and (len(times) != 2 or not all(map(str.strip, times))):
        raise ValueError('write a start and an end, like "22:00-08:00"')
    return "-".join(map(_time_of_day, times))


Id = Annotated[str, AfterValidator(lambda id: id.strip().removeprefix("@"))]
"""An account or a channel. People paste these with a space, or with the @ that a service shows."""
TimeOfDay = Annotated[str, BeforeValidator(_time_of_day)]
Hours = Annotated[str, BeforeValidator(_hours)]
Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration, when_used="json")]
"""Seconds."""
Interval = Annotated[Duration, Field(gt=0)]
FilePath = Annotated[Path, AfterValidator(_anchored)]
Arguments = Annotated[list[str], BeforeValidator(_command)]
