"""What a launcher is told to run. A job is never written to disk, since its environment may hold an agent's key."""

import os
import re
from pathlib import Path
from typing import TypedDict

from adapters.command.confinement import confined
from adapters.command.launcher import MARK
from adapters.command.presets import preset_of
from bot.model.effects import TurnRef
from bot.model.settings import Settings
from bot.ports.agents import Briefing
from bot.ports.errors import Refused
from bot.support import programs

_TURN_VARIABLES = ("REQBOT_STEP", "REQBOT_RESULT", "REQBOT_ORDER", "REQBOT_AGENT", MARK)
_NO_SUCH_CHAT = (
    r'(?i:\b(no|unknown|resume)\b[^"]{0,20}\b(conversation|session|thread|rollout)\b'
    r'|\b(conversation|session|thread)\b[^"]{0,60}(not found|does not exist)|\bNotFoundError)'
)
"""The CLIs reword this often."""


class Attempt(TypedDict):
    arguments: list[str]
    prompt: bytes
    lost: str


class Job(TypedDict):
    folder: str
    cwd: str
    result: str
    environment: dict[str, str]
    attempts: list[Attempt]
    """The second runs only if the first could not resume its chat."""
    events: list[str]
    wrapped: bool
    """A signal shows as status 128+N."""


def custom_job(turn: TurnRef, briefing: Briefing, folder: Path) -> Job:
    name, *options = briefing.agent.command
    return _job(turn, briefing, folder, [_attempt([find_program(name, briefing.cwd), *options], briefing.prompt)])


def preset_job(settings: Settings, turn: TurnRef, briefing: Briefing, folder: Path, own: Path, chat: str) -> Job:
    preset = preset_of(settings, briefing.agent)
    program = find_program(preset.command[0], briefing.cwd)
    # Both the bot and the agent save a file by replacing it, which a mount of the file alone does not survive.
    folders = [file.parent for file in (briefing.result, briefing.order) if file]
    prefix = confined(
        settings,
        preset,
        [program, *preset.command[1:]],
        own=own,
        cwd=briefing.cwd,
        writable=[*folders, *(path for path in briefing.writable if path != briefing.order)],
        readable=briefing.readable,
    )
    attempts = [_attempt([*prefix, *preset.options(briefing.agent, "")], briefing.prompt)]
    if chat and preset.resume:
        lost = preset.lost_chat.replace("{chat}", re.escape(chat)).replace("{no_such_chat}", _NO_SUCH_CHAT)
        attempts.insert(0, _attempt([*prefix, *preset.options(briefing.agent, chat)], briefing.follow_up, lost))
    job = _job(turn, briefing, folder, attempts)
    job["environment"] |= preset.sandbox_environment if settings.sandbox else {}
    job["events"], job["wrapped"] = preset.events, True
    return job


def find_program(name: str, cwd: Path) -> str:
    if found := programs.find(name, cwd):
        return str(Path(found).absolute())
    raise Refused(
        f"the program {name} " + ("is missing or not executable" if "/" in name else "is not on reqbot's PATH")
    )


def _attempt(arguments: list[str], prompt: str, lost: str = "") -> Attempt:
    return {"arguments": arguments, "prompt": prompt.encode(errors="replace"), "lost": lost}


def _job(turn: TurnRef, briefing: Briefing, folder: Path, attempts: list[Attempt]) -> Job:
    environment = {name: value for name, value in os.environ.items() if name not in _TURN_VARIABLES}
    values = (turn.step, briefing.result, briefing.order, turn.agent_id, folder)
    environment |= {name: str(value) for name, value in zip(_TURN_VARIABLES, values, strict=True) if value}
    # opencode takes its working folder from PWD.
    environment["PWD"] = str(briefing.cwd)
    return {
        "folder": str(folder),
        "cwd": str(briefing.cwd),
        "result": str(briefing.result),
        "environment": environment,
        "attempts": attempts,
        "events": [],
        "wrapped": False,
    }
