"""A person wants stopped work tried again, or given up."""

from msgspec.structs import replace

from bot.model.asks import Ask
from bot.model.cards import Person
from bot.model.schedule import Lane
from bot.rules import authority
from bot.rules.life import asks, ending, pipeline, recovery
from bot.rules.life.case import Case


def retry(case: Case, by: Person) -> None:
    r = case.r
    lanes: list[Lane] = ["talk", "work"]
    retried = [lane for lane in lanes if _retry_lane(case, lane, by)]
    if retried:
        case.journal("retry", by=by)
    case.say("command.retrying" if retried else "command.nothing_to_retry", paused=bool(r.pause))


def ask_to_cancel(case: Case, by: Person) -> None:
    asks.open(case, Ask("cancel", None, [by], case.now))


def _retry_lane(case: Case, lane: Lane, by: Person) -> bool:
    r, step, seat = case.r, case.r.step(lane), case.r.seats.get(lane)
    ask, reason = asks.of_lane(r, lane), seat.hold.reason if seat and seat.hold else None
    if reason == "machine":
        _move(case)
        return True
    may_insist = reason in ("quota", "login") or (reason == "quota_limit" and authority.is_approver(case.settings, by))
    if not (may_insist or (ask and ask.kind == "stop") or (step and step.booked)):
        return False
    recovery.start_afresh(case, lane)
    if step:
        step.insists = True
    return True


def _move(case: Case) -> None:
    """To another machine, from what was pushed. The old one drops its worker when it is back."""
    r = case.r
    ending.drop_work(case)
    asks.withdraw(case, lambda ask: ask.lane == "work")
    r.machine = r.machine_name = ""
    r.checkouts = [replace(each, ready=False, evidence=None, check=None, unmerged=[]) for each in r.checkouts]
    for instruction in r.instructions:
        instruction.carried = instruction.delivered
    if r.deliveries:
        pipeline.begin(case, "fix", follow_up=True)
    elif r.plan and r.phase not in ("plan", "plan_review", "plan_revise"):
        pipeline.build(case)
    else:
        pipeline.start_work(case)
