"""The presets: presets.toml, with the keys of reqbot.toml's `[presets.NAME]` laid over it."""

import os
import re
import tempfile
import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

import jmespath
from pydantic import AfterValidator, Field, model_validator

from bot.model.placeholders import fill, require_known
from bot.model.setting_types import Arguments, Section
from bot.model.settings import Agent, Settings
from bot.ports.errors import Refused
from bot.support import programs
from bot.support.agent_sandbox import AgentSandbox, CliHome, Pattern, known_homes

_NO_SUCH_CHAT = (
    r'(?i:\b(no|unknown|resume)\b[^"]{0,20}\b(conversation|session|thread|rollout)\b'
    r'|\b(conversation|session|thread)\b[^"]{0,60}(not found|does not exist)|\bNotFoundError)'
)
"""The CLIs reword this often."""
_LOGIN_CHECK_SECONDS = 20


def _query(text: str) -> str:
    try:
        jmespath.compile(text)
    except ValueError:
        raise ValueError("it is not a JMESPath expression") from None
    return text


Query = Annotated[str, AfterValidator(_query)]


class Preset(CliHome):
    command: Annotated[Arguments, Field(min_length=1)]
    unattended: Arguments = []
    mode: Arguments = []
    writable: Arguments = []
    modes: list[str] = []
    model: Arguments = []
    resume: Arguments = []
    last: Arguments = []
    lost_chat: Pattern = ""
    done_event: dict[str, object] = {}
    failure_event: dict[str, object] = {}
    interrupt: bool = False

    events: list[str]
    chat: Query
    error: Query
    reset_at: Query = "`null`"
    transcript: str = ""
    input_tokens: Query
    output_tokens: Query
    cost_usd: Query = "`[]`"
    usage_is_cumulative: bool = False

    login_check: Arguments = []
    signed_out: Pattern = ""
    sign_in: str
    key_variable: str = ""
    gateway: Pattern = ""

    @model_validator(mode="after")
    def _known_placeholders(self) -> Self:
        require_known(self.mode, ["mode"])
        require_known(self.writable, ["folder"])
        require_known(self.model, ["model"])
        require_known(self.resume, ["chat"])
        return self

    def options(self, agent: Agent, chat: str, writable: list[Path]) -> list[str]:
        """The arguments after `command`."""
        return [
            *(fill(self.mode, {"mode": agent.mode}) if agent.mode else self.unattended),
            *(each for path in writable if agent.mode for each in fill(self.writable, {"folder": str(path)})),
            *(fill(self.model, {"model": agent.model}) if agent.model else []),
            *(fill(self.resume, {"chat": chat}) if chat else []),
            *self.last,
        ]

    def lost_chat_pattern(self, chat: str) -> str:
        return self.lost_chat.replace("{chat}", re.escape(chat)).replace("{no_such_chat}", _NO_SUCH_CHAT)

    async def is_logged_in(self, settings: Settings) -> bool | None:
        """Asks the CLI what it has stored; only a turn shows that the login still works. None where it cannot tell.

        Raises Refused if the program, or the sandbox that it is to run in, cannot run.
        """
        with tempfile.TemporaryDirectory(prefix="reqbot-login-", ignore_cleanup_errors=True) as name:
            (cwd := Path(name, "empty")).mkdir()
            arguments = [programs.require(self.command[0]), *self.login_check]
            box = AgentSandbox(settings, self, Path(name))
            arguments = box.command(arguments, cwd, writable=[cwd])
            if os.environ.get(self.key_variable):
                return True
            if not self.login_check:
                return None
            with box.logins_synced():
                answer = await programs.run(arguments, deadline=_LOGIN_CHECK_SECONDS, cwd=cwd)
        says_no = self.signed_out and re.search(self.signed_out, answer.output)
        if not says_no and (answer.status in (126, 127) or answer.stderr.startswith(b"bwrap:")):
            raise Refused(f"{self.command[0]} does not start: {answer.output}")
        if says_no or answer.status == 1:
            return None if self.find_in_settings(self.gateway) else False
        return answer.ok or None


class Presets(Section):
    claude: Preset
    codex: Preset
    opencode: Preset

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        defaults = tomllib.loads(files("adapters.command").joinpath("presets.toml").read_text("utf-8"))
        defaults = {name: known_homes()[name] | keys for name, keys in defaults.items()}
        return defaults | {
            name: defaults.get(name, {}) | keys if isinstance(keys, dict) else keys for name, keys in given.items()
        }


def all_presets(settings: Settings) -> dict[str, Preset]:
    return dict(settings.sections.get("presets") or _defaults())


def preset_of(settings: Settings, agent: Agent) -> Preset:
    presets = all_presets(settings)
    if agent.provider not in presets:
        raise Refused(f"the command runtime has no preset {agent.provider}; use {', '.join(presets)}, or a command")
    return presets[agent.provider]


@cache
def _defaults() -> Presets:
    return Presets.model_validate({})
