"""Writes stores as the release with format 1 left them."""

import json
import sqlite3
from contextlib import closing
from itertools import islice

from redis import Redis

from adapters.redis import export
from adapters.redis.store import open_store
from bot.app import export_file
from bot.model.dump import InboxEvent, LogRow, OutboxJob, SeenKey, StoredNote, StoredRecord
from tests.process.sample import SAMPLES

SAMPLE = list(export_file.read((SAMPLES / "format-1.jsonl").read_bytes().splitlines())[1])
TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE records (id INTEGER PRIMARY KEY, key TEXT UNIQUE, version, due, tags, brief, search, body);
CREATE TABLE seen (key, at);
CREATE TABLE logs (log, line, body, PRIMARY KEY (log, line)) WITHOUT ROWID;
CREATE TABLE jobs (position INTEGER PRIMARY KEY AUTOINCREMENT, runner, body);
CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, body);
CREATE TABLE notes (key, expires, value);
PRAGMA user_version = 1;
"""


def write_sqlite(data_dir, entries):
    (data_dir / "store").mkdir(parents=True)
    with closing(sqlite3.connect(data_dir / "store/reqbot.db")) as db, db:
        db.executescript(TABLES)
        for line, entry in enumerate(entries):
            match entry:
                case StoredRecord(key, version, body, due, tags, brief, search):
                    table, row = (
                        "records",
                        (None, key, version, due, json.dumps(tags), brief.encode(), search, body.encode()),
                    )
                case SeenKey(key, at):
                    table, row = "seen", (key, at)
                case LogRow(log, body):
                    table, row = "logs", (log, line, body.encode())
                case OutboxJob(runner, body):
                    table, row = "jobs", (None, runner, body.encode())
                case InboxEvent(body):
                    table, row = "inbox", (None, body.encode())
                case StoredNote(key, value, expires_at):
                    table, row = "notes", (key, expires_at, value.encode())
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


async def write_redis(url, data_dir, entries):
    """Returns an open store, which stands for a process of the old release."""
    with Redis.from_url(url) as client:
        client.set("reqbot:format", 1)
    old, entries = await open_store(url, data_dir, lambda _: ""), iter(entries)
    while chunk := list(islice(entries, 5000)):
        await export._queue(old._server, pipeline := old._server.client.pipeline(), chunk)
        await pipeline.execute()
    return old
