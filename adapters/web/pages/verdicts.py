"""Tells the user what the rules made of a reply or a tap. Journal entries and the bot's lines name their cause."""

import asyncio

from aiohttp import web

from adapters.web.pages import requirement, visibility
from adapters.web.pages.request import PageError, PageRequest
from bot.app import queries
from bot.model.cards import Message
from bot.model.requirement import Requirement
from bot.rules.requirement.thread import status

_VERDICT_TIMEOUT = 5
_POLL_INTERVAL = 0.03
_CONFIRMED = {"acceptance": "accepted", "cancel": "cancelled", "permission": "allowed", "release": "allowed"}


async def respond(request: PageRequest, id: str, cause: str, is_button: bool) -> web.Response:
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
    said = await _said(request, id, cause)
    if verdict or (is_button and not entries):
        raise PageError(409, "not_done", id=id, said=said)
    if "bot_command" in entries and not said:
        # It concerns alerts or maintenance, and the first page shows how those stand.
        return request.redirect_with_notice("sent", "/")
    if said or "command" in entries:
        return request.redirect_with_notice("answered", on=id, cause=cause)
    return request.redirect_with_notice("sent")


async def bots_answer(request: PageRequest) -> list[Message]:
    """For the page after a command: what the bot said to it, or else how the requirement now stands."""
    r = await visibility.requirement(request, request.http.query.get("on", ""))
    return await _said(request, r.id, request.http.query.get("cause", "")) or [status.line(r, request.bot.now())]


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


async def _said(request: PageRequest, id: str, cause: str) -> list[Message]:
    return [each.message for each in await queries.thread(request.store, id) if each.message and each.cause == cause]
