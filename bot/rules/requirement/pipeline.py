"""Which step comes after which, from the confirmed summary to the reviewed commit."""

from typing import Any

from msgspec import to_builtins

from bot.model.agents import Question, StepName, WorkResult
from bot.model.checkouts import Checkout
from bot.model.overview import Phase
from bot.model.placeholders import fill
from bot.model.requirement import Requirement, Step
from bot.model.settings import DEFAULT_BRANCH
from bot.rules.requirement import asks, ending, orders, seats, turns
from bot.rules.requirement.context import Context
from bot.text.cards import slug_of
from bot.text.results import REVIEWS

_PLAN_REVISIONS = 2
_FIXES = {"quick": 1, "standard": 3}


def start_work(ctx: Context) -> None:
    """On the same branches as before, unless the summary now names another target."""
    r = ctx.r
    kept = [each for each in r.checkouts if each.repo in r.summary.repos or each.draft_state]
    by_repo = {each.repo: each for each in kept}
    for repo in r.summary.repos:
        old = by_repo.get(repo)
        if not old or (r.summary.target and r.summary.target != old.target and not old.draft_state):
            by_repo[repo] = _new_checkout(ctx, repo, f"-v{r.summary.version}" if old else "")
    r.checkouts = [by_repo.pop(repo) for repo in r.summary.repos] + list(by_repo.values())
    r.ui_change, r.plan, r.plan_doubts, r.built = r.summary.ui_change, "", "", ""
    fresh_rounds(ctx)
    begin(ctx, "build" if r.summary.profile == "quick" else "plan")


def fresh_rounds(ctx: Context) -> None:
    r = ctx.r
    r.rounds, r.self_answered = 0, False
    for checkout in r.checkouts:
        checkout.ready = False


def begin(ctx: Context, name: StepName, **task: Any) -> None:
    assert name != "clarify"
    turns.dismiss_agent(ctx, ctx.r.work)
    ctx.r.work = Step(name, task=to_builtins(task))
    seats.ask_afresh(ctx, "work")
    ctx.enter(name)


def go_on(ctx: Context, step: Step, result: WorkResult) -> None:
    """After a step that is done, or as done as it will get."""
    r = ctx.r
    if step.name in REVIEWS:
        _after_review(ctx, step, result)
        return
    r.unfinished = result.summary if result.status == "partial" else ""
    count_self_answers(ctx, step, [])
    if result.affects_files:
        orders.announce_files(ctx, sorted({*r.affects_files, *result.affects_files}))
    if step.name in orders.WRITES_CODE:
        _after_code(ctx, step, result)
    else:
        r.plan, r.plan_version = result.summary, r.plan_version + 1
        r.ui_change = r.ui_change if result.ui_change is None else result.ui_change
        begin(ctx, "plan_review")


def count_self_answers(ctx: Context, step: Step, left: list[Question]) -> None:
    if not step.task.get("asked") and (settled := len(step.task.get("questions", [])) - len(left)) > 0:
        ctx.recovered("self_answer", step.name, f"{settled} settled, {len(left)} left")


def leave_steps(ctx: Context, phase: Phase) -> None:
    turns.dismiss_agent(ctx, ctx.r.work)
    ctx.r.work = None
    seats.ask_afresh(ctx, "work")
    ctx.enter(phase)


def start_checks(ctx: Context) -> None:
    for checkout in ctx.r.checkouts:
        checkout.check = None
    leave_steps(ctx, "check")


def build(ctx: Context) -> None:
    ctx.r.rounds, ctx.r.self_answered = 0, False
    begin(ctx, "build", findings=ctx.r.plan_doubts)


def ask_requester(ctx: Context, questions: list[Question], findings: str) -> None:
    order = ctx.r.order
    body = ctx.words("ask.body.business", findings=findings, renews=order.count("renew") if order else 0)
    ask = asks.for_requester(ctx, "business", body)
    ask.stop, ask.lane, ask.questions = "business", "work", questions
    asks.open(ctx, ask, detail=findings)


def failed_checks(r: Requirement) -> list[Checkout]:
    return [checkout for checkout in r.checkouts if checkout.check and checkout.check.outcome == "failed"]


def _after_code(ctx: Context, step: Step, result: WorkResult) -> None:
    r = ctx.r
    for follow_up in r.follow_ups:
        follow_up.answer = follow_up.answer or (result.summary if follow_up.taken else "")
    for checkout in r.checkouts:
        checkout.unmerged = []
    orders.announce_files(ctx, sorted({*r.affects_files, *_changed_files(r)}))
    ending.report_to_origin(ctx)
    only_answered = step.task.get("follow_up") and all(each.head == each.pushed for each in r.checkouts if each.changed)
    is_asked_on_card = any(not each.delivered for each in r.instructions)
    if only_answered and not is_asked_on_card:
        leave_steps(ctx, "push")
        return
    r.built = result.summary
    asks.clear_shelf(ctx)
    if only_answered:
        leave_steps(ctx, "push")
    else:
        start_checks(ctx)


def _after_review(ctx: Context, step: Step, result: WorkResult) -> None:
    r = ctx.r
    is_plan = step.name == "plan_review"
    reviser: StepName = "plan_revise" if is_plan else "fix"
    # Only a review of the builder's own answers sends its questions straight on, or the two would never stop.
    reviewed_answers, r.self_answered = r.self_answered, False
    if result.verdict == "ask" or result.status == "blocked":
        if ctx.settings.recovery.answer_questions_first and not reviewed_answers:
            r.self_answered = True
            begin(ctx, reviser, findings=result.summary, questions=result.business_questions)
        else:
            begin(ctx, reviser, findings=result.summary, questions=result.business_questions, asked=True)
            ask_requester(ctx, result.business_questions, "")
        return
    wants_more = result.verdict == "revise" or (not is_plan and bool(failed_checks(r)))
    if wants_more and r.rounds < (_PLAN_REVISIONS if is_plan else _FIXES[r.summary.profile]):
        r.rounds += 1
        begin(ctx, reviser, findings=result.summary)
        return
    left = result.summary if result.verdict != "approve" else ""
    if not is_plan:
        r.reviewed, r.unresolved = result.summary, left
        leave_steps(ctx, "push")
        return
    r.plan_doubts = left
    if r.ui_change:
        leave_steps(ctx, "plan_approval")
        body = ctx.words("ask.body.plan", version=r.plan_version, plan=r.plan, unresolved=left)
        ask = asks.for_requester(ctx, "plan", body)
        ask.stop, ask.version = "plan", r.plan_version
        asks.open(ctx, ask)
    else:
        build(ctx)


def _changed_files(r: Requirement) -> list[str]:
    return [file for checkout in r.checkouts if checkout.evidence for file in checkout.evidence.files]


def _new_checkout(ctx: Context, name: str, suffix: str) -> Checkout:
    r = ctx.r
    repo = next((repo for repo in ctx.settings.repos if repo.name == name), None)
    pattern = repo.branch if repo else DEFAULT_BRANCH
    if not (slug := slug_of(ctx.public_title)):
        pattern = pattern.replace("-{slug}", "").replace("{slug}-", "")
    [branch] = fill([pattern], {"id": r.id, "slug": slug or "change"})
    return Checkout(name, branch + suffix, r.summary.target or (repo.target if repo else ""))
