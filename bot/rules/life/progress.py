"""After each event: do whatever the requirement's state now calls for."""

from datetime import UTC, datetime

from bot.model import addresses
from bot.model.durations import DAY, MINUTE
from bot.model.ledgers import Counted
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.model.requirement import Requirement
from bot.model.schedule import UrgentStop
from bot.rules.life import (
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
from bot.rules.life.case import Case

_STALLED_AFTER = 30 * MINUTE
_GIT_PHASES = {"check": delivery.check, "push": delivery.push, "merge_request": delivery.open_drafts}


def advance(case: Case) -> None:
    r = case.r
    recovery.watch_clock(case, r.talk)
    recovery.watch_clock(case, r.work)
    consent.settle(case)
    conversation.advance(case)
    phase = None
    while phase != r.phase:
        phase = r.phase
        following.advance(case)
        _work(case)
    orders.file_waiting(case, is_booked=_booked(r) > case.now)
    asks.remind(case)
    _let_sleep(case)
    _watch_for_stall(case)
    _count_waiting(case)
    _tell_queue(case)
    status.show(case)
    r.due = _due(case)
    if case.figures:
        day = datetime.fromtimestamp(r.created_at, UTC).date().isoformat()
        case.change.send(addresses.tally(day), Counted(figures=case.figures))


def _work(case: Case) -> None:
    r, step = case.r, case.r.work
    if r.errand or (step and step.turn):
        return
    booked = _booked(r) > case.now
    if r.pause or asks.stops(r, "work") or not (step or r.phase in _GIT_PHASES):
        seats.release(case, "work")
    elif booked:
        if not step or step.recovering != "retry":
            seats.release(case, "work")
    elif not step:
        if seats.has_machine(case):
            _GIT_PHASES[r.phase](case)
    elif (grant := seats.grant_for(case, "work", step)) and delivery.prepare(case):
        workers.start(case, step, grant)


def _booked(r: Requirement) -> float:
    return max(r.work.booked or 0, r.summary.start_at or 0) if r.work else 0


def _sleeps_at(r: Requirement) -> float | None:
    return r.active_at + DAY if (r.finished or r.phase == "answered") and not conversation.is_busy(r) else None


def _let_sleep(case: Case) -> None:
    r = case.r
    r.dormant = (at := _sleeps_at(r)) is not None and at <= case.now
    if r.dormant:
        ending.put_conversation_away(case)


def _stalls_at(r: Requirement) -> float | None:
    """Turns and checks have time limits of their own, and a hold has its own explanation."""
    is_starting = r.work and r.work.turn and not r.work.turn.started
    is_idle = (r.errand and r.phase != "check") or is_starting
    return r.moved_at + _STALLED_AFTER if is_idle and not seats.hold(r) and not r.pause else None


def _watch_for_stall(case: Case) -> None:
    r = case.r
    stalled = (at := _stalls_at(r)) is not None and at <= case.now
    if stalled != r.stalled:
        r.stalled = stalled
        seen = ProblemSeen(problem=Problem("stalled", r.id, r.phase), machine="", source="work")
        gone = ProblemGone(kind="stalled", subject=r.id, machine="", source="work")
        case.change.send(addresses.SCHEDULER, seen if stalled else gone)


def _count_waiting(case: Case) -> None:
    r, hold = case.r, seats.hold(case.r)
    if hold:
        waiting = "queue" if hold.reason == "queued" else "quota" if hold.reason.startswith("quota") else "outage"
    else:
        waiting = "people" if r.asks or r.pause else "work" if r.seats else ""
    if waiting != r.waiting_for:
        if r.waiting_for:
            case.count(f"seconds.{r.waiting_for}", case.now - r.waiting_since)
        r.waiting_for, r.waiting_since = waiting, case.now


def _tell_queue(case: Case) -> None:
    r = case.r
    if r.urgent and (stop := status.stop_kind(r)) != r.queue_knows:
        r.queue_knows = stop
        case.change.send(addresses.SCHEDULER, UrgentStop(requirement=r.id, stop=stop))


def _due(case: Case) -> float | None:
    r = case.r
    times = [asks.reminder_due(r), r.ask and r.ask.deadline, _booked(r), r.talk.booked, _stalls_at(r), r.follow_up_at]
    times.append(_sleeps_at(r))
    times += [step.turn.deadline for step in (r.talk, r.work) if step and step.turn]
    return min((time for time in times if time and time > case.now), default=None)
