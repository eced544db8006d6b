"""What waits for a person: the first page, `/`, with the longest wait first, and one requirement's open ask."""

from dataclasses import dataclass

from aiohttp import web

from adapters.web.pages.request import PageRequest
from bot.app import queries
from bot.model import tags
from bot.model.asks import Ask
from bot.model.cards import Button, Message, message
from bot.model.pictures import Picture
from bot.model.requirement import Line, Requirement
from bot.model.walkthroughs import delivery_pictures
from bot.rules import authority
from bot.rules.alerts import open_alerts
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.thread import status

_PER_PAGE = 20
_LATEST_LINES = 6


async def show(request: PageRequest) -> web.Response:
    store, everyones = request.store, request.visible_part(tags.WAITING)
    # No ask names the operator, who has no account but may answer any.
    own = everyones if request.is_operator else tags.waiting_for(request.settings.identity(request.person))
    own_count, total, stored = await store.count([own, everyones, tags.ALL])
    # Answering the last ask of the last page must not lead to an empty page.
    page = max(1, min(request.page_number, -(-total // _PER_PAGE)))
    end = page * _PER_PAGE
    listed = [*await queries.overviews(store, own, limit=end), *await queries.overviews(store, everyones, limit=end)]
    ids = dict.fromkeys(each.id for each in listed)
    waits = []
    for id in list(ids)[end - _PER_PAGE : end]:
        r = await queries.requirement(store, id)
        if (r.ask or r.work.pause) and request.can_see(r):
            latest = await queries.thread(store, id, max(0, r.thread.lines - _LATEST_LINES))
            waits.append(open_ask(request, r, latest))
    problems = open_alerts(await queries.alerts(store)) if request.is_staff else []
    return request.render(
        "waiting",
        waits=waits,
        own_count=own_count,
        others_count=max(0, total - own_count),
        is_maintenance=(await queries.schedule(store)).maintenance,
        is_new=not stored,
        problems=[each for each in problems if not each.hidden],
        page=page,
        has_more=total > end,
    )


@dataclass(frozen=True, slots=True)
class OpenAsk:
    r: Requirement
    status: Message
    texts: list[Message]
    """The ask's full text, so that the user sees all that a yes would confirm."""
    covered: list[Message]
    """The texts of the asks that wait behind this one."""
    latest: list[Line]
    """What was said since, which may hold the question."""
    pictures: list[Picture]
    buttons: list[Button]
    is_own: bool
    """It waits for this user. Others may be allowed to answer too."""
    may_answer: bool
    may_command: bool
    is_busy: bool


def open_ask(request: PageRequest, r: Requirement, thread: list[Line]) -> OpenAsk:
    settings, person, ask = request.settings, request.person, r.ask
    may_answer = bool(ask and authority.answers(settings, r, person, ask))
    return OpenAsk(
        r,
        status.line(r, request.bot.now()),
        texts=_texts(ask) if ask else [],
        covered=[text for each in r.approvals.asks[:-1] for text in _texts(each)],
        latest=_latest(r, thread[-_LATEST_LINES:]),
        pictures=_pictures(r),
        buttons=asks.buttons(ask) if ask and may_answer and not r.closed else [],
        is_own=any(authority.is_same(settings, person, each) for each in r.awaited),
        may_answer=may_answer,
        may_command=authority.commands(settings, r, person) and not r.finished and not r.closed,
        is_busy=r.conversation.is_busy,
    )


def _texts(ask: Ask) -> list[Message]:
    texts = [ask.body] if ask.body else []
    if ask.questions:
        texts.append(message("questions", questions=ask.questions))
    if not texts and ask.posts and ask.kind != "business":
        texts.append(ask.posts[0].message)
    return texts


def _latest(r: Requirement, lines: list[Line]) -> list[Line]:
    if not (ask := r.ask):
        return lines if r.conversation.open_question else []
    later = lines[max(0, len(lines) - (r.thread.lines - ask.line - 1)) :]
    return [Line(ask.since, message=ask.lead), *later] if ask.lead else later


def _pictures(r: Requirement) -> list[Picture]:
    match r.ask and r.ask.kind:
        case "plan":
            return r.work.plan.pictures
        case "acceptance":
            return delivery_pictures([replay for row in r.delivery.evidence for replay in row.replays])
    return []
