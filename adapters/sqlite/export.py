"""Reads and writes the whole store at once, for export, import and upgrade."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from adapters.sqlite.database import format_of
from adapters.sqlite.writing import APPEND_ROW, save_record
from bot.model.dump import (
    Entry,
    InboxEvent,
    LogRow,
    OutboxJob,
    SeenKey,
    StoredBlob,
    StoredNote,
    StoredRecord,
    data,
    text,
)
from bot.ports.store import NOT_EMPTY, Record, StoreError

_AT_ONCE = 2000


def dump(db: sqlite3.Connection) -> Iterator[list[Entry]]:
    # A reader sees the file as it was when its transaction began, and holds up no writer.
    db.execute("BEGIN")
    entries = _entries(db)
    while chunk := list(islice(entries, _AT_ONCE)):
        yield chunk
    if format_of(db) > 1:
        for blob in db.execute("SELECT key, data, expires FROM blobs WHERE expires > ?", (time.time(),)):
            yield [StoredBlob(*blob)]


def require_empty(db: sqlite3.Connection) -> None:
    if next(_entries(db), None):
        raise StoreError(NOT_EMPTY)


def insert(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    for entry in entries:
        match entry:
            case LogRow():
                db.execute(APPEND_ROW, (entry.log, data(entry.body)))
            case StoredRecord():
                save_record(db, Record.from_dump(entry), None)
            case SeenKey():
                db.execute("INSERT INTO seen VALUES (?, ?)", (entry.key, entry.at))
            case OutboxJob():
                db.execute("INSERT INTO jobs (runner, body) VALUES (?, ?)", (entry.runner, data(entry.body)))
            case InboxEvent():
                db.execute("INSERT INTO inbox (body) VALUES (?)", (data(entry.body),))
            case StoredNote():
                db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (entry.key, entry.expires_at, data(entry.value)))
            case StoredBlob():
                db.execute("REPLACE INTO blobs VALUES (?, ?, ?)", (entry.key, entry.expires_at, entry.data))


def _entries(db: sqlite3.Connection) -> Iterator[Entry]:
    has_format_1 = format_of(db) == 1
    for key, version, body, due, tags, brief, search, number in db.execute(
        f"SELECT key, version, body, due, tags, brief, search, {0 if has_format_1 else 'number'} FROM records"
    ):
        yield StoredRecord(key, version, text(body), due, json.loads(tags), text(brief), search, number)
    for key, at in db.execute("SELECT key, at FROM seen"):
        yield SeenKey(key, at)
    for log, body in db.execute("SELECT log, body FROM logs ORDER BY log, line"):
        yield LogRow(log, text(body))
    for runner, body in db.execute("SELECT runner, body FROM jobs ORDER BY position"):
        yield OutboxJob(runner, text(body))
    for (body,) in db.execute("SELECT body FROM inbox ORDER BY id"):
        yield InboxEvent(text(body))
    for key, value, expires in db.execute(
        "SELECT key, value, expires FROM notes WHERE expires IS NULL OR expires > ?", (time.time(),)
    ):
        yield StoredNote(key, text(value), expires)
