"""Routes each event to the rule that it concerns."""

from bot.model import addresses
from bot.model.agents import Usage
from bot.model.card_events import CardChanged, Clicked, Reacted, Said, Unsaid
from bot.model.drafts import DraftEvent
from bot.model.effects import FindLink, Receipt
from bot.model.events import Event
from bot.model.ledgers import Overlaps
from bot.model.links import Begin, Branched, HandOver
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
from bot.model.requirement import Hotfix, Line, PendingReply, Requirement, Step
from bot.model.schedule import AgentWorks, Granted, Held, Hold, MachineLost
from bot.rules.change import Change
from bot.rules.requirement import (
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
from bot.rules.requirement.context import Context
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
    ctx = Context(r, change, change.now, change.settings)
    text = opened.text if opened.title in opened.text else f"{opened.title}\n\n{opened.text}"
    ctx.count("opened")
    ctx.journal("opened", by=event.requester, origin=event.origin)
    ctx.add_line(Line(opened.at, opened.author, text, opened.card.id))
    conversation.hear(
        ctx, PendingReply(opened.card.id, event.requester, text, opened.at, True, files=opened.attachments)
    )
    change.do(Receipt(card=r.card, post=r.card.id))
    if opened.url:
        _learn_link(ctx, opened.url)
    else:
        change.do(FindLink(card=r.card, ticket=ctx.ticket()))
    progress.advance(ctx)
    return r


def apply(r: Requirement, event: Event, change: Change) -> None:
    ctx = Context(r, change, change.now, change.settings)
    match event:
        case Said():
            replies.hear(ctx, event)
        case Unsaid():
            consent.forget(ctx, event.id)
        case Reacted():
            replies.react(ctx, event)
        case Clicked():
            replies.click(ctx, event)
        case CardChanged():
            _card_changed(ctx, event)
        case Granted() | Held():
            seats.answered(ctx, event)
        case Outcome():
            _take_outcome(ctx, event)
        case DraftEvent():
            following.hear(ctx, event)
        case HandOver():
            commands.take_over(ctx, event)
        case Branched():
            pauses.branched(ctx, event)
        case Hotfix():
            pauses.hear_of_hotfix(ctx, event)
        case Overlaps():
            ctx.say("overlap", other=event.other, files=event.files)
        case MachineLost():
            _machine_lost(ctx, event)
    progress.advance(ctx)


def _take_outcome(ctx: Context, outcome: Outcome) -> None:
    r, step = ctx.r, turns.running(ctx.r, outcome.ticket)
    match outcome:
        case Posted():
            if not status.landed(ctx, outcome):
                asks.landed(ctx, outcome)
        case CardRead():
            consent.card_was_read(ctx, outcome)
        case LinkFound():
            _learn_link(ctx, outcome.url)
        case CardMade():
            ending.card_made(ctx, outcome)
        case OrderFiled():
            orders.filed(next((order for order in r.orders if order.key == outcome.ticket), None), outcome.order)
        case Inspected() if r.pause and r.pause.ticket == outcome.ticket:
            workers.note_evidence(r, outcome.evidence, outcome.order)
        case Inspected() if r.awaits(outcome.ticket):
            closeout.inspected(ctx, outcome)
        case TurnStarted() if step:
            turns.started(ctx, step, outcome)
        case TurnAsked() if step:
            turns.asked(ctx, step, outcome)
        case TurnFound() if step:
            ctx.recovered("reattach", step.name)
        case TurnEnded() if step:
            _turn_ended(ctx, step, outcome)
        case _ if r.errand and r.errand.ticket == outcome.ticket:
            delivery.returned(ctx, outcome)


def _turn_ended(ctx: Context, step: Step, ended: TurnEnded) -> None:
    r, exit, lane = ctx.r, ended.exit, turns.lane_of(step)
    assert step.turn
    ref, began_at, r.moved_at = step.turn.ref, step.turn.at, ctx.now
    if exit.how == "vanished":
        turns.dismiss_agent(ctx, step)
    else:
        step.last, step.turn = ref, None
        asks.withdraw(ctx, lambda ask: ask.lane == lane)
    if ended.replaced:
        orders.mark(ctx, r.order if lane == "work" else None, "PENDING")
        return
    _count_turn(ctx, step, exit.usage or Usage())
    if lane == "work":
        workers.note_evidence(r, ended.evidence, ended.order)
    r.default_targets |= ended.default_targets
    match exit.how:
        case "finished":
            works = AgentWorks(agent=ref.agent, machine_name=ref.machine_name, began_at=began_at)
            ctx.change.send(addresses.SCHEDULER, works)
            _take_result(ctx, step, ended)
        case "error":
            recovery.after_failure(ctx, step, recovery.cause_of(ctx, exit, ref), exit.error)
        case "vanished" if lane == "work":
            workers.vanished(ctx, step, ended)
        case "vanished":
            recovery.may_replace_vanished(ctx, step)
        case "cancelled":
            # A person stopped it in the runtime's own app, and would not want it started again behind their back.
            step.detail = exit.error or "the turn was cancelled outside reqbot"
            recovery.stop_step(ctx, step, "agent_error")


def _take_result(ctx: Context, step: Step, ended: TurnEnded) -> None:
    try:
        talk = answers.read_result(ctx, ended) if step is ctx.r.talk else None
        work = None if talk else workers.read_result(ctx, step, ended)
    except InvalidResult as fault:
        recovery.after_failure(ctx, step, "invalid_result", str(fault))
        return
    if ended.unwatched:
        ctx.recovered("reuse_result", step.name)
    if talk:
        answers.take(ctx, talk)
    elif work:
        workers.take(ctx, step, work)


def _count_turn(ctx: Context, step: Step, usage: Usage) -> None:
    for prefix in ("usage", "recovery_usage") if step.recovering not in (None, "extend_timeout") else ("usage",):
        ctx.count(f"{prefix}.turns")
        ctx.count(f"{prefix}.tokens", usage.input_tokens + usage.output_tokens)
        ctx.count(f"{prefix}.cost_usd", usage.cost_usd)


def _learn_link(ctx: Context, url: str) -> None:
    r = ctx.r
    r.url = url
    if r.origin:
        ctx.change.send(addresses.requirement(r.origin.id), Branched(id=r.id, url=url, urgent=r.urgent))


def _card_changed(ctx: Context, event: CardChanged) -> None:
    if event.confidential and not ctx.r.confidential:
        ctx.r.public_until = max((voice.last for voice in ctx.r.voices.values()), default=0)
    ctx.r.confidential = event.confidential
    if event.closed and not ctx.r.closed:
        pauses.card_closed(ctx)
    elif ctx.r.closed and not event.closed:
        pauses.card_reopened(ctx)


def _machine_lost(ctx: Context, event: MachineLost) -> None:
    r, seat = ctx.r, ctx.r.seats.get(event.lane)
    if event.lane == "talk" or not seats.is_pinned(r):
        turns.dismiss_agent(ctx, r.step(event.lane))
        r.errand = r.errand if event.lane == "talk" else None
        seats.release(ctx, event.lane)
    elif seat:
        seat.hold = Hold("machine")
        seats.say_machine_is_lost(ctx)
