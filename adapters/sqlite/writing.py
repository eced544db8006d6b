"""One batch as statements. This is the hot path: whatever did not change is not written."""

import json
import sqlite3
from typing import NamedTuple

from bot.ports.store import Batch, Conflict, Record

APPEND_ROW = "INSERT INTO logs VALUES (?1, (SELECT coalesce(max(line) + 1, 0) FROM logs WHERE log = ?1), ?2)"


class _Stored(NamedTuple):
    id: int
    version: int
    due: float | None
    tags: str
    search: str


def apply(db: sqlite3.Connection, batch: Batch) -> None:
    stored = {key: _stored(db, key) for key in batch.read}
    for key, found in stored.items():
        if (found.version if found else 0) != batch.read[key]:
            raise Conflict(f"{key} has changed")
    for key in set(batch.seen):
        if not db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (key, batch.now)).rowcount:
            raise Conflict(f"{key} was seen before")
    for entry in set(batch.taken):
        if not db.execute("DELETE FROM inbox WHERE id = ?", (entry,)).rowcount:
            raise Conflict(f"inbox entry {entry} was taken before")
    for record in batch.records:
        save_record(db, record, stored.pop(record.key, None) or _stored(db, record.key))
    for log, line, body in batch.rewritten:
        db.execute("UPDATE logs SET body = ? WHERE log = ? AND line = ?", (body, log, line))
    db.executemany(APPEND_ROW, batch.rows)
    db.executemany("INSERT INTO jobs (runner, body) VALUES (?, ?)", batch.jobs)
    db.executemany("DELETE FROM jobs WHERE runner = ? AND position = ?", batch.done)


def _stored(db: sqlite3.Connection, key: str) -> _Stored | None:
    row = db.execute("SELECT id, version, due, tags, search FROM records WHERE key = ?", (key,)).fetchone()
    return _Stored(*row) if row else None


def save_record(db: sqlite3.Connection, record: Record, before: _Stored | None) -> None:
    tags = json.dumps(record.tags)
    values = (record.version, tags, record.brief, record.search, record.body)
    if before is None:
        db.execute(
            "INSERT INTO records (version, tags, brief, search, body, key, due, number)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (*values, record.key, record.due, record.number),
        )
        _reindex(db, record, "")
        _relist(db, record, {})
        return
    db.execute(
        "UPDATE records SET version = ?, tags = ?, brief = ?, search = ?, body = ? WHERE id = ?", (*values, before.id)
    )
    if record.due != before.due:
        db.execute("UPDATE records SET due = ? WHERE id = ?", (record.due, before.id))
    _reindex(db, record, before.search)
    if tags != before.tags:
        _relist(db, record, json.loads(before.tags))


def _reindex(db: sqlite3.Connection, record: Record, before: str) -> None:
    if before and before != record.search:
        db.execute("INSERT INTO terms (terms, rowid, search) VALUES ('delete', ?, ?)", (record.number, before))
    if record.search and before != record.search:
        db.execute("INSERT INTO terms (rowid, search) VALUES (?, ?)", (record.number, record.search))


def _relist(db: sqlite3.Connection, record: Record, before: dict[str, float]) -> None:
    for tag, rank in before.items() - record.tags.items():
        db.execute("DELETE FROM tags WHERE tag = ? AND rank = ? AND key = ?", (tag, rank, record.key))
    for tag, rank in record.tags.items() - before.items():
        db.execute("INSERT INTO tags VALUES (?, ?, ?)", (tag, rank, record.key))
