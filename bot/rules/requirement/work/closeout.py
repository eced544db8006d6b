"""`*done`: closing an order from evidence, when its worker did not."""

from bot.model.asks import Ask, StatusChange
from bot.model.cards import Person
from bot.model.order import Order, OrderStatus
from bot.model.outcomes import Inspected
from bot.model.results import WorkResult
from bot.model.stages import REVIEWS
from bot.model.work import Closeout
from bot.rules.requirement import stages
from bot.rules.requirement.agents import recovery, turns
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.work import orders, pauses, pipeline, workers
from bot.text.orders.report import gist

_STATUSES: dict[str, OrderStatus] = {
    "DONE": "DONE",
    "FIXED": "DONE",
    "PARTIAL": "PARTIAL",
    "BLOCKED": "BLOCKED",
    "FAILED": "FAILED",
}


def request(ctx: Context, argument: str, by: Person) -> None:
    id, _, word = " ".join(argument.split()).partition(" ")
    order, status = orders.find(ctx, id), _STATUSES.get(word.upper())
    known = [each.id for each in ctx.r.work.orders if each.id]
    if not id or (word and not status):
        ctx.say("command.usage.done", orders=known)
    elif not order:
        ctx.say("done.unknown", order=id, orders=known)
    elif order.status in ("PENDING", "URGENT") or order.started_at is None:
        ctx.say("done.pending", order=order.id)
    else:
        _inspect(ctx, Closeout(ctx.ticket(), order.key, status, by))


def confirmed(ctx: Context, ask: Ask, by: Person) -> None:
    assert isinstance(ask.about, StatusChange)
    _inspect(ctx, Closeout(ctx.ticket(), ask.about.key, ask.about.status, by, confirmed=True))


def inspected(ctx: Context, event: Inspected) -> None:
    r, closeout = ctx.r, ctx.r.work.closeout
    assert closeout
    r.work.closeout = None
    order = next(each for each in r.work.orders if each.key == closeout.order)
    is_current = order is r.work.order
    if is_current:
        workers.note_evidence(ctx, event.evidence, event.order)
    status = closeout.status or _shown_by_evidence(ctx, order, event)
    if not status or (status == "DONE" and is_current and order.step == "build" and not r.delivery.has_commits):
        ctx.say("done.undecided", order=order.id, evidence=event.evidence, no_commit=bool(status))
    elif order.status in orders.FINAL and status != order.status and not closeout.confirmed:
        about = StatusChange(order.key, order.id, order.status, status)
        asks.open(ctx, asks.new(ctx, "rewrite", None, to=[closeout.by], about=about))
    else:
        order.closing = workers.closing(r, order, f"*done ({closeout.by.name})", event.evidence)
        order.questions = order.questions or event.order.questions
        ctx.journal("closeout", order=order.id, status=status, by=closeout.by)
        ctx.say("done.closed", order=order.id, status=status, evidence=event.evidence)
        is_news = is_current and status != order.status
        if is_news:
            turns.stop(ctx, r.work.step)
        orders.mark(ctx, order, status)
        if is_news:
            _go_on(ctx, order, event.order.report)


def _inspect(ctx: Context, closeout: Closeout) -> None:
    r = ctx.r
    r.work.closeout = closeout
    orders.inspect(ctx, next(each for each in r.work.orders if each.key == closeout.order), closeout.ticket)


def _shown_by_evidence(ctx: Context, order: Order, event: Inspected) -> OrderStatus | None:
    r = ctx.r
    if order.questions:
        return "BLOCKED"
    if order.status in orders.FINAL:
        return order.status
    if reported := _STATUSES.get(event.order.reported_status):
        return reported
    if event.order.questions:
        return "BLOCKED"
    is_committed = r.work.step and order is r.work.order and workers.has_committed_all(r, r.work.step)
    return "DONE" if is_committed and event.order.report else None


def _go_on(ctx: Context, order: Order, report: str) -> None:
    step = ctx.r.work.step
    assert step
    asks.withdraw(ctx, lambda ask: ask.lane == "work")
    pauses.end(ctx)
    account = order.summary or gist(report) or order.id
    if order.status == "BLOCKED":
        pipeline.ask_requester(ctx, order.questions, account)
    elif order.status == "FAILED":
        recovery.stop(ctx, "work", "agent_error", step.name, account, [])
    elif step.name in REVIEWS:
        # Closing a review's order gives no verdict.
        stages.enter(ctx, step.name)
    else:
        # No result says that the worker saw its addenda, so the next builder gets them.
        notes = {each.text for each in order.addenda if each.kind == "note"}
        for instruction in ctx.r.work.undelivered_instructions:
            instruction.state = "waiting" if instruction.text in notes else instruction.state
        workers.close(ctx, step, order, WorkResult("done" if order.status == "DONE" else "partial", account))
