"""Late words for the workers: an addendum to a running order, a Renew to a stopped one, or the next order."""

from bot.model.agents import Question
from bot.model.cards import Person
from bot.model.order import Addendum, Order
from bot.model.requirement import Instruction, Step
from bot.rules.requirement import asks, ending, orders, pipeline, recovery, workers
from bot.rules.requirement.context import Context
from bot.text.results import REVIEWS

_MOST_RENEWS = 3
"""Then the stop has proposed a fresh, narrower order, and the next words open that."""


def instruct(ctx: Context, text: str, by: Person) -> str:
    """Send words for the workers to where the work stands. Returns where that was."""
    r, order = ctx.r, ctx.r.order
    ask = asks.of_lane(r, "work")
    if ask and (ask.kind == "business" or (ask.kind == "stop" and order and order.status == "FAILED")):
        renew(ctx, text, by)
        return "renewed"
    instruction = Instruction(text, by)
    r.instructions.append(instruction)
    if order and order.started_at is not None and order.status not in orders.FINAL:
        order.addenda.append(Addendum("note", order.count("note") + 1, ctx.now, by.name, text))
        instruction.carried = order.step in orders.WRITES_CODE
        orders.sync(ctx, order)
        return "running"
    if r.phase == "plan_approval":
        asks.withdraw(ctx, lambda ask: ask.kind == "plan")
        r.rounds = 0
        pipeline.begin(ctx, "plan_revise", feedback=text)
        return "plan"
    if ask and ask.kind == "release":
        asks.close(ctx, ask)
        pipeline.begin(ctx, "fix", guarded=ask.about["files"])
        return "fix"
    return "fix" if r.phase == "acceptance" else "next"


def renewable(ctx: Context) -> Order | None:
    r = ctx.r
    if r.order and r.order.status in ("BLOCKED", "FAILED", "INTERRUPTED"):
        return r.order
    made = next((order for order in reversed(r.orders) if order.started_at and order.step not in REVIEWS), None)
    is_latest = not r.work or r.work.name in REVIEWS
    return (
        made
        if made and made.status in ("PARTIAL", "BLOCKED", "FAILED") and is_latest and r.phase != "clarify"
        else None
    )


def renew(ctx: Context, text: str, by: Person, answers: list[Question] | None = None) -> None:
    """Send the stopped order on, with nothing of its finished work reset."""
    r, order = ctx.r, renewable(ctx)
    if answers:
        r.answers += answers
    elif text:
        r.instructions.append(Instruction(text, by, carried=bool(order and order.step in orders.WRITES_CODE)))
    if order and order is not r.order:
        ending.drop_work(ctx)
        assert order.step != "clarify"
        r.work = Step(order.step, order=order.key)
        ctx.enter(order.step)
    asks.withdraw(ctx, lambda ask: ask.lane == "work" or ask.kind in ("plan", "acceptance", "merge"))
    if not r.work:
        return
    recovery.reset_ladder(r.work)
    r.work.task["asked"], r.self_answered, r.moved_at = True, False, ctx.now
    if not order:
        r.work.task["feedback"] = text
        return
    number = order.count("renew") + 1
    if number > _MOST_RENEWS:
        orders.abandon(ctx, order)
        workers.continue_in_new_order(ctx, r.work, order)
        r.work.task["narrower"] = True
        return
    order.addenda.append(Addendum("renew", number, ctx.now, by.name, text, answers or order.questions))
    order.questions, r.work.why = [], "renew"
    orders.mark(ctx, order, "PENDING")
    ctx.journal("renew", order=order.id, number=number, by=by)
