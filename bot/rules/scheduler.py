"""Gives places to turns: urgent ones first, then in the order in which they began to wait."""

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
    Release,
    Schedule,
    UrgentStop,
    Want,
)
from bot.rules import outages
from bot.rules.change import Change

LONG_QUEUE = 10
"""Further back, a place is not counted exactly: each move would edit every waiting card's status line."""


def apply(schedule: Schedule, event: Event, change: Change) -> None:
    match event:
        case Want():
            ticket = schedule.tickets.setdefault(f"{event.lane} {event.requirement}", QueueEntry(event))
            ticket.want, ticket.waiting, ticket.hold = event, True, None
        case Release():
            schedule.tickets.pop(f"{event.lane} {event.requirement}", None)
        case ProblemSeen():
            outages.see(schedule, event, change)
        case ProblemGone():
            outages.withdraw(schedule, outages.key_of(event.kind, event.subject, event.machine), event.source, change)
        case AgentWorks():
            outages.disprove(schedule, event, change)
        case MachineUp():
            _welcome(schedule, event, change)
        case MachineDown() if event.id in schedule.machines and event.id not in schedule.down:
            schedule.down.append(event.id)
            name = schedule.machines[event.id].name
            outages.see(schedule, ProblemSeen(problem=Problem("machine", name, ""), machine=name), change)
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
    _allot(schedule, change)
    outages.withdraw_unneeded(schedule, change)
    outages.report(schedule, change)
    outages.retire_machines(schedule, change)
    schedule.wake_at = outages.next_change(schedule, change.now)


def view(schedule: Schedule, seen_from: CardRef | None = None) -> dict[str, Any]:
    """The queue. From a card, titles show only for its own place, whose readers could see them anyway."""

    def row(item: Want | Interruption, **more: Any) -> dict[str, Any]:
        shown = seen_from is None or item.place == seen_from.place
        return {"id": item.requirement, "title": item.title if shown else "", **more}

    work = [ticket for ticket in _in_order(schedule) if ticket.want.lane == "work"]
    return {
        "running": [row(ticket.want, urgent=ticket.want.urgent) for ticket in work if not ticket.waiting],
        "waiting": [row(ticket.want, urgent=ticket.want.urgent, hold=ticket.hold) for ticket in work if ticket.hold],
        "paused": [
            row(each, by=each.by, stop=schedule.urgent_stops.get(each.by)) for each in schedule.interruptions.values()
        ],
        "maintenance": schedule.maintenance,
    }


def _in_order(schedule: Schedule) -> list[QueueEntry]:
    return sorted(schedule.tickets.values(), key=lambda ticket: (not ticket.want.urgent, ticket.want.since))


def _welcome(schedule: Schedule, machine: MachineUp, change: Change) -> None:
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
    for key, ticket in schedule.tickets.items():
        if ticket.machine == machine.id and ticket.hold and not ticket.waiting:
            schedule.tickets[key].hold, ticket.held_by = None, []
            back = Granted(lane=ticket.want.lane, machine=machine.id, machine_name=machine.name)
            change.send(addresses.requirement(ticket.want.requirement), back)


def _evict(schedule: Schedule, machine: str, change: Change) -> None:
    """A conversation can start again anywhere. Work stays where its worktree is, until a person moves it."""
    for ticket in schedule.tickets.values():
        if ticket.machine == machine:
            ticket.hold = Hold("machine")
            ticket.held_by = _held_by_machine(schedule, machine)
            change.send(addresses.requirement(ticket.want.requirement), MachineLost(lane=ticket.want.lane))


def _held_by_machine(schedule: Schedule, id: str) -> list[str]:
    return [outages.key_of("machine", each.name, each.name) for each in schedule.machines.values() if each.id == id]


def _allot(schedule: Schedule, change: Change) -> None:
    waiting = [ticket for ticket in _in_order(schedule) if ticket.waiting]
    load = Counter((ticket.machine, ticket.want.lane) for ticket in schedule.tickets.values() if ticket.counted)
    queued: Counter[str] = Counter()
    # Those that have a place come first, since one that is now held frees it for the rest.
    for ticket in sorted(waiting, key=lambda ticket: not ticket.counted):
        lane, had = ticket.want.lane, ticket.machine if ticket.counted else ""
        load[had, lane] -= 1
        ticket.machine, ticket.counted, ticket.agent, ticket.held_by = "", False, None, []
        answer = _answer(schedule, ticket, had, load, change)
        to = addresses.requirement(ticket.want.requirement)
        if isinstance(answer, Granted):
            ticket.waiting, ticket.hold, ticket.held_by = False, None, []
            ticket.machine, ticket.agent, ticket.counted = answer.machine, answer.agent, bool(answer.agent or had)
            load[ticket.machine, lane] += ticket.counted
            change.send(to, answer)
            continue
        if answer.reason == "queued":
            answer = Hold("queued", ahead=min(queued[lane], LONG_QUEUE))
            queued[lane] += 1
        if answer != ticket.hold:
            ticket.hold = answer
            change.send(to, Held(lane=lane, hold=answer))


def _answer(schedule: Schedule, ticket: QueueEntry, had: str, load: Counter[Any], change: Change) -> Granted | Hold:
    want = ticket.want
    if schedule.maintenance and want.lane == "work" and want.roles:
        return Hold("maintenance")
    has_repos = any if want.lane == "talk" else all
    machines = [
        machine
        for machine in schedule.machines.values()
        if machine.id not in schedule.down
        and (machine.id == want.machine if want.pinned else has_repos(repo in machine.repos for repo in want.repos))
    ]
    if not machines:
        ticket.held_by = _held_by_machine(schedule, want.machine)
        return Hold("machine" if want.pinned else "unhealthy")
    if not want.roles:
        return Granted(lane=want.lane, machine=machines[0].id, machine_name=machines[0].name)
    machines.sort(key=lambda machine: (machine.id != want.machine, load[machine.id, want.lane]))
    holds: list[Hold] = []
    for role in want.roles:
        for machine in machines:
            if not (agent := machine.agents.get(role)):
                continue
            concerning = outages.concerning(schedule, machine.name, agent)
            held = {key: hold for key, each in concerning.items() if (hold := outages.hold_by(each, want, change))}
            if held:
                holds += held.values()
                ticket.held_by += held
            elif machine.id == had or load[machine.id, want.lane] < machine.max_running:
                for outage in concerning.values():
                    outages.book_trial(outage, change)
                return Granted(lane=want.lane, machine=machine.id, machine_name=machine.name, role=role, agent=agent)
            else:
                holds.insert(0, Hold("queued"))
        if holds and holds[0].reason == "queued":
            ticket.held_by = []
            return holds[0]
        if any(hold.reason == "quota_limit" for hold in holds):
            break
    return holds[0] if holds else Hold("unhealthy")
