"""Carries out what the rules want done to worktrees, orders and drafts."""

from contextlib import suppress

from bot.engine.attempt import Attempt
from bot.engine.briefing import sync_order
from bot.model.effects import Check, CleanUp, GitEffect, Inspect, OpenDraft, Prepare, Push, SyncOrder, TellDraft
from bot.model.events import Event
from bot.model.outcomes import Checked, Drafted, Inspected, OrderFiled
from bot.ports.errors import Gone
from bot.ports.forge import Draft
from bot.support.rendering import render
from bot.support.secrets import mask


async def prepare(attempt: Attempt, effect: Prepare) -> list[Event]:
    return [await attempt.bot.port("vcs").prepare(effect.requirement, effect.checkout)]


async def check(attempt: Attempt, effect: Check) -> list[Event]:
    result = await attempt.bot.port("vcs").check(effect.requirement, effect.checkout)
    result.output = mask(result.output)
    return [Checked(result=result)]


async def push(attempt: Attempt, effect: Push) -> list[Event]:
    return [await attempt.bot.port("vcs").push(effect.requirement, effect.checkout)]


async def open_draft(attempt: Attempt, effect: OpenDraft) -> list[Event]:
    bot, checkout = attempt.bot, effect.checkout
    forge = bot.forge(checkout.repo)
    description = render(bot.settings, effect.description, forge.service if forge else "")
    draft = _draft(effect, title=mask(effect.title), description=description, card_url=effect.card_url)
    if checkout.draft_state:
        drafted = Drafted(url=checkout.draft_url, state=checkout.draft_state, followed=checkout.followed)
    else:
        drafted = await bot.port("drafts").open(draft, forge, attempt.again)
    if forge and drafted.opened and drafted.state == "opened":
        with suppress(Gone):
            await forge.describe(draft)
    return [drafted]


async def tell_draft(attempt: Attempt, effect: TellDraft) -> list[Event]:
    bot = attempt.bot
    if forge := bot.forge(effect.checkout.repo):
        words = render(bot.settings, effect.message, forge.service)
        with suppress(Gone):
            await forge.comment(_draft(effect), words, effect.discussion, attempt.job.id, attempt.again)
    return []


async def write_order(attempt: Attempt, effect: SyncOrder) -> list[Event]:
    return [OrderFiled(order=await sync_order(attempt.bot, effect.order))]


async def inspect(attempt: Attempt, effect: Inspect) -> list[Event]:
    bot = attempt.bot
    evidence = [await bot.port("vcs").inspect(effect.requirement, each, effect.urgent) for each in effect.checkouts]
    return [Inspected(evidence=evidence, order=await bot.port("orders").read(effect.order))]


async def clean_up(attempt: Attempt, effect: CleanUp) -> list[Event]:
    vcs = attempt.bot.port("vcs")
    if effect.what == "talk":
        await vcs.remove_talk(effect.requirement)
    for checkout in effect.checkouts:
        await vcs.remove(effect.requirement, checkout)
    return []


def _draft(effect: GitEffect, **words: str) -> Draft:
    checkout = effect.checkout
    return Draft(effect.requirement, checkout.repo, checkout.branch, checkout.target, checkout.draft_url, **words)
