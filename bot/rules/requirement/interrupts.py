"""A person wants stopped work tried again, or given up."""

from msgspec.structs import replace

from bot.model.asks import Ask
from bot.model.cards import Person
from bot.model.schedule import Lane
from bot.rules import authority
from bot.rules.requirement import asks, ending, pipeline, recovery
from bot.rules.requirement.context import Context


def retry(ctx: Context, by: Person) -> None:
    r = ctx.r
    lanes: list[Lane] = ["talk", "work"]
    retried = [lane for lane in lanes if _retry_lane(ctx, lane, by)]
    if retried:
        ctx.journal("retry", by=by)
    ctx.say("command.retrying" if retried else "command.nothing_to_retry", paused=bool(r.pause))


def ask_to_cancel(ctx: Context, by: Person) -> None:
    asks.open(ctx, Ask("cancel", None, [by], ctx.now))


def _retry_lane(ctx: Context, lane: Lane, by: Person) -> bool:
    r, step, seat = ctx.r, ctx.r.step(lane), ctx.r.seats.get(lane)
    ask, reason = asks.of_lane(r, lane), seat.hold.reason if seat and seat.hold else None
    if reason == "machine":
        _move(ctx)
        return True
    may_insist = reason in ("quota", "login") or (reason == "quota_limit" and authority.is_approver(ctx.settings, by))
    if not (may_insist or (ask and ask.kind == "stop") or (step and step.booked)):
        return False
    recovery.start_afresh(ctx, lane)
    if step:
        step.insists = True
    return True


def _move(ctx: Context) -> None:
    """To another machine, from what was pushed. The old one drops its worker when it is back."""
    r = ctx.r
    ending.drop_work(ctx)
    asks.withdraw(ctx, lambda ask: ask.lane == "work")
    r.machine = r.machine_name = ""
    r.checkouts = [replace(each, ready=False, evidence=None, check=None, unmerged=[]) for each in r.checkouts]
    for instruction in r.instructions:
        instruction.carried = instruction.delivered
    if r.deliveries:
        pipeline.begin(ctx, "fix", follow_up=True)
    elif r.plan and r.phase not in ("plan", "plan_review", "plan_revise"):
        pipeline.build(ctx)
    else:
        pipeline.start_work(ctx)
