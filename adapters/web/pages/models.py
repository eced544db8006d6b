"""`/models`: choosing among the agents that were found. A form carries only a name, never a command."""

import asyncio

from aiohttp import web

from adapters.web.pages.visit import Refusal, Visit
from bot.app import agents
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.model.settings import Agent
from bot.rules import authority

_TAKEN_UP_WITHIN = 2
_LOOK_EVERY = 0.05


async def show(visit: Visit) -> web.Response:
    seen, current = await agents.survey(visit.bot), dict(visit.settings.agents)
    return visit.render(
        "models",
        survey=seen,
        roles=[(role, current[role], _choices(seen.found, current[role])) for role in agents.ROLES],
        may_choose=authority.is_approver(visit.settings, visit.person),
    )


async def choose(visit: Visit) -> web.Response:
    if not authority.is_approver(visit.settings, visit.person):
        raise Refusal(403, "approvers_only")
    found, chosen = await agents.discover(visit.bot), dict[str, Agent | None]()
    for role, current in visit.settings.agents:
        if (name := visit.field(role)) not in ("", "keep"):
            choices: dict[str, Agent | None] = {"none": None} if role != "builder" else {}
            if name not in (choices := choices | _choices(found, current)):
                raise Refusal(400, "no_such_agent")
            chosen[role] = choices[name]
    path = visit.settings.file
    assert path
    try:
        await asyncio.to_thread(agents.set_agents, path, chosen)
        saved = await asyncio.to_thread(load, path)
    except Mistake as mistake:
        raise Refusal(409, "not_saved", cause=str(mistake)) from None
    # The next page is to show the choice in force, and the bot reads the file a moment after it changes.
    deadline = visit.bot.now() + _TAKEN_UP_WITHIN
    while visit.bot.settings.agents != saved.agents and visit.bot.now() < deadline:
        await asyncio.sleep(_LOOK_EVERY)
    return visit.done("saved", "/models")


def _choices(found: list[agents.Found], current: Agent | None) -> dict[str, Agent]:
    """Another model of the same provider keeps the mode that its owner set."""
    choices = {}
    for each in found:
        agent = current if current and not current.command and each.runs(current) else each.agent
        for model in ["", *each.provider.models] if each.is_usable else []:
            name = ":".join(filter(None, (each.runtime, each.provider.name, model)))
            choices[name] = agent.model_copy(update={"model": model})
    return choices
