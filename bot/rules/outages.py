"""Which problems hold turns back, and what counts as evidence that one is over."""

from bot.model import addresses
from bot.model.agents import AgentRef
from bot.model.durations import DAY
from bot.model.problem import ALL_TURNS, Problem, ProblemGone, ProblemSeen, Source, runtime_scope
from bot.model.schedule import AgentWorks, Hold, Outage, Schedule, SlotRequest
from bot.rules.change import Change

_ROUNDS_BETWEEN_TRIALS = 5
_RETIRED_AFTER = DAY


def key_of(kind: str, subject: str, machine_name: str) -> str:
    return f"{kind} {subject} {machine_name}"


def record(schedule: Schedule, seen: ProblemSeen, change: Change) -> None:
    key = key_of(seen.problem.kind, seen.problem.subject, seen.machine)
    outage = schedule.outages.setdefault(key, Outage(seen.machine, {}))
    if outage.sources.get(seen.source) != seen.problem:
        outage.waiting = -1
    outage.sources[seen.source] = seen.problem
    if seen.source == "work":
        outage.refused_at = change.now
    schedule_trial(outage, change)


def withdraw(schedule: Schedule, key: str, source: Source, change: Change, retired: bool = False) -> None:
    outage = schedule.outages.get(key)
    if not outage or not (problem := outage.sources.pop(source, None)):
        return
    if outage.sources:
        # A login that looks fine again proves nothing, but is worth a try at once.
        outage.trial_at = change.now
        return
    del schedule.outages[key]
    gone = ProblemGone(kind=problem.kind, subject=problem.subject, machine=outage.machine_name, waiting=outage.waiting)
    gone.retired = retired
    change.send(addresses.ALERTS, gone)


def withdraw_all(schedule: Schedule, machine_name: str, change: Change, retired: bool = False) -> None:
    for key, outage in list(schedule.outages.items()):
        for source in list(outage.sources) if outage.machine_name == machine_name else []:
            withdraw(schedule, key, source, change, retired)


def retire_machines(schedule: Schedule, change: Change) -> None:
    """One that comes back after all is added like a new one, and finds its work by its id."""
    for machine in [schedule.machines[id] for id in schedule.down]:
        if not (outage := schedule.outages.get(key_of("machine", machine.name, machine.name))):
            continue
        outage.retires_at = None if outage.waiting else outage.retires_at or change.now + _RETIRED_AFTER
        if outage.retires_at and outage.retires_at <= change.now:
            schedule.down.remove(machine.id)
            del schedule.machines[machine.id]
            withdraw_all(schedule, machine.name, change, retired=True)


def clear_by_turn(schedule: Schedule, works: AgentWorks, change: Change) -> None:
    """A turn that works ends a login or quota problem, unless it began before the problem was last seen."""
    for kind in ("login", "quota"):
        key = key_of(kind, works.agent.label, works.machine_name)
        if (outage := schedule.outages.get(key)) and outage.refused_at <= works.began_at:
            withdraw(schedule, key, "work", change)


def withdraw_unneeded(schedule: Schedule, change: Change) -> None:
    """What a turn reported is over once its agent was replaced, or its quota is back and no turn is testing that."""
    configured = {
        (machine.name, agent.key) for machine in schedule.machines.values() for agent in machine.agents.values()
    }
    running = {entry.agent.key for entry in schedule.entries.values() if entry.agent}
    for key, outage in list(schedule.outages.items()):
        problem = outage.sources.get("work")
        if problem and problem.kind in ("login", "quota"):
            has_lapsed = _has_lapsed(problem, change.now) and problem.blocks not in running
            if has_lapsed or (outage.machine_name, problem.blocks) not in configured:
                withdraw(schedule, key, "work", change)


def schedule_trial(outage: Outage, change: Change) -> None:
    outage.trial_at = change.now + _ROUNDS_BETWEEN_TRIALS * change.settings.health.every


def affecting(schedule: Schedule, machine_name: str, agent: AgentRef) -> dict[str, Outage]:
    scopes = (ALL_TURNS, runtime_scope(agent.runtime), agent.key)
    return {
        key: outage
        for key, outage in schedule.outages.items()
        if outage.machine_name == machine_name and outage.problem.blocks in scopes
    }


def hold_by(outage: Outage, request: SlotRequest, change: Change) -> Hold | None:
    standing = [problem for problem in outage.sources.values() if not _has_lapsed(problem, change.now)]
    if not standing:
        return None
    until = max((problem.until for problem in standing if problem.until), default=None)
    match standing[0].kind:
        case "quota_low":
            is_over = 100 * (standing[0].used or 0) >= change.settings.recovery.quota_limit
            return Hold("quota_limit", until=until) if is_over and request.first and not request.urgent else None
        case "quota":
            return None if request.force else Hold("quota", until=until)
        case "login":
            is_trial = "probe" not in outage.sources and change.now >= outage.trial_at
            return None if is_trial or request.force else Hold("login")
        case _:
            return Hold("unhealthy")


def report(schedule: Schedule, change: Change) -> None:
    """Tell the alerts of each problem that is new or changed, or that holds more or fewer requirements."""
    for key, outage in schedule.outages.items():
        waiting = len({entry.request.requirement for entry in schedule.entries.values() if key in entry.held_by})
        if waiting != outage.waiting:
            outage.waiting = waiting
            seen = ProblemSeen(problem=outage.problem, machine=outage.machine_name, waiting=waiting)
            change.send(addresses.ALERTS, seen)


def next_change(schedule: Schedule, now: float) -> float | None:
    times = [problem.until for outage in schedule.outages.values() for problem in outage.sources.values()]
    times += [outage.trial_at for outage in schedule.outages.values() if outage.waiting]
    times += [outage.retires_at for outage in schedule.outages.values()]
    return min((time for time in times if time and time > now), default=None)


def _has_lapsed(problem: Problem, now: float) -> bool:
    return problem.until is not None and problem.until <= now
