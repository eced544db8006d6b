"""After each event: do whatever the requirement's state now calls for."""

from collections.abc import Callable

from bot.model import addresses
from bot.model.durations import MINUTE
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.model.requirement import Requirement
from bot.model.stages import Phase
from bot.rules.requirement import figures
from bot.rules.requirement.agents import recovery, slots, spending
from bot.rules.requirement.approvals import asks, confirmations
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import inbox
from bot.rules.requirement.delivery import checkouts, checks, drafts, follow_ups, pushing, takeover
from bot.rules.requirement.relations import parts
from bot.rules.requirement.thread import status
from bot.rules.requirement.work import orders, workers

_STALLED_AFTER = 30 * MINUTE
BOT_STAGES: dict[Phase, Callable[[Context], None]] = {
    "mockups": checks.draw_mockups,
    "check": checks.check,
    "verify": checks.verify,
    "push": pushing.push,
    "merge_request": drafts.open_drafts,
}
"""The handler of each stage that needs no agent. It is called until it has moved the requirement on."""


def advance(ctx: Context) -> None:
    r = ctx.r
    recovery.check_time_limit(ctx, r.conversation.step)
    recovery.check_time_limit(ctx, r.work.step)
    confirmations.settle(ctx)
    inbox.start_turn(ctx)
    phase = None
    while phase != r.phase:
        phase = r.phase
        follow_ups.advance(ctx)
        parts.advance(ctx)
        _run_stage(ctx)
    parts.tell_whole(ctx)
    checkouts.remove_unused(ctx)
    orders.file_waiting(ctx, is_booked=_starts_at(r) > ctx.now)
    asks.remind(ctx)
    if status.update_dormant(ctx):
        inbox.release_agent(ctx)
    _watch_for_stall(ctx)
    slots.tell_queue(ctx)
    status.show(ctx)
    r.due = _due(ctx)
    figures.update(ctx)


def _run_stage(ctx: Context) -> None:
    r, step = ctx.r, ctx.r.work.step
    is_stopped, taken = asks.stops(r, "work"), r.work.takeover
    if (r.delivery.git_job and not is_stopped) or r.work.turn:
        return
    if taken and taken.state == "pushing" and not asks.of_kind(r, "release"):
        if not r.delivery.git_job and slots.has_machine(ctx) and takeover.advance(ctx, taken):
            slots.release(ctx, "work")
    elif r.work.pause or is_stopped or not (step or r.phase in BOT_STAGES):
        slots.release(ctx, "work")
    elif not step:
        if slots.has_machine(ctx):
            BOT_STAGES[r.phase](ctx)
    elif _starts_at(r) > ctx.now:
        if step.recovering != "retry":
            slots.release(ctx, "work")
    elif spending.stops_work(ctx):
        slots.release(ctx, "work")
    elif (grant := slots.grant_for(ctx, step)) and checks.prepare(ctx):
        workers.start(ctx, step, grant)


def _starts_at(r: Requirement) -> float:
    return max(r.work.step.booked or 0, r.summary.start_at or 0) if r.work.step else 0


def _stalls_at(r: Requirement) -> float | None:
    """Turns and checks have time limits of their own, and a hold has its own explanation."""
    is_starting = r.work.turn and r.work.turn.state == "starting"
    is_idle = (r.delivery.git_job and r.phase not in ("check", "verify") and not r.stop_kind) or is_starting
    return r.history.moved_at + _STALLED_AFTER if is_idle and not r.placement.hold and not r.work.pause else None


def _watch_for_stall(ctx: Context) -> None:
    r = ctx.r
    stalled = (at := _stalls_at(r)) is not None and at <= ctx.now
    if stalled != r.history.stalled:
        r.history.stalled = stalled
        seen = ProblemSeen(problem=Problem("stalled", r.id, r.phase), machine="", source="work")
        gone = ProblemGone(kind="stalled", subject=r.id, machine="", source="work")
        ctx.change.send(addresses.SCHEDULER, seen if stalled else gone)


def _due(ctx: Context) -> float | None:
    """When the requirement next has something to do, if no event comes first."""
    r, talk = ctx.r, ctx.r.conversation.step
    times = [asks.reminder_due(r), r.ask and r.ask.deadline, _starts_at(r), talk.booked, _stalls_at(r)]
    times += [r.delivery.follow_up_at, status.dormant_at(r)]
    times += [step.turn.deadline for step in (talk, r.work.step) if step and step.turn]
    return min((time for time in times if time and time > ctx.now), default=None)
