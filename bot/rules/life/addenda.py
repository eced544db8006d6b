"""Late words for the workers: an addendum to a running order, a Renew to a stopped one, or the next order."""

from bot.model.agents import Question
from bot.model.cards import Person
from bot.model.order import Addendum, Order
from bot.model.requirement import Instruction, Step
from bot.rules.life import asks, ending, orders, pipeline, recovery, workers
from bot.rules.life.case import Case
from bot.text.results import REVIEWS

_MOST_RENEWS = 3
"""Then the stop has proposed a fresh, narrower order, and the next words open that."""


def instruct(case: Case, text: str, by: Person) -> str:
    """Send words for the workers to where the work stands. Returns where that was."""
    r, order = case.r, case.r.order
    ask = asks.of_lane(r, "work")
    if ask and (ask.kind == "business" or (ask.kind == "stop" and order and order.status == "FAILED")):
        renew(case, text, by)
        return "renewed"
    instruction = Instruction(text, by)
    r.instructions.append(instruction)
    if order and order.started_at is not None and order.status not in orders.FINAL:
        order.addenda.append(Addendum("note", order.count("note") + 1, case.now, by.name, text))
        instruction.carried = order.step in orders.WRITES_CODE
        orders.sync(case, order)
        return "running"
    if r.phase == "plan_approval":
        asks.withdraw(case, lambda ask: ask.kind == "plan")
        r.rounds = 0
        pipeline.begin(case, "plan_revise", feedback=text)
        return "plan"
    if ask and ask.kind == "release":
        asks.close(case, ask)
        pipeline.begin(case, "fix", guarded=ask.about["files"])
        return "fix"
    return "fix" if r.phase == "acceptance" else "next"


def renewable(case: Case) -> Order | None:
    r = case.r
    if r.order and r.order.status in ("BLOCKED", "FAILED", "INTERRUPTED"):
        return r.order
    made = next((order for order in reversed(r.orders) if order.started_at and order.step not in REVIEWS), None)
    is_latest = not r.work or r.work.name in REVIEWS
    return (
        made
        if made and made.status in ("PARTIAL", "BLOCKED", "FAILED") and is_latest and r.phase != "clarify"
        else None
    )


def renew(case: Case, text: str, by: Person, answers: list[Question] | None = None) -> None:
    """Send the stopped order on, with nothing of its finished work reset."""
    r, order = case.r, renewable(case)
    if answers:
        r.answers += answers
    elif text:
        r.instructions.append(Instruction(text, by, carried=bool(order and order.step in orders.WRITES_CODE)))
    if order and order is not r.order:
        ending.drop_work(case)
        assert order.step != "clarify"
        r.work = Step(order.step, order=order.key)
        case.enter(order.step)
    asks.withdraw(case, lambda ask: ask.lane == "work" or ask.kind in ("plan", "acceptance", "merge"))
    if not r.work:
        return
    recovery.reset_ladder(r.work)
    r.work.task["asked"], r.self_answered, r.moved_at = True, False, case.now
    if not order:
        r.work.task["feedback"] = text
        return
    number = order.count("renew") + 1
    if number > _MOST_RENEWS:
        orders.abandon(case, order)
        workers.continue_in_new_order(case, r.work, order)
        r.work.task["narrower"] = True
        return
    order.addenda.append(Addendum("renew", number, case.now, by.name, text, answers or order.questions))
    order.questions, r.work.why = [], "renew"
    orders.mark(case, order, "PENDING")
    case.journal("renew", order=order.id, number=number, by=by)
