"""`*done`: closing an order from evidence, when its worker did not."""

from typing import cast

from bot.model.agents import WorkResult
from bot.model.asks import Ask
from bot.model.cards import Person
from bot.model.order import Order, OrderStatus
from bot.model.outcomes import Inspected
from bot.model.requirement import Closeout
from bot.rules.life import asks, ending, orders, pipeline, recovery, turns, workers
from bot.rules.life.case import Case
from bot.text.orders.report import gist
from bot.text.results import REVIEWS

_STATUSES: dict[str, OrderStatus] = {
    "DONE": "DONE",
    "FIXED": "DONE",
    "PARTIAL": "PARTIAL",
    "BLOCKED": "BLOCKED",
    "FAILED": "FAILED",
}


def request(case: Case, argument: str, by: Person) -> None:
    id, _, word = " ".join(argument.split()).partition(" ")
    order, status = orders.find(case, id), _STATUSES.get(word.upper())
    if not id or (word and not status):
        case.say("command.usage.done", orders=[each.id for each in case.r.orders if each.id])
    elif not order:
        case.say("done.unknown", order=id, orders=[each.id for each in case.r.orders if each.id])
    elif order.status in ("PENDING", "URGENT") or order.started_at is None:
        case.say("done.pending", order=order.id)
    else:
        _inspect(case, Closeout(case.ticket(), order.key, status, by))


def confirmed(case: Case, ask: Ask, by: Person) -> None:
    _inspect(
        case, Closeout(case.ticket(), ask.about["key"], cast(OrderStatus, ask.about["status"]), by, confirmed=True)
    )


def inspected(case: Case, event: Inspected) -> None:
    r, closeout = case.r, case.r.closeout
    assert closeout
    r.closeout = None
    order = next(each for each in r.orders if each.key == closeout.order)
    is_current = order is r.order
    if is_current:
        workers.note_evidence(r, event.evidence, event.order)
    status = closeout.status or _shown_by_evidence(case, order, event)
    if not status or (status == "DONE" and is_current and order.step == "build" and not workers.has_commits(r)):
        case.say("done.undecided", order=order.id, evidence=event.evidence, no_commit=bool(status))
    elif order.status in orders.FINAL and status != order.status and not closeout.confirmed:
        about = {"key": order.key, "order": order.id, "was": order.status, "status": status}
        asks.open(case, Ask("rewrite", None, [closeout.by], case.now, about=about))
    else:
        order.closing = workers.closing(r, order, f"*done ({closeout.by.name})", event.evidence)
        order.questions = order.questions or event.order.questions
        case.journal("closeout", order=order.id, status=status, by=closeout.by)
        case.say("done.closed", order=order.id, status=status, evidence=event.evidence)
        is_news = is_current and status != order.status
        if is_news:
            turns.stop(case, r.work)
        orders.mark(case, order, status)
        if is_news:
            _go_on(case, order, event.order.report)


def _inspect(case: Case, closeout: Closeout) -> None:
    r = case.r
    r.closeout = closeout
    orders.inspect(case, next(each for each in r.orders if each.key == closeout.order), closeout.ticket)


def _shown_by_evidence(case: Case, order: Order, event: Inspected) -> OrderStatus | None:
    r = case.r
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


def _go_on(case: Case, order: Order, report: str) -> None:
    step = case.r.work
    assert step
    asks.withdraw(case, lambda ask: ask.lane == "work")
    ending.end_pause(case)
    account = order.summary or gist(report) or order.id
    if order.status == "BLOCKED":
        pipeline.ask_requester(case, order.questions, account)
    elif order.status == "FAILED":
        recovery.stop(case, "work", "agent_error", step.name, account, [])
    elif step.name in REVIEWS:
        # Closing a review's order gives no verdict.
        pipeline.begin(case, step.name)
    else:
        # No result says that the worker saw its addenda, so the next builder gets them.
        notes = {each.text for each in order.addenda if each.kind == "note"}
        for instruction in case.r.instructions:
            instruction.carried &= instruction.text not in notes
        workers.close(case, step, order, WorkResult("done" if order.status == "DONE" else "partial", account))
