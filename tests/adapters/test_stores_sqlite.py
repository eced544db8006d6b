"""What only SQLite has: a file on a disk, and processes that die."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from adapters.sqlite.store import open_store
from bot.ports.store import FORMAT, Batch, Record, StoreError

_PROGRAM = """
import asyncio, os, pathlib, resource, sys
from adapters.sqlite.store import open_store
from bot.ports.store import *
async def main():
    store = await open_store("sqlite", pathlib.Path(sys.argv[1]), str)
{}
asyncio.run(main())
"""


def process(folder, *lines):
    program = _PROGRAM.format("\n".join(f"    {line}" for line in lines))
    return subprocess.Popen([sys.executable, "-c", program, folder], stdout=subprocess.PIPE, text=True)


@pytest.fixture
async def store(tmp_path):
    opened = await open_store("sqlite", tmp_path, str)
    yield opened
    await opened.close()


async def test_its_files_are_the_users_alone(store, tmp_path):
    await store.enqueue(b"x")
    files = [tmp_path / "store", *tmp_path.glob("store/reqbot.db*")]
    assert [file.stat().st_mode & 0o077 for file in files] == [0] * 4


async def test_a_newer_or_damaged_file_is_refused_untouched(tmp_path):
    await (await open_store("sqlite", tmp_path, str)).close()
    file = tmp_path / "store/reqbot.db"
    with closing(sqlite3.connect(file)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    for content, cure in [(file.read_bytes(), "upgrade reqbot"), (b"not a database" * 100, "import a backup")]:
        file.write_bytes(content)
        with pytest.raises(StoreError, match=cure):
            await open_store("sqlite", tmp_path, str)
        assert file.read_bytes() == content


async def test_a_killed_process_loses_no_commit(store, tmp_path):
    with process(
        tmp_path,
        "for n in range(10**9): await store.commit(Batch(seen=[str(n)], rows=[('log', b'x')])); print(n, flush=True)",
    ) as bot:
        try:
            acknowledged = [bot.stdout.readline().strip() for _ in range(20)]
        finally:
            bot.kill()
        acknowledged += bot.stdout.read().split()
    assert await store.seen(acknowledged) == set(acknowledged)
    assert len(await store.rows("log")) - len(acknowledged) in (0, 1)


async def test_a_full_disk_fails_the_commit_and_no_more(store, tmp_path):
    with process(
        tmp_path,
        "batch = Batch(seen=['big'], rows=[('log', b'x' * 500_000)])",
        "limits = resource.getrlimit(resource.RLIMIT_FSIZE)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))",
        "try: await store.commit(batch)",
        "except StoreError as error: print(error, await store.seen(['big']))",
        "resource.setrlimit(resource.RLIMIT_FSIZE, limits)",
        "await store.commit(batch)",
    ) as bot:
        assert "free space and health of its disk set()" in bot.stdout.read()
    assert len(await store.rows("log")) == 1


async def test_several_first_openings_at_once(tmp_path):
    bots = [process(tmp_path, "await store.enqueue(b'x')") for _ in range(4)]
    assert [(bot.communicate(), bot.returncode)[1] for bot in bots] == [0] * 4
    store = await open_store("sqlite", tmp_path, str)
    assert len(await store.inbox(9)) == 4
    await store.close()


async def test_opening_it_imports_nothing_heavy(tmp_path):
    with process(tmp_path, "print({'pydantic', 'msgspec', 'redis'} & set(sys.modules))") as bot:
        assert bot.stdout.read() == "set()\n"


async def test_work_does_not_grow_with_what_is_stored(store):
    async def steps_of_a_reply(n):
        steps = []
        store._db.set_progress_handler(lambda: steps.append(1), 1)
        record = Record(f"open{n}", 1, b"{}", due=1, tags={"open": n, "all": 1e9 + n})
        await store.commit(Batch(read={record.key: 0}, records=[record], seen=[record.key], rows=[("log", b"x")]))
        await asyncio.gather(store.find("all", limit=1, descending=True), store.count(["all"]), store.due(1))
        store._db.set_progress_handler(None, 1)
        return len(steps)

    small = await steps_of_a_reply(1)
    records = [Record(f"R{n}", 1, b"{}", due=n + 2, tags={"all": n}) for n in range(2000)]
    await store.commit(Batch(records=records, seen=[each.key for each in records], rows=[("log", b"x")] * 2000))
    assert await steps_of_a_reply(2) < small * 1.2


async def test_a_damaged_page_is_found_by_a_thorough_look_or_by_the_first_use(tmp_path):
    await (await open_store("sqlite", tmp_path, str)).close()
    with closing(sqlite3.connect(file := tmp_path / "store/reqbot.db")) as db:
        [[size]], [[page]] = (
            db.execute("PRAGMA page_size"),
            db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'inbox'"),
        )
    with file.open("r+b") as raw:
        raw.seek((page - 1) * size)
        raw.write(b"\xff" * size)
    looking, using = [await open_store("sqlite", tmp_path, str) for _ in range(2)]

    assert await looking.fault() == ""
    assert "import a backup" in await looking.fault(thorough=True)
    for use in (using.inbox(1), using.enqueue(b"x")):
        with pytest.raises(StoreError, match="is damaged"):
            await use
    assert "is damaged" in await using.fault()
    await looking.close()
    await using.close()


async def test_after_closing_the_file_alone_has_everything_although_another_process_has_it_open(store, tmp_path):
    other = await open_store("sqlite", tmp_path, str)
    await other.commit(Batch(rows=[("log", b"kept words"), ("log", b"private words")]))
    await other.commit(Batch(rewritten=[("log", 1, b"")]))
    await other.close()

    content = (tmp_path / "store/reqbot.db").read_bytes()
    assert b"kept words" in content and b"private words" not in content
