"""Routes the outcome of the one thing that the bot is doing in git, the browser or the forge."""

from bot.model.outcomes import (
    Checked,
    Drafted,
    DraftRead,
    GaveUp,
    MockupsRendered,
    Outcome,
    Prepared,
    Pushed,
    Retried,
    Verified,
)
from bot.model.overview import StopKind
from bot.rules.requirement.agents import recovery
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts, checks, drafts, pushing
from bot.rules.requirement.work import pauses, pipeline


def handle_outcome(ctx: Context, outcome: Outcome) -> None:
    r, job = ctx.r, ctx.r.delivery.git_job
    assert job
    if isinstance(outcome, Retried):
        ctx.recovered("retry", r.phase)
        return
    if (stop := asks.of_lane(r, "work")) and stop.kind == "stop":
        if not isinstance(outcome, GaveUp):
            ctx.recovered("auto_resume", r.phase, "the remote is back")
            asks.record_answer(ctx, stop, ctx.words("stop.over"))
        asks.close(ctx, stop)
    if not (isinstance(outcome, GaveUp) and outcome.away):
        checkouts.drop_git_job(ctx)
    ctx.progressed()
    checkout = r.checkout(job.repo)
    match outcome:
        case Prepared() if checkout:
            checks.prepared(ctx, checkout, outcome)
        case Checked() if checkout:
            checks.checked(ctx, checkout, outcome)
        case Verified():
            checks.verified(ctx, outcome.replays)
        case MockupsRendered():
            pipeline.note_mockups(ctx, outcome)
        case DraftRead():
            ctx.draft_was_read = job.repo
        case Pushed() if checkout:
            pushing.pushed(ctx, checkout, outcome)
        case Drafted() if checkout:
            drafts.opened(ctx, checkout, outcome)
        case GaveUp() if r.work.takeover:
            checkouts.drop_git_job(ctx)
            pauses.leave_unpushed(ctx, job.repo, outcome.error)
        case GaveUp():
            kind: StopKind = "push" if r.phase == "push" else "merge_request"
            tried = ["retry"] if outcome.attempts > 1 else []
            recovery.stop(ctx, "work", kind, r.phase, outcome.error, tried, away=outcome.away)
