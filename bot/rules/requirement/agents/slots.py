"""The requirement's side of asking the scheduler for a place."""

from bot.model import addresses
from bot.model.agents import Role
from bot.model.relations import Urgency
from bot.model.requirement import Requirement, Slot
from bot.model.schedule import Granted, Held, Hold, Lane, MarkUrgent, SlotRelease, SlotRequest, UrgentStop
from bot.model.stages import STAGES
from bot.model.work import Step
from bot.rules.requirement.agents.recovery_table import FALLBACK
from bot.rules.requirement.context import Context

SHARED_QUOTA = "an earlier turn found this agent's quota spent"


def grant_for(ctx: Context, step: Step) -> Granted | None:
    """Permission to start the step's next turn; asked for if there is none yet."""
    slot = ctx.r.placement.slots.setdefault(step.lane, Slot())
    if not slot.grant and not slot.asked and not slot.hold:
        own: Role = STAGES[step.name].role or "builder"
        roles: list[Role] = [step.role, own] if step.role else [own] if FALLBACK in step.used else [own, "fallback"]
        _request(ctx, step.lane, roles, step.force)
    return slot.grant


def has_machine(ctx: Context) -> bool:
    """Whether git work can start. It needs a machine and no agent, and asks for one if it has none."""
    if "work" not in ctx.r.placement.slots:
        _request(ctx, "work", [], force=False)
    slot = ctx.r.placement.slots["work"]
    return not slot.asked and not slot.hold


def answered(ctx: Context, answer: Granted | Held) -> None:
    r, placement = ctx.r, ctx.r.placement
    if not (slot := placement.slots.get(answer.lane)):
        return
    if isinstance(answer, Held):
        step, reason = r.step(answer.lane), answer.hold.reason
        is_new = not slot.hold or slot.hold.reason != reason
        if is_new and reason == "quota" and step and step.recovering != "quota_wait":
            ctx.recovered("quota_wait", step.name, SHARED_QUOTA)
        if is_new and reason == "machine":
            wait_for_machine(ctx)
        slot.hold = answer.hold
        return
    slot.hold = None
    ctx.progressed()
    if slot.asked:
        slot.asked, slot.grant = False, answer if answer.agent else None
        if answer.lane == "work" or not is_pinned(r):
            placement.machine, placement.machine_name = answer.machine, answer.machine_name


def wait_for_machine(ctx: Context) -> None:
    """The machine that holds the worktrees is away."""
    r = ctx.r
    if slot := r.placement.slots.get("work"):
        slot.hold, pushed = Hold("machine"), any(checkout.pushed for checkout in r.checkouts)
        ctx.say("machine_lost", machine=r.placement.machine_name, pushed=pushed, requester=r.requester)


def leave_machine(ctx: Context) -> None:
    ctx.r.placement.machine = ctx.r.placement.machine_name = ""


def ask_afresh(ctx: Context, lane: Lane) -> None:
    """Drops a request or a grant that was for another step. A slot that it already has is kept."""
    slot = ctx.r.placement.slots.get(lane)
    if slot and slot.asked:
        release(ctx, lane)
    elif slot:
        slot.grant = None


def release(ctx: Context, lane: Lane) -> None:
    if ctx.r.placement.slots.pop(lane, None):
        ctx.change.send(addresses.SCHEDULER, SlotRelease(requirement=ctx.r.id, lane=lane))


def hold_reason(r: Requirement, lane: Lane) -> str:
    slot = r.placement.slots.get(lane)
    return slot.hold.reason if slot and slot.hold else ""


def is_pinned(r: Requirement) -> bool:
    """A machine holds its worktrees."""
    return bool(r.placement.machine) and r.delivery.has_worktree


def raise_urgency(ctx: Context, urgency: Urgency) -> None:
    placement = ctx.r.placement
    placement.urgency = "preempts" if placement.urgency == "preempts" else urgency
    ctx.change.send(addresses.SCHEDULER, MarkUrgent(requirement=ctx.r.id, preempts=placement.urgency == "preempts"))


def tell_queue(ctx: Context) -> None:
    r = ctx.r
    if r.urgent and r.stop_kind != r.placement.queue_knows:
        r.placement.queue_knows = r.stop_kind
        ctx.change.send(addresses.SCHEDULER, UrgentStop(requirement=r.id, stop=r.stop_kind))


def repos_for(ctx: Context, lane: Lane) -> list[str]:
    """The conversation reads every repository that the card reaches, and workers only those that are to change."""
    r = ctx.r
    if lane == "work":
        return [checkout.repo for checkout in r.checkouts]
    return [repo.name for repo in ctx.settings.repos_for(r.card)] or r.summary.repos


def _request(ctx: Context, lane: Lane, roles: list[Role], force: bool) -> None:
    r = ctx.r
    is_work = lane == "work"
    r.placement.slots[lane] = Slot(asked=True)
    request = SlotRequest(
        requirement=r.id,
        lane=lane,
        roles=roles,
        repos=repos_for(ctx, lane),
        since=r.approvals.confirmed("requirement")[0].at if is_work else ctx.now,
        title=ctx.public_title,
        place=r.card.place,
        machine=r.placement.machine,
        pinned=is_work and is_pinned(r),
        urgent=r.urgent or bool(r.placement.urgency),
        preempts=r.placement.urgency == "preempts",
        first=is_work and not any(order.started_at for order in r.work.orders) and not force,
        force=force,
    )
    ctx.change.send(addresses.SCHEDULER, request)
