"""Which agents this machine has, and writing a choice of them into the settings."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bot.app.config_edit import Edit
from bot.app.errors import Mistake
from bot.model.settings import Agent, Agents
from bot.ports.agents import Provider, Runtime
from bot.ports.plugin import Host
from bot.support.secrets import mask

ROLES = tuple(Agents.model_fields)
ON_PATH = ("command", "acp")
"""The runtimes that find their agents on PATH, the preferred first. A daemon's agents are preferred to both."""


@dataclass(frozen=True, slots=True)
class InstalledAgent:
    runtime: str
    provider: Provider

    @property
    def agent(self) -> Agent:
        """In its unattended mode, and with no model, so that it follows the provider's default."""
        return Agent(runtime=self.runtime, provider=self.provider.name, mode=self.provider.unattended_mode or "")

    @property
    def is_usable(self) -> bool:
        return self.provider.logged_in is not False and not self.provider.note

    def runs(self, agent: Agent) -> bool:
        return (self.runtime, self.provider.name) == (agent.runtime, agent.provider)


@dataclass(frozen=True, slots=True)
class Inventory:
    agents: list[InstalledAgent]
    unreachable: dict[str, str]
    """Why a runtime did not answer, by its name."""


async def inventory(bot: Host, deadline: float = 75) -> Inventory:
    """Asks every runtime what it has installed. Makes no model call."""
    names = sorted(bot.adapters, key=lambda name: ON_PATH.index(name) if name in ON_PATH else -1)
    runtimes = {name: runtime for name in names if (runtime := bot.adapters[name].runtime)}
    answers = dict(
        zip(runtimes, await asyncio.gather(*(_providers(each, deadline) for each in runtimes.values())), strict=True)
    )
    return Inventory(
        [InstalledAgent(name, each) for name, answer in answers.items() if isinstance(answer, list) for each in answer],
        {name: answer for name, answer in answers.items() if isinstance(answer, str)},
    )


def set_agents(path: Path, choices: Mapping[str, Agent | None]) -> Path | None:
    """None takes a role's agent away, and a role that is left out stays. Returns the backup, if one was made."""
    edit = Edit(path)
    put_agents(edit, choices)
    return edit.save()


def put_agents(edit: Edit, choices: Mapping[str, Agent | None]) -> None:
    for role, agent in choices.items():
        if role not in ROLES:
            raise Mistake(f"there is no role {role}; the roles are {', '.join(ROLES)}")
        if role == "builder" and not agent:
            raise Mistake("nothing works without a builder; name another instead")
        edit.put(("agents", role), agent.model_dump(exclude_defaults=True) if agent else None)


def warnings_about(choices: Mapping[str, Agent | None], installed: Inventory) -> list[str]:
    """Warnings for whoever chose these agents. Raises Mistake for an agent that its runtime could not start."""
    warnings = []
    for role, agent in choices.items():
        if not agent or agent.command:
            continue
        if agent.runtime in installed.unreachable:
            warnings.append(f"{role}: {agent.ref.label} was not checked: {installed.unreachable[agent.runtime]}")
        elif found := next((each for each in installed.agents if each.runs(agent)), None):
            warnings += [f"{role}: {agent.ref.label}: {warning}" for warning in _warnings(agent, found.provider)]
        else:
            here = ", ".join(f"{each.runtime}:{each.provider.name}" for each in installed.agents) or "none"
            raise Mistake(f"{role}: there is no {agent.runtime}:{agent.provider} here; this machine has {here}")
    return warnings


def _warnings(agent: Agent, provider: Provider) -> list[str]:
    warnings = [provider.note] if provider.note else []
    if agent.model and provider.models and agent.model not in provider.models:
        warnings.append(f"it does not list the model {agent.model}")
    if agent.mode and provider.modes and agent.mode not in provider.modes:
        warnings.append(f"it does not list the mode {agent.mode}")
    if provider.unattended_mode is None:
        warnings.append("it has no unattended mode, so it will stop to ask approvers for permission")
    return warnings


async def _providers(runtime: Runtime, deadline: float) -> list[Provider] | str:
    try:
        return await asyncio.wait_for(runtime.providers(), deadline)
    except Exception as error:
        return mask(str(error)) or f"no answer within {deadline:g} s"
