"""What a requirement adds to the statistics. Other rules only `count` and keep the journal."""

from bot.model import addresses
from bot.model.aggregates import Counted, DayActivity
from bot.model.requirement import Entry, Fault, Requirement
from bot.model.schedule import LANES, HoldReason
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context

_WAITS: dict[HoldReason, str] = {
    "queued": "queue",
    "quota": "quota",
    "quota_limit": "quota",
    "budget": "budget",
    "maintenance": "maintenance",
}
"""Any other hold is an outage."""
_NOT_FAULTS = ("reattach", "self_answer")


def update(ctx: Context) -> None:
    r, day_of = ctx.r, ctx.settings.day_of
    _count_wait(ctx)
    _count_faults(ctx)
    if "done" in ctx.figures and "merged" in (checkout.draft_state for checkout in r.checkouts):
        ctx.count("merged")
        ctx.count("seconds.to_merge", ctx.now - r.created_at)
        tell_today(ctx, DayActivity(merged=1, merged_ids=[r.id]))
    if "delivered" in ctx.figures:
        tell_today(ctx, DayActivity(delivered=1, delivered_ids=[r.id]))
    if ctx.figures:
        ctx.change.send(addresses.tally(day_of(r.created_at)), Counted(figures=ctx.figures))


def tell_today(ctx: Context, activity: DayActivity) -> None:
    ctx.change.send(addresses.tally(ctx.settings.day_of(ctx.now)), Counted(activity=activity))


def _count_wait(ctx: Context) -> None:
    """The tally keeps the number of open waits and the sum of their starts. From those, `stats` works out how long
    they have lasted without reading any requirement."""
    history, waiting = ctx.r.history, _waits_for(ctx.r)
    if waiting != history.waiting_for:
        if history.waiting_for:
            ctx.count(f"seconds.{history.waiting_for}", ctx.now - history.waiting_since)
        if history.wait_is_tallied:
            _tally_open_wait(ctx, -1)
        history.waiting_for, history.waiting_since = waiting, ctx.now
    if waiting and not history.wait_is_tallied:
        _tally_open_wait(ctx, +1)


def _tally_open_wait(ctx: Context, sign: int) -> None:
    history = ctx.r.history
    ctx.count(f"open.{history.waiting_for}", sign)
    ctx.count(f"open_since.{history.waiting_for}", sign * history.waiting_since)
    history.wait_is_tallied = sign > 0


def _waits_for(r: Requirement) -> str:
    if r.closed:
        return ""
    if hold := r.placement.hold:
        return _WAITS.get(hold.reason, "outage")
    if r.work.pause and r.work.pause.preempted:
        return "queue"
    return "people" if r.ask or r.work.pause else "work" if r.placement.slots else ""


def _count_faults(ctx: Context) -> None:
    """An interruption lasts from a step's first fault until the step gets through, however many remedies that takes.
    It is counted once: when it first stops for a person, or else when it is over."""
    r, faults = ctx.r, ctx.r.history.faults
    for _, entry in ctx.change.rows:
        if isinstance(entry, Entry) and entry.kind == "recovery" and _follows_a_fault(entry):
            step = entry.detail["step"]
            faults.setdefault("talk" if step == "clarify" else "work", Fault(step))
    for lane in LANES:
        if (ask := asks.of_lane(r, lane)) and ask.kind == "stop":
            stopped = faults.setdefault(lane, Fault("clarify" if lane == "talk" else r.phase))
            ctx.count("interruptions.person", not stopped.stopped)
            stopped.stopped = True
        elif (fault := faults.get(lane)) and (not r.conversation.is_busy if lane == "talk" else r.phase != fault.step):
            is_abandoned = r.phase == "cancelled" or (lane == "work" and r.phase == "clarify")
            ctx.count("interruptions.healed", not fault.stopped and not is_abandoned)
            del faults[lane]


def _follows_a_fault(recovery: Entry) -> bool:
    """A restart of the bot interrupts no agent. A result that is reused after one has no cause in its `detail`."""
    kind = recovery.detail["kind"]
    return kind not in _NOT_FAULTS and (kind != "reuse_result" or bool(recovery.detail["detail"]))
