"""Carries out what the rules want done to worktrees and branches."""

from bot.engine import housekeeping
from bot.engine.attempt import Attempt
from bot.model.effects import Check, CleanUp, Prepare, Push
from bot.model.events import Event
from bot.model.outcomes import Checked


async def prepare(attempt: Attempt, effect: Prepare) -> list[Event]:
    if effect.early:
        attempt.bot.vcs.prepare_early(effect.requirement, effect.checkout)
        return []
    return [await attempt.bot.vcs.prepare(effect.requirement, effect.checkout)]


async def check(attempt: Attempt, effect: Check) -> list[Event]:
    return [Checked(result=await attempt.bot.vcs.check(effect.requirement, effect.checkout))]


async def push(attempt: Attempt, effect: Push) -> list[Event]:
    return [await attempt.bot.vcs.push(effect.requirement, effect.checkout)]


async def clean_up(attempt: Attempt, effect: CleanUp) -> list[Event]:
    vcs = attempt.bot.vcs
    if effect.what == "talk":
        await vcs.remove_talk(effect.requirement)
    for checkout in effect.checkouts:
        await vcs.remove(effect.requirement, checkout)
    await housekeeping.prune_finished(attempt.bot, effect.machine, effect.requirement)
    return []
