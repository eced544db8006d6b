"""Carries out what the rules want done to worktrees and branches."""

from bot.engine.attempt import Attempt
from bot.model.effects import Check, CleanUp, Prepare, Push
from bot.model.events import Event
from bot.model.outcomes import Checked
from bot.support.secrets import mask


async def prepare(attempt: Attempt, effect: Prepare) -> list[Event]:
    return [await attempt.bot.port("vcs").prepare(effect.requirement, effect.checkout)]


async def check(attempt: Attempt, effect: Check) -> list[Event]:
    result = await attempt.bot.port("vcs").check(effect.requirement, effect.checkout)
    result.output = mask(result.output)
    return [Checked(result=result)]


async def push(attempt: Attempt, effect: Push) -> list[Event]:
    return [await attempt.bot.port("vcs").push(effect.requirement, effect.checkout)]


async def clean_up(attempt: Attempt, effect: CleanUp) -> list[Event]:
    vcs = attempt.bot.port("vcs")
    if effect.what == "talk":
        await vcs.remove_talk(effect.requirement)
    for checkout in effect.checkouts:
        await vcs.remove(effect.requirement, checkout)
    return []
