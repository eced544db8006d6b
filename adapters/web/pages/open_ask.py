"""What a requirement waits for, as one user is shown it."""

from dataclasses import dataclass

from adapters.web.pages.request import PageRequest
from bot.model.asks import Ask
from bot.model.cards import Button, Message, message
from bot.model.pictures import Picture
from bot.model.requirement import Line, Requirement
from bot.model.walkthroughs import delivery_pictures
from bot.rules import authority
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.thread import status

LATEST_LINES = 6


@dataclass(frozen=True, slots=True)
class OpenAsk:
    r: Requirement
    status: Message
    texts: list[Message]
    """The whole of the ask that a yes answers."""
    covered: list[Message]
    """Of the asks that wait behind it."""
    latest: list[Line]
    """What was said since, which may hold the question."""
    pictures: list[Picture]
    buttons: list[Button]
    is_own: bool
    """It waits for this user. Others may be allowed to answer too."""
    may_answer: bool
    may_command: bool
    is_busy: bool


def view(request: PageRequest, r: Requirement, thread: list[Line]) -> OpenAsk:
    settings, person, ask = request.settings, request.person, r.ask
    may_answer = bool(ask and authority.answers(settings, r, person, ask))
    return OpenAsk(
        r,
        status.line(r, request.bot.now()),
        texts=_texts(ask) if ask else [],
        covered=[text for each in r.approvals.asks[:-1] for text in _texts(each)],
        latest=_latest(r, thread[-LATEST_LINES:]),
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
