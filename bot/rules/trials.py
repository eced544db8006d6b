"""When to make a trial turn, and what its end proves.

A lost login or a spent quota is over only when a turn gets through. Usually waiting work makes that turn. With a
fallback agent, or with nothing to do, no work does, and the alert would stay open for ever.
"""

from bot.model import addresses
from bot.model.agents import AgentRef
from bot.model.aggregates import Counted, DayActivity
from bot.model.durations import MINUTE
from bot.model.problem import ProblemSeen
from bot.model.schedule import AgentWorks, MachineUp, Outage, Schedule
from bot.model.spending import Amount
from bot.model.trials import TrialEnded, TryAgent
from bot.rules import budgets, outages
from bot.rules.change import Change

_WAIT_FOR_REAL_TURN = 5 * MINUTE
"""A real turn that is running will give the evidence, but a build may take hours to."""
_LOST_AFTER = 10 * MINUTE
"""A trial never reports back if its machine is replaced meanwhile."""


def start_due(schedule: Schedule, change: Change) -> list[float]:
    """Returns when the others are due."""
    deadlines = []
    for outage in schedule.outages.values():
        if not (found := _agent_to_try(schedule, outage)):
            continue
        machine, agent = found
        running = [
            entry.granted_at + _WAIT_FOR_REAL_TURN
            for entry in schedule.entries.values()
            if (entry.machine, entry.agent) == (machine.id, agent) and entry.granted_at >= outage.refused_at
        ]
        after_last = outage.trial_at + (_LOST_AFTER if outage.trial else 0)
        due = max(after_last, outage.problem.until or 0, min(running, default=0))
        if due > change.now:
            deadlines.append(due)
            continue
        outage.trial = f"trial-{change.random_token()}"
        outages.put_off_trial(outage, change)
        change.do(
            TryAgent(machine=machine.id, id=outage.trial, agent=agent, machine_name=machine.name, began_at=change.now)
        )
    return deadlines


def ended(schedule: Schedule, trial: TrialEnded, change: Change) -> None:
    for outage in schedule.outages.values():
        if outage.trial == trial.id:
            outage.trial = ""
            outages.put_off_trial(outage, change)
    if trial.exit.how == "finished":
        works = AgentWorks(agent=trial.agent, machine_name=trial.machine_name, began_at=trial.began_at)
        outages.clear_by_turn(schedule, works, change)
    elif trial.exit.how == "error" and (problem := outages.refusal_in(trial.exit, trial.agent, change)):
        outages.record(schedule, ProblemSeen(problem=problem, machine=trial.machine_name, source="work"), change)
    if trial.exit.usage and (amount := Amount.of_turn(trial.exit.usage)).tokens:
        budgets.add_to_day(schedule, amount, change)
        day = addresses.tally(change.settings.day_of(change.now))
        change.send(day, Counted(activity=DayActivity(spent=amount)))


def _agent_to_try(schedule: Schedule, outage: Outage) -> tuple[MachineUp, AgentRef] | None:
    """None where a trial is not called for, or would fail for a reason that a health check has found already."""
    if not (refusal := outage.refusal) or schedule.maintenance:
        return None
    for machine in schedule.machines.values():
        for agent in machine.agents.values():
            if (machine.name, agent.key) == (outage.machine_name, refusal.blocks) and machine.id not in schedule.down:
                affecting = outages.affecting(schedule, machine.name, agent).values()
                probed = [each.sources["probe"] for each in affecting if "probe" in each.sources]
                return (machine, agent) if all(problem.kind == "quota_low" for problem in probed) else None
    return None
