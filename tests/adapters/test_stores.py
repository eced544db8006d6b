"""The contract that both stores keep."""

import asyncio
import itertools
import time

import msgspec
import pytest

from adapters.redis.store import open_store as open_redis
from adapters.sqlite.store import open_store as open_sqlite
from bot.model.dump import Entry
from bot.ports.store import Batch, Conflict, Fenced, Record, StoreError
from tests.fakes.redis_server import RedisServer

KINDS = ["sqlite", "redis"]
_prefixes = itertools.count()


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
async def opener(request, tmp_path):
    """Opens the store of a kind and name. Opening one twice stands for two processes."""
    opened, prefix = [], next(_prefixes)

    async def open_(kind, name="one"):
        if kind == "sqlite":
            opened.append(await open_sqlite("sqlite", tmp_path / name, lambda _: ""))
        else:
            url = f"{request.getfixturevalue('redis').url}?prefix={prefix}-{name}"
            opened.append(await open_redis(url, tmp_path, lambda _: ""))
        return opened[-1]

    yield open_
    for store in opened:
        await store.close()


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
async def store(opener, kind):
    return await opener(kind)


def saving(key, version, **fields):
    record = Record(key, version, f'"{key} 第{version}版"'.encode(), brief=key.encode(), **fields)
    return Batch(read={key: version - 1}, records=[record])


async def exported(store):
    return [entry async for entries in store.dump() for entry in entries]


async def fill(store):
    await store.commit(
        saving("R1", 1, due=1798799993.1168299, tags={"open": 1, "卡片:甲": 0.1}, search="优惠 惠券", number=1)
    )
    await store.commit(saving("R2", 1, due=0, tags={"open": 2}))
    await store.commit(saving("R2", 2, due=0, tags={"open": 2}))
    await store.commit(saving("bare", 1))
    await store.commit(Batch(seen=["a", "b"], now=5, rows=[("R1", b"1"), ("R2", b"x"), ("R1", b"2")]))
    await store.commit(Batch(jobs=[("box", b"first"), ("other", b"theirs"), ("box", b"second")]))
    await store.enqueue(b"early")
    await store.enqueue(b"late")
    await store.remember("cursor", '"游标"'.encode())
    await store.remember("login", b"x", expires=1000)


async def test_a_commit_is_there_for_the_next_process(opener, kind, store):
    assert await store.read("R1") is None
    await fill(store)
    again = await opener(kind)
    assert await again.read("R2") == (2, '"R2 第2版"'.encode())
    assert await again.seen(["a", "c", "b"]) == {"a", "b"}
    assert [await again.rows("R1", start) for start in (0, 1, 2)] == [[b"1", b"2"], [b"2"], []]
    assert [await again.seen([]), await again.count([]), await again.held([])] == [set(), [], []]


@pytest.mark.parametrize(
    ("stale", "error"),
    [
        ({"read": {"R1": 0}}, Conflict),
        ({"read": {"R2": 1}}, Conflict),
        ({"read": {"absent": 1}}, Conflict),
        ({"seen": ["new", "a"]}, Conflict),
        ({"taken": ["99"]}, Conflict),
    ],
)
async def test_a_stale_batch_writes_nothing(store, stale, error):
    await fill(store)
    await store.remember("login", None)
    before = await exported(store)
    batch = saving("R3", 1, due=1, tags={"open": 3})
    batch.rows, batch.jobs = [("R1", b"3")], [("box", b"third")]
    batch.done = [("box", (await store.outbox("box", None))[0][0])]
    for name, value in stale.items():
        setattr(batch, name, batch.read | value if name == "read" else value)
    with pytest.raises(error):
        await store.commit(batch)
    assert await exported(store) == before
    assert await store.count(["open"]) == [2]


async def test_of_two_processes_that_take_one_event_one_wins(opener, kind, store):
    other = await opener(kind)
    await store.enqueue(b"one")
    await other.enqueue(b"two")
    [(first, body)] = await store.inbox(1)
    takes = (each.commit(Batch(taken=[first], rows=[("log", body)])) for each in (store, other))
    assert {type(result) for result in await asyncio.gather(*takes, return_exceptions=True)} == {type(None), Conflict}
    assert await store.rows("log") == [b"one"]
    assert [body for _, body in await store.inbox(10)] == [b"two"]


async def test_jobs_come_in_order_and_a_position_is_never_used_again(store):
    await store.commit(Batch(jobs=[("box", b"%d" % n) for n in range(12)] + [("other", b"x")]))
    jobs = await store.outbox("box", None)
    assert [body for _, body in jobs] == [b"%d" % n for n in range(12)]
    assert await store.outbox("box", jobs[8][0]) == jobs[9:]
    everything = [("box", position) for position, _ in jobs] + [("other", (await store.outbox("other", None))[0][0])]
    for _ in range(2):
        await store.commit(Batch(done=everything))
    assert await store.outbox("box", None) == []
    await store.commit(Batch(jobs=[("box", b"next")]))
    assert [body for _, body in await store.outbox("box", jobs[-1][0])] == [b"next"]


@pytest.mark.parametrize("change", ["event", "job", "deadline"])
async def test_another_process_wakes_the_one_that_serves(opener, kind, store, change):
    other = await opener(kind)
    waiting = asyncio.create_task(store.changed())
    await store.commit(Batch(jobs=[("box", b"its own")]))
    assert not (await asyncio.wait([waiting], timeout=0.02))[0]
    if change == "event":
        await other.enqueue(b"x")
    else:
        await other.commit(Batch(jobs=[("box", b"x")]) if change == "job" else saving("R1", 1, due=5))
    await asyncio.wait_for(waiting, 5)


async def test_a_change_between_two_waits_is_not_missed_behind_its_own(opener, kind, store):
    await (await opener(kind)).enqueue(b"x")
    for _ in range(110):
        await store.commit(Batch(jobs=[("box", b"x")]))
    await asyncio.wait_for(store.changed(), 5)


async def test_deadlines_follow_their_records(store):
    for key, due in [("R1", 30.5), ("R2", 10), ("R3", None), ("R4", 20)]:
        await store.commit(saving(key, 1, due=due))
    assert await store.due(2) == [("R2", 10), ("R4", 20)]
    await store.commit(saving("R2", 2))
    await store.commit(saving("R4", 2, due=40))
    assert await store.due(9) == [("R1", 30.5), ("R4", 40)]


@pytest.mark.parametrize("others", [0, 1200])
async def test_a_search_finds_the_records_on_a_list_that_have_every_term_by_number(store, others):
    """A short list is searched in another way than a long one."""
    filler = [Record(f"X{n}", 1, b"", tags={"all": n}, search="优惠", number=100 + n) for n in range(others)]
    await store.commit(Batch(records=filler))
    for n in (3, 1, 5, 2, 4):
        listed = {"all": n, "全部": n} | ({"odd": -n} if n % 2 else {})
        await store.commit(saving(f"R{n}", 1, tags=listed, search="优惠 off or" if n != 3 else "优惠 offer", number=n))

    assert await store.find("all", search="off 优惠") == [b"R1", b"R2", b"R4", b"R5"]
    assert await store.find("all", search="or", offset=1, limit=2, descending=True) == [b"R4", b"R2"]
    assert await store.find("odd", search="优惠") == [b"R1", b"R3", b"R5"]
    assert await store.find("all", search="of") == await store.find("all", search="off offer") == []
    assert await store.count(["all", "odd", "全部", "none"], search="off", most=3) == [3, 2, 3, 0]

    await store.commit(saving("R1", 2, tags={"all": 1}, search="导出", number=1))
    assert await store.find("all", search="导出") == [b"R1"]
    assert await store.count(["all"], search="off") == [3]


@pytest.mark.parametrize("to", KINDS)
async def test_a_blob_is_exported_and_expires(opener, kind, store, to, monkeypatch):
    picture = bytes(range(256)) * 4000
    for _ in range(2):
        await store.put_blob("a.png", picture)
    moved = await opener(to, "two")
    await moved.load(msgspec.json.decode(msgspec.json.encode(await exported(store)), type=list[Entry]))
    assert [await moved.get_blob("a.png"), await moved.get_blob("b.png")] == [picture, None]

    monkeypatch.setattr(f"adapters.{kind}.store.BLOB_SECONDS", 1)
    await store.put_blob("a.png", picture)
    while await store.get_blob("a.png"):
        await asyncio.sleep(0.1)
    await store.prune(0)
    assert await exported(store) == []


async def test_lists_are_ranked_paged_and_counted(store, monkeypatch):
    monkeypatch.setattr("adapters.redis.store._AT_ONCE", 2)
    for n in range(5):
        await store.commit(saving(f"R{n}", 1, tags={"open": -n, "all": n}))
    assert await store.find("open") == [b"R4", b"R3", b"R2", b"R1", b"R0"]
    assert await store.find("all", offset=1, limit=3, descending=True) == [b"R3", b"R2", b"R1"]
    assert await store.find("all", limit=0) == await store.find("none") == []

    await store.commit(saving("R0", 2, tags={"done": 0, "all": 9}))
    assert await store.count(["open", "done", "all", "none"]) == [4, 1, 5, 0]
    assert await store.find("all", offset=4) == [b"R0"]


async def test_notes_are_swapped_deleted_and_expire(store):
    assert [await store.remember("note", value) for value in (b"", b"2", None, None)] == [None, b"", b"2", None]
    await store.remember("kept", b"x", expires=0.02)
    await store.remember("kept", b"y")
    await store.remember("brief", b"x", expires=0.02)
    while await store.recall("brief"):
        await asyncio.sleep(0.01)
    assert [await store.remember("brief", None), await store.recall("kept")] == [None, b"y"]


async def test_pruning_forgets_only_old_dedupe_keys(store):
    await fill(store)
    old = [f"old-{n}" for n in range(6000)]
    await store.commit(Batch(seen=old, now=4))
    await store.prune(5)
    assert await store.seen([*old[::500], old[-1], "a"]) == {"a"}
    assert [await store.recall("login"), await store.rows("R2")] == [b"x", [b"x"]]


@pytest.mark.parametrize("kind", ["redis"])
async def test_a_lease_has_one_holder_and_fences_the_last(opener, kind, store):
    other = await opener(kind)
    first = await store.lease("leader/甲", "one", 60)
    assert await store.lease("leader/甲", "one", 60) == first
    assert await other.lease("leader/甲", "two", 60) is None
    await other.release("leader/甲")
    assert await other.held(["leader/甲", "free"]) == await store.held(["leader/甲", "free"]) == [True, False]
    await store.commit(Batch(fences={"leader/甲": first}))

    await store.release("leader/甲")
    assert await other.lease("leader/甲", "two", 60) > first
    with pytest.raises(Fenced):
        await store.commit(Batch(fences={"leader/甲": first}))


@pytest.mark.parametrize("to", KINDS)
async def test_an_export_moves_everything(opener, store, to):
    await fill(store)
    await store.lease("leader", "one", 60)
    moved = await opener(to, "two")
    await moved.load(await exported(store))

    def comparable(entries):
        items = msgspec.to_builtins(entries)
        return sorted(repr(item | {"expires_at": bool(item.get("expires_at")), "tags": None}) for item in items)

    assert comparable(await exported(moved)) == comparable(await exported(store))
    assert await moved.due(5) == [("R2", 0), ("R1", 1798799993.1168299)]
    assert [await moved.find("open"), await moved.find("卡片:甲", search="优惠")] == [[b"R1", b"R2"], [b"R1"]]
    assert [body for _, body in await moved.outbox("box", None) + await moved.inbox(5)] == [
        b"first",
        b"second",
        b"early",
        b"late",
    ]
    assert [await moved.rows("R1"), await moved.recall("cursor")] == [[b"1", b"2"], '"游标"'.encode()]
    assert await moved.held(["leader"]) == [False]
    [expiry] = [entry.expires_at for entry in await exported(moved) if getattr(entry, "key", "") == "login"]
    assert expiry == pytest.approx(time.time() + 1000, abs=100)


async def test_an_export_of_a_busy_store_shows_one_moment(opener, kind, store, monkeypatch):
    monkeypatch.setattr("adapters.redis.export._AT_ONCE", 6)
    writer = await opener(kind)

    async def write(n):
        batch = saving(f"R{n % 20}", n // 20 + 1)
        batch.rows, batch.seen = [("log", b"x")], [str(n)]
        await writer.commit(batch)

    async def keep_writing():
        for n in range(20, 60):
            await write(n)
            await asyncio.sleep(0)

    for n in range(20):
        await write(n)
    writing, items = asyncio.create_task(keep_writing()), []
    async for entries in store.dump():
        items += msgspec.to_builtins(entries)
        await asyncio.sleep(0)
    await writing
    kinds = [item["type"] for item in items]
    assert sum(item.get("version", 0) for item in items) == kinds.count("row") == kinds.count("seen") >= 20


async def test_an_export_that_proves_bad_at_its_end_leaves_the_store_empty(opener, kind, store):
    def cut_short(entries):
        yield from entries
        raise ValueError("cut short")

    await fill(store)
    empty = await opener(kind, "two")
    with pytest.raises(ValueError, match="cut short"):
        await empty.load(cut_short(await exported(store)))
    assert await exported(empty) == []


async def test_an_import_never_mixes_with_what_is_there(store):
    nothing = await exported(store)
    await store.remember("cursor", b"1")
    with pytest.raises(StoreError, match="already holds data"):
        await store.load(nothing)


async def test_a_rewritten_row_keeps_its_place_and_its_old_words_are_in_no_export(store):
    await store.commit(Batch(rows=[("log", b"first"), ("log", b"private"), ("other", b"x")]))
    await store.commit(Batch(rewritten=[("log", 1, b"erased")], rows=[("log", b"last")]))

    assert await store.rows("log") == [b"first", b"erased", b"last"]
    assert "private" not in repr(await exported(store))
    assert await store.fault(thorough=True) == ""
