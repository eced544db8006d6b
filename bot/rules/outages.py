"""Which problems hold turns back, and what counts as evidence that one is over."""

from datetime import UTC, datetime

from bot.model import addresses
from bot.model.agents import AgentRef, TurnExit
from bot.model.durations import DAY
from bot.model.problem import ALL_TURNS, Ending, Problem, ProblemGone, ProblemSeen, Source, runtime_scope
from bot.model.schedule import AgentWorks, Hold, Outage, Schedule, SlotRequest
from bot.model.settings import Recovery
from bot.rules.change import Change
from bot.text.errors import read_error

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
    put_off_trial(outage, change)
    outage.trial_at = seen.problem.until or outage.trial_at


def withdraw(schedule: Schedule, key: str, source: Source, change: Change, ending: Ending = "cured") -> None:
    outage = schedule.outages.get(key)
    if not outage or not (problem := outage.sources.pop(source, None)):
        return
    if outage.sources:
        # The probe finds the login fine again. Only a turn can prove that, so one is tried at once.
        outage.trial_at = change.now
        return
    del schedule.outages[key]
    gone = ProblemGone(kind=problem.kind, subject=problem.subject, machine=outage.machine_name, waiting=outage.waiting)
    gone.ending = ending
    change.send(addresses.ALERTS, gone)


def clear(schedule: Schedule, gone: ProblemGone, change: Change) -> None:
    """A probe drops a spent quota when its reset time has passed. That is no evidence, so a turn has to give it."""
    key = key_of(gone.kind, gone.subject, gone.machine)
    if (outage := schedule.outages.get(key)) and gone.kind == "quota" and _has_lapsed(outage.problem, change.now):
        _require_a_turn(outage)
    withdraw(schedule, key, gone.source, change)


def doubt_logins(schedule: Schedule, machine_name: str) -> None:
    """After a restart a probe no longer remembers a lost login, so a check that gets no answer would clear it.
    A turn has to show that it is back."""
    for outage in schedule.outages.values():
        if (outage.problem.kind, outage.machine_name) == ("login", machine_name):
            _require_a_turn(outage)


def withdraw_all(schedule: Schedule, machine_name: str, change: Change, ending: Ending = "cured") -> None:
    for key, outage in list(schedule.outages.items()):
        for source in list(outage.sources) if outage.machine_name == machine_name else []:
            withdraw(schedule, key, source, change, ending)


def _retire_machines(schedule: Schedule, change: Change) -> None:
    """Forgets machines that stay down. One that comes back is added like a new one, and finds its work by its id."""
    for machine in [schedule.machines[id] for id in schedule.down]:
        if not (outage := schedule.outages.get(key_of("machine", machine.name, machine.name))):
            continue
        outage.retires_at = None if outage.waiting else outage.retires_at or change.now + _RETIRED_AFTER
        if outage.retires_at and outage.retires_at <= change.now:
            schedule.down.remove(machine.id)
            del schedule.machines[machine.id]
            withdraw_all(schedule, machine.name, change, "retired")


def clear_by_turn(schedule: Schedule, works: AgentWorks, change: Change) -> None:
    """A turn that works ends a login or quota problem, unless it began before the problem was last seen."""
    for kind in ("login", "quota"):
        key = key_of(kind, works.agent.label, works.machine_name)
        if (outage := schedule.outages.get(key)) and outage.refused_at <= works.began_at:
            withdraw(schedule, key, "work", change)


def forget_replaced_agents(schedule: Schedule, change: Change) -> None:
    """The login or quota of an agent that is no longer in the settings holds nothing."""
    configured = {
        (machine.name, agent.key) for machine in schedule.machines.values() for agent in machine.agents.values()
    }
    for key, outage in list(schedule.outages.items()):
        if (problem := outage.refusal) and (outage.machine_name, problem.blocks) not in configured:
            withdraw(schedule, key, "work", change, "replaced")


def put_off_trial(outage: Outage, change: Change) -> None:
    outage.trial_at = change.now + _ROUNDS_BETWEEN_TRIALS * change.settings.health.every


def refusal_in(exit: TurnExit, agent: AgentRef, change: Change) -> Problem | None:
    """The spent quota or lost login that a failed turn shows. It concerns every requirement that uses the agent."""
    settings = change.settings
    reading = read_error(exit.error, datetime.fromtimestamp(change.now, UTC), settings.zone)
    last_line = exit.error.strip().rpartition("\n")[2][-300:]
    if reading.kind != "quota":
        return Problem("login", agent.label, last_line, agent.key) if reading.kind == "login" else None
    reset = exit.reset_at or (reading.reset_at.timestamp() if reading.reset_at else None)
    until = _quota_returns(reset, change.now, settings.recovery)
    resets_at = reset if reset and reset > change.now else None
    return Problem("quota", agent.label, last_line, agent.key, until, resets_at=resets_at)


def affecting(schedule: Schedule, machine_name: str, agent: AgentRef) -> dict[str, Outage]:
    scopes = (ALL_TURNS, runtime_scope(agent.runtime), agent.key)
    return {
        key: outage
        for key, outage in schedule.outages.items()
        if outage.machine_name == machine_name and outage.problem.blocks in scopes
    }


def hold_by(outage: Outage, request: SlotRequest, change: Change) -> Hold | None:
    active = [problem for problem in outage.sources.values() if not _has_lapsed(problem, change.now)]
    if not active:
        return None
    until = max((problem.until for problem in active if problem.until), default=None)
    match active[0].kind:
        case "quota_low":
            is_over = 100 * (active[0].used or 0) >= change.settings.recovery.quota_limit
            return Hold("quota_limit", until=until) if is_over and request.first and not request.urgent else None
        case "quota":
            return None if request.force else Hold("quota", until=until)
        case "login":
            is_trial = "probe" not in outage.sources and change.now >= outage.trial_at
            return None if is_trial or request.force else Hold("login")
        case _:
            return Hold("unhealthy")


def report(schedule: Schedule, change: Change) -> list[float | None]:
    """Tells the alerts of each problem that is new or changed, or that holds more or fewer requirements.
    Returns the times at which a hold may end by itself."""
    for key, outage in schedule.outages.items():
        held = {entry.request.requirement for entry in schedule.entries.values() if key in entry.held_by}
        waiting = len(held.union(outage.problem.requirements))
        if waiting != outage.waiting:
            outage.waiting = waiting
            seen = ProblemSeen(problem=outage.problem, machine=outage.machine_name, waiting=waiting)
            change.send(addresses.ALERTS, seen)
    _retire_machines(schedule, change)
    outages = schedule.outages.values()
    return [
        *(problem.until for outage in outages for problem in outage.sources.values()),
        *(outage.trial_at for outage in outages if outage.waiting),
        *(outage.retires_at for outage in outages),
    ]


def _quota_returns(reset: float | None, now: float, recovery: Recovery) -> float:
    """A reset that has only just passed is about to show. An older one was misread, or is not this quota's."""
    if reset and reset > now - recovery.resume_after:
        return max(reset, now) + recovery.quota_margin
    return now + recovery.resume_after


def _has_lapsed(problem: Problem, now: float) -> bool:
    return problem.until is not None and problem.until <= now


def _require_a_turn(outage: Outage) -> None:
    """Records a probe's problem as if a turn had run into it too, so that only another turn can end it."""
    outage.sources.setdefault("work", outage.problem)
