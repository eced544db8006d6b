"""The presets: how each CLI is started, and how its JSON events tell how a turn ended and what it used.

They are presets.toml, with the keys of reqbot.toml's `[presets.NAME]` laid over it.
"""

import os
import re
import tomllib
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

import jmespath
from pydantic import AfterValidator, Field, model_validator

from bot.model.agents import TurnExit, Usage
from bot.model.placeholders import fill, require_known
from bot.model.setting_types import Arguments, Section
from bot.model.settings import Agent, Settings
from bot.ports.errors import Refused
from bot.support import programs
from bot.support.agent_sandbox import CliHome, Pattern, known_homes, outside_a_turn
from bot.support.turns import Chat, TurnFolder, json_lines, read_tail
from bot.support.usage import total, usage, usage_since
from bot.text.reset_times import read_reset

_NO_SUCH_CHAT = (
    r'(?i:\b(no|unknown|resume)\b[^"]{0,20}\b(conversation|session|thread|rollout)\b'
    r'|\b(conversation|session|thread)\b[^"]{0,60}(not found|does not exist)|\bNotFoundError)'
)
"""The usual ways to say that a chat is gone. It is loose, because the CLIs reword that often."""
_LOGIN_CHECK_SECONDS = 20
# The id becomes an argument, and the agent can print what it likes.
_CHAT_ID = re.compile(r"\w[\w-]{0,127}", re.ASCII)
_TRANSCRIPT_BYTES = 1024**2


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

        Raises Refused if the program or its sandbox cannot run, and TimeoutError if it does not answer.
        """
        async with outside_a_turn(settings, self, [self.command[0], *self.login_check]) as (command, cwd):
            if os.environ.get(self.key_variable):
                return True
            if not self.login_check:
                return None
            answer = await programs.run(command, deadline=_LOGIN_CHECK_SECONDS, cwd=cwd)
        if answer.status is None:
            raise TimeoutError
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


def preset_exit(folder: TurnFolder, preset: Preset, cli_folder: Path, before: Chat) -> tuple[TurnExit, Chat]:
    """How the turn ended, and the chat for the agent's next turn."""
    events = folder.events()
    exit = folder.exit(str(_search(preset.error, events) or ""))
    if exit.how == "error":
        exit.reset_at = _reset_time(_search(preset.reset_at, events))

    chat_id = str(_search(preset.chat, events) or "")
    chat_id = chat_id if _CHAT_ID.fullmatch(chat_id) else ""
    spent = _usage(preset, [*_transcript(preset, cli_folder, chat_id), *events])
    exit.usage = usage_since(before.spent, spent) if preset.usage_is_cumulative and chat_id == before.id else spent
    # A new chat whose first turn failed may not hold the prompt that a follow-up builds on.
    return exit, Chat(chat_id, spent or Usage()) if exit.how == "finished" else before


def with_current_usage(chat: Chat, preset: Preset, cli_folder: Path) -> Chat:
    """Turns that failed or were stopped have added to the chat's total since it was saved."""
    return Chat(chat.id, _usage(preset, _transcript(preset, cli_folder, chat.id)) or chat.spent)


def _transcript(preset: Preset, cli_folder: Path, chat: str) -> list[Any]:
    """The last events of the file in which the CLI keeps the chat."""
    paths = cli_folder.glob(preset.transcript.replace("{chat}", chat)) if preset.transcript and chat else []
    return [event for path in sorted(paths)[-1:] for event in json_lines(read_tail(path, _TRANSCRIPT_BYTES))]


def _usage(preset: Preset, events: list[Any]) -> Usage | None:
    return usage(*(_search(query, events) for query in (preset.input_tokens, preset.output_tokens, preset.cost_usd)))


def _reset_time(found: Any) -> float | None:
    """`found` is a Unix time, or a vendor's answer that may name a time."""
    if isinstance(found, str):
        reset = read_reset(found, datetime.now(UTC), UTC)
        return reset.timestamp() if reset else None
    return total(found) or None


def _search(query: str, events: list[Any]) -> Any:
    try:
        return jmespath.search(query, events)
    except (ValueError, TypeError):
        return None  # An event of a shape that the preset does not know.
