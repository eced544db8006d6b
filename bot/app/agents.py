"""Which agents this machine has, picking some for the three roles, and writing a choice into the settings."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bot.app import plugins
from bot.app.config_edit import Edit
from bot.app.errors import Mistake
from bot.app.read_only import read_only_bot
from bot.app.settings import SettingsError, salvage
from bot.model.settings import Agent, Agents, Settings
from bot.ports.agents import Provider
from bot.ports.plugin import Host
from bot.support.secrets import mask

ROLES = tuple(Agents.model_fields)
ON_PATH = ("command", "acp")
"""The runtimes that find their agents on PATH, the preferred first. A daemon's agents are preferred to both."""
WHAT_TO_INSTALL = (
    "install one and log in: Claude Code (`npm install -g @anthropic-ai/claude-code`, `claude auth login`), "
    "Codex (`npm install -g @openai/codex`, `codex login`) or OpenCode (`npm install -g opencode-ai`, "
    "`opencode auth login`); or an ACP agent such as Qwen Code; or start Paseo"
)
_PREFERRED = ("claude", "codex", "opencode")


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
    calls = (asyncio.wait_for(runtime.providers(), deadline) for runtime in runtimes.values())
    found = Inventory([], {})
    for name, answer in zip(runtimes, await asyncio.gather(*calls, return_exceptions=True), strict=True):
        if isinstance(answer, BaseException):
            found.unreachable[name] = mask(str(answer)) or f"no answer within {deadline:g} s"
        else:
            found.agents.extend(InstalledAgent(name, provider) for provider in answer)
    return found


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


@dataclass(frozen=True, slots=True)
class Choice:
    agent: Agent | None
    why: str


def settings_without_agents(edit: Edit) -> Settings:
    """A fault among the agents does not count, since they are about to be chosen afresh."""
    settings, faults = salvage(edit.text, edit.path)
    if others := [fault for fault in faults if not fault.startswith("agents.")]:
        raise SettingsError(edit.path, others)
    return settings


async def find_agents(settings: Settings) -> Inventory:
    """Like `available_agents`, but it also asks Paseo when the settings use none of its agents."""
    return await available_agents(settings.model_copy(update={"agents": Agents()}))


async def available_agents(settings: Settings) -> Inventory:
    async with read_only_bot(settings) as bot:
        for manifest in plugins.wanted(settings):
            if manifest.runtime:
                bot.add(manifest)
        return await inventory(bot)


def choose(installed: Inventory, before: Agents) -> dict[str, Choice]:
    """By role; empty where no agent can work unattended."""
    candidates = [each for each in installed.agents if not why_not_automatic(each)]
    if not candidates:
        return {}
    builder, *others = sorted((each for each in candidates if _where(each) == _where(candidates[0])), key=_rank)

    def choice(found: InstalledAgent, was: Agent | None, why: str) -> Choice:
        # An agent that stays keeps its model, and a restricted mode is never widened unasked.
        return Choice(was if was and found.runs(was) else found.agent, f"{why}; {_state(found)}")

    choices = {"builder": choice(builder, before.builder, f"the first choice {_where(builder)}")}
    if others:
        choices["reviewer"] = choice(others[0], before.reviewer, "another vendor, so that the review is independent")
    else:
        choices["reviewer"] = choice(builder, before.reviewer, "it is the only vendor here, so it reviews its own work")
    if before.fallback and before.fallback.command:
        choices["fallback"] = Choice(before.fallback, "your own command stays")
    elif len(others) > 1:
        choices["fallback"] = choice(others[1], before.fallback, "a third choice")
    elif others:
        choices["fallback"] = choice(others[0], before.fallback, "there is no third vendor")
    else:
        choices["fallback"] = Choice(None, "it takes a second vendor")
    return choices


def why_not_automatic(found: InstalledAgent) -> str:
    """Why `configure --auto` does not pick this agent; empty if it may."""
    if not found.is_usable:
        return found.provider.note or "not logged in"
    if found.provider.unattended_mode is None:
        return (
            "it has no unattended mode; to use it all the same, run "
            f"`reqbot api set-agents --builder {found.runtime}:{found.provider.name}`"
        )
    return ""


def skipped(installed: Inventory) -> list[str]:
    return [
        *(f"{runtime} was passed over: {why}" for runtime, why in installed.unreachable.items()),
        *(
            f"{each.agent.ref.label} was passed over: {why}"
            for each in installed.agents
            if (why := why_not_automatic(each))
        ),
    ]


def describe(agent: Agent | None) -> str:
    if not agent:
        return "none"
    more = [f"{key} {value}" for key, value in (("model", agent.model), ("mode", agent.mode)) if value]
    return ", ".join([agent.ref.label, *more])


def _rank(found: InstalledAgent) -> tuple[bool, bool, int]:
    name = found.provider.name
    return not found.provider.logged_in, _is_spent(found), (*_PREFERRED, name).index(name)


def _is_spent(found: InstalledAgent) -> bool:
    return any(window.used >= 1 for window in found.provider.windows)


def _where(found: InstalledAgent) -> str:
    return "on PATH" if found.runtime in ON_PATH else f"on {found.runtime}"


def _state(found: InstalledAgent) -> str:
    login = "it is logged in" if found.provider.logged_in else "its login cannot be checked before its first turn"
    return f"{login}, but its quota is spent for now" if _is_spent(found) else login
