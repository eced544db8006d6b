"""`reqbot api`: for scripts and plug-ins. Each command prints exactly one line of JSON, whatever happens."""

import asyncio
import json
import logging
import sys
from dataclasses import asdict
from typing import Any, cast

import click

from bot.app import agents, hardening, plugins, settings
from bot.app.config_edit import Edit
from bot.app.config_view import public
from bot.app.errors import Mistake
from bot.app.logs import start_logging
from bot.app.settings import load
from bot.cli.common import config_path, print_json
from bot.model.settings import Agent

_SCHEMA = 1
_MAX_INPUT_BYTES = 100_000
_FORM = "RUNTIME:PROVIDER[:MODEL]"


class _OneLine(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        start_logging(logging.ERROR)
        plugins.take_secrets()
        try:
            print_json({"schema": _SCHEMA, "data": super().invoke(ctx)})
            return
        except click.exceptions.Exit:
            raise
        except click.ClickException as error:
            why = error.format_message()
        except Mistake as mistake:
            why = str(mistake)
        except Exception as error:
            why = f"{type(error).__name__}: {error}"
        print_json({"schema": _SCHEMA, "error": why.encode(errors="replace").decode()})
        ctx.exit(1)


@click.group(cls=_OneLine)
def api() -> None:
    """Models and settings as one line of JSON: {"schema": 1, "data": …} or {"schema": 1, "error": "…"}."""


@api.command()
def models() -> dict[str, Any]:
    """The agents on this machine, those in use, and those that `configure --auto` would take."""
    settings = agents.settings_without_agents(Edit(config_path()))
    installed = asyncio.run(agents.available_agents(settings))
    suggested = agents.choose(installed, settings.agents)
    return {
        "providers": [
            {"runtime": each.runtime, "usable": each.is_usable} | asdict(each.provider) for each in installed.agents
        ],
        "unreachable": installed.unreachable,
        "agents": public(settings)["agents"],
        "suggested": {
            role: choice.agent.model_dump(exclude={"command"}) if choice.agent and not choice.agent.command else None
            for role, choice in suggested.items()
        },
    }


@api.command()
def config() -> dict[str, Any]:
    """The settings with their defaults, without secrets, accounts or commands' arguments."""
    settings = load(config_path())
    plugins.take_secrets(settings)
    return public(settings)


@api.command("set-agents")
@click.option("--builder", metavar=_FORM)
@click.option("--reviewer", metavar=_FORM, help="Or none, for the builder.")
@click.option("--fallback", metavar=_FORM, help="Or none.")
def set_agents(**options: str | None) -> dict[str, Any]:
    """Change agents; a role that is left out stays. Without options it reads JSON from standard input.

    \b
    Examples:
      reqbot api set-agents --builder paseo:claude --reviewer command:codex:gpt-5
      echo '{"fallback": {"runtime": "command", "command": ["my-agent"]}}' | reqbot api set-agents
    """
    hardening.refuse_agents()
    given = {role: text for role, text in options.items() if text is not None} or _from_input()
    choices = {role: _agent(role, each) for role, each in given.items()}
    edit = Edit(config_path())
    agents.put_agents(edit, choices)
    settings = edit.settings()
    warnings = agents.warnings_about(choices, asyncio.run(agents.available_agents(settings)))
    backup = edit.save()
    return {"agents": public(settings)["agents"], "backup": backup and str(backup), "warnings": warnings}


def _from_input() -> dict[str, Any]:
    cure = 'give --builder, --reviewer or --fallback, or JSON such as {"builder": "paseo:claude"} on standard input'
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_INPUT_BYTES)
    try:
        given = json.loads(data) if data.strip() else {}
    except ValueError as error:
        raise Mistake(f"standard input is not JSON ({error}); {cure}") from None
    if not given or not isinstance(given, dict):
        raise Mistake(f"no agent was given; {cure}")
    return given


def _agent(role: str, given: Any) -> Agent | None:
    if given in (None, "none"):
        return None
    if isinstance(given, str):
        # A model's name may hold colons.
        if len(parts := given.split(":", 2)) < 2 or not all(parts):
            raise Mistake(f"{role}: write {_FORM}, like paseo:claude; `reqbot api models` lists them")
        given = dict(zip(("runtime", "provider", "model"), parts, strict=False))
    agent, faults = settings.validate_partly(Agent, given, {})
    if faults:
        location, why = faults[0]
        raise Mistake(f"{'.'.join(map(str, (role, *location)))}: {why}")
    return cast(Agent, agent)
