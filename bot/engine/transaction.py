"""Applies events to records through the rules, and gathers all that results into one commit."""

import secrets
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import msgspec
import structlog

from bot.engine.codec import Job, Unreadable, decode, encode
from bot.model import addresses
from bot.model.card_events import Clicked, Said
from bot.model.cards import Message, message
from bot.model.durations import MINUTE
from bot.model.effects import Effect, Post, StartTurn
from bot.model.events import Event, Tick
from bot.model.notice import Notice
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.model.settings import Settings
from bot.ports.store import LEADER, Batch, Record, Store
from bot.rules import dispatch
from bot.rules.change import Change
from bot.support.rendering import freeze
from bot.support.secrets import mask

S = TypeVar("S", bound=msgspec.Struct)
log = structlog.get_logger()

SET_ASIDE = "set-aside"
_OUTSIDE_TEXT = {"text", "title", "log_tail", "earlier", "discussion", "messages", "jobs", "event"}
"""The fields of events that hold what people or their programs wrote, directly or further in."""
_CACHED_RECORDS = 256
_MOST_FOLLOW_UPS = 100_000
_PROBLEM_LASTS = 5 * MINUTE
"""How long a record counts as broken at least. Its next event may well succeed, and on-call still has to be told."""


@dataclass(slots=True)
class _Loaded:
    version: int
    body: bytes
    """As the last event that succeeded left it, so that a failed one can be undone."""
    state: Any = None
    """Decoded from the body when a rule first needs it."""
    to_write: Record | None = None


RecordCache = OrderedDict[str, _Loaded]
"""The records that were used last. A stale one does no harm, since a commit compares versions."""


class Transaction:
    def __init__(
        self, store: Store, cache: RecordCache, settings: Settings, now: float, broken: dict[str, float]
    ) -> None:
        self._store, self._cache, self._settings, self._now = store, cache, settings, now
        self._freeze = partial(freeze, settings)
        self._loaded: dict[str, _Loaded] = {}
        self.batch = Batch(now=now)
        self.broken = dict(broken)
        """The records whose rules have raised, and when."""

    async def apply(self, address: str, event: Event) -> bool:
        """Apply the event and the events that its rules send on. If a rule raises, none of them takes effect, and the
        event is set aside. Returns False if no record knows the event's card yet."""
        touched: dict[str, _Loaded] = {}
        jobs: list[tuple[str, bytes]] = []
        rows: list[tuple[str, bytes]] = []
        rewrites: list[tuple[str, type[Any], Callable[[Any], Any]]] = []
        unknown_card, waiting, count = False, deque([(address, _masked(event))]), 0
        while waiting:
            to, each = waiting.popleft()
            record = touched[to] = await self._load(to)
            try:
                if (count := count + 1) > _MOST_FOLLOW_UPS:
                    raise RuntimeError("its follow-ups never end")
                change = self._run_rules(to, record, each)
                jobs += [self._job(to, effect) for effect in change.effects]
                rows += [(name, encode(row)) for name, row in change.rows]
                rewrites += change.rewrites
                waiting += change.sent
                unknown_card |= change.unknown_card
                if not waiting:
                    self._save(touched, ticked=address if isinstance(event, Tick) else "")
            except Exception as error:
                await self._set_aside(to, event, error, touched)
                return True
        for rewrite in rewrites:
            await self._rewrite(*rewrite)
        self.batch.jobs += jobs
        self.batch.rows += rows
        for recovered in [key for key in touched if self.broken.get(key, self._now) + _PROBLEM_LASTS < self._now]:
            self.broken.pop(recovered, None)
            await self.apply(
                addresses.SCHEDULER, ProblemGone(kind="rule", subject=recovered, machine="", source="work")
            )
        return not unknown_card

    def finish(self) -> Batch:
        for address, record in self._loaded.items():
            if record.to_write or self._store.shared:
                self.batch.read[address] = record.version
            if record.to_write:
                self.batch.records.append(record.to_write)
        return self.batch

    def cache_records(self) -> None:
        """Call it once the batch is committed."""
        for address, record in self._loaded.items():
            # A changed state is not kept, since it may now share a list or a struct with another record.
            self._cache[address] = _Loaded(record.version + 1, record.body) if record.to_write else record
        while len(self._cache) > _CACHED_RECORDS:
            self._cache.popitem(last=False)

    def _save(self, touched: dict[str, _Loaded], ticked: str) -> None:
        """A Tick writes even an unchanged record, since its deadline may be what has changed."""
        bodies = {address: encode(record.state) for address, record in touched.items() if record.state}
        changed = [address for address, body in bodies.items() if body != touched[address].body or address == ticked]
        made = [record_of(to, touched[to].version + 1, touched[to].state, bodies[to], self._settings) for to in changed]
        for each in made:
            touched[each.key].body, touched[each.key].to_write = each.body, each

    async def _rewrite(self, name: str, shape: type[Any], edit: Callable[[Any], Any]) -> None:
        def edited(row: bytes) -> bytes:
            after = edit(decode(row, shape))
            return row if after == decode(row, shape) else encode(after)

        earlier = {number: row for each, number, row in self.batch.rewritten if each == name}
        for number, stored in enumerate(await self._store.rows(name)):
            if (new := edited(row := earlier.get(number, stored))) != row:
                self.batch.rewritten.append((name, number, new))
        self.batch.rows = [(each, edited(row) if each == name else row) for each, row in self.batch.rows]

    async def _load(self, address: str) -> _Loaded:
        if address not in self._loaded:
            cached = self._cache.pop(address, None)
            self._loaded[address] = cached or _Loaded(*await self._store.read(address) or (0, b""))
        return self._loaded[address]

    def _run_rules(self, address: str, record: _Loaded, event: Event) -> Change:
        if isinstance(event, Unreadable):
            raise ValueError(event.error)
        if record.state is None and record.body:
            record.state = decode(record.body, dispatch.kind_of(address).state)
        change = Change(address, self._now, self._settings, self._freeze)
        record.state = dispatch.apply(record.state, event, change)
        return change

    def _job(self, source: str, effect: Effect) -> tuple[str, bytes]:
        effect = with_messages(effect, self._freeze)
        job = Job(secrets.token_hex(12), source, self._now, msgspec.Raw(encode(effect)))
        return effect.machine or LEADER, encode(job)

    async def _set_aside(self, address: str, event: Event, error: Exception, touched: dict[str, _Loaded]) -> None:
        log.error("an event was set aside", record=address, kind=type(event).__name__, exc_info=error)
        for record in touched.values():
            record.state = None
        cause = f"{type(event).__name__}: {type(error).__name__}: {mask(str(error)):.300}"
        cause = cause.encode(errors="replace").decode()
        row = {"at": self._now, "to": address, "error": cause, "event": mask(repr(event))}
        self.batch.rows.append((SET_ASIDE, encode(row)))
        if isinstance(event, Said | Clicked) and address.startswith(addresses.requirement("")):
            self.batch.jobs.append(self._job(address, Post(card=event.card, message=message("fault.reply_set_aside"))))
        if not isinstance(event, ProblemSeen | ProblemGone):
            self.broken[address] = self._now
            seen = ProblemSeen(problem=Problem("rule", address, cause), machine="", source="work")
            await self.apply(addresses.SCHEDULER, seen)


def record_of(address: str, version: int, state: Any, body: bytes, settings: Settings) -> Record:
    listing = dispatch.listing(address, state, settings)
    brief = b"" if listing.brief is None else encode(listing.brief)
    due = dispatch.kind_of(address).due(state)
    return Record(address, version, body, due, listing.tags, brief, listing.search, listing.number)


def with_messages(value: S, convert: Callable[[Message], Message]) -> S:
    """A copy with each message converted. A turn's prompt is left, since only its machine knows the paths for it."""
    changed: dict[str, Any] = {}
    for name in () if isinstance(value, StartTurn) else value.__struct_fields__:
        if isinstance(field := getattr(value, name), Message):
            changed[name] = convert(field)
        elif isinstance(field, Notice):
            changed[name] = with_messages(field, convert)
    return msgspec.structs.replace(value, **changed) if changed else value


def _masked(value: Any) -> Any:
    """Masks pasted secrets before the rules run: once cut into a title or a branch name, they cannot be recognised."""
    match value:
        case str():
            return mask(value)
        case list() | tuple():
            return type(value)(map(_masked, value))
        case msgspec.Struct() if names := _OUTSIDE_TEXT.intersection(value.__struct_fields__):
            masked = {name: new for name in names if (new := _masked(old := getattr(value, name))) != old}
            return msgspec.structs.replace(value, **masked) if masked else value
    return value
