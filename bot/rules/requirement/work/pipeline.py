"""What each worker's result means, from the confirmed summary to the reviewed commit."""

from collections.abc import Callable

from bot.model.agents import Question, StepName
from bot.model.results import WorkResult
from bot.model.stages import STAGES
from bot.model.work import Plan, Step, Task
from bot.rules.requirement import stages
from bot.rules.requirement.agents import slots, turns
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import orders

_PLAN_REVISIONS = 2
_FIXES = {"quick": 1, "standard": 3}


def start_work(ctx: Context) -> None:
    r = ctx.r
    checkouts.match_summary(ctx)
    r.work.plan, r.work.built = Plan(version=r.work.plan.version, ui_change=r.summary.ui_change), ""
    fresh_rounds(ctx)
    stages.enter(ctx, STAGES["clarify"].next[r.summary.profile])


def build(ctx: Context, outcome: str) -> None:
    work = ctx.r.work
    work.rounds, work.self_answered = 0, False
    stages.advance(ctx, outcome, Task(findings=work.plan.doubts))


def fresh_rounds(ctx: Context) -> None:
    ctx.r.work.rounds, ctx.r.work.self_answered = 0, False
    checkouts.fetch_again(ctx)


def go_on(ctx: Context, step: Step, result: WorkResult) -> None:
    """After a step that is done, or as done as it will get."""
    if STAGES[step.name].role == "builder":
        ctx.r.work.unfinished = result.summary if result.status == "partial" else ""
        count_self_answers(ctx, step, [])
        orders.add_files(ctx, result.affects_files)
    AGENT_STAGES[step.name](ctx, step, result)


def drop_step(ctx: Context) -> None:
    """Stop the worker and forget the step. What is in the worktree stays."""
    work = ctx.r.work
    turns.dismiss_agent(ctx, work.step)
    if work.order and work.order.status not in ("DONE", "PARTIAL", "FAILED"):
        orders.abandon(ctx, work.order)
    work.step = work.closeout = None
    checkouts.drop_git_job(ctx)
    asks.clear_shelf(ctx)
    slots.release(ctx, "work")


def move_to_another_machine(ctx: Context) -> None:
    """The work goes on from what was pushed. The old machine drops its worker when it is back."""
    r, work = ctx.r, ctx.r.work
    drop_step(ctx)
    asks.withdraw(ctx, lambda ask: ask.lane == "work")
    slots.leave_machine(ctx)
    checkouts.forget_worktrees(ctx)
    for instruction in work.undelivered_instructions:
        instruction.state = "waiting"
    if r.delivery.count:
        stages.enter(ctx, "fix", Task(follow_up=True))
    elif work.plan.text and STAGES[r.phase].column != "plan":
        fresh_rounds(ctx)
        stages.enter(ctx, "build", Task(findings=work.plan.doubts))
    else:
        start_work(ctx)


def count_self_answers(ctx: Context, step: Step, left: list[Question]) -> None:
    if not step.task.asked and (settled := len(step.task.questions) - len(left)) > 0:
        ctx.recovered("self_answer", step.name, f"{settled} settled, {len(left)} left")


def ask_requester(ctx: Context, questions: list[Question], findings: str) -> None:
    order = ctx.r.work.order
    body = ctx.words("ask.body.business", findings=findings, renews=order.count("renew") if order else 0)
    asks.open(ctx, asks.new(ctx, "business", body, lane="work", questions=questions), detail=findings)


def _planned(ctx: Context, step: Step, result: WorkResult) -> None:
    plan = ctx.r.work.plan
    plan.text, plan.version = result.summary, plan.version + 1
    plan.ui_change = plan.ui_change if result.ui_change is None else result.ui_change
    stages.advance(ctx, "done")


def _plan_reviewed(ctx: Context, step: Step, result: WorkResult) -> None:
    plan = ctx.r.work.plan
    if _send_back(ctx, result, result.verdict == "revise", _PLAN_REVISIONS):
        return
    plan.doubts = result.summary if result.verdict != "approve" else ""
    if not plan.ui_change:
        build(ctx, "approved")
        return
    stages.advance(ctx, "ui_change")
    body = ctx.words("ask.body.plan", version=plan.version, plan=plan.text, unresolved=plan.doubts)
    asks.open(ctx, asks.new(ctx, "plan", body, version=plan.version))


def _built(ctx: Context, step: Step, result: WorkResult) -> None:
    r = ctx.r
    checkouts.note_built(ctx, result.summary)
    orders.add_files(ctx, [file for each in r.checkouts if each.evidence for file in each.evidence.files])
    linked_cards.report_to_origin(ctx)
    only_answered = step.task.follow_up and all(each.head == each.pushed for each in r.checkouts if each.changed)
    if not only_answered or r.work.undelivered_instructions:
        r.work.built = result.summary
        asks.clear_shelf(ctx)
    if not only_answered:
        checkouts.forget_checks(ctx)
    stages.advance(ctx, "unchanged" if only_answered else "done")


def _reviewed(ctx: Context, step: Step, result: WorkResult) -> None:
    r = ctx.r
    fails = any(checkout.check and checkout.check.outcome == "failed" for checkout in r.checkouts)
    if not _send_back(ctx, result, result.verdict == "revise" or fails, _FIXES[r.summary.profile]):
        r.work.reviewed, r.work.unresolved = result.summary, result.summary if result.verdict != "approve" else ""
        stages.advance(ctx, "approved")


def _send_back(ctx: Context, review: WorkResult, wants_more: bool, most_rounds: int) -> bool:
    """Whether the review's questions or findings go back to the builder."""
    work = ctx.r.work
    # Only a review of the builder's own answers sends its questions straight on, or the two would never stop.
    reviewed_answers, work.self_answered = work.self_answered, False
    if review.verdict == "ask" or review.status == "blocked":
        work.self_answered = ctx.settings.recovery.answer_questions_first and not reviewed_answers
        stages.advance(ctx, "revise", Task(review.summary, review.business_questions, asked=not work.self_answered))
        if not work.self_answered:
            ask_requester(ctx, review.business_questions, "")
        return True
    if wants_more and work.rounds < most_rounds:
        work.rounds += 1
        stages.advance(ctx, "revise", Task(review.summary))
        return True
    return False


AGENT_STAGES: dict[StepName, Callable[[Context, Step, WorkResult], None]] = {
    "plan": _planned,
    "plan_review": _plan_reviewed,
    "plan_revise": _planned,
    "build": _built,
    "review": _reviewed,
    "fix": _built,
}
"""The handler of each worker's result."""
