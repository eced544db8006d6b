"""After each event: do whatever the requirement's state now calls for."""

from datetime import UTC, datetime

from bot.model import addresses
from bot.model.durations import DAY, MINUTE
from bot.model.ledgers import Counted
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.model.requirement import Requirement
from bot.model.schedule import UrgentStop
from bot.rules.requirement import (
    asks,
    consent,
    conversation,
    delivery,
    ending,
    following,
    orders,
    recovery,
    seats,
    status,
    workers,
)
from bot.rules.requirement.context import Context

_STALLED_AFTER = 30 * MINUTE
_GIT_PHASES = {"check": delivery.check, "push": delivery.push, "merge_request": delivery.open_drafts}


def advance(ctx: Context) -> None:
    r = ctx.r
    recovery.watch_clock(ctx, r.talk)
    recovery.watch_clock(ctx, r.work)
    consent.settle(ctx)
    conversation.advance(ctx)
    phase = None
    while phase != r.phase:
        phase = r.phase
        following.advance(ctx)
        _work(ctx)
    orders.file_waiting(ctx, is_booked=_booked(r) > ctx.now)
    asks.remind(ctx)
    _let_sleep(ctx)
    _watch_for_stall(ctx)
    _count_waiting(ctx)
    _tell_queue(ctx)
    status.show(ctx)
    r.due = _due(ctx)
    if ctx.figures:
        day = datetime.fromtimestamp(r.created_at, UTC).date().isoformat()
        ctx.change.send(addresses.tally(day), Counted(figures=ctx.figures))


def _work(ctx: Context) -> None:
    r, step = ctx.r, ctx.r.work
    if r.errand or (step and step.turn):
        return
    booked = _booked(r) > ctx.now
    if r.pause or asks.stops(r, "work") or not (step or r.phase in _GIT_PHASES):
        seats.release(ctx, "work")
    elif booked:
        if not step or step.recovering != "retry":
            seats.release(ctx, "work")
    elif not step:
        if seats.has_machine(ctx):
            _GIT_PHASES[r.phase](ctx)
    elif (grant := seats.grant_for(ctx, "work", step)) and delivery.prepare(ctx):
        workers.start(ctx, step, grant)


def _booked(r: Requirement) -> float:
    return max(r.work.booked or 0, r.summary.start_at or 0) if r.work else 0


def _sleeps_at(r: Requirement) -> float | None:
    return r.active_at + DAY if (r.finished or r.phase == "answered") and not conversation.is_busy(r) else None


def _let_sleep(ctx: Context) -> None:
    r = ctx.r
    r.dormant = (at := _sleeps_at(r)) is not None and at <= ctx.now
    if r.dormant:
        ending.put_conversation_away(ctx)


def _stalls_at(r: Requirement) -> float | None:
    """Turns and checks have time limits of their own, and a hold has its own explanation."""
    is_starting = r.work and r.work.turn and not r.work.turn.started
    is_idle = (r.errand and r.phase != "check") or is_starting
    return r.moved_at + _STALLED_AFTER if is_idle and not seats.hold(r) and not r.pause else None


def _watch_for_stall(ctx: Context) -> None:
    r = ctx.r
    stalled = (at := _stalls_at(r)) is not None and at <= ctx.now
    if stalled != r.stalled:
        r.stalled = stalled
        seen = ProblemSeen(problem=Problem("stalled", r.id, r.phase), machine="", source="work")
        gone = ProblemGone(kind="stalled", subject=r.id, machine="", source="work")
        ctx.change.send(addresses.SCHEDULER, seen if stalled else gone)


def _count_waiting(ctx: Context) -> None:
    r, hold = ctx.r, seats.hold(ctx.r)
    if hold:
        waiting = "queue" if hold.reason == "queued" else "quota" if hold.reason.startswith("quota") else "outage"
    else:
        waiting = "people" if r.asks or r.pause else "work" if r.seats else ""
    if waiting != r.waiting_for:
        if r.waiting_for:
            ctx.count(f"seconds.{r.waiting_for}", ctx.now - r.waiting_since)
        r.waiting_for, r.waiting_since = waiting, ctx.now


def _tell_queue(ctx: Context) -> None:
    r = ctx.r
    if r.urgent and (stop := status.stop_kind(r)) != r.queue_knows:
        r.queue_knows = stop
        ctx.change.send(addresses.SCHEDULER, UrgentStop(requirement=r.id, stop=stop))


def _due(ctx: Context) -> float | None:
    r = ctx.r
    times = [asks.reminder_due(r), r.ask and r.ask.deadline, _booked(r), r.talk.booked, _stalls_at(r), r.follow_up_at]
    times.append(_sleeps_at(r))
    times += [step.turn.deadline for step in (r.talk, r.work) if step and step.turn]
    return min((time for time in times if time and time > ctx.now), default=None)
