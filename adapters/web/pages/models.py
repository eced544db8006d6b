"""`/models`: chooses among the agents that were found. Its form carries only names, never a command."""

import asyncio
import re
from dataclasses import dataclass

from aiohttp import web

from adapters.web.pages.request import PageError, PageRequest
from bot.app import agents
from bot.app.agents import InstalledAgent
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.model.settings import Agent
from bot.rules import authority

_INVENTORY_TIMEOUT = 4
_RELOAD_TIMEOUT = 2
_POLL_INTERVAL = 0.05
_MODEL_NAME = re.compile(r"(\w[\w.:/@+=\[\]-]{0,199})?", re.ASCII)
"""It becomes a program's argument, so it must not look like an option."""


@dataclass(frozen=True, slots=True)
class Choice:
    """A provider in one of its modes. They are picked together, so that the user always sees the mode."""

    installed: InstalledAgent
    mode: str

    @property
    def name(self) -> str:
        return ":".join(filter(None, (self.installed.runtime, self.installed.provider.name, self.mode)))

    def is_current(self, agent: Agent | None) -> bool:
        return bool(agent and not agent.command and self.installed.runs(agent) and agent.mode == self.mode)

    @property
    def never_asks(self) -> bool:
        return self.mode == self.installed.provider.unattended_mode


async def show(request: PageRequest) -> web.Response:
    inventory = await agents.inventory(request.bot, deadline=_INVENTORY_TIMEOUT)
    return request.render(
        "models",
        inventory=inventory,
        roles=dict(request.settings.agents),
        choices=_choices(inventory.agents),
        may_choose=authority.is_approver(request.settings, request.person),
    )


async def choose(request: PageRequest) -> web.Response:
    if not authority.is_approver(request.settings, request.person):
        raise PageError(403, "approvers_only")
    choices = _choices((await agents.inventory(request.bot, deadline=_INVENTORY_TIMEOUT)).agents)
    chosen = {role: _chosen(request, role, current, choices) for role, current in request.settings.agents}
    changed = {role: agent for role, agent in chosen.items() if agent != getattr(request.settings.agents, role)}
    path = request.settings.file
    assert path
    try:
        await asyncio.to_thread(agents.set_agents, path, changed)
        saved = await asyncio.to_thread(load, path)
    except Mistake as mistake:
        raise PageError(409, "not_saved", cause=str(mistake)) from None
    # The next page is to show the choice in force, and the bot reads the file a moment after it changes.
    deadline = request.bot.now() + _RELOAD_TIMEOUT
    while request.bot.settings.agents != saved.agents and request.bot.now() < deadline:
        await asyncio.sleep(_POLL_INTERVAL)
    return request.redirect_with_notice("saved", "/models")


def _choices(installed: list[InstalledAgent]) -> list[Choice]:
    return [
        Choice(each, mode)
        for each in installed
        if each.is_usable
        for mode in dict.fromkeys([*each.provider.modes, each.provider.unattended_mode or ""])
    ]


def _chosen(request: PageRequest, role: str, current: Agent | None, choices: list[Choice]) -> Agent | None:
    """A field that the user did not change keeps its current value, even if someone else has changed that since."""
    name, agent = request.field(role) or "keep", current
    if name == "none" and role != "builder":
        return None
    if name != "keep":
        if not (choice := next((each for each in choices if each.name == name), None)):
            raise PageError(400, "no_such_agent")
        if not current or current.command or not choice.installed.runs(current):
            # Another provider takes over the model only if it has one of that name.
            is_listed = current and current.model in choice.installed.provider.models
            agent = choice.installed.agent.model_copy(update={"model": current.model} if current and is_listed else {})
        assert agent
        agent = agent.model_copy(update={"mode": choice.mode})
    model = request.field(f"{role}_model").strip()
    if model == request.field(f"{role}_model_shown"):
        return agent
    agent = agent or request.settings.agents.by_role.get(role)
    if not agent or not agent.provider:
        raise PageError(400, "model_without_provider")
    if not _MODEL_NAME.fullmatch(model):
        raise PageError(400, "model_name")
    return agent.model_copy(update={"model": model})
