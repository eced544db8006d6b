"""Late words for the workers: an addendum to a running order, a Renew to a stopped one, or the next order."""

from bot.model import limits
from bot.model.agents import Question
from bot.model.asks import Ask, GuardedCommit
from bot.model.cards import Person
from bot.model.order import Addendum, Order
from bot.model.relations import PartTerms
from bot.model.requirement import Requirement
from bot.model.stages import REVIEWS, WRITES_CODE
from bot.model.work import Instruction, PendingReply, Task
from bot.rules.requirement import stages
from bot.rules.requirement.agents import recovery
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.work import orders, pauses, pipeline, workers

_MOST_RENEWS = 3
"""After this many, the next Renew abandons the order and opens a narrower one."""
ONLY_NOTED = ("instructed.running", "instructed.next")
"""The answers that change nothing for the person who gave the instruction."""


def has_room(r: Requirement, text: str) -> bool:
    """A work order has a size limit, and quoting a line adds to it."""
    texts = [text, *(each.text for each in r.work.undelivered_instructions)]
    return sum(len(each.encode()) + 2 * each.count("\n") for each in texts) <= limits.NOTE_BYTES


def add(ctx: Context, text: str, by: Person) -> str:
    """Passes an instruction to the running, stopped or next order. Returns the key of the answer that says which."""
    r, order = ctx.r, ctx.r.work.order
    ask = asks.of_lane(r, "work")
    if ask and (ask.kind == "business" or (ask.kind == "stop" and order and order.status == "FAILED")):
        renew(ctx, text, by)
        return "renewed"
    if not has_room(r, text):
        return "too_much"
    instruction = Instruction(text, by)
    r.work.instructions.append(instruction)
    if order and order.started_at is not None and order.status not in orders.FINAL:
        order.addenda.append(Addendum("note", order.count("note") + 1, ctx.now, by.name, text))
        instruction.state = "carried" if order.step in WRITES_CODE else "waiting"
        _note_instructed(r)
        orders.sync(ctx, order)
        return "running"
    if r.phase in ("mockups", "plan_approval"):
        checkouts.drop_git_job(ctx)
        asks.withdraw(ctx, lambda ask: ask.kind == "plan")
        r.work.rounds = 0
        stages.advance(ctx, "feedback", Task(feedback=text))
        return "plan"
    if ask and isinstance(ask.about, GuardedCommit):
        asks.close(ctx, ask)
        if r.work.takeover:
            pauses.leave_unpushed(ctx, ask.about.repo, text)
            return "next"
        stages.advance(ctx, "feedback", Task(guarded=ask.about.files))
        return "fix"
    return "fix" if r.phase == "acceptance" and not r.work.takeover else "next"


def renewable(ctx: Context) -> Order | None:
    r = ctx.r
    if r.work.order and r.work.order.status in ("BLOCKED", "FAILED", "INTERRUPTED"):
        return r.work.order
    made = next((order for order in reversed(r.work.orders) if order.started_at and order.step not in REVIEWS), None)
    is_latest = not r.work.step or r.work.step.name in REVIEWS
    return (
        made
        if made and made.status in ("PARTIAL", "BLOCKED", "FAILED") and is_latest and r.phase != "clarify"
        else None
    )


def renew(ctx: Context, text: str, by: Person, answers: list[Question] | None = None) -> None:
    """Send the stopped order on, with nothing of its finished work reset."""
    r, order = ctx.r, renewable(ctx)
    if answers:
        r.work.answers += answers
    elif text:
        r.work.instructions.append(
            Instruction(text, by, "carried" if order and order.step in WRITES_CODE else "waiting")
        )
    if order and order is not r.work.order:
        pipeline.drop_step(ctx)
        stages.enter(ctx, order.step, order=order.key)
    asks.withdraw(ctx, lambda ask: ask.lane == "work" or ask.kind == "plan" or ask.follows_delivery)
    if not r.work.step:
        return
    recovery.reset_remedies(r.work.step)
    r.work.step.task.asked, r.work.self_answered = True, False
    _note_instructed(r)
    ctx.progressed()
    if not order:
        r.work.step.task.feedback = text
        return
    number = order.count("renew") + 1
    if number > _MOST_RENEWS:
        orders.abandon(ctx, order)
        workers.continue_in_new_order(ctx, r.work.step, order)
        r.work.step.task.narrower = True
        return
    order.addenda.append(Addendum("renew", number, ctx.now, by.name, text, answers or order.questions))
    order.questions, r.work.step.why = [], "renew"
    orders.mark(ctx, order, "PENDING")
    ctx.journal("renew", order=order.id, number=number, by=by)


def note_answers(ctx: Context, ask: Ask, answers: list[Question]) -> None:
    """A new text of the summary has taken in whatever was settled about the one before it."""
    work = ctx.r.work
    if ask.kind == "requirement" and ctx.r.summary.text != work.summary:
        work.answers, work.remarks = [], {}
    if ask.kind in ("requirement", "plan"):
        work.answers += answers
        work.remarks |= ask.replies


def inherit(ctx: Context, terms: PartTerms) -> None:
    ctx.r.work.answers, ctx.r.work.remarks = list(terms.answers), dict(terms.remarks)


def note_remarks(ctx: Context, replies: list[PendingReply]) -> None:
    ctx.r.work.remarks = asks.latest_replies(ctx.r.work.remarks, replies)


def forget_remark(ctx: Context, id: str) -> None:
    for kept in [ctx.r.work.remarks, *(ask.replies for ask in ctx.r.approvals.open_or_shelved)]:
        kept.pop(id, None)


def _note_instructed(r: Requirement) -> None:
    if r.work.step:
        r.work.step.task.instructed = True
