"""[repos.app]: how to start a repository's web app."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import Field, field_validator

from bot.model.browser_steps import Steps
from bot.model.placeholders import require_known
from bot.model.setting_types import Arguments, Interval, Section


class App(Section):
    command: Annotated[Arguments, Field(min_length=1)]
    seed: Arguments = []
    login: list[dict[str, Any]] = []
    viewport: Literal["desktop", "phone"] = "desktop"
    host_ports: list[Annotated[int, Field(ge=1, le=65535)]] = []
    start_timeout: Interval = 45

    @field_validator("command", "seed")
    @classmethod
    def _known_placeholders(cls, template: list[str]) -> list[str]:
        require_known(template, ("port",))
        return template

    @field_validator("login")
    @classmethod
    def _are_steps(cls, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        try:
            msgspec.convert(steps, Steps)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None
        return steps
