"""Opens drafts, writes on them and reads them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from bot.engine.attempt import Attempt
from bot.engine.host import Bot
from bot.model.effects import GitEffect, OpenDraft, ReadDraft, TellDraft
from bot.model.events import Event
from bot.model.outcomes import Drafted, DraftRead
from bot.ports.errors import Gone
from bot.ports.forge import Draft, Forge
from bot.support import forge_text
from bot.support.rendering import render
from bot.support.secrets import mask
from bot.support.uploads import upload_all


async def open_draft(attempt: Attempt, effect: OpenDraft) -> list[Event]:
    bot, checkout = attempt.bot, effect.checkout
    forge = bot.forge(checkout.repo)
    description = render(bot.settings, effect.description, forge.service if forge else "")
    requirement = await bot.requirement(effect.requirement)
    confidential = bool(requirement and requirement.confidential)
    if effect.pictures:
        description = await _with_pictures(attempt.bot, None if confidential else forge, effect, description)
    if not confidential:
        template = await bot.vcs.read_file(checkout.repo, checkout.target, forge_text.TEMPLATE_PATHS)
        description = forge_text.with_template(description, mask(template))
    draft = replace(
        _draft(effect),
        title=mask(effect.title),
        description=description,
        card_url=effect.card_url,
        confidential=confidential,
    )
    if checkout.draft_state:
        drafted = Drafted(url=checkout.draft_url, state=checkout.draft_state, followed=checkout.followed)
    else:
        drafted = await bot.drafts.open(draft, forge, attempt.again)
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


async def read_draft(attempt: Attempt, effect: ReadDraft) -> list[Event]:
    if forge := attempt.bot.forge(effect.checkout.repo):
        await forge.read(_draft(effect))
    return [DraftRead()]


async def _with_pictures(bot: Bot, forge: Forge | None, effect: OpenDraft, description: str) -> str:
    """Pictures that cannot be shown in the draft are left to the console."""
    repo, shown = effect.checkout.repo, []
    if forge:
        place = f"{forge.service}/{await forge.project_id(repo)}"
        shown = (await upload_all(bot.store, place, effect.pictures, partial(forge.upload, repo))).done
    if len(shown) < len(effect.pictures):
        link = await bot.console.link(effect.requirement) if bot.console else ""
        description += "\n\n" + bot.text("card_pictures.missing" if shown else "card_pictures.elsewhere", link=link)
    return forge_text.with_pictures(description, [replace(each, caption=mask(each.caption)) for each in shown])


def _draft(effect: GitEffect) -> Draft:
    checkout = effect.checkout
    known = checkout.repo, checkout.branch, checkout.target, checkout.draft_url
    return Draft(effect.requirement, *known, token=checkout.token, pushed=checkout.pushed)
