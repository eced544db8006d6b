"""Export and import."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from typing import Any

from adapters.sqlite.writing import apply
from bot.ports.store import StoreError
from bot.support import dumps
from bot.support.dumps import data, text


def dump(db: sqlite3.Connection) -> Iterator[dict[str, Any]]:
    # A reader sees the file as it was when its transaction began, and holds up no writer.
    db.execute("BEGIN")
    db.execute("SELECT 1 FROM records LIMIT 1").fetchall()
    return dumps.write(_entries(db))


def load(db: sqlite3.Connection, items: Iterable[dict[str, Any]]) -> None:
    if next(_entries(db), None):
        raise StoreError(dumps.NOT_EMPTY)
    for entry in dumps.read(items):
        match entry:
            case dumps.Waiting(body):
                db.execute("INSERT INTO inbox (body) VALUES (?)", (data(body),))
            case dumps.Note(key, value, expires_at):
                db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", (key, expires_at, data(value)))
            case _:
                apply(db, dumps.as_batch(entry))


def _entries(db: sqlite3.Connection) -> Iterator[dumps.Entry]:
    for key, version, body, due, tags, brief, search in db.execute(
        "SELECT key, version, body, due, tags, brief, search FROM records"
    ):
        yield dumps.Saved(key, version, text(body), due, json.loads(tags), text(brief), search)
    for key, at in db.execute("SELECT key, at FROM seen"):
        yield dumps.Seen(key, at)
    for log, body in db.execute("SELECT log, body FROM logs ORDER BY log, line"):
        yield dumps.Row(log, text(body))
    for runner, body in db.execute("SELECT runner, body FROM jobs ORDER BY position"):
        yield dumps.Job(runner, text(body))
    for (body,) in db.execute("SELECT body FROM inbox ORDER BY id"):
        yield dumps.Waiting(text(body))
    for key, value, expires in db.execute(
        "SELECT key, value, expires FROM notes WHERE expires IS NULL OR expires > ?", (time.time(),)
    ):
        yield dumps.Note(key, text(value), expires)
