"""How known ACP agents are started, and which files and variables an agent gets."""

import re
from pathlib import Path

from bot.model.settings import Agent, Settings
from bot.ports.errors import Refused
from bot.support.agent_sandbox import CliHome, known_homes

COMMANDS = {"qwen": ["qwen", "--acp"], "gemini": ["gemini", "--acp"], "kimi": ["kimi", "acp"]}
"""By `provider`. Agents that have a preset are left out, so that none is offered twice."""
ERROR_LOGS = {"qwen": ("debug/{chat}.txt", r"(?m)^\S+ \[ERROR\] \[\w+_ERROR\] (.*?)(?: \{)?$")}
"""For agents that retry a refused request in silence: the file in their folder, and the pattern of a model's error."""
_RUNNERS = ("npx", "bunx", "pnpx", "uvx")


def command_of(agent: Agent) -> list[str]:
    if not agent.command and agent.provider not in COMMANDS:
        raise Refused(f"the acp runtime does not know {agent.provider}; use {', '.join(COMMANDS)}, or give a command")
    return agent.command or COMMANDS[agent.provider]


def options_for(agent: Agent, folders: list[str]) -> tuple[list[str], str]:
    """More arguments for the agent's command, and the model that is still to be chosen over ACP."""
    if cli_name(agent) != "gemini":
        return [], agent.model
    # Gemini CLI takes neither over ACP, and its file tools refuse every folder that it has not been given.
    model = ["--model", agent.model] if agent.model else []
    return [*model, *(f"--include-directories={folder}" for folder in folders)], ""


def cli_name(agent: Agent) -> str:
    """The known CLI behind a command such as `codex-acp` or `npx @qwen-code/qwen-code`; empty for any other."""
    program, *options = command_of(agent)
    if Path(program).name in _RUNNERS:
        program = next((option for option in options if not option.startswith("-")), "")
    name = agent.provider or re.split(r"[-@.]", Path(program).name)[0]
    return name if name in known_homes() else ""


def home_of(settings: Settings, agent: Agent) -> CliHome:
    """The agent's own keys, over those of its preset or the defaults for its CLI."""
    name = cli_name(agent)
    home: CliHome = getattr(settings.sections.get("presets"), name, None) or CliHome.model_validate(
        known_homes().get(name) or {"folder": [f"~/.{Path(command_of(agent)[0]).name}"]}
    )
    return home.model_copy(update=agent.model_dump(include={"folder", "logins", "variables"}, exclude_defaults=True))
