"""Gives agents' turns a slot on a machine: urgent ones first, then those that have waited longest."""

from collections import Counter
from typing import Any

from bot.model import addresses
from bot.model.cards import CardRef, message
from bot.model.events import Event
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.model.schedule import (
    AgentWorks,
    Granted,
    Held,
    Hold,
    Interruption,
    MachineDown,
    MachineLost,
    MachineUp,
    Maintenance,
    QueueAsked,
    QueueEntry,
    Schedule,
    SlotRelease,
    SlotRequest,
    UrgentStop,
)
from bot.rules import outages
from bot.rules.change import Change

LONG_QUEUE = 10
"""Positions beyond this are not counted, or each move of the queue would edit every waiting card's status line."""


def apply(schedule: Schedule, event: Event, change: Change) -> None:
    match event:
        case SlotRequest():
            entry = schedule.entries.setdefault(f"{event.lane} {event.requirement}", QueueEntry(event))
            entry.request, entry.waiting, entry.hold = event, True, None
        case SlotRelease():
            schedule.entries.pop(f"{event.lane} {event.requirement}", None)
        case ProblemSeen():
            outages.record(schedule, event, change)
        case ProblemGone():
            outages.withdraw(schedule, outages.key_of(event.kind, event.subject, event.machine), event.source, change)
        case AgentWorks():
            outages.clear_by_turn(schedule, event, change)
        case MachineUp():
            _add_machine(schedule, event, change)
        case MachineDown() if event.id in schedule.machines and event.id not in schedule.down:
            schedule.down.append(event.id)
            name = schedule.machines[event.id].name
            outages.record(schedule, ProblemSeen(problem=Problem("machine", name, ""), machine=name), change)
            _evict(schedule, event.id, change)
        case Maintenance():
            schedule.maintenance = event.on
            if event.card:
                change.post(event.card, message("queue.maintenance", on=event.on))
        case Interruption(paused=True):
            schedule.interruptions[event.requirement] = event
        case Interruption():
            schedule.interruptions.pop(event.requirement, None)
        case UrgentStop() if event.stop:
            schedule.urgent_stops[event.requirement] = event.stop
        case UrgentStop():
            schedule.urgent_stops.pop(event.requirement, None)
        case QueueAsked():
            change.post(event.card, message("queue.list", **view(schedule, event.card)))
    _grant_slots(schedule, change)
    outages.withdraw_unneeded(schedule, change)
    outages.report(schedule, change)
    outages.retire_machines(schedule, change)
    schedule.wake_at = outages.next_change(schedule, change.now)


def view(schedule: Schedule, seen_from: CardRef | None = None) -> dict[str, Any]:
    """The queue. Asked from a card, it shows only the titles of that channel or project, which its readers can see."""

    def row(item: SlotRequest | Interruption, **more: Any) -> dict[str, Any]:
        shown = seen_from is None or item.place == seen_from.place
        return {"id": item.requirement, "title": item.title if shown else "", **more}

    work = [entry for entry in _in_order(schedule) if entry.request.lane == "work"]
    return {
        "running": [row(entry.request, urgent=entry.request.urgent) for entry in work if not entry.waiting],
        "waiting": [row(entry.request, urgent=entry.request.urgent, hold=entry.hold) for entry in work if entry.hold],
        "paused": [
            row(each, by=each.by, stop=schedule.urgent_stops.get(each.by)) for each in schedule.interruptions.values()
        ],
        "maintenance": schedule.maintenance,
    }


def _in_order(schedule: Schedule) -> list[QueueEntry]:
    return sorted(schedule.entries.values(), key=lambda entry: (not entry.request.urgent, entry.request.since))


def _add_machine(schedule: Schedule, machine: MachineUp, change: Change) -> None:
    for other in list(schedule.machines.values()):
        is_replaced = other.id != machine.id and (machine.alone or other.name == machine.name)
        if is_replaced:
            del schedule.machines[other.id]
            _evict(schedule, other.id, change)
        if (is_replaced or other.id == machine.id) and other.name != machine.name:
            outages.withdraw_all(schedule, other.name, change)
    schedule.machines[machine.id] = machine
    schedule.down = [id for id in schedule.down if id != machine.id and id in schedule.machines]
    outages.withdraw(schedule, outages.key_of("machine", machine.name, machine.name), "probe", change)
    for key, entry in schedule.entries.items():
        if entry.machine == machine.id and entry.hold and not entry.waiting:
            schedule.entries[key].hold, entry.held_by = None, []
            back = Granted(lane=entry.request.lane, machine=machine.id, machine_name=machine.name)
            change.send(addresses.requirement(entry.request.requirement), back)


def _evict(schedule: Schedule, machine: str, change: Change) -> None:
    """A conversation can start again anywhere. Work stays where its worktree is, until a person moves it."""
    for entry in schedule.entries.values():
        if entry.machine == machine:
            entry.hold = Hold("machine")
            entry.held_by = _held_by_machine(schedule, machine)
            change.send(addresses.requirement(entry.request.requirement), MachineLost(lane=entry.request.lane))


def _held_by_machine(schedule: Schedule, id: str) -> list[str]:
    return [outages.key_of("machine", each.name, each.name) for each in schedule.machines.values() if each.id == id]


def _grant_slots(schedule: Schedule, change: Change) -> None:
    waiting = [entry for entry in _in_order(schedule) if entry.waiting]
    load = Counter((entry.machine, entry.request.lane) for entry in schedule.entries.values() if entry.counted)
    queued: Counter[str] = Counter()
    # Those that already have a slot come first, since one that is now held frees its slot for the rest.
    for entry in sorted(waiting, key=lambda entry: not entry.counted):
        lane, had = entry.request.lane, entry.machine if entry.counted else ""
        load[had, lane] -= 1
        entry.machine, entry.counted, entry.agent, entry.held_by = "", False, None, []
        answer = _decide(schedule, entry, had, load, change)
        to = addresses.requirement(entry.request.requirement)
        if isinstance(answer, Granted):
            entry.waiting, entry.hold, entry.held_by = False, None, []
            entry.machine, entry.agent, entry.counted = answer.machine, answer.agent, bool(answer.agent or had)
            load[entry.machine, lane] += entry.counted
            change.send(to, answer)
            continue
        if answer.reason == "queued":
            answer = Hold("queued", ahead=min(queued[lane], LONG_QUEUE))
            queued[lane] += 1
        if answer != entry.hold:
            entry.hold = answer
            change.send(to, Held(lane=lane, hold=answer))


def _decide(schedule: Schedule, entry: QueueEntry, had: str, load: Counter[Any], change: Change) -> Granted | Hold:
    request = entry.request
    if schedule.maintenance and request.lane == "work" and request.roles:
        return Hold("maintenance")
    has_repos = any if request.lane == "talk" else all
    machines = [
        machine
        for machine in schedule.machines.values()
        if machine.id not in schedule.down
        and (
            machine.id == request.machine
            if request.pinned
            else has_repos(repo in machine.repos for repo in request.repos)
        )
    ]
    if not machines:
        entry.held_by = _held_by_machine(schedule, request.machine)
        return Hold("machine" if request.pinned else "unhealthy")
    if not request.roles:
        return Granted(lane=request.lane, machine=machines[0].id, machine_name=machines[0].name)
    machines.sort(key=lambda machine: (machine.id != request.machine, load[machine.id, request.lane]))
    holds: list[Hold] = []
    for role in request.roles:
        for machine in machines:
            if not (agent := machine.agents.get(role)):
                continue
            affecting = outages.affecting(schedule, machine.name, agent)
            held = {key: hold for key, each in affecting.items() if (hold := outages.hold_by(each, request, change))}
            if held:
                holds += held.values()
                entry.held_by += held
            elif machine.id == had or load[machine.id, request.lane] < machine.max_running:
                for outage in affecting.values():
                    outages.schedule_trial(outage, change)
                return Granted(lane=request.lane, machine=machine.id, machine_name=machine.name, role=role, agent=agent)
            else:
                holds.insert(0, Hold("queued"))
        if holds and holds[0].reason == "queued":
            entry.held_by = []
            return holds[0]
        if any(hold.reason == "quota_limit" for hold in holds):
            break
    return holds[0] if holds else Hold("unhealthy")
