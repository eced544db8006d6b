"""`*done`: closing an order from evidence, when its worker did not."""

from typing import cast

from bot.model.agents import WorkResult
from bot.model.asks import Ask
from bot.model.cards import Person
from bot.model.order import Order, OrderStatus
from bot.model.outcomes import Inspected
from bot.model.requirement import Closeout
from bot.rules.requirement import asks, ending, orders, pipeline, recovery, turns, workers
from bot.rules.requirement.context import Context
from bot.text.orders.report import gist
from bot.text.results import REVIEWS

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
    if not id or (word and not status):
        ctx.say("command.usage.done", orders=[each.id for each in ctx.r.orders if each.id])
    elif not order:
        ctx.say("done.unknown", order=id, orders=[each.id for each in ctx.r.orders if each.id])
    elif order.status in ("PENDING", "URGENT") or order.started_at is None:
        ctx.say("done.pending", order=order.id)
    else:
        _inspect(ctx, Closeout(ctx.ticket(), order.key, status, by))


def confirmed(ctx: Context, ask: Ask, by: Person) -> None:
    _inspect(ctx, Closeout(ctx.ticket(), ask.about["key"], cast(OrderStatus, ask.about["status"]), by, confirmed=True))


def inspected(ctx: Context, event: Inspected) -> None:
    r, closeout = ctx.r, ctx.r.closeout
    assert closeout
    r.closeout = None
    order = next(each for each in r.orders if each.key == closeout.order)
    is_current = order is r.order
    if is_current:
        workers.note_evidence(r, event.evidence, event.order)
    status = closeout.status or _shown_by_evidence(ctx, order, event)
    if not status or (status == "DONE" and is_current and order.step == "build" and not workers.has_commits(r)):
        ctx.say("done.undecided", order=order.id, evidence=event.evidence, no_commit=bool(status))
    elif order.status in orders.FINAL and status != order.status and not closeout.confirmed:
        about = {"key": order.key, "order": order.id, "was": order.status, "status": status}
        asks.open(ctx, Ask("rewrite", None, [closeout.by], ctx.now, about=about))
    else:
        order.closing = workers.closing(r, order, f"*done ({closeout.by.name})", event.evidence)
        order.questions = order.questions or event.order.questions
        ctx.journal("closeout", order=order.id, status=status, by=closeout.by)
        ctx.say("done.closed", order=order.id, status=status, evidence=event.evidence)
        is_news = is_current and status != order.status
        if is_news:
            turns.stop(ctx, r.work)
        orders.mark(ctx, order, status)
        if is_news:
            _go_on(ctx, order, event.order.report)


def _inspect(ctx: Context, closeout: Closeout) -> None:
    r = ctx.r
    r.closeout = closeout
    orders.inspect(ctx, next(each for each in r.orders if each.key == closeout.order), closeout.ticket)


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
    is_committed = r.work and order is r.order and workers.has_progress(r, r.work) and not workers.has_uncommitted(r)
    return "DONE" if order.step in orders.WRITES_CODE and is_committed and event.order.report else None


def _go_on(ctx: Context, order: Order, report: str) -> None:
    step = ctx.r.work
    assert step
    asks.withdraw(ctx, lambda ask: ask.lane == "work")
    ending.end_pause(ctx)
    account = order.summary or gist(report) or order.id
    if order.status == "BLOCKED":
        pipeline.ask_requester(ctx, order.questions, account)
    elif order.status == "FAILED":
        recovery.stop(ctx, "work", "agent_error", step.name, account, [])
    elif step.name in REVIEWS:
        # Closing a review's order gives no verdict.
        pipeline.begin(ctx, step.name)
    else:
        # No result says that the worker saw its addenda, so the next builder gets them.
        notes = {each.text for each in order.addenda if each.kind == "note"}
        for instruction in ctx.r.instructions:
            instruction.carried &= instruction.text not in notes
        workers.close(ctx, step, order, WorkResult("done" if order.status == "DONE" else "partial", account))
