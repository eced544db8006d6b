"""`*retry`: a person wants stopped or held work tried again now."""

from bot.model.cards import Person
from bot.model.schedule import LANES, Lane
from bot.rules import authority
from bot.rules.requirement import stages
from bot.rules.requirement.agents import recovery, slots, spending
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.work import pipeline


def retry(ctx: Context, by: Person) -> None:
    if spending.grant_more(ctx, by) and not asks.stops(ctx.r, "talk"):
        return
    retried = [lane for lane in LANES if _retry_lane(ctx, lane, by)]
    if retried:
        ctx.journal("retry", by=by)
    ctx.say("command.retrying" if retried else "command.nothing_to_retry", paused=bool(ctx.r.work.pause))


def _retry_lane(ctx: Context, lane: Lane, by: Person) -> bool:
    step, ask, reason = ctx.r.step(lane), asks.of_lane(ctx.r, lane), slots.hold_reason(ctx.r, lane)
    if reason == "machine":
        pipeline.move_to_another_machine(ctx)
        return True
    job = ctx.r.delivery.git_job
    is_at_git = (job and job.effect == "Prepare") or (not step and ask and ask.kind == "stop")
    if lane == "work" and is_at_git and not ctx.r.work.takeover:
        _retry_git(ctx)
        return True
    may_force = reason in ("quota", "login") or (reason == "quota_limit" and authority.is_approver(ctx.settings, by))
    if not (may_force or (ask and ask.kind == "stop") or (step and step.booked)):
        return False
    recovery.start_afresh(ctx, lane)
    if step:
        step.force = True
    return True


def _retry_git(ctx: Context) -> None:
    """With the settings as they are now, since correcting them is the usual cure."""
    checkouts.drop_git_job(ctx)
    checkouts.follow_settings(ctx)
    recovery.start_afresh(ctx, "work")
    if ctx.r.phase == "merge_request":
        stages.advance(ctx, "retry")
