"""`*retry`: a person wants stopped or held work tried again now."""

from bot.model.cards import Person
from bot.model.schedule import Lane
from bot.rules import authority
from bot.rules.requirement.agents import recovery, slots, spending
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.work import pipeline


def retry(ctx: Context, by: Person) -> None:
    if spending.grant_more(ctx, by) and not asks.stops(ctx.r, "talk"):
        return
    lanes: list[Lane] = ["talk", "work"]
    retried = [lane for lane in lanes if _retry_lane(ctx, lane, by)]
    if retried:
        ctx.journal("retry", by=by)
    ctx.say("command.retrying" if retried else "command.nothing_to_retry", paused=bool(ctx.r.work.pause))


def _retry_lane(ctx: Context, lane: Lane, by: Person) -> bool:
    step, ask, reason = ctx.r.step(lane), asks.of_lane(ctx.r, lane), slots.hold_reason(ctx.r, lane)
    if reason == "machine":
        pipeline.move_to_another_machine(ctx)
        return True
    may_force = reason in ("quota", "login") or (reason == "quota_limit" and authority.is_approver(ctx.settings, by))
    if not (may_force or (ask and ask.kind == "stop") or (step and step.booked)):
        return False
    recovery.start_afresh(ctx, lane)
    if step:
        step.force = True
    return True
