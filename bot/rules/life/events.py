"""Routes each event to the rule that it concerns."""

from bot.model import addresses
from bot.model.agents import Usage
from bot.model.card_events import CardChanged, Clicked, Reacted, Said, Unsaid
from bot.model.drafts import DraftEvent
from bot.model.effects import FindLink, Receipt
from bot.model.events import Event
from bot.model.ledgers import Overlaps
from bot.model.links import Begin, Branched, TakeOver
from bot.model.outcomes import (
    CardMade,
    CardRead,
    Inspected,
    LinkFound,
    OrderFiled,
    Outcome,
    Posted,
    TurnAsked,
    TurnEnded,
    TurnFound,
    TurnStarted,
)
from bot.model.requirement import Heard, Hotfix, Line, Requirement, Step
from bot.model.schedule import AgentWorks, Granted, Held, Hold, MachineLost
from bot.rules.change import Change
from bot.rules.life import (
    answers,
    asks,
    closeout,
    commands,
    consent,
    conversation,
    delivery,
    ending,
    following,
    orders,
    pauses,
    progress,
    recovery,
    replies,
    seats,
    status,
    turns,
    workers,
)
from bot.rules.life.case import Case
from bot.text.cards import title_of
from bot.text.results import InvalidResult


def begin(event: Begin, change: Change) -> Requirement:
    opened = event.opened
    r = Requirement(
        id=event.id,
        salt=event.salt,
        title=title_of(opened.title or opened.text) or event.id,
        card=opened.card,
        requester=event.requester,
        created_at=change.now,
        confidential=opened.confidential,
        origin=event.origin,
        read_until=opened.at,
    )
    case = Case(r, change, change.now, change.settings)
    text = opened.text if opened.title in opened.text else f"{opened.title}\n\n{opened.text}"
    case.count("opened")
    case.journal("opened", by=event.requester, origin=event.origin)
    case.add_line(Line(opened.at, opened.author, text, opened.card.id))
    conversation.hear(case, Heard(opened.card.id, event.requester, text, opened.at, True, files=opened.attachments))
    change.do(Receipt(card=r.card, post=r.card.id))
    if opened.url:
        _learn_link(case, opened.url)
    else:
        change.do(FindLink(card=r.card, ticket=case.ticket()))
    progress.advance(case)
    return r


def apply(r: Requirement, event: Event, change: Change) -> None:
    case = Case(r, change, change.now, change.settings)
    match event:
        case Said():
            replies.hear(case, event)
        case Unsaid():
            consent.forget(case, event.id)
        case Reacted():
            replies.react(case, event)
        case Clicked():
            replies.click(case, event)
        case CardChanged():
            _card_changed(case, event)
        case Granted() | Held():
            seats.answered(case, event)
        case Outcome():
            _take_outcome(case, event)
        case DraftEvent():
            following.hear(case, event)
        case TakeOver():
            commands.take_over(case, event)
        case Branched():
            pauses.branched(case, event)
        case Hotfix():
            pauses.hear_of_hotfix(case, event)
        case Overlaps():
            case.say("overlap", other=event.other, files=event.files)
        case MachineLost():
            _machine_lost(case, event)
    progress.advance(case)


def _take_outcome(case: Case, outcome: Outcome) -> None:
    r, step = case.r, turns.running(case.r, outcome.ticket)
    match outcome:
        case Posted():
            if not status.landed(case, outcome):
                asks.landed(case, outcome)
        case CardRead():
            consent.card_was_read(case, outcome)
        case LinkFound():
            _learn_link(case, outcome.url)
        case CardMade():
            ending.card_made(case, outcome)
        case OrderFiled():
            orders.filed(next((order for order in r.orders if order.key == outcome.ticket), None), outcome.order)
        case Inspected() if r.pause and r.pause.ticket == outcome.ticket:
            workers.note_evidence(r, outcome.evidence, outcome.order)
        case Inspected() if r.awaits(outcome.ticket):
            closeout.inspected(case, outcome)
        case TurnStarted() if step:
            turns.started(case, step, outcome)
        case TurnAsked() if step:
            turns.asked(case, step, outcome)
        case TurnFound() if step:
            case.recovered("reattach", step.name)
        case TurnEnded() if step:
            _turn_ended(case, step, outcome)
        case _ if r.errand and r.errand.ticket == outcome.ticket:
            delivery.returned(case, outcome)


def _turn_ended(case: Case, step: Step, ended: TurnEnded) -> None:
    r, exit, lane = case.r, ended.exit, turns.lane_of(step)
    assert step.turn
    ref, began_at, r.moved_at = step.turn.ref, step.turn.at, case.now
    if exit.how == "vanished":
        turns.dismiss_agent(case, step)
    else:
        step.last, step.turn = ref, None
        asks.withdraw(case, lambda ask: ask.lane == lane)
    if ended.replaced:
        orders.mark(case, r.order if lane == "work" else None, "PENDING")
        return
    _count_turn(case, step, exit.usage or Usage())
    if lane == "work":
        workers.note_evidence(r, ended.evidence, ended.order)
    r.default_targets |= ended.default_targets
    match exit.how:
        case "finished":
            works = AgentWorks(agent=ref.agent, machine_name=ref.machine_name, began_at=began_at)
            case.change.send(addresses.SCHEDULER, works)
            _take_result(case, step, ended)
        case "error":
            recovery.after_failure(case, step, recovery.cause_of(case, exit, ref), exit.error)
        case "vanished" if lane == "work":
            workers.vanished(case, step, ended)
        case "vanished":
            recovery.may_replace_vanished(case, step)
        case "cancelled":
            # A person stopped it in the runtime's own app, and would not want it started again behind their back.
            step.detail = exit.error or "the turn was cancelled outside reqbot"
            recovery.stop_step(case, step, "agent_error")


def _take_result(case: Case, step: Step, ended: TurnEnded) -> None:
    try:
        talk = answers.read_result(case, ended) if step is case.r.talk else None
        work = None if talk else workers.read_result(case, step, ended)
    except InvalidResult as fault:
        recovery.after_failure(case, step, "invalid_result", str(fault))
        return
    if ended.unwatched:
        case.recovered("reuse_result", step.name)
    if talk:
        answers.take(case, talk)
    elif work:
        workers.take(case, step, work)


def _count_turn(case: Case, step: Step, usage: Usage) -> None:
    for prefix in ("usage", "recovery_usage") if step.recovering not in (None, "extend_timeout") else ("usage",):
        case.count(f"{prefix}.turns")
        case.count(f"{prefix}.tokens", usage.input_tokens + usage.output_tokens)
        case.count(f"{prefix}.cost_usd", usage.cost_usd)


def _learn_link(case: Case, url: str) -> None:
    r = case.r
    r.url = url
    if r.origin:
        case.change.send(addresses.requirement(r.origin.id), Branched(id=r.id, url=url, urgent=r.urgent))


def _card_changed(case: Case, event: CardChanged) -> None:
    if event.confidential and not case.r.confidential:
        case.r.public_until = max((voice.last for voice in case.r.voices.values()), default=0)
    case.r.confidential = event.confidential
    if event.closed and not case.r.closed:
        pauses.card_closed(case)
    elif case.r.closed and not event.closed:
        pauses.card_reopened(case)


def _machine_lost(case: Case, event: MachineLost) -> None:
    r, seat = case.r, case.r.seats.get(event.lane)
    if event.lane == "talk" or not seats.is_pinned(r):
        turns.dismiss_agent(case, r.step(event.lane))
        r.errand = r.errand if event.lane == "talk" else None
        seats.release(case, event.lane)
    elif seat:
        seat.hold = Hold("machine")
        seats.say_machine_is_lost(case)
