"""The presets: presets.toml, with the keys of reqbot.toml's `[presets.NAME]` laid over it."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Self

import jmespath
from pydantic import AfterValidator, Field, model_validator

from bot.model.placeholders import fill, require_known
from bot.model.setting_types import Arguments, Section
from bot.model.settings import Agent, Settings
from bot.ports.errors import Refused


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return text


def _query(text: str) -> str:
    try:
        jmespath.compile(text)
    except ValueError:
        raise ValueError("it is not a JMESPath expression") from None
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]
Query = Annotated[str, AfterValidator(_query)]


class Preset(Section):
    command: Annotated[Arguments, Field(min_length=1)]
    unattended: Arguments = []
    mode: Arguments = []
    modes: list[str] = []
    model: Arguments = []
    resume: Arguments = []
    last: Arguments = []
    lost_chat: Pattern = ""

    events: list[str]
    chat: Query
    error: Query
    reset_at: Query = "`null`"
    input_tokens: Query
    output_tokens: Query
    cost_usd: Query = "`[]`"
    usage_is_cumulative: bool = False

    login_check: Arguments = []
    signed_out: Pattern = ""
    sign_in: str
    key_variable: str = ""

    folder: Annotated[list[str], Field(min_length=1)]
    logins: list[str] = []
    settings: list[str] = []
    variables: list[str] = []
    sandbox_environment: dict[str, str] = {}

    @model_validator(mode="after")
    def _known_placeholders(self) -> Self:
        require_known(self.mode, ["mode"])
        require_known(self.model, ["model"])
        require_known(self.resume, ["chat"])
        return self

    def options(self, agent: Agent, chat: str) -> list[str]:
        """The arguments after `command`."""
        return [
            *(fill(self.mode, {"mode": agent.mode}) if agent.mode else self.unattended),
            *(fill(self.model, {"model": agent.model}) if agent.model else []),
            *(fill(self.resume, {"chat": chat}) if chat else []),
            *self.last,
        ]


class Presets(Section):
    claude: Preset
    codex: Preset
    opencode: Preset

    @model_validator(mode="before")
    @classmethod
    def _over_the_shipped(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        shipped = tomllib.loads(files("adapters.command").joinpath("presets.toml").read_text("utf-8"))
        return shipped | {
            name: shipped.get(name, {}) | keys if isinstance(keys, dict) else keys for name, keys in given.items()
        }


def all_presets(settings: Settings) -> dict[str, Preset]:
    return dict(settings.sections.get("presets") or _shipped())


def preset_of(settings: Settings, agent: Agent) -> Preset:
    presets = all_presets(settings)
    if agent.provider not in presets:
        raise Refused(f"the command runtime has no preset {agent.provider}; use {', '.join(presets)}, or a command")
    return presets[agent.provider]


@cache
def _shipped() -> Presets:
    return Presets.model_validate({})
