"""Routes each event to the rule that it concerns."""

from bot.model import addresses
from bot.model.aggregates import Overlaps
from bot.model.asks import Approvals
from bot.model.card_events import CardChanged, Clicked, Reacted, Said, Unsaid
from bot.model.drafts import DraftEvent
from bot.model.effects import FindLink
from bot.model.events import Event
from bot.model.links import Begin, HandOver, RemoteCommand
from bot.model.outcomes import (
    CardMade,
    CardRead,
    Inspected,
    LinkFound,
    OrderFiled,
    Outcome,
    Posted,
    ReportRead,
    TurnAsked,
    TurnEnded,
    TurnFound,
    TurnStarted,
)
from bot.model.relations import Branched, Hotfix, PartCancelled, PartNews, PartTerms, Relations
from bot.model.requirement import Requirement
from bot.model.schedule import Granted, Held, MachineLost, Preempted, PreemptionOver, TitleChanged
from bot.model.work import Step
from bot.rules.change import Change
from bot.rules.requirement import ending
from bot.rules.requirement.advance import advance
from bot.rules.requirement.agents import recovery, slots, spending, turns
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import results
from bot.rules.requirement.delivery import checkouts, follow_ups, git_jobs, takeover
from bot.rules.requirement.relations import linked_cards, parts
from bot.rules.requirement.thread import commands, remote_commands, replies, status
from bot.rules.requirement.work import closeout, orders, pauses, pipeline, urgency, workers
from bot.text.cards import title_of
from bot.text.results import InvalidResult


def begin(event: Begin, change: Change) -> Requirement:
    opened = event.opened
    r = Requirement(
        id=event.id,
        token=change.random_token(),
        title=title_of(opened.title or opened.text) or event.id,
        card=opened.card,
        requester=event.requester,
        created_at=change.now,
        phase="waiting" if event.origin and event.origin.part else "clarify",
        confidential=opened.confidential,
        approvals=Approvals(read_until=opened.at),
        relations=Relations(event.origin),
    )
    ctx = Context(r, change, change.now, change.settings)
    ctx.count("opened")
    ctx.journal("opened", by=event.requester, origin=event.origin)
    replies.handle_card(ctx, opened)
    if opened.url:
        linked_cards.learn_url(ctx, opened.url)
    else:
        change.do(FindLink(card=r.card, ticket=ctx.ticket()))
    advance(ctx)
    return r


def apply(r: Requirement, event: Event, change: Change) -> None:
    ctx = Context(r, change, change.now, change.settings, cause=event.id if isinstance(event, Said | Clicked) else "")
    title = ctx.public_title
    match event:
        case Said():
            replies.handle(ctx, event)
            if ctx.only_looked:
                return
        case Unsaid():
            replies.erase(ctx, event.id)
        case Reacted():
            replies.react(ctx, event)
        case Clicked():
            replies.click(ctx, event)
        case CardChanged():
            replies.card_changed(ctx, event)
        case Granted() | Held():
            slots.answered(ctx, event)
        case Outcome():
            _take_outcome(ctx, event)
        case DraftEvent():
            follow_ups.handle(ctx, event)
        case HandOver():
            commands.hand_over(ctx, event)
        case Branched():
            pauses.wait_for_urgent(ctx, event)
            linked_cards.announce(ctx, event)
        case Hotfix() if r.work.pause and r.work.pause.for_urgent == event.id:
            linked_cards.note_hotfix(ctx, event)
            if event.ended and not r.closed:
                pauses.resume(ctx)
        case Preempted():
            urgency.make_room(ctx, event)
        case PreemptionOver() if r.work.pause and r.work.pause.preempted:
            pauses.resume(ctx)
        case RemoteCommand():
            remote_commands.run(ctx, event)
        case Overlaps():
            linked_cards.note_overlap(ctx, event)
        case PartNews():
            parts.update_part(ctx, event)
        case PartTerms():
            parts.take_terms(ctx, event)
        case PartCancelled() if not r.finished:
            ending.finish(ctx, "cancelled", "end.cancelled", by=event.by)
        case MachineLost():
            _machine_lost(ctx, event)
    if ctx.public_title != title:
        for address in (addresses.SCHEDULER, addresses.OVERDUE):
            change.send(address, TitleChanged(requirement=r.id, title=ctx.public_title))
    advance(ctx)


def _take_outcome(ctx: Context, outcome: Outcome) -> None:
    r, step = ctx.r, ctx.r.step_running(outcome.ticket)
    match outcome:
        case Posted():
            if not status.note_posted(ctx, outcome):
                asks.note_posted(ctx, outcome)
        case CardRead():
            consent.card_was_read(ctx, outcome)
        case LinkFound():
            linked_cards.learn_url(ctx, outcome.url)
        case CardMade():
            linked_cards.card_made(ctx, outcome)
        case OrderFiled():
            orders.filed(next((order for order in r.work.orders if order.key == outcome.ticket), None), outcome.order)
        case Inspected() if r.work.pause and r.work.pause.ticket == outcome.ticket:
            workers.note_evidence(ctx, outcome.evidence, outcome.order)
            pauses.worker_has_stopped(ctx)
        case ReportRead():
            status.answer(ctx, outcome)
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
        case TurnEnded() if not outcome.replaced:
            spending.record(ctx, outcome.exit.usage)  # it was stopped, and only its cost still matters
        case _ if r.delivery.git_job and r.delivery.git_job.ticket == outcome.ticket:
            git_jobs.handle_outcome(ctx, outcome)


def _turn_ended(ctx: Context, step: Step, ended: TurnEnded) -> None:
    exit, is_work = ended.exit, step.lane == "work"
    turn = turns.ended(ctx, step, ended)
    if ended.replaced:
        orders.mark(ctx, ctx.r.work.order if is_work else None, "PENDING")
        return
    spending.record(ctx, exit.usage, recovering=step.recovering not in (None, "extend_timeout"))
    if is_work:
        workers.note_evidence(ctx, ended.evidence, ended.order)
    linked_cards.note_default_targets(ctx, ended.default_targets)
    match exit.how:
        case "finished":
            _take_result(ctx, step, ended)
        case "error":
            recovery.after_failure(ctx, step, recovery.cause_of(ctx, exit, turn), exit.error)
        case "vanished" if is_work:
            workers.vanished(ctx, step, ended)
        case "vanished":
            recovery.may_replace_vanished(ctx, step)
        case "cancelled":
            # A person stopped it in the runtime's own app, and would not want it started again behind their back.
            step.detail = exit.error or "the turn was cancelled outside reqbot"
            recovery.stop_step(ctx, step, "agent_error")


def _take_result(ctx: Context, step: Step, ended: TurnEnded) -> None:
    try:
        talk = results.read(ctx, ended) if step.lane == "talk" else None
        work = None if talk else workers.read_result(ctx, step, ended)
    except InvalidResult as fault:
        recovery.after_failure(ctx, step, "invalid_result", str(fault))
        return
    if ended.unwatched:
        ctx.recovered("reuse_result", step.name)
    if ended.refused_pictures:
        ctx.journal("pictures_refused", reasons=ended.refused_pictures)
        ctx.note("pictures_refused", count=len(ended.refused_pictures))
    if talk:
        results.take(ctx, talk, ended)
    elif work and not (work.action == "takeover" and takeover.begin_as_asked(ctx, step, work)):
        pipeline.note_pictures(ctx, step, ended)
        workers.take(ctx, step, work)


def _machine_lost(ctx: Context, event: MachineLost) -> None:
    if event.lane == "work" and slots.is_pinned(ctx.r):
        slots.wait_for_machine(ctx)
        return
    turns.release_agent(ctx, ctx.r.step(event.lane))
    if event.lane == "work":
        checkouts.drop_git_job(ctx)
    slots.release(ctx, event.lane)
