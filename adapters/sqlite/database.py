"""The file, its tables, and its transactions."""

import fcntl
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bot.ports.store import FORMAT, StoreError

_BUSY_SECONDS = 10

# Each index is one more page to write in every commit, so there are none for rare work such as pruning.
_SCHEMA = f"""
CREATE TABLE records (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, due REAL, tags TEXT NOT NULL,
    brief BLOB NOT NULL, search TEXT NOT NULL, number INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX deadlines ON records (due, key) WHERE due IS NOT NULL;
CREATE UNIQUE INDEX numbers ON records (number) WHERE number > 0;
CREATE VIRTUAL TABLE terms USING fts5 (search, content = '', detail = none, tokenize = ascii);
CREATE TABLE tags (tag TEXT, rank REAL, key TEXT, PRIMARY KEY (tag, rank, key)) WITHOUT ROWID;
CREATE TABLE counts (tag TEXT PRIMARY KEY, length INTEGER NOT NULL) WITHOUT ROWID;
CREATE TRIGGER listed AFTER INSERT ON tags BEGIN
    INSERT INTO counts VALUES (new.tag, 1) ON CONFLICT (tag) DO UPDATE SET length = length + 1;
END;
CREATE TRIGGER unlisted AFTER DELETE ON tags BEGIN
    UPDATE counts SET length = length - 1 WHERE tag = old.tag;
END;
CREATE TABLE seen (key TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE logs (log TEXT, line INTEGER, body BLOB NOT NULL, PRIMARY KEY (log, line)) WITHOUT ROWID;
CREATE TABLE jobs (position INTEGER PRIMARY KEY AUTOINCREMENT, runner TEXT NOT NULL, body BLOB NOT NULL);
CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);
CREATE TABLE notes (key TEXT PRIMARY KEY, expires REAL, value BLOB NOT NULL);
CREATE TABLE blobs (key TEXT PRIMARY KEY, expires REAL NOT NULL, data BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
"""


def connect(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its side files this file's mode. Opening one that exists would drop this process's locks on it.
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)
        db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            _make_ready(db, path)
        except BaseException:
            db.close()
            raise
    except (OSError, sqlite3.DatabaseError) as error:
        raise StoreError(
            f"cannot open the store {path}: {error}. Check data_dir, its owner and its free space;"
            " if the file is damaged, move it away and import a backup"
        ) from error
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    try:
        db.execute("BEGIN IMMEDIATE")
        yield
        db.execute("COMMIT")
    finally:
        # A full disk rolls back by itself.
        if db.in_transaction:
            db.execute("ROLLBACK")


def damage(path: Path) -> str:
    """Reads every page, through a connection of its own, so that it can run in a thread."""
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as db:
            found = db.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        found = str(error) if is_damage(error) else "ok"
    return "" if found == "ok" else damaged(path, found)


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def damaged(path: Path, cause: object) -> str:
    words = " ".join(str(cause).split())
    return f"{path} is damaged ({words}). Stop `serve`, move {path.parent} away, and import a backup"


def _make_ready(db: sqlite3.Connection, path: Path) -> None:
    if (found := format_of(db)) > FORMAT:
        raise StoreError(f"the store {path} has format {found}, and this reqbot knows {FORMAT}; upgrade reqbot")
    # On macOS only fullfsync reaches the disk itself.
    db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216")
    # A message that was erased must not stay behind in the unused part of a page.
    db.execute("PRAGMA secure_delete = ON")
    # In KiB. The system caches the file too, so the default of 2,000 would only cost memory.
    db.execute("PRAGMA cache_size = -512")
    if not found:
        # Two first openings would race, and the switch to WAL does not wait its turn.
        with path.with_name("creating.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not format_of(db):
                db.execute("PRAGMA journal_mode = WAL")
                with transaction(db):
                    create_tables(db)


def create_tables(db: sqlite3.Connection) -> None:
    """In place of any that are there. `executescript` would commit the caller's transaction."""
    for (name,) in db.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rootpage"
    ).fetchall():
        db.execute(f'DROP TABLE IF EXISTS "{name}"')
    for statement in re.split(r";\n(?=CREATE|PRAGMA)", _SCHEMA):
        db.execute(statement)


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
