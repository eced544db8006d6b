"""The store keeps data and grants leases, and decides nothing. Values are UTF-8 JSON that it does not read."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from bot.model.dump import Entry, StoredRecord

FORMAT = 2
"""Of stored data. A store with a newer one is refused untouched; for older ones, see bot/upgrades."""
LEADER = "leader"
"""The lease of the machine that leads, and the runner of the jobs that it carries out."""
BLOB_SECONDS = 90 * 24 * 3600
NOT_EMPTY = "the store already holds data, and an import would mix the two; import into a new data_dir or Redis prefix"

Conversion = Callable[[AsyncIterator[list["Entry"]]], AsyncGenerator[list["Entry"], None]]
"""Turns the old entries into new ones. Once it has ended without an error, a backup is on disk."""


class Conflict(Exception):
    """Another machine got there first, and nothing was written."""


class Fenced(Exception):
    """A lease has passed on, and nothing was written."""


class StoreError(Exception):
    """The store cannot be used as it is. The text names cause and cure."""


@dataclass(slots=True)
class Record:
    key: str
    version: int
    """Counts from 1. A record that does not exist has version 0."""
    body: bytes
    due: float | None = None
    """When it next needs a Tick."""
    tags: dict[str, float] = field(default_factory=dict)
    """The lists that it is on, each with its rank there."""
    brief: bytes = b""
    """A short overview of it, which `find` returns."""
    search: str = ""
    """The terms by which it is found, with spaces between them. A term holds only lower-case letters and digits."""
    number: int = 0
    """Orders what a search finds. Among records with terms it is unique, and it never changes."""

    @classmethod
    def from_dump(cls, entry: StoredRecord) -> Record:
        body, brief = entry.body.encode(errors="replace"), entry.brief.encode(errors="replace")
        return cls(entry.key, entry.version, body, entry.due, entry.tags, brief, entry.search, entry.number)


@dataclass(slots=True)
class Batch:
    """One transaction."""

    read: dict[str, int] = field(default_factory=dict)
    """The version of each record that the rules saw, those in `records` included. Any difference is a Conflict."""
    records: list[Record] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    """Dedupe keys. One that is there already is a Conflict."""
    rows: list[tuple[str, bytes]] = field(default_factory=list)
    """To append, each to the log named."""
    rewritten: list[tuple[str, int, bytes]] = field(default_factory=list)
    """New contents for rows that were there before this batch, by log and number from 0."""
    jobs: list[tuple[str, bytes]] = field(default_factory=list)
    """For the outbox, each for the runner named."""
    done: list[tuple[str, str]] = field(default_factory=list)
    """Jobs to delete, by runner and position."""
    taken: list[str] = field(default_factory=list)
    """Inbox entries to delete. One that is gone already is a Conflict."""
    fences: dict[str, int] = field(default_factory=dict)
    """Leases that must still be held under these numbers."""
    now: float = 0


class Store(Protocol):
    shared: bool
    """Whether several machines may serve from it."""
    format: int
    """While it is older than FORMAT, only `held`, `upgrade` and `close` may be called."""

    async def read(self, key: str) -> tuple[int, bytes] | None:
        """A record's version and body."""

    async def seen(self, keys: Sequence[str]) -> set[str]:
        """Those that are stored."""

    async def commit(self, batch: Batch) -> None:
        """All or nothing, and durable when it returns. A failure other than Conflict or Fenced may have committed."""

    async def enqueue(self, event: bytes) -> None:
        """Durably leave an event for whichever process serves."""

    async def inbox(self, limit: int) -> list[tuple[str, bytes]]:
        """The oldest entries, with their ids."""

    async def outbox(self, runner: str, after: str | None) -> list[tuple[str, bytes]]:
        """A runner's jobs in commit order, with their positions; only those after a position, if one is given.
        Positions are never used twice."""

    async def changed(self) -> None:
        """Wait until another process may have added to the inbox or an outbox, or set a deadline, since this last
        returned. It costs next to nothing while idle, and may return early."""

    async def due(self, limit: int) -> list[tuple[str, float]]:
        """The keys of the records with the earliest deadlines, past or not, and those deadlines."""

    async def rows(self, log: str, start: int = 0) -> list[bytes]:
        """A log's rows in order, leaving out the first `start`."""

    async def find(
        self, tag: str, *, search: str = "", offset: int = 0, limit: int | None = None, descending: bool = False
    ) -> list[bytes]:
        """The briefs on a list, by rank. With `search`, those of the records that have all its terms, by number."""

    async def count(self, tags: Sequence[str], *, search: str = "", most: int = 100) -> list[int]:
        """The length of each list, at a cost that does not depend on it; or how many match `search`, up to `most`."""

    async def put_blob(self, key: str, data: bytes) -> None:
        """Durably keep bytes, such as a picture's, for BLOB_SECONDS from now."""

    async def get_blob(self, key: str) -> bytes | None: ...

    async def recall(self, key: str) -> bytes | None: ...

    async def remember(self, key: str, value: bytes | None, expires: float | None = None) -> bytes | None:
        """Durably keep a note outside any record, such as a cursor, for `expires` seconds or for good.
        None deletes it. Returns what was there, atomically."""

    async def lease(self, name: str, holder: str, seconds: float) -> int | None:
        """Take or renew a lease and return its fencing number, or None while another holder has it.
        The number rises each time that the lease is taken anew: after it lapsed, or by a newer process of the same
        holder, which need not wait. The older process then gets None.
        A store that is not shared grants every lease, since the lock on data_dir lets only one process serve."""

    async def release(self, name: str) -> None: ...

    async def held(self, names: Sequence[str]) -> list[bool]:
        """Whether anyone holds each lease."""

    async def prune(self, before: float) -> None:
        """Forget dedupe keys stored before then, and expired notes and blobs, without holding up other work."""

    async def fault(self, *, thorough: bool = False) -> str:
        """What is wrong with a store that still answers, with the cure; or nothing. Only a thorough look reads all
        that is stored, and what it finds is remembered."""

    def dump(self) -> AsyncIterator[list[Entry]]:
        """Everything but leases, as of one moment. Each log, each outbox and the inbox keeps its order."""

    async def load(self, entries: Iterable[Entry]) -> None:
        """Fill an empty store, or raise StoreError. Any error, also one that `entries` raises, leaves it as it was."""

    async def upgrade(self, conversion: Conversion) -> None:
        """Replace every entry by its conversion and take today's format, all or nothing, unless another process has
        done so. No process of the old release can write afterwards. Then open the store again."""

    async def close(self) -> None: ...
