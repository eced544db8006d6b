"""The requirement's side of asking the scheduler for a place."""

from bot.model import addresses
from bot.model.agents import Role
from bot.model.requirement import Requirement, Seat, Step
from bot.model.schedule import Granted, Held, Hold, Lane, Release, Want
from bot.rules.ladder import FALLBACK
from bot.rules.life.case import Case
from bot.text.results import REVIEWS

SHARED_QUOTA = "an earlier turn found this agent's quota spent"


def grant_for(case: Case, lane: Lane, step: Step) -> Granted | None:
    """Leave to start the step's next turn; asked for if there is none yet."""
    seat = case.r.seats.setdefault(lane, Seat())
    if not seat.grant and not seat.asked and not seat.hold:
        own: Role = "reviewer" if step.name in REVIEWS else "builder"
        roles: list[Role] = [step.role, own] if step.role else [own] if FALLBACK in step.used else [own, "fallback"]
        _want(case, lane, roles, step.insists)
    return seat.grant


def has_machine(case: Case) -> bool:
    """For git's work, which needs no agent."""
    if "work" not in case.r.seats:
        _want(case, "work", [], insists=False)
    seat = case.r.seats["work"]
    return not seat.asked and not seat.hold


def answered(case: Case, answer: Granted | Held) -> None:
    r = case.r
    if not (seat := r.seats.get(answer.lane)):
        return
    if isinstance(answer, Held):
        step, reason = r.step(answer.lane), answer.hold.reason
        is_new = not seat.hold or seat.hold.reason != reason
        if is_new and reason == "quota" and step and step.recovering != "quota_wait":
            case.recovered("quota_wait", step.name, SHARED_QUOTA)
        if is_new and reason == "machine":
            say_machine_is_lost(case)
        seat.hold = answer.hold
        return
    seat.hold, r.moved_at = None, case.now
    if seat.asked:
        seat.asked, seat.grant = False, answer if answer.agent else None
        if answer.lane == "work" or not is_pinned(r):
            r.machine, r.machine_name = answer.machine, answer.machine_name


def say_machine_is_lost(case: Case) -> None:
    r = case.r
    pushed = any(checkout.pushed for checkout in r.checkouts)
    case.say("machine_lost", machine=r.machine_name, pushed=pushed, requester=r.requester)


def ask_afresh(case: Case, lane: Lane) -> None:
    """What was asked for or granted no longer fits. A place is kept."""
    seat = case.r.seats.get(lane)
    if seat and seat.asked:
        release(case, lane)
    elif seat:
        seat.grant = None


def release(case: Case, lane: Lane) -> None:
    if case.r.seats.pop(lane, None):
        case.change.send(addresses.SCHEDULER, Release(requirement=case.r.id, lane=lane))


def hold(r: Requirement) -> Hold | None:
    return next((seat.hold for lane in ("work", "talk") if (seat := r.seats.get(lane)) and seat.hold), None)


def is_pinned(r: Requirement) -> bool:
    """A machine holds its worktrees."""
    return bool(r.machine) and any(checkout.evidence for checkout in r.checkouts)


def _want(case: Case, lane: Lane, roles: list[Role], insists: bool) -> None:
    r = case.r
    is_work = lane == "work"
    repos = [checkout.repo for checkout in r.checkouts] if is_work else repos_of_card(case)
    confirmed = [each.at for each in r.confirmations if each.kind == "requirement"]
    r.seats[lane] = Seat(asked=True)
    want = Want(
        requirement=r.id,
        lane=lane,
        roles=roles,
        repos=repos,
        since=confirmed[0] if is_work else case.now,
        title=case.public_title,
        place=r.card.place,
        machine=r.machine,
        pinned=is_work and is_pinned(r),
        urgent=r.urgent,
        first=is_work and not any(order.started_at for order in r.orders) and not insists,
        insists=insists,
    )
    case.change.send(addresses.SCHEDULER, want)


def repos_of_card(case: Case) -> list[str]:
    return [repo.name for repo in case.settings.repos_for(case.r.card)] or case.r.summary.repos
