"""The forms. Each submits the event that the same act in chat would, and tells the user what the rules made of it.

The outcome is found by the event's id, which journal entries and the bot's lines carry as their `cause`.
"""

import asyncio
from typing import get_args

from aiohttp import web
from msgspec.structs import replace

from adapters.web.pages import pictures, requirement
from adapters.web.pages.request import PageError, PageRequest, number
from adapters.web.sessions import digest
from bot.app import acts, queries
from bot.app.errors import Mistake
from bot.model import limits
from bot.model.alerts import Acknowledge, Silence
from bot.model.cards import Action, Attachment, Message
from bot.model.requirement import Requirement
from bot.rules import alerts, global_commands
from bot.rules.requirement.thread import status
from bot.text.commands import read_command

_VERDICT_TIMEOUT = 5
_POLL_INTERVAL = 0.03
_CONFIRMED = {"acceptance": "accepted", "cancel": "cancelled", "permission": "allowed", "release": "allowed"}


async def open_card(request: PageRequest) -> web.Response:
    repo, repos = request.field("repo"), await request.repositories()
    if repo not in repos and (repo or not request.is_staff):
        raise PageError(403, "repository")
    try:
        opened = acts.new_card(request.settings, request.person, request.field("text"), repo, request.bot.now())
    except Mistake:
        raise PageError(400, "text", limit=limits.CARD_CHARACTERS) from None
    opened.attachments = await pictures.store_uploads(request)
    opened.card = replace(opened.card, id=_event_id(request, opened.attachments) or opened.card.id)
    await request.bot.submit(opened)
    if not (made := await request.bot.requirement_of(opened.card)):
        raise PageError(400, "no_card")
    return request.redirect_with_notice("opened", f"/r/{made.id}")


async def reply(request: PageRequest) -> web.Response:
    button, saw = request.field("command"), number(request.field("serial")) or 0
    text = f"*{button}" if button else request.field("text")
    command = read_command(text)
    r = await request.requirement(command.target if command else "")
    # Chat answers these outside the stored thread, where the console would never show it.
    match command.name if command else "":
        case "status":
            return request.redirect_with_notice("", f"/r/{r.id}")
        case "queue":
            return request.redirect_with_notice("", "/board", fragment="queue")
        case "digest" if request.is_staff:
            return request.redirect_with_notice("", "/stats?digest=1")
        case "help":
            help = global_commands.help_message(staff=request.is_staff)
            return request.render("help", help=help, received=request.field("nonce"))
    try:
        said = acts.reply(r, request.person, text, saw, request.bot.now())
    except Mistake:
        raise PageError(400, "text", limit=limits.REPLY_CHARACTERS) from None
    said.attachments, said.only_if_current = await pictures.store_uploads(request), True
    said.id = _event_id(request, said.attachments) or said.id
    await request.bot.submit(said)
    return await _respond(request, r.id, said.id, is_button=bool(button))


async def answer(request: PageRequest) -> web.Response:
    r, serial = await request.requirement(), number(request.field("serial"))
    action = next((each for each in get_args(Action) if each == request.field("action")), None)
    if serial is None or not action:
        raise PageError(400, "bad_form")
    click = acts.click(r, request.person, action, serial, request.bot.now())
    click.id = _event_id(request, []) or click.id
    await request.bot.submit(click)
    return await _respond(request, r.id, click.id, is_button=True)


async def answer_alert(request: PageRequest) -> web.Response:
    which, seconds = request.params["id"], number(request.field("seconds"))
    if not request.is_staff:
        raise PageError(403, "staff_only")
    if not alerts.matching(await queries.alerts(request.store), which):
        raise PageError(409, "alert_gone")
    if request.field("action") == "ack":
        await request.bot.submit(Acknowledge(by=request.person, which=which))
        return request.redirect_with_notice("acknowledged")
    if seconds is None:
        raise PageError(400, "bad_form")
    await request.bot.submit(Silence(by=request.person, which=which, seconds=seconds))
    return request.redirect_with_notice("silenced" if seconds else "unsilenced")


def _event_id(request: PageRequest, attachments: list[Attachment]) -> str:
    """The same for one form sent twice, so that a double tap or a reload acts once."""
    fields = [
        *map(request.field, ("nonce", "serial", "action", "command", "repo", "text")),
        *(each.ref for each in attachments),
    ]
    return digest(request.person.key, request.http.path, *fields)[:16] if request.field("nonce") else ""


async def _respond(request: PageRequest, id: str, cause: str, is_button: bool) -> web.Response:
    r = await _wait_for_verdict(request, id, cause)
    if _is_pending(r, cause):
        return request.redirect_with_notice("pending")
    entries = {each.kind: each.detail for each in await queries.journal(request.store, id) if each.cause == cause}
    verdict = entries.get("consent", {}).get("verdict")
    if "confirmation" in entries:
        return request.redirect_with_notice(
            _CONFIRMED.get(entries["confirmation"]["confirmation"]["kind"], "confirmed")
        )
    if verdict == "feedback":
        return request.redirect_with_notice("not_a_confirmation")
    if "outdated" in entries and not r.finished:
        return await requirement.show(request, handed_back=request.field("text"))
    if "outdated" in entries or verdict == "nothing":
        raise PageError(409, "settled", id=id, said=[status.line(r, request.bot.now())])
    if verdict in ("stale", "not_yours"):
        raise PageError(409 if verdict == "stale" else 403, verdict, id=id)
    if "refusal" in entries or "retry" in entries:
        return request.redirect_with_notice("denied" if "refusal" in entries else "retried")
    said = await _replies_to(request, id, cause)
    if verdict or (is_button and not entries):
        raise PageError(409, "not_done", id=id, said=said)
    if "bot_command" in entries and not said:
        # It concerns alerts or maintenance, and the first page shows how those stand.
        return request.redirect_with_notice("sent", "/")
    if said or "command" in entries:
        return request.redirect_with_notice("answered", on=id, cause=cause)
    return request.redirect_with_notice("sent")


async def answer_to_command(request: PageRequest) -> list[Message]:
    """For the page after a command: what the bot said to it, or else the requirement's status line."""
    r = await request.requirement(request.http.query.get("on", ""))
    return await _replies_to(request, r.id, request.http.query.get("cause", "")) or [status.line(r, request.bot.now())]


async def _wait_for_verdict(request: PageRequest, id: str, cause: str) -> Requirement:
    """A yes is judged only once the card has been read, and after any turn of the conversation that is running."""
    deadline = request.bot.now() + _VERDICT_TIMEOUT
    while True:
        r = await queries.requirement(request.store, id)
        if not _is_pending(r, cause) or r.conversation.is_busy or request.bot.now() > deadline:
            return r
        await asyncio.sleep(_POLL_INTERVAL)


def _is_pending(r: Requirement, cause: str) -> bool:
    return any(each.id == cause for each in r.approvals.consents)


async def _replies_to(request: PageRequest, id: str, cause: str) -> list[Message]:
    return [each.message for each in await queries.thread(request.store, id) if each.message and each.cause == cause]
