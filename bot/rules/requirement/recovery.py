"""Climbs the ladder after an interruption, and stops by name when no rung is left."""

from bot.model import addresses
from bot.model.agents import TurnExit
from bot.model.asks import Ask
from bot.model.durations import DAY
from bot.model.effects import TurnRef
from bot.model.overview import StopKind
from bot.model.problem import Problem, ProblemSeen
from bot.model.requirement import Step
from bot.model.schedule import Lane
from bot.rules import authority, ladder
from bot.rules.ladder import Cause
from bot.rules.requirement import asks, orders, seats, turns
from bot.rules.requirement.context import Context
from bot.text.errors import read_error

_DETAIL = 1500
_LOGIN_STOP = "login stop"
_LATE = 2
"""A time limit that is noticed this much too late passed while the bot was down."""
_GRACE = 3


def cause_of(ctx: Context, exit: TurnExit, turn: TurnRef) -> Cause:
    """A spent quota or a dead login is the machine's problem too, so that other requirements need not fail in turn."""
    reading = read_error(exit.error, ctx.moment, ctx.settings.zone)
    kind, recovery, reset, until = reading.kind, ctx.settings.recovery, None, None
    if kind == "other":
        return "agent_error"
    if kind == "quota":
        reset = exit.reset_at or (reading.reset_at.timestamp() if reading.reset_at else None)
        until = ladder.quota_returns(reset, ctx.now, recovery)
    if kind == "quota" or kind == "login":
        last_line = exit.error.strip().rpartition("\n")[2][-300:]
        resets_at = reset if reset and reset > ctx.now else None
        problem = Problem(kind, turn.agent.label, last_line, turn.agent.key, until, resets_at=resets_at)
        ctx.change.send(addresses.SCHEDULER, ProblemSeen(problem=problem, machine=turn.machine_name, source="work"))
    return kind


def take_rung(ctx: Context, step: Step, cause: Cause, detail: str) -> ladder.Rung | None:
    rung = ladder.next_rung(cause, step.used, ctx.settings.recovery, _can_fall_back(ctx, step, cause))
    if rung:
        step.used += rung.spends
        step.tried.append(rung.kind)
        step.recovering = rung.kind
        ctx.recovered(rung.kind, step.name, detail)
    return rung


def after_failure(ctx: Context, step: Step, cause: Cause, detail: str) -> None:
    step.detail = detail[-_DETAIL:]
    rung = take_rung(ctx, step, cause, detail)
    if not rung:
        stop_step(ctx, step, ladder.stop_for(cause))
        return
    step.booked = ctx.now + rung.after if rung.after else None
    match rung.kind:
        case "remind":
            step.why = "remind"
        case "retry":
            step.why = "retry"
        case "auto_resume" | "quota_wait":
            step.why, step.role = "retry", None
        case _:
            turns.dismiss_agent(ctx, step)
            step.why = "carry_on" if rung.kind == "continuation" else "redo"
            if rung.kind == "fallback":
                step.role = "fallback"
    if step is ctx.r.work:
        orders.mark(ctx, ctx.r.order, "PENDING")


def may_replace_vanished(ctx: Context, step: Step) -> bool:
    r = ctx.r
    r.vanished = [at for at in r.vanished if at > ctx.now - DAY]
    if not ctx.settings.recovery.watchdog or len(r.vanished) >= ladder.VANISHINGS_A_DAY:
        stop_step(ctx, step, "process_exit")
        return False
    r.vanished.append(ctx.now)
    step.why, step.recovering = "carry_on", "continuation"
    step.tried.append("continuation")
    ctx.recovered("continuation", step.name, "the agent's process vanished")
    return True


def watch_clock(ctx: Context, step: Step | None) -> None:
    if not step or not step.turn or not step.turn.deadline or ctx.now < step.turn.deadline:
        return
    step.turn.in_grace = not step.turn.in_grace and ctx.now > step.turn.deadline + _LATE
    if step.turn.in_grace:
        # The agent may have finished meanwhile, and the news of that is on its way.
        step.turn.deadline = ctx.now + _GRACE
    elif take_rung(ctx, step, "timeout", ""):
        step.turn.deadline = ctx.now + ctx.settings.recovery.time_limit(step.name)
    else:
        step.turn.deadline, step.detail = None, ""
        stop_step(ctx, step, "timeout")


def stop_step(ctx: Context, step: Step, kind: StopKind) -> None:
    heals, again = kind == "login", kind == "login" and _LOGIN_STOP in step.used
    step.recovering = None
    if heals:
        step.why, step.role = "retry", None
        step.used += [] if again else [_LOGIN_STOP]
    if step is ctx.r.work and not step.turn:
        orders.mark(ctx, ctx.r.order, "PENDING" if heals else "INTERRUPTED" if kind == "process_exit" else "FAILED")
    stop(ctx, turns.lane_of(step), kind, step.name, step.detail, list(dict.fromkeys(step.tried)), quietly=again)


def stop(
    ctx: Context, lane: Lane, kind: StopKind, step: str, detail: str, tried: list[str], *, quietly: bool = False
) -> None:
    r = ctx.r
    staff = authority.staff(ctx.settings)
    order = r.order if lane == "work" else None
    body = ctx.words(
        "stop.body",
        kind=kind,
        step=step,
        detail=detail,
        tried=tried,
        staff=staff,
        requester=r.requester,
        renews=order.count("renew") if order else 0,
    )
    ask = Ask("stop", body, staff or [r.requester], ctx.now, stop=kind, lane=lane, about={"heals": kind == "login"})
    asks.open(ctx, ask, detail=detail, quietly=quietly)


def start_afresh(ctx: Context, lane: Lane) -> None:
    """A person wants it tried again, now: a fresh ladder, and a new agent where the old one came to a stop."""
    r, step = ctx.r, ctx.r.step(lane)
    if step and (step.turn or step.last or step.used or step.tried or step.order):
        if asks.stops(r, lane):
            turns.dismiss_agent(ctx, step)
            step.why = "redo"
        reset_ladder(step)
        if lane == "work":
            orders.mark(ctx, r.order, "PENDING")
    r.vanished, r.moved_at = [], ctx.now
    asks.withdraw(ctx, lambda ask: ask.lane == lane and ask.kind == "stop")
    seats.ask_afresh(ctx, lane)


def reset_ladder(step: Step) -> None:
    step.used, step.tried, step.role, step.booked, step.recovering = [], [], None, None, None


def _can_fall_back(ctx: Context, step: Step, cause: Cause) -> bool:
    """Another model of the same provider has the same login and quota."""
    fallback = ctx.settings.agents.fallback
    is_shared = cause in ("quota", "login") and fallback and step.last and step.last.agent.key == fallback.ref.key
    return bool(fallback) and not is_shared
