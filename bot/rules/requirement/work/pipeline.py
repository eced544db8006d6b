"""What each worker's result means, from the confirmed summary to the reviewed commit."""

from collections.abc import Callable

from bot.model import limits
from bot.model.agents import Question, StepName
from bot.model.outcomes import MockupsRendered, TurnEnded
from bot.model.pictures import MOST_PICTURES
from bot.model.requirement import Requirement
from bot.model.results import WorkResult
from bot.model.stages import REVIEWS, STAGES
from bot.model.walkthroughs import MOST_MOCKUPS, Walkthrough
from bot.model.work import Plan, Step, Task
from bot.rules.requirement import stages
from bot.rules.requirement.agents import slots, turns
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import inbox
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import orders
from bot.text.results import clip

_PLAN_REVISIONS = 2
_REPAIRS = 2
_FIXES = {"quick": 1, "standard": 3}


def start_work(ctx: Context) -> None:
    """After a yes to the summary."""
    r, work = ctx.r, ctx.r.work
    if r.relations.terms and not r.relations.terms.may_start:
        stages.advance(ctx, "follows_parts")
        return
    work.earlier_summary, work.summary, work.first_order = work.summary, r.summary.text, len(work.orders)
    work.built, work.details, work.unfinished, work.news, work.walkthroughs, work.pictures = "", "", "", [], [], []
    if not r.summary.keeps_plan:
        work.plan = Plan(version=work.plan.version, shown=work.plan.shown)
        work.plan.ui_change = work.plan.for_ui_change = r.summary.ui_change
    checkouts.match_summary(ctx)
    fresh_rounds(ctx)
    stages.advance(ctx, "keeps_plan" if r.summary.keeps_plan else r.summary.profile)


def build(ctx: Context, outcome: str) -> None:
    work = ctx.r.work
    work.rounds, work.self_answered, work.plan.settled = 0, False, True
    stages.advance(ctx, outcome, Task(findings=work.plan.doubts))


def fresh_rounds(ctx: Context) -> None:
    ctx.r.work.rounds, ctx.r.work.repairs, ctx.r.work.self_answered = 0, 0, False
    checkouts.fetch_again(ctx)


def may_repair(ctx: Context) -> bool:
    """Whether a failed check or walkthrough goes straight to a fix. If so, that is counted."""
    work = ctx.r.work
    if work.repairs >= _REPAIRS or ctx.r.is_reviewed:
        return False
    work.repairs += 1
    return True


def take_news(ctx: Context) -> list[str]:
    """At a delivery: marks the instructions as delivered, and returns what the requester has not been told yet."""
    work = ctx.r.work
    for instruction in work.instructions:
        instruction.state = "delivered" if instruction.state == "carried" else instruction.state
    news, work.news = work.news, []
    return news


def note_pictures(ctx: Context, step: Step, ended: TurnEnded) -> None:
    """A builder's newer pictures replace its older ones, which may no longer be true."""
    work = ctx.r.work
    if STAGES[step.name].column == "plan":
        work.plan.pictures = [*(work.plan.pictures if step.name in REVIEWS else []), *ended.pictures]
    elif ended.pictures:
        work.pictures = [*(work.pictures if step.name in REVIEWS else []), *ended.pictures][-MOST_PICTURES:]


def note_mockups(ctx: Context, drawn: MockupsRendered) -> None:
    plan = ctx.r.work.plan
    plan.mockups, plan.pictures = [], [*drawn.pictures, *plan.pictures]
    ctx.journal("mockups", drawn=len(drawn.pictures), problems=drawn.problems)


def put_plan_to_requester(ctx: Context) -> None:
    plan = ctx.r.work.plan
    before = plan.shown.splitlines()
    body = ctx.words(
        "ask.body.plan",
        version=plan.version,
        plan=plan.text,
        unresolved=plan.doubts,
        changes=plan.changes if before else "",
        added=[line for line in plan.text.splitlines() if line.strip() and line not in before] if before else [],
    )
    plan.shown, plan.changes = plan.text, ""
    stages.advance(ctx, "done")
    ask = asks.new(ctx, "plan", body, version=plan.version, pictures=plan.pictures[:MOST_MOCKUPS])
    ask.questions = inbox.take_questions(ctx)
    asks.open(ctx, ask)


def go_on(ctx: Context, step: Step, result: WorkResult) -> None:
    """Moves on from a step that is done, or is partial with no continuation left."""
    if STAGES[step.name].role == "builder":
        _note_what_is_left(ctx, step, result)
        count_self_answers(ctx, step, [])
        orders.add_files(ctx, result.affects_files)
    AGENT_STAGES[step.name](ctx, step, result)


def drop_step(ctx: Context) -> None:
    """Stop the worker and forget the step. What is in the worktree stays."""
    work = ctx.r.work
    turns.release_agent(ctx, work.step)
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
        fresh_rounds(ctx)
        stages.enter(ctx, STAGES["clarify"].next[r.summary.profile])


def count_self_answers(ctx: Context, step: Step, left: list[Question]) -> None:
    if not step.task.asked and (settled := len(step.task.questions) - len(left)) > 0:
        ctx.recovered("self_answer", step.name, f"{settled} settled, {len(left)} left")


def ask_requester(ctx: Context, questions: list[Question], findings: str, with_pictures: bool = False) -> None:
    work, order = ctx.r.work, ctx.r.work.order
    pictures = work.plan.pictures if STAGES[ctx.r.phase].column == "plan" else work.pictures
    body = ctx.words("ask.body.business", findings=findings, renews=order.count("renew") if order else 0)
    ask = asks.new(ctx, "business", body, lane="work", questions=questions, pictures=pictures if with_pictures else [])
    asks.open(ctx, ask, detail=findings)


def _note_what_is_left(ctx: Context, step: Step, result: WorkResult) -> None:
    """What a build left unfinished stays on record through a fix for a failed check or a comment."""
    work, left = ctx.r.work, result.summary if result.status == "partial" else ""
    if step.name != "fix" or step.task.findings or step.task.instructed:
        work.news = [text for text in work.news if text != work.unfinished]
        work.unfinished = ""
    work.unfinished = _joined(work.unfinished, left)


def _planned(ctx: Context, step: Step, result: WorkResult) -> None:
    plan = ctx.r.work.plan
    kept = [] if step.task.feedback or step.task.instructed else plan.mockups
    plan.text, plan.version, plan.mockups = result.summary, plan.version + 1, result.mockups or kept
    plan.changes = result.changes or plan.changes
    plan.ui_change = plan.ui_change if result.ui_change is None else result.ui_change
    stages.advance(ctx, "done")


def _plan_reviewed(ctx: Context, step: Step, result: WorkResult) -> None:
    plan = ctx.r.work.plan
    if _send_back(ctx, result, result.verdict == "revise", _PLAN_REVISIONS):
        return
    plan.doubts = result.summary if result.verdict != "approve" else ""
    if plan.ui_change:
        stages.advance(ctx, "ui_change")
    else:
        plan.mockups = []
        build(ctx, "approved")


def _built(ctx: Context, step: Step, result: WorkResult) -> None:
    r, work = ctx.r, ctx.r.work
    has_new_files = r.revision != r.delivery.checked
    walkthroughs = _walkthroughs_after(r, result)
    new_walkthroughs, work.walkthroughs = walkthroughs != work.walkthroughs, walkthroughs
    checkouts.note_built(ctx, result, new_walkthroughs)
    orders.add_files(ctx, [file for each in r.checkouts if each.evidence for file in each.evidence.files])
    linked_cards.report_to_origin(ctx)
    only_answered = step.task.follow_up and not r.delivery.unpushed and r.is_reviewed
    is_for_requester = step.name == "build" or step.task.instructed
    if is_for_requester or (has_new_files and not only_answered):
        work.built, work.details = _joined(work.built, result.summary), _joined(work.details, result.details)
        is_visible = is_for_requester or result.ui_change is not False
        work.news += [result.summary] if is_visible or step.task.follow_up else []
        checkouts.note_change(ctx, "visible" if is_visible else "internal")
    if has_new_files and (is_for_requester or result.ui_change) and not result.pictures:
        work.pictures = []
    if r.delivery.change == "visible":
        asks.clear_shelf(ctx)
    stages.advance(ctx, "unchanged" if only_answered and not new_walkthroughs else "done")


def _walkthroughs_after(r: Requirement, result: WorkResult) -> list[Walkthrough]:
    """New ones replace those of their own criteria only, so that leaving one out cannot hide its failure."""
    new = result.walkthroughs or []
    kept = [each for each in r.work.walkthroughs if all(each.criterion != other.criterion for other in new)]
    return sorted([*kept, *new], key=lambda each: each.criterion)


def _joined(earlier: str, later: str) -> str:
    return earlier if later in earlier else clip(f"{earlier}\n\n{later}".strip(), 2 * limits.ACCOUNT_CHARACTERS)


def _reviewed(ctx: Context, step: Step, result: WorkResult) -> None:
    work = ctx.r.work
    if not _send_back(ctx, result, result.verdict == "revise", _FIXES[ctx.r.summary.profile]):
        work.reviewed, work.unresolved = _in_full(result), result.summary if result.verdict != "approve" else ""
        checkouts.note_reviewed(ctx)
        stages.advance(ctx, "approved")


def _send_back(ctx: Context, review: WorkResult, wants_more: bool, most_rounds: int) -> bool:
    """Whether the review's questions or findings go back to the builder."""
    work = ctx.r.work
    # Only a review of the builder's own answers sends its questions straight on, or the two would never stop.
    reviewed_answers, work.self_answered = work.self_answered, False
    if review.verdict == "ask" or review.status == "blocked":
        work.self_answered = ctx.settings.recovery.answer_questions_first and not reviewed_answers
        stages.advance(ctx, "revise", Task(_in_full(review), review.business_questions, asked=not work.self_answered))
        if not work.self_answered:
            ask_requester(ctx, review.business_questions, "")
        return True
    if wants_more and work.rounds < most_rounds:
        work.rounds += 1
        stages.advance(ctx, "revise", Task(_in_full(review)))
        return True
    return False


def _in_full(result: WorkResult) -> str:
    return f"{result.summary}\n\n{result.details}".strip()


AGENT_STAGES: dict[StepName, Callable[[Context, Step, WorkResult], None]] = {
    "plan": _planned,
    "plan_review": _plan_reviewed,
    "plan_revise": _planned,
    "build": _built,
    "review": _reviewed,
    "fix": _built,
}
"""The handler of each worker's result."""
