"""The store on SQLite. Calls run on the event loop, since a hop to a thread costs more than most of them do."""

from __future__ import annotations

import asyncio
import json
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adapters.sqlite import database
from adapters.sqlite.database import connect, create_tables, format_of, transaction
from adapters.sqlite.writing import apply
from bot.ports.store import BLOB_SECONDS, FORMAT, Batch, Conversion, Store, StoreError

if TYPE_CHECKING:
    from bot.model.dump import Entry

_POLL_SECONDS = 0.1
_PRUNE_AT_ONCE = 1000
_SHORT_LIST = 300
_LISTED = "tags CROSS JOIN records USING (key) WHERE tag = ?"


async def open_store(url: str, data_dir: Path, secret: Callable[[str], str]) -> Store:
    if url != "sqlite":
        raise StoreError('the SQLite store takes no address, since it lives in data_dir; write store = "sqlite"')
    return SqliteStore(data_dir / "store" / "reqbot.db")


class SqliteStore:
    shared = False

    def __init__(self, path: Path) -> None:
        self._path, self._damage = path, ""
        self._db = connect(path)
        self.format = format_of(self._db)
        self._data_version = self._one("PRAGMA data_version")

    async def read(self, key: str) -> tuple[int, bytes] | None:
        return next(iter(self._all("SELECT version, body FROM records WHERE key = ?", key)), None)

    async def seen(self, keys: Sequence[str]) -> set[str]:
        return {key for key in keys if self._one("SELECT 1 FROM seen WHERE key = ?", key)}

    async def commit(self, batch: Batch) -> None:
        with self._transaction():
            apply(self._db, batch)

    async def enqueue(self, event: bytes) -> None:
        with self._transaction():
            self._db.execute("INSERT INTO inbox (body) VALUES (?)", (event,))
        # SQLite counts only other connections' writes, and this process may be the one that serves.
        self._data_version = None

    async def inbox(self, limit: int) -> list[tuple[str, bytes]]:
        return self._all("SELECT CAST(id AS TEXT), body FROM inbox ORDER BY id LIMIT ?", limit)

    async def outbox(self, runner: str, after: str | None) -> list[tuple[str, bytes]]:
        return self._all(
            "SELECT CAST(position AS TEXT), body FROM jobs WHERE position > ? AND runner = ? ORDER BY position",
            int(after or 0),
            runner,
        )

    async def changed(self) -> None:
        while (version := self._one("PRAGMA data_version")) == self._data_version:
            await asyncio.sleep(_POLL_SECONDS)
        self._data_version = version

    async def due(self, limit: int) -> list[tuple[str, float]]:
        return self._all("SELECT key, due FROM records WHERE due IS NOT NULL ORDER BY due, key LIMIT ?", limit)

    async def rows(self, log: str, start: int = 0) -> list[bytes]:
        return [
            body for (body,) in self._all("SELECT body FROM logs WHERE log = ? AND line >= ? ORDER BY line", log, start)
        ]

    async def find(
        self, tag: str, *, search: str = "", offset: int = 0, limit: int | None = None, descending: bool = False
    ) -> list[bytes]:
        way, window = "DESC" if descending else "ASC", (-1 if limit is None else limit, offset)
        if search:
            matches, number, values = self._matches(tag, search)
            query = f"SELECT brief FROM {matches} ORDER BY {number} {way}"
        else:
            values = [tag]
            query = f"SELECT brief FROM {_LISTED} ORDER BY rank {way}, tags.key {way}"
        return [brief for (brief,) in self._all(f"{query} LIMIT ? OFFSET ?", *values, *window)]

    async def count(self, tags: Sequence[str], *, search: str = "", most: int = 100) -> list[int]:
        if not search:
            return [self._length(tag) for tag in tags]
        queries = (self._matches(tag, search) for tag in tags)
        return [self._one(f"SELECT count(*) FROM (SELECT 1 FROM {q} LIMIT ?)", *v, most) for q, _, v in queries]

    async def put_blob(self, key: str, data: bytes) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO blobs VALUES (?, ?, ?)", (key, time.time() + BLOB_SECONDS, data))

    async def get_blob(self, key: str) -> bytes | None:
        data: bytes | None = self._one("SELECT data FROM blobs WHERE key = ? AND expires > ?", key, time.time())
        return data

    async def recall(self, key: str) -> bytes | None:
        return self._note(key)

    async def remember(self, key: str, value: bytes | None, expires: float | None = None) -> bytes | None:
        with self._transaction():
            before = self._note(key)
            if value is None:
                self._db.execute("DELETE FROM notes WHERE key = ?", (key,))
            else:
                self._db.execute(
                    "INSERT INTO notes VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET expires = ?2, value = ?3",
                    (key, None if expires is None else time.time() + expires, value),
                )
        return before

    async def lease(self, name: str, holder: str, seconds: float) -> int | None:
        return 1

    async def release(self, name: str) -> None: ...

    async def held(self, names: Sequence[str]) -> list[bool]:
        return [False] * len(names)

    async def prune(self, before: float) -> None:
        await self._prune("seen", "at", before)
        await self._prune("notes", "expires", time.time())
        await self._prune("blobs", "expires", time.time())

    async def fault(self, *, thorough: bool = False) -> str:
        if thorough:
            self._damage = await asyncio.to_thread(database.damage, self._path)
        return self._damage

    async def dump(self) -> AsyncIterator[list[Entry]]:
        from adapters.sqlite import export

        with closing(connect(self._path)) as snapshot, self._explained():
            for entries in export.dump(snapshot):
                yield entries

    async def load(self, entries: Iterable[Entry]) -> None:
        from adapters.sqlite import export

        with self._transaction():
            export.require_empty(self._db)
            export.insert(self._db, entries)

    async def upgrade(self, conversion: Conversion) -> None:
        from adapters.sqlite import export

        # The old tables' pages are about to be used again, so wiping them first would only double the writing.
        self._db.executescript("PRAGMA secure_delete = FAST; PRAGMA cache_size = -16384")
        with self._transaction():
            if format_of(self._db) < FORMAT:
                create_tables(self._db)
                # Until the commit, the dump's own connection still sees the old tables.
                async with aclosing(conversion(self.dump())) as converted:
                    async for entries in converted:
                        export.insert(self._db, entries)
                        await asyncio.sleep(0)  # lets Ctrl-C through

    async def close(self) -> None:
        with suppress(sqlite3.Error):
            # Closing moves the journal into the file only if no other process has the store open.
            if self._db.total_changes:
                self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._db.close()

    async def _prune(self, table: str, column: str, before: float) -> None:
        after = ""
        while chunk := self._all(f"SELECT key FROM {table} WHERE key > ? ORDER BY key LIMIT ?", after, _PRUNE_AT_ONCE):
            (first,), (after,) = chunk[0], chunk[-1]
            with self._transaction():
                self._db.execute(
                    f"DELETE FROM {table} WHERE key BETWEEN ? AND ? AND {column} < ?", (first, after, before)
                )
            await asyncio.sleep(0)

    def _length(self, tag: str) -> int:
        return self._one("SELECT length FROM counts WHERE tag = ?", tag) or 0

    def _matches(self, tag: str, search: str) -> tuple[str, str, list[str]]:
        """What to select from, the column of numbers, and the values. A short list is read; a long one is not."""
        terms = search.split()
        if self._length(tag) < _SHORT_LIST:
            has_terms = " AND instr(' ' || search || ' ', ?)" * len(terms)
            return _LISTED + has_terms, "number", [tag, *(f" {term} " for term in terms)]
        return (
            "terms CROSS JOIN records ON number = terms.rowid AND number > 0 WHERE terms MATCH ? AND instr(tags, ?)",
            "terms.rowid",
            [" ".join(f'"{term}"' for term in terms), f"{json.dumps(tag)}:"],
        )

    def _note(self, key: str) -> bytes | None:
        value: bytes | None = self._one(
            "SELECT value FROM notes WHERE key = ? AND (expires IS NULL OR expires > ?)", key, time.time()
        )
        return value

    def _one(self, query: str, *values: object) -> Any:
        rows = self._all(query, *values)
        return rows[0][0] if rows else None

    def _all(self, query: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(query, values).fetchall()
        except sqlite3.DatabaseError:
            with self._explained():  # only here, since entering it costs as much as a read
                raise

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), transaction(self._db):
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise StoreError(f"cannot use the store: {error}. Check the free space and health of its disk") from error
        except sqlite3.DatabaseError as error:
            if not database.is_damage(error):
                raise
            self._damage = database.damaged(self._path, error)
            raise StoreError(self._damage) from error
