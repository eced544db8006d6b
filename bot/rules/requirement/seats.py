"""The requirement's side of asking the scheduler for a place."""

from bot.model import addresses
from bot.model.agents import Role
from bot.model.requirement import Requirement, Slot, Step
from bot.model.schedule import Granted, Held, Hold, Lane, Release, Want
from bot.rules.ladder import FALLBACK
from bot.rules.requirement.context import Context
from bot.text.results import REVIEWS

SHARED_QUOTA = "an earlier turn found this agent's quota spent"


def grant_for(ctx: Context, lane: Lane, step: Step) -> Granted | None:
    """Leave to start the step's next turn; asked for if there is none yet."""
    seat = ctx.r.seats.setdefault(lane, Slot())
    if not seat.grant and not seat.asked and not seat.hold:
        own: Role = "reviewer" if step.name in REVIEWS else "builder"
        roles: list[Role] = [step.role, own] if step.role else [own] if FALLBACK in step.used else [own, "fallback"]
        _want(ctx, lane, roles, step.insists)
    return seat.grant


def has_machine(ctx: Context) -> bool:
    """For git's work, which needs no agent."""
    if "work" not in ctx.r.seats:
        _want(ctx, "work", [], insists=False)
    seat = ctx.r.seats["work"]
    return not seat.asked and not seat.hold


def answered(ctx: Context, answer: Granted | Held) -> None:
    r = ctx.r
    if not (seat := r.seats.get(answer.lane)):
        return
    if isinstance(answer, Held):
        step, reason = r.step(answer.lane), answer.hold.reason
        is_new = not seat.hold or seat.hold.reason != reason
        if is_new and reason == "quota" and step and step.recovering != "quota_wait":
            ctx.recovered("quota_wait", step.name, SHARED_QUOTA)
        if is_new and reason == "machine":
            say_machine_is_lost(ctx)
        seat.hold = answer.hold
        return
    seat.hold, r.moved_at = None, ctx.now
    if seat.asked:
        seat.asked, seat.grant = False, answer if answer.agent else None
        if answer.lane == "work" or not is_pinned(r):
            r.machine, r.machine_name = answer.machine, answer.machine_name


def say_machine_is_lost(ctx: Context) -> None:
    r = ctx.r
    pushed = any(checkout.pushed for checkout in r.checkouts)
    ctx.say("machine_lost", machine=r.machine_name, pushed=pushed, requester=r.requester)


def ask_afresh(ctx: Context, lane: Lane) -> None:
    """What was asked for or granted no longer fits. A place is kept."""
    seat = ctx.r.seats.get(lane)
    if seat and seat.asked:
        release(ctx, lane)
    elif seat:
        seat.grant = None


def release(ctx: Context, lane: Lane) -> None:
    if ctx.r.seats.pop(lane, None):
        ctx.change.send(addresses.SCHEDULER, Release(requirement=ctx.r.id, lane=lane))


def hold(r: Requirement) -> Hold | None:
    return next((seat.hold for lane in ("work", "talk") if (seat := r.seats.get(lane)) and seat.hold), None)


def is_pinned(r: Requirement) -> bool:
    """A machine holds its worktrees."""
    return bool(r.machine) and any(checkout.evidence for checkout in r.checkouts)


def _want(ctx: Context, lane: Lane, roles: list[Role], insists: bool) -> None:
    r = ctx.r
    is_work = lane == "work"
    repos = [checkout.repo for checkout in r.checkouts] if is_work else repos_of_card(ctx)
    confirmed = [each.at for each in r.confirmations if each.kind == "requirement"]
    r.seats[lane] = Slot(asked=True)
    want = Want(
        requirement=r.id,
        lane=lane,
        roles=roles,
        repos=repos,
        since=confirmed[0] if is_work else ctx.now,
        title=ctx.public_title,
        place=r.card.place,
        machine=r.machine,
        pinned=is_work and is_pinned(r),
        urgent=r.urgent,
        first=is_work and not any(order.started_at for order in r.orders) and not insists,
        insists=insists,
    )
    ctx.change.send(addresses.SCHEDULER, want)


def repos_of_card(ctx: Context) -> list[str]:
    return [repo.name for repo in ctx.settings.repos_for(ctx.r.card)] or ctx.r.summary.repos
