"""Which rules a record has. This is all that the engine knows of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bot.model import tags
from bot.model.aggregates import ChangedFiles, Overdue, Tally
from bot.model.alerts import AlertState
from bot.model.events import Event
from bot.model.links import Account, Begin, Counter, Link, RemoteCommand
from bot.model.requirement import Requirement
from bot.model.schedule import Schedule
from bot.model.settings import Settings
from bot.model.stages import SETTLED, STAGES
from bot.rules import aggregates, alerts, authority, global_commands, intake, scheduler
from bot.rules.change import Change
from bot.rules.requirement import events
from bot.rules.requirement.thread import status
from bot.text.search import index_terms


@dataclass(frozen=True, slots=True)
class Kind:
    state: type[Any]
    apply: Callable[[Any, Event, Change], None]
    due: Callable[[Any], float | None] = lambda _: None


@dataclass(frozen=True, slots=True)
class Listing:
    tags: dict[str, float] = field(default_factory=dict)
    brief: Any = None
    search: str = ""
    number: int = 0


KINDS = {
    "requirement": Kind(Requirement, events.apply, lambda requirement: requirement.due),
    "link": Kind(Link, intake.apply_to_link),
    "person": Kind(Account, intake.apply_to_account),
    "counter": Kind(Counter, intake.apply_to_counter),
    "scheduler": Kind(Schedule, scheduler.apply, lambda schedule: schedule.wake_at),
    "alerts": Kind(AlertState, alerts.apply, alerts.due),
    "tally": Kind(Tally, aggregates.apply_to_tally),
    "footprints": Kind(ChangedFiles, aggregates.apply_to_changed_files),
    "overdue": Kind(Overdue, aggregates.apply_to_overdue, lambda overdue: overdue.tell_at),
}


def kind_of(address: str) -> Kind:
    return KINDS[address.partition("/")[0]]


def apply(state: Any | None, event: Event, change: Change) -> Any | None:
    """The record's new state, or None if there is still nothing to store."""
    kind = kind_of(change.address)
    if state is not None:
        kind.apply(state, event, change)
        return state
    if isinstance(event, RemoteCommand):
        global_commands.answer_unknown_id(event, change)
    if kind.state is Requirement:
        return events.begin(event, change) if isinstance(event, Begin) else None
    state = kind.state()
    kind.apply(state, event, change)
    return None if state == kind.state() else state


def listing(address: str, state: Any, settings: Settings) -> Listing:
    """The lists that a record is on, and what they show of it."""
    if isinstance(state, Tally):
        day = address.partition("/")[2]
        return Listing({tags.TALLIES: float(day.replace("-", ""))}, (day, state.figures))
    if not isinstance(state, Requirement):
        return Listing()
    r, brief = state, status.overview(state)
    number = float(r.id[1:])
    listed = {tags.ALL: number, tags.phase(r.phase): number, tags.column(STAGES[r.phase].column): number}
    if r.ask and r.ask.kind in ("stop", "budget") and not r.closed:
        listed[tags.STOPPED] = number
    if brief.hold:
        listed[tags.PAUSED if brief.hold == "paused" else tags.QUEUED] = number
    waits_since = None if r.closed else brief.waiting_since
    if waits_since is not None:
        listed[tags.WAITING] = waits_since
    listed |= {
        tags.of_person(who, tag): rank
        for who in sorted(authority.involved(settings, r))
        for tag, rank in listed.items()
    }
    if waits_since is not None:
        listed |= {tags.waiting_for(settings.identity(person)): waits_since for person in brief.waiting_for}
    if not r.thread.dormant and not r.closed:
        listed[tags.open_in(r.card.service)] = number
    if brief.drafts:
        listed[tags.DRAFTS] = number
    # A closed card may have been deleted, unless it was closed because its work is done.
    if not r.confidential and (r.phase == "done" or not r.closed):
        if r.phase in SETTLED:
            listed[tags.settled_in(r.card.service, r.card.place)] = r.history.moved_at
        else:
            listed[tags.running_in(r.card.service, r.card.place)] = number
    words = f"{r.requester.name} {settings.name_of(r.requester) or ''} {r.title}"
    return Listing(listed, brief, index_terms(words, f"{r.id} {r.id[1:]}"), int(number))
