"""Applies events to records through the rules, and gathers all that results into one commit."""

import secrets
from collections import OrderedDict, deque
from dataclasses import dataclass
from typing import Any

import msgspec
import structlog

from bot.engine.codec import Job, decode, encode
from bot.model import addresses
from bot.model.events import Event, Tick
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.model.settings import Settings
from bot.ports.store import Batch, Record, Store
from bot.rules import dispatch
from bot.rules.change import Change

log = structlog.get_logger()

LEADER = "leader"
SET_ASIDE = "set-aside"
_CACHED_RECORDS = 2048
_MOST_FOLLOW_UPS = 100_000
_TICK_AGAIN = 30


class Records:
    """The store's records behind a cache. A stale entry does no harm, since a commit compares versions."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.broken: set[str] = set()
        """Those whose rules raised at their last event."""
        self._cache: OrderedDict[str, tuple[int, bytes]] = OrderedDict()

    async def get(self, address: str) -> tuple[int, bytes]:
        found = self._cache.get(address) or await self.store.read(address) or (0, b"")
        self.put(address, *found)
        return found

    def put(self, address: str, version: int, body: bytes) -> None:
        self._cache[address] = version, body
        self._cache.move_to_end(address)
        if len(self._cache) > _CACHED_RECORDS:
            self._cache.popitem(last=False)

    def forget(self) -> None:
        self._cache.clear()


@dataclass(slots=True)
class _Open:
    version: int
    stored: bytes
    body: bytes
    """As of the last event that applied whole."""
    state: Any = None
    ticked: bool = False


class Transaction:
    def __init__(self, records: Records, settings: Settings, now: float) -> None:
        self._records, self._settings, self._now = records, settings, now
        self._open: dict[str, _Open] = {}
        self.batch = Batch(now=now)

    async def apply(self, address: str, event: Event) -> None:
        """With all that it sends on. If a rule raises, none of that happens and the event is set aside."""
        touched: dict[str, _Open] = {}
        jobs: list[tuple[str, bytes]] = []
        rows: list[tuple[str, bytes]] = []
        unheard, waiting = False, deque([(address, event)])
        for _ in range(_MOST_FOLLOW_UPS):
            to, each = waiting.popleft()
            record = touched[to] = await self._load(to)
            record.ticked |= isinstance(each, Tick)
            try:
                change = self._run_rules(to, record, each)
                jobs += [self._job(to, effect) for effect in change.effects]
                rows += [(name, encode(row)) for name, row in change.rows]
                waiting += change.sent
                bodies = {} if waiting else {key: encode(one.state) for key, one in touched.items() if one.state}
            except Exception as error:
                await self._set_aside(to, event, error, touched)
                return
            unheard |= change.unheard
            if not waiting:
                break
        else:
            await self._set_aside(address, event, RuntimeError("its follow-ups never end"), touched)
            return
        for key, body in bodies.items():
            touched[key].body = body
        self.batch.jobs += jobs
        self.batch.rows += rows
        if event.once and not unheard:
            self.batch.seen.append(event.once)
        for mended in self._records.broken & touched.keys():
            self._records.broken.remove(mended)
            await self.apply(addresses.SCHEDULER, ProblemGone(kind="rule", subject=mended, machine="", source="work"))

    def finish(self) -> Batch:
        for address, record in self._open.items():
            is_written = bool(record.body) and (record.body != record.stored or record.ticked)
            if is_written or self._records.store.shared:
                self.batch.read[address] = record.version
            if is_written:
                self.batch.records.append(self._record(address, record))
        return self.batch

    async def _load(self, address: str) -> _Open:
        if address not in self._open:
            version, body = await self._records.get(address)
            self._open[address] = _Open(version, body, body)
        return self._open[address]

    def _run_rules(self, address: str, record: _Open, event: Event) -> Change:
        change = Change(address, self._now, self._settings)
        record.state = dispatch.apply(self._state(address, record), event, change)
        return change

    def _state(self, address: str, record: _Open) -> Any:
        if record.state is None and record.body:
            record.state = decode(record.body, dispatch.kind_of(address).state)
        return record.state

    def _job(self, source: str, effect: Any) -> tuple[str, bytes]:
        job = Job(secrets.token_hex(12), source, self._now, msgspec.Raw(encode(effect)))
        return effect.machine or LEADER, encode(job)

    def _record(self, address: str, record: _Open) -> Record:
        state = self._state(address, record)
        due, listing = dispatch.kind_of(address).due(state), dispatch.listing(address, state, self._settings)
        if record.ticked and due is not None and due <= self._now and record.body == record.stored:
            due = self._now + _TICK_AGAIN  # its rules raised, and would again at once
        brief = b"" if listing.brief is None else encode(listing.brief)
        return Record(address, record.version + 1, record.body, due, listing.tags, brief, listing.search)

    async def _set_aside(self, address: str, event: Event, error: Exception, touched: dict[str, _Open]) -> None:
        log.error("an event was set aside", record=address, kind=type(event).__name__, exc_info=error)
        for record in touched.values():
            record.state = None
        cause = f"{type(event).__name__}: {type(error).__name__}: {error!s:.300}".encode(errors="replace").decode()
        self.batch.rows.append(
            (SET_ASIDE, encode({"at": self._now, "to": address, "error": cause, "event": repr(event)}))
        )
        if event.once:
            self.batch.seen.append(event.once)
        if not isinstance(event, ProblemSeen | ProblemGone):
            seen = ProblemSeen(problem=Problem("rule", address, cause), machine="", source="work")
            await self.apply(addresses.SCHEDULER, seen)
            self._records.broken.add(address)
