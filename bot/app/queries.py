"""What the command line and the console read. Nothing here writes."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar, get_args

import msgspec

from bot.app.errors import Mistake
from bot.engine.codec import Job, decode, read_record
from bot.model import addresses, tags
from bot.model.alerts import AlertState
from bot.model.effects import AwaitTurn, Effect
from bot.model.overview import Overview
from bot.model.requirement import Entry, Line, Requirement
from bot.model.schedule import Schedule
from bot.model.stages import Phase
from bot.ports.store import LEADER, Store
from bot.text.search import query_terms

T = TypeVar("T")
MOST_COUNTED = 100
_NO_SUCH_TERM = "x" * 99
"""A search for punctuation alone has to find nothing, and not everything."""


async def overviews(
    store: Store,
    tag: str = tags.ALL,
    *,
    search: str = "",
    offset: int = 0,
    limit: int | None = None,
    newest: bool = False,
) -> list[Overview]:
    """`search` is as someone typed it: every word has to be in the id, the title or the requester's name."""
    briefs = await store.find(tag, search=_terms(search), offset=offset, limit=limit, descending=newest)
    return [decode(brief, Overview) for brief in briefs]


async def counts(store: Store, lists: Sequence[str], search: str = "") -> list[int]:
    """With `search`, counting stops at MOST_COUNTED."""
    return await store.count(lists, search=_terms(search), most=MOST_COUNTED)


async def by_phase(store: Store) -> dict[str, int]:
    phases: Sequence[str] = get_args(Phase)
    return dict(zip(phases, await store.count([tags.phase(phase) for phase in phases]), strict=True))


async def requirement(store: Store, id: str) -> Requirement:
    id = f"R{id}" if id.isdigit() else id.upper()
    if not (found := await read_record(store, addresses.requirement(id), Requirement)):
        raise Mistake(f"there is no requirement {id}; `reqbot list` shows them all")
    return found


async def thread(store: Store, id: str, start: int = 0) -> list[Line]:
    return [decode(row, Line) for row in await store.rows(addresses.thread(id), start)]


async def journal(store: Store, id: str) -> list[Entry]:
    return [decode(row, Entry) for row in await store.rows(addresses.journal(id))]


async def schedule(store: Store) -> Schedule:
    return await record(store, addresses.SCHEDULER, Schedule)


async def alerts(store: Store) -> AlertState:
    return await record(store, addresses.ALERTS, AlertState)


async def figures(store: Store, since_day: str = "") -> dict[str, float]:
    """The sums over the requirements opened since a day (in `timezone`, as YYYY-MM-DD)."""
    total: Counter[str] = Counter()
    for brief in await store.find(tags.TALLIES):
        day, tally = msgspec.json.decode(brief)
        if day >= since_day:
            total.update(tally)
    return dict(total)


async def outbox_times(store: Store) -> list[float]:
    """When each effect that is not finished yet was asked for, on every machine.
    Waiting for a turn is left out: it lasts as long as the agent works."""
    runners = [LEADER, *(await schedule(store)).machines]
    jobs = [decode(job, Job) for runner in runners for _, job in await store.outbox(runner, None)]
    return [job.at for job in jobs if not isinstance(decode(job.effect, Effect), AwaitTurn)]


def _terms(search: str) -> str:
    return (query_terms(search) or _NO_SUCH_TERM) if search.strip() else ""


async def record(store: Store, address: str, shape: type[T]) -> T:
    """An empty one if none is stored."""
    return await read_record(store, address, shape) or shape()
