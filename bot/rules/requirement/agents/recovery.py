"""Tries each remedy for an interruption in turn, and stops for a person when none is left."""

from bot.model import addresses
from bot.model.agents import TurnExit
from bot.model.durations import DAY
from bot.model.effects import TurnRef
from bot.model.overview import StopKind
from bot.model.problem import ProblemSeen
from bot.model.schedule import Lane
from bot.model.work import Step
from bot.rules import authority, outages
from bot.rules.requirement.agents import recovery_table, slots, turns
from bot.rules.requirement.agents.recovery_table import Cause
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.work import orders
from bot.text.errors import read_error

_DETAIL = 1500
_LOGIN_STOP = "login stop"
_LATE = 2
"""A time limit that is noticed this much too late passed while the bot was down."""
_GRACE = 3


def cause_of(ctx: Context, exit: TurnExit, turn: TurnRef) -> Cause:
    """A spent quota or a dead login is the machine's problem too, so that other requirements need not fail in turn."""
    if problem := outages.refusal_in(exit, turn.agent, ctx.change):
        ctx.change.send(addresses.SCHEDULER, ProblemSeen(problem=problem, machine=turn.machine_name, source="work"))
    kind = read_error(exit.error, ctx.moment, ctx.settings.zone).kind
    return "agent_error" if kind == "other" else kind


def try_remedy(ctx: Context, step: Step, cause: Cause, detail: str) -> recovery_table.Remedy | None:
    remedy = recovery_table.next_remedy(cause, step.used, ctx.settings.recovery, _can_fall_back(ctx, step, cause))
    if remedy:
        step.used += remedy.spends
        step.tried.append(remedy.kind)
        step.recovering = remedy.kind
        ctx.recovered(remedy.kind, step.name, detail)
    return remedy


def after_failure(ctx: Context, step: Step, cause: Cause, detail: str) -> None:
    step.detail = detail[-_DETAIL:]
    remedy = try_remedy(ctx, step, cause, detail)
    if not remedy:
        stop_step(ctx, step, "agent_error" if cause == "context" or cause == "partial" else cause)
        return
    step.booked = ctx.now + remedy.after if remedy.after else None
    match remedy.kind:
        case "remind" | "retry":
            step.why = remedy.kind
        case "auto_resume" | "quota_wait":
            step.why, step.role = "retry", None
        case _:
            turns.release_agent(ctx, step)
            step.why = "carry_on" if remedy.kind == "continuation" else "redo"
            if remedy.kind == "fallback":
                step.role = "fallback"
    if step is ctx.r.work.step:
        orders.mark(ctx, ctx.r.work.order, "PENDING")


def may_replace_vanished(ctx: Context, step: Step) -> bool:
    r = ctx.r
    r.placement.vanished = [at for at in r.placement.vanished if at > ctx.now - DAY]
    if not ctx.settings.recovery.watchdog or len(r.placement.vanished) >= recovery_table.VANISHINGS_A_DAY:
        stop_step(ctx, step, "process_exit")
        return False
    r.placement.vanished.append(ctx.now)
    step.why, step.recovering = "carry_on", "continuation"
    step.tried.append("continuation")
    ctx.recovered("continuation", step.name, "the agent's process vanished")
    return True


def check_time_limit(ctx: Context, step: Step | None) -> None:
    if not step or not step.turn or not step.turn.deadline or ctx.now < step.turn.deadline:
        return
    step.turn.state = "late" if step.turn.state != "late" and ctx.now > step.turn.deadline + _LATE else "running"
    if step.turn.state == "late":
        # The agent may have finished meanwhile, and the news of that is on its way.
        step.turn.deadline = ctx.now + _GRACE
    elif try_remedy(ctx, step, "timeout", ""):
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
    if step is ctx.r.work.step and not step.turn:
        orders.mark(
            ctx, ctx.r.work.order, "PENDING" if heals else "INTERRUPTED" if kind == "process_exit" else "FAILED"
        )
    stop(ctx, step.lane, kind, step.name, step.detail, list(dict.fromkeys(step.tried)), quietly=again)


def stop(
    ctx: Context,
    lane: Lane,
    kind: StopKind,
    step: str,
    detail: str,
    tried: list[str],
    *,
    quietly: bool = False,
    away: bool = False,
) -> None:
    r = ctx.r
    staff = authority.staff(ctx.settings)
    order = r.work.order if lane == "work" else None
    body = ctx.words(
        "stop.body",
        kind=kind,
        step=step,
        detail=detail,
        tried=tried,
        away=away,
        staff=staff,
        requester=r.requester,
        renews=order.count("renew") if order else 0,
    )
    asks.open(ctx, asks.new(ctx, "stop", body, stop=kind, lane=lane), detail=detail, quietly=quietly)


def start_afresh(ctx: Context, lane: Lane) -> None:
    """A person wants it tried again, now: every remedy anew, and a new agent where the old one came to a stop."""
    r, step = ctx.r, ctx.r.step(lane)
    if step and (step.turn or step.last or step.used or step.tried or step.order):
        if asks.stops(r, lane):
            turns.release_agent(ctx, step)
            step.why = "redo"
        reset_remedies(step)
        if lane == "work":
            orders.mark(ctx, r.work.order, "PENDING")
    r.placement.vanished = []
    ctx.progressed()
    asks.withdraw_stop(ctx, lane)
    slots.ask_afresh(ctx, lane)


def reset_remedies(step: Step) -> None:
    step.used, step.tried, step.role, step.booked, step.recovering = [], [], None, None, None


def _can_fall_back(ctx: Context, step: Step, cause: Cause) -> bool:
    """Another model of the same provider has the same login and quota."""
    fallback = ctx.settings.agents.fallback
    is_shared = cause in ("quota", "login") and fallback and step.last and step.last.agent.key == fallback.ref.key
    return bool(fallback) and not is_shared
