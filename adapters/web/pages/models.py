"""`/models`: choosing among the agents that were found. A form carries only a name, never a command."""

import asyncio

from aiohttp import web

from adapters.web.pages.request import PageError, PageRequest
from bot.app import agents
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.model.settings import Agent
from bot.rules import authority

_RELOAD_TIMEOUT = 2
_POLL_INTERVAL = 0.05


async def show(request: PageRequest) -> web.Response:
    survey, current = await agents.inventory(request.bot), dict(request.settings.agents)
    return request.render(
        "models",
        survey=survey,
        roles=[(role, current[role], _choices(survey.agents, current[role])) for role in agents.ROLES],
        may_choose=authority.is_approver(request.settings, request.person),
    )


async def choose(request: PageRequest) -> web.Response:
    if not authority.is_approver(request.settings, request.person):
        raise PageError(403, "approvers_only")
    found, chosen = (await agents.inventory(request.bot)).agents, dict[str, Agent | None]()
    for role, current in request.settings.agents:
        if (name := request.field(role)) not in ("", "keep"):
            choices: dict[str, Agent | None] = {"none": None} if role != "builder" else {}
            if name not in (choices := choices | _choices(found, current)):
                raise PageError(400, "no_such_agent")
            chosen[role] = choices[name]
    path = request.settings.file
    assert path
    try:
        await asyncio.to_thread(agents.set_agents, path, chosen)
        saved = await asyncio.to_thread(load, path)
    except Mistake as mistake:
        raise PageError(409, "not_saved", cause=str(mistake)) from None
    # The next page is to show the choice in force, and the bot reads the file a moment after it changes.
    deadline = request.bot.now() + _RELOAD_TIMEOUT
    while request.bot.settings.agents != saved.agents and request.bot.now() < deadline:
        await asyncio.sleep(_POLL_INTERVAL)
    return request.redirect_with_notice("saved", "/models")


def _choices(found: list[agents.InstalledAgent], current: Agent | None) -> dict[str, Agent]:
    """Another model of the same provider keeps the mode that its owner set."""
    choices = {}
    for each in found:
        agent = current if current and not current.command and each.runs(current) else each.agent
        for model in ["", *each.provider.models] if each.is_usable else []:
            name = ":".join(filter(None, (each.runtime, each.provider.name, model)))
            choices[name] = agent.model_copy(update={"model": model})
    return choices
