"""A work order's turns: starting one, and what its end means for the order."""

from bot.model.checkouts import Evidence
from bot.model.order import Closing, Order, OrderFile
from bot.model.outcomes import TurnEnded
from bot.model.requirement import Requirement
from bot.model.results import WorkResult
from bot.model.schedule import Granted
from bot.model.stages import REVIEWS, WRITES_CODE
from bot.model.work import Step
from bot.rules.requirement import prompts
from bot.rules.requirement.agents import recovery, turns
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.work import orders, pipeline
from bot.text.criteria import criteria
from bot.text.orders.report import gist
from bot.text.results import InvalidResult, read_work_result


def start(ctx: Context, step: Step, grant: Granted) -> None:
    order = orders.start(ctx, step, prompts.order_brief)
    turns.start(ctx, step, grant, prompts.worker(ctx, step, order), order=order, pictures=prompts.pictures(ctx.r, step))


def note_evidence(ctx: Context, evidence: list[Evidence], file: OrderFile | None) -> None:
    """Only a builder's commits are ever delivered: what a reviewer leaves on the branch has not been reviewed."""
    work = ctx.r.work
    orders.filed(work.order, file)
    if work.step and work.step.name in WRITES_CODE:
        checkouts.note_evidence(ctx, evidence)


def read_result(ctx: Context, step: Step, ended: TurnEnded) -> WorkResult:
    if ended.fault:
        raise InvalidResult(ended.fault)
    result = read_work_result(ended.result, step.name)
    if step.name == "build" and result.status == "done" and not ctx.r.delivery.has_commits:
        raise InvalidResult("`build` is not done without a commit on the branch")
    unmerged = [ref for each in ctx.r.checkouts if each.unmerged and each.evidence for ref in each.evidence.unmerged]
    if unmerged and step.name in WRITES_CODE and result.status in ("done", "partial"):
        raise InvalidResult(f"{', '.join(unmerged)} has not been merged into the branch; merge it, and commit")
    count = len(criteria(ctx.r.summary.text))
    if count and any(each.criterion > count for each in result.walkthroughs or ()):
        raise InvalidResult(f"`criterion` in `walkthroughs` is a number from 1 to {count}, as in the requirement")
    order = ctx.r.work.order
    if order and result.status == "done" and _missed_notes(order, result) and _was_told(step, order):
        raise InvalidResult(f"`addenda_read` is {result.addenda_read}, but the order has {step.notes_demanded}")
    return result


def take(ctx: Context, step: Step, result: WorkResult) -> None:
    order = ctx.r.work.order
    assert order
    order.summary = result.summary
    ctx.journal(
        "result", step=step.name, order=order.id, status=result.status, verdict=result.verdict, summary=result.summary
    )
    _tell_how_renew_was_read(ctx, order, result)
    if result.status == "failed":
        recovery.after_failure(ctx, step, "agent_error", result.summary)
    elif result.business_questions and step.name not in REVIEWS:
        order.questions = result.business_questions
        orders.mark(ctx, order, "BLOCKED")
        pipeline.count_self_answers(ctx, step, result.business_questions)
        pipeline.ask_requester(ctx, result.business_questions, result.summary, with_pictures=bool(result.pictures))
    elif result.status != "blocked" and _missed_notes(order, result) and not _was_told(step, order):
        step.why, step.notes_demanded = "addenda", order.count("note")
        orders.mark(ctx, order, "PENDING")
    else:
        close(ctx, step, order, result)


def close(ctx: Context, step: Step, order: Order, result: WorkResult) -> None:
    """Ends the order. A partial one is continued in a new order, if that was not tried before."""
    is_partial = result.status == "partial"
    if is_partial and recovery.try_remedy(ctx, step, "partial", result.summary):
        orders.mark(ctx, order, "PARTIAL")
        continue_in_new_order(ctx, step, order)
    elif step.name == "build" and not ctx.r.delivery.has_commits:
        recovery.after_failure(ctx, step, "agent_error", f"nothing is committed: {result.summary}")
    else:
        orders.mark(ctx, order, "PARTIAL" if is_partial else "DONE")
        ctx.r.work.resumed &= step.name not in WRITES_CODE
        pipeline.go_on(ctx, step, result)


def continue_in_new_order(ctx: Context, step: Step, order: Order) -> None:
    turns.release_agent(ctx, step)
    step.order, step.why, step.detail, step.notes_demanded = "", "carry_on", "", 0
    left = [order.report] if order.summary in order.report else [order.summary, order.report]
    step.task.continues, step.task.left = order.id, "\n\n".join(left).strip()


def vanished(ctx: Context, step: Step, ended: TurnEnded) -> None:
    """The worker's process is gone, so its result file, report and commits decide what is left to do."""
    r, order = ctx.r, ctx.r.work.order
    assert order
    if result := _finished_anyway(ctx, step, ended):
        ctx.recovered("reuse_result", step.name, "the worker vanished after finishing")
        order.closing = closing(r, order, "vanished", ended.evidence)
        take(ctx, step, result)
    elif recovery.may_replace_vanished(ctx, step):
        orders.mark(ctx, order, "INTERRUPTED")
        if order.report or r.delivery.has_uncommitted or _has_new_commits(r, step):
            continue_in_new_order(ctx, step, order)
        else:
            orders.mark(ctx, order, "PENDING")


def closing(r: Requirement, order: Order, reason: str, evidence: list[Evidence]) -> Closing:
    """A check from before a builder's order says nothing of what that order wrote."""
    is_unchecked = order is r.work.order and order.step in WRITES_CODE
    return Closing(reason, evidence, {each.repo: None if is_unchecked else each.check for each in r.checkouts})


def has_committed_all(r: Requirement, step: Step) -> bool:
    """A builder has made commits in this step, and left nothing uncommitted."""
    return step.name in WRITES_CODE and _has_new_commits(r, step) and not r.delivery.has_uncommitted


def _has_new_commits(r: Requirement, step: Step) -> bool:
    return any(each.head != step.heads.get(each.repo) for each in r.checkouts)


def _missed_notes(order: Order, result: WorkResult) -> bool:
    return result.addenda_read < order.count("note")


def _was_told(step: Step, order: Order) -> bool:
    """The worker has had a turn just for reading the notes that the order now has."""
    return step.notes_demanded == order.count("note")


def _finished_anyway(ctx: Context, step: Step, ended: TurnEnded) -> WorkResult | None:
    try:
        return read_result(ctx, step, ended)
    except InvalidResult:
        if step.why in ("addenda", "renew"):
            return None  # the report's word is from before what it was sent on for
        if not ctx.settings.recovery.watchdog:
            return None  # weighing the evidence is then left to `*done`
        says_done = ended.order and ended.order.reported_status in ("DONE", "FIXED")
        is_done = says_done and has_committed_all(ctx.r, step)
        return WorkResult("done", gist(ended.order.report)) if ended.order and is_done else None


def _tell_how_renew_was_read(ctx: Context, order: Order, result: WorkResult) -> None:
    latest = order.latest_renew
    if latest and not latest.understood:
        latest.understood = result.understood or result.summary
        ctx.note("order.understood", understood=latest.understood)
