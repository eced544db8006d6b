"""The forms. Each adds the event that the same act in chat would, and the rules decide the rest."""

import asyncio
from contextlib import suppress

from aiohttp import web
from msgspec.structs import replace

from adapters.web.pages import open_ask, visibility
from adapters.web.pages.request import PageError, PageRequest, number, redirect
from adapters.web.sessions import digest
from bot.app import acts, queries
from bot.app.errors import Mistake
from bot.model import limits
from bot.model.alerts import Acknowledge, Silence
from bot.model.requirement import Requirement
from bot.rules import alerts, authority, global_commands
from bot.text.replies import read_reply

_VERDICT_TIMEOUT = 3
_POLL_INTERVAL = 0.02


async def open_card(request: PageRequest) -> web.Response:
    repo, repos = request.field("repo"), await visibility.repositories(request)
    if repo not in repos and (repo or not request.is_staff):
        raise PageError(403, "repository")
    try:
        opened = acts.new_card(request.settings, request.person, request.field("text"), repo, request.bot.now())
    except Mistake:
        raise PageError(400, "text", limit=limits.CARD_CHARACTERS) from None
    opened.card = replace(opened.card, id=_event_id(request) or opened.card.id)
    await request.bot.submit(opened)
    if not (made := await request.bot.requirement_of(opened.card)):
        raise PageError(400, "no_card")
    return request.redirect_with_notice("opened", f"/r/{made.id}")


async def reply(request: PageRequest) -> web.Response:
    r, saw = await visibility.requirement(request), number(request.field("serial")) or 0
    try:
        said = acts.reply(r, request.person, request.field("text"), saw, request.bot.now())
    except Mistake:
        raise PageError(400, "text", limit=limits.REPLY_CHARACTERS) from None
    said.id = _event_id(request) or said.id
    reading = read_reply(said.text, request.settings.words)
    # Chat answers these outside the stored thread, where the console would never show it.
    match reading.command.name if reading.command else "":
        case "status":
            return redirect(f"/r/{r.id}")
        case "queue":
            return redirect("/board#queue")
        case "help":
            return request.render("help", help=global_commands.help_message(staff=request.is_staff))
    is_yes = reading.kind == "consent" or reading.acceptance
    if is_yes and r.ask and r.ask.serial != saw and not await request.store.seen([said.once]):
        raise _outdated(r)
    await request.bot.submit(said)
    return await _outcome(request, r, said.id, saw) if is_yes else request.redirect_with_notice("sent")


async def answer(request: PageRequest) -> web.Response:
    r, serial = await visibility.requirement(request), number(request.field("serial"))
    if serial is None:
        raise PageError(400, "bad_form")
    if not r.ask or r.ask.serial != serial:
        raise _outdated(r)
    if not (button := next((each for each in open_ask.offered(r.ask) if each.action == request.field("action")), None)):
        raise PageError(400, "bad_form")
    if not authority.answers(request.settings, r, request.person, r.ask):
        raise PageError(403, "not_yours", id=r.id)
    click = acts.click(r, request.person, button.action, serial, request.bot.now())
    await request.bot.submit(click)
    if button.action in ("deny", "retry"):
        return request.redirect_with_notice("received")
    return await _outcome(request, r, click.id, serial)


async def answer_alert(request: PageRequest) -> web.Response:
    which, seconds = request.params["id"], number(request.field("seconds"))
    if not request.is_staff:
        raise PageError(403, "staff_only")
    if not alerts.matching(await queries.board(request.store), which):
        raise PageError(409, "alert_gone")
    if request.field("action") == "ack":
        await request.bot.submit(Acknowledge(by=request.person, which=which))
        return request.redirect_with_notice("acknowledged")
    if seconds is None:
        raise PageError(400, "bad_form")
    await request.bot.submit(Silence(by=request.person, which=which, seconds=seconds))
    return request.redirect_with_notice("silenced" if seconds else "unsilenced")


def _event_id(request: PageRequest) -> str:
    """The same for one form sent twice, so that a double tap or a reload acts once."""
    if not request.field("after"):
        return ""
    return digest(request.person.key, request.http.path, *map(request.field, ("after", "serial", "repo", "text")))[:16]


async def _outcome(request: PageRequest, before: Requirement, consent: str, serial: int) -> web.Response:
    """A yes counts only once the card has been read, so the page says "confirmed" only when the record does."""
    r = before
    with suppress(TimeoutError):
        async with asyncio.timeout(_VERDICT_TIMEOUT):
            while True:
                r = await queries.requirement(request.store, r.id)
                if all(each.id != consent for each in r.approvals.consents) or r.conversation.is_busy:
                    break
                await asyncio.sleep(_POLL_INTERVAL)
    fresh = r.approvals.confirmations[len(before.approvals.confirmations) :]
    if any(authority.is_same(request.settings, request.person, each.by) for each in fresh):
        return request.redirect_with_notice("confirmed")
    if before.ask and before.ask.serial == serial and r.ask and r.ask.serial != serial:
        raise _outdated(r)
    return request.redirect_with_notice("received")


def _outdated(r: Requirement) -> PageError:
    return PageError(409, "outdated" if r.ask else "settled", id=r.id)
