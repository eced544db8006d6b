"""The forms. Each adds the event that the same act in chat would, and the rules decide the rest."""

import asyncio
from contextlib import suppress

from aiohttp import web
from msgspec.structs import replace

from adapters.web.logins import digest
from adapters.web.pages import asking, sight
from adapters.web.pages.visit import Refusal, Visit, number, redirect
from bot.app import acts, queries
from bot.app.errors import Mistake
from bot.model import limits
from bot.model.alerts import Acknowledge, Silence
from bot.model.cards import message
from bot.model.requirement import Requirement
from bot.rules import alerts, authority, outside
from bot.rules.requirement import conversation

_SETTLED_WITHIN = 3
_LOOK_EVERY = 0.02


async def open_card(visit: Visit) -> web.Response:
    repo, repos = visit.field("repo"), await sight.repositories(visit)
    if repo not in repos and (repo or not visit.is_staff):
        raise Refusal(403, "repository")
    try:
        opened = acts.new_card(visit.settings, visit.person, visit.field("text"), repo, visit.bot.now())
    except Mistake:
        raise Refusal(400, "text", limit=limits.CARD_CHARACTERS) from None
    opened.card = replace(opened.card, id=_event_id(visit) or opened.card.id)
    await visit.bot.submit(opened)
    if not (made := await visit.bot.requirement_of(opened.card)):
        raise Refusal(400, "no_card")
    return visit.done("opened", f"/r/{made.id}")


async def reply(visit: Visit) -> web.Response:
    r, saw = await sight.requirement(visit), number(visit.field("serial")) or 0
    try:
        said = acts.reply(r, visit.person, visit.field("text"), saw, visit.bot.now())
    except Mistake:
        raise Refusal(400, "text", limit=limits.REPLY_CHARACTERS) from None
    said.id = _event_id(visit) or said.id
    reading = outside.read(visit.settings, said.text)
    # Chat answers these outside the stored thread, where the console would never show it.
    match reading.command.name if reading.command else "":
        case "status":
            return redirect(f"/r/{r.id}")
        case "queue":
            return redirect("/board#queue")
        case "help":
            return visit.render("help", help=message("command.help", staff=visit.is_staff))
    is_yes = reading.kind == "consent" or reading.acceptance
    if is_yes and r.ask and r.ask.serial != saw and not await visit.store.seen([said.once]):
        raise _outdated(r)
    await visit.bot.submit(said)
    return await _outcome(visit, r, said.id, saw) if is_yes else visit.done("sent")


async def answer(visit: Visit) -> web.Response:
    r, serial = await sight.requirement(visit), number(visit.field("serial"))
    if serial is None:
        raise Refusal(400, "bad_form")
    if not r.ask or r.ask.serial != serial:
        raise _outdated(r)
    if not (button := next((each for each in asking.offered(r.ask) if each.action == visit.field("action")), None)):
        raise Refusal(400, "bad_form")
    if not authority.answers(visit.settings, r, visit.person, r.ask):
        raise Refusal(403, "not_yours", id=r.id)
    click = acts.click(r, visit.person, button.action, serial, visit.bot.now())
    await visit.bot.submit(click)
    if button.action in ("deny", "retry"):
        return visit.done("received")
    return await _outcome(visit, r, click.id, serial)


async def answer_alert(visit: Visit) -> web.Response:
    which, seconds = visit.request.match_info["id"], number(visit.field("seconds"))
    if not visit.is_staff:
        raise Refusal(403, "staff_only")
    if not alerts.matching(await queries.board(visit.store), which):
        raise Refusal(409, "alert_gone")
    if visit.field("action") == "ack":
        await visit.bot.submit(Acknowledge(by=visit.person, which=which))
        return visit.done("acknowledged")
    if seconds is None:
        raise Refusal(400, "bad_form")
    await visit.bot.submit(Silence(by=visit.person, which=which, seconds=seconds))
    return visit.done("silenced" if seconds else "unsilenced")


def _event_id(visit: Visit) -> str:
    """The same for one form sent twice, so that a double tap or a reload acts once."""
    if not visit.field("after"):
        return ""
    return digest(visit.person.key, visit.request.path, *map(visit.field, ("after", "serial", "repo", "text")))[:16]


async def _outcome(visit: Visit, before: Requirement, consent: str, serial: int) -> web.Response:
    """A yes counts only once the card has been read, so the page says "confirmed" only when the record does."""
    r = before
    with suppress(TimeoutError):
        async with asyncio.timeout(_SETTLED_WITHIN):
            while True:
                r = await queries.requirement(visit.store, r.id)
                if all(each.id != consent for each in r.consents) or conversation.is_busy(r):
                    break
                await asyncio.sleep(_LOOK_EVERY)
    fresh = r.confirmations[len(before.confirmations) :]
    if any(authority.is_same(visit.settings, visit.person, each.by) for each in fresh):
        return visit.done("confirmed")
    if before.ask and before.ask.serial == serial and r.ask and r.ask.serial != serial:
        raise _outdated(r)
    return visit.done("received")


def _outdated(r: Requirement) -> Refusal:
    return Refusal(409, "outdated" if r.ask else "settled", id=r.id)
