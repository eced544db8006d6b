"""The kinds of value that reqbot.toml holds, for the bot's settings and for adapters' own."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationInfo

from bot.model.durations import format_duration, parse_duration


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _anchored(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the settings file, so that every command finds the same place."""
    return Path((info.context or {}).get("folder", "."), path.expanduser()).absolute()


def _command(arguments: object) -> object:
    if isinstance(arguments, str):
        raise ValueError(f"a command is a list of arguments, like {arguments.split()!r}".replace("'", '"'))
    if isinstance(arguments, list) and arguments and isinstance(arguments[0], str) and arguments[0].startswith("~"):
        return [str(Path(arguments[0]).expanduser()), *arguments[1:]]
    return arguments


Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration, when_used="json")]
"""Seconds."""
Interval = Annotated[Duration, Field(gt=0)]
FilePath = Annotated[Path, AfterValidator(_anchored)]
Arguments = Annotated[list[str], BeforeValidator(_command)]
