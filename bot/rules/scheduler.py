"""Gives agents' turns a slot on a machine: urgent ones first, then those that have waited longest."""

from collections import Counter
from typing import Any

from bot.model import addresses
from bot.model.cards import CardRef, message
from bot.model.digest import DigestRead
from bot.model.events import Event
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.model.schedule import (
    AgentWorks,
    DigestAsked,
    Granted,
    Held,
    Hold,
    Interruption,
    MachineDown,
    MachineLost,
    MachineUp,
    Maintenance,
    MarkUrgent,
    Preempted,
    PreemptionOver,
    QueueAsked,
    QueueEntry,
    Schedule,
    SlotRelease,
    SlotRequest,
    TitleChanged,
    TurnOver,
    UrgentStop,
)
from bot.model.spending import Spent
from bot.model.trials import TrialEnded
from bot.rules import budgets, digest, outages, trials
from bot.rules.change import Change

LONG_QUEUE = 10
"""Positions beyond this are not counted, or each move of the queue would edit every waiting card's status line."""
_RESERVED_SECONDS = 1


def apply(schedule: Schedule, event: Event, change: Change) -> None:
    _handle(schedule, event, change)
    budgets.check_day(schedule, change)
    outages.forget_replaced_agents(schedule, change)
    _grant_slots(schedule, change)
    _hold_running_turns(schedule, change)
    deadlines = [
        *trials.start_due(schedule, change),
        *outages.report(schedule, change),
        *(entry.reserved_until for entry in schedule.entries.values()),
        digest.start_if_due(schedule, change),
    ]
    schedule.wake_at = min((at for at in deadlines if at and at > change.now), default=None)


def view(schedule: Schedule, seen_from: CardRef | None = None) -> dict[str, Any]:
    """The queue. Asked from a card, it shows only the titles of that channel or project, which its readers can see."""

    def row(item: SlotRequest | Interruption, **more: Any) -> dict[str, Any]:
        shown = seen_from is None or item.place == seen_from.place
        return {"id": item.requirement, "title": item.title if shown else "", **more}

    work = [entry for entry in _in_order(schedule) if entry.request.lane == "work" and not entry.preempted_by]
    return {
        "running": [row(entry.request, urgent=entry.request.urgent) for entry in work if not entry.hold],
        "waiting": [row(entry.request, urgent=entry.request.urgent, hold=entry.hold) for entry in work if entry.hold],
        "paused": [
            row(each, by=each.by, stop=schedule.urgent_stops.get(each.by)) for each in schedule.interruptions.values()
        ],
        "maintenance": schedule.maintenance,
    }


def _handle(schedule: Schedule, event: Event, change: Change) -> None:
    entries = schedule.entries
    match event:
        case SlotRequest():
            entry = entries.setdefault(_key(event.lane, event.requirement), QueueEntry(event))
            entry.request, entry.waiting, entry.hold = event, True, None
            entry.preempted_by, entry.reserved_until = "", None
        case SlotRelease():
            key = _key(event.lane, event.requirement)
            if (released := entries.pop(key, None)) and released.preempted_by:
                entries[key] = QueueEntry(released.request, preempted_by=released.preempted_by)
        case TurnOver() if over := entries.get(_key(event.lane, event.requirement)):
            over.agent = None
        case MarkUrgent():
            for entry in entries.values():
                if entry.request.requirement == event.requirement:
                    entry.request.urgent, entry.request.preempts = True, event.preempts
        case TitleChanged():
            copies: list[SlotRequest | Interruption] = [entry.request for entry in entries.values()]
            for each in (*copies, *schedule.interruptions.values()):
                if each.requirement == event.requirement:
                    each.title = event.title
        case Interruption(paused=True):
            schedule.interruptions[event.requirement] = event
        case Interruption():
            schedule.interruptions.pop(event.requirement, None)
            key = _key("work", event.requirement)
            if key in entries and entries[key].waiting and entries[key].preempted_by:
                del entries[key]  # a person resumed or cancelled it
        case UrgentStop() if event.stop:
            schedule.urgent_stops[event.requirement] = event.stop
        case UrgentStop():
            schedule.urgent_stops.pop(event.requirement, None)
        case ProblemSeen():
            outages.record(schedule, event, change)
        case ProblemGone():
            outages.clear(schedule, event, change)
        case AgentWorks():
            outages.clear_by_turn(schedule, event, change)
        case TrialEnded():
            trials.ended(schedule, event, change)
        case Spent():
            budgets.add_to_day(schedule, event.amount, change)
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
        case QueueAsked():
            change.post(event.card, message("queue.list", **view(schedule, event.card)))
        case DigestAsked():
            digest.start(change, event.card)
        case DigestRead():
            digest.send(event, change)


def _key(lane: str, requirement: str) -> str:
    return f"{lane} {requirement}"


def _tell(entry: QueueEntry, event: Event, change: Change) -> None:
    change.send(addresses.requirement(entry.request.requirement), event)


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
    outages.doubt_logins(schedule, machine.name)
    schedule.down = [id for id in schedule.down if id != machine.id and id in schedule.machines]
    outages.withdraw(schedule, outages.key_of("machine", machine.name, machine.name), "probe", change)
    for entry in schedule.entries.values():
        if entry.machine == machine.id and entry.hold == Hold("machine") and not entry.waiting:
            _end_hold(entry, machine, change)


def _end_hold(entry: QueueEntry, machine: MachineUp, change: Change) -> None:
    entry.hold, entry.held_by = None, []
    _tell(entry, Granted(lane=entry.request.lane, machine=machine.id, machine_name=machine.name), change)


def _evict(schedule: Schedule, machine: str, change: Change) -> None:
    """A conversation can start again anywhere. Work stays where its worktree is, until a person moves it."""
    for entry in schedule.entries.values():
        if entry.machine == machine:
            entry.hold, entry.held_by = Hold("machine"), _held_by_machine(schedule, machine)
            _tell(entry, MachineLost(lane=entry.request.lane), change)


def _held_by_machine(schedule: Schedule, id: str) -> list[str]:
    return [outages.key_of("machine", each.name, each.name) for each in schedule.machines.values() if each.id == id]


def _hold_running_turns(schedule: Schedule, change: Change) -> None:
    """A turn whose runtime is away gets nowhere, so its card says so and the alert counts it."""
    for entry in schedule.entries.values():
        machine = schedule.machines.get(entry.machine)
        if entry.waiting or not machine or entry.hold == Hold("machine"):
            continue
        affecting = outages.affecting(schedule, machine.name, entry.agent) if entry.agent else {}
        entry.held_by = [key for key, outage in affecting.items() if outage.problem.kind == "runtime"]
        if entry.held_by and not entry.hold:
            entry.hold = Hold("unhealthy")
            _tell(entry, Held(lane=entry.request.lane, hold=entry.hold), change)
        elif entry.hold and not entry.held_by:
            _end_hold(entry, machine, change)


def _grant_slots(schedule: Schedule, change: Change) -> None:
    for key, entry in list(schedule.entries.items()):
        if entry.reserved_until and entry.reserved_until <= change.now:
            del schedule.entries[key]
    waiting = [entry for entry in _in_order(schedule) if entry.waiting]
    load = Counter((entry.machine, entry.request.lane) for entry in schedule.entries.values() if entry.counted)
    queued: Counter[str] = Counter()
    # Those that already have a slot come first, since one that is now held frees its slot for the rest.
    for entry in sorted(waiting, key=lambda entry: not entry.counted):
        lane, had = entry.request.lane, entry.machine if entry.counted else ""
        load[had, lane] -= 1
        entry.machine, entry.counted, entry.agent, entry.held_by = "", False, None, []
        answer = _decide(schedule, entry, had, load, change)
        if isinstance(answer, Granted):
            _grant(entry, answer, had, change)
            load[entry.machine, lane] += entry.counted
            continue
        if answer.reason == "queued":
            answer = Hold("queued", ahead=min(queued[lane], LONG_QUEUE))
            queued[lane] += 1
            if entry.request.preempts and lane == "work":
                _make_room(schedule, entry.request, change)
        if answer != entry.hold and not entry.preempted_by:
            entry.hold = answer
            _tell(entry, Held(lane=lane, hold=answer), change)


def _grant(entry: QueueEntry, grant: Granted, had: str, change: Change) -> None:
    entry.waiting, entry.hold, entry.held_by = False, None, []
    entry.machine, entry.counted = grant.machine, bool(grant.agent or had)
    entry.started_at = entry.started_at if had else change.now
    if entry.preempted_by:
        # It asks for the slot again as it resumes. Until then nobody behind it in the queue may take it.
        _tell(entry, PreemptionOver(by=entry.preempted_by), change)
        entry.preempted_by, entry.reserved_until = "", change.now + _RESERVED_SECONDS
    else:
        entry.agent, entry.granted_at = grant.agent, change.now
        _tell(entry, grant, change)


def _make_room(schedule: Schedule, urgent: SlotRequest, change: Change) -> None:
    """Pauses the work that started last, which has the least to lose. Urgent work is never paused."""
    machines = {machine.id for machine in _machines_for(schedule, urgent)}
    running = [each for each in schedule.entries.values() if each.counted and each.request.lane == "work"]
    if any(each.preempted_by == urgent.requirement for each in running):
        return
    others = [
        each
        for each in running
        if each.machine in machines and not (each.request.urgent or each.preempted_by or each.reserved_until)
    ]
    if latest := max(others, key=lambda each: (each.started_at, each.request.since), default=None):
        latest.preempted_by = urgent.requirement
        _tell(latest, Preempted(by=urgent.requirement), change)


def _machines_for(schedule: Schedule, request: SlotRequest) -> list[MachineUp]:
    has_repos = any if request.lane == "talk" else all
    live = [machine for machine in schedule.machines.values() if machine.id not in schedule.down]
    if request.pinned:
        return [machine for machine in live if machine.id == request.machine]
    return [machine for machine in live if has_repos(repo in machine.repos for repo in request.repos)]


def _decide(schedule: Schedule, entry: QueueEntry, had: str, load: Counter[Any], change: Change) -> Granted | Hold:
    """`had` is the machine on which it has a slot already, if any."""
    request = entry.request
    is_worker = request.lane == "work" and request.roles
    if is_worker and schedule.maintenance:
        return Hold("maintenance")
    if is_worker and (spent := schedule.outages.get(budgets.DAY_KEY)):
        entry.held_by = [budgets.DAY_KEY]
        return Hold("budget", until=spent.problem.until)
    if not (machines := _machines_for(schedule, request)):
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
                    outages.put_off_trial(outage, change)
                return Granted(lane=request.lane, machine=machine.id, machine_name=machine.name, role=role, agent=agent)
            else:
                holds.insert(0, Hold("queued"))
        if holds and holds[0].reason == "queued":
            entry.held_by = []
            return holds[0]
        if any(hold.reason == "quota_limit" for hold in holds):
            break
    return holds[0] if holds else Hold("unhealthy")
