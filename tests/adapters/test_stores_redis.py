"""What only Redis has: a server that may be unfit or away, and several machines."""

import asyncio
import os
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from redis import Redis

from adapters.redis.store import open_store
from bot.ports.store import FORMAT, Batch, Fenced, Record, StoreError
from tests.fakes.redis_server import RedisServer


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as started:
        yield started


@asynccontextmanager
async def opened(url, password=""):
    store = await open_store(url, Path(os.environ["HOME"]), {"REDIS_PASSWORD": password}.get)
    try:
        yield store
    finally:
        await store.close()


async def refusal(url, password=""):
    with pytest.raises(StoreError) as raised:
        await open_store(url, Path(os.environ["HOME"]), {"REDIS_PASSWORD": password}.get)
    return str(raised.value)


@pytest.mark.parametrize(
    ("settings", "cure"),
    [({"appendonly": "no"}, "appendonly yes"), ({"maxmemory_policy": "volatile-lru"}, "maxmemory-policy noeviction")],
)
async def test_a_server_that_could_lose_data_is_refused_untouched(tmp_path, settings, cure):
    with RedisServer(tmp_path, **settings) as server, Redis(port=server.port, host="127.0.0.1") as client:
        assert cure in await refusal(server.url)
        assert client.keys() == []


async def test_a_newer_format_is_refused_untouched(server):
    with Redis.from_url(server.url) as client:
        client.set("reqbot:format", FORMAT + 1)
        assert "upgrade reqbot" in await refusal(server.url)
        assert {key: client.get(key) for key in client.scan_iter()} == {b"reqbot:format": b"%d" % (FORMAT + 1)}


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("redis://:hunter22@{at}/0", "REDIS_PASSWORD"),
        ("redis://{at}/0?password=hunter22", "REDIS_PASSWORD"),
        ("redis://:hunter22/x@{at}/0", "REDIS_PASSWORD"),
        ("redis://{at}/zero", "write it as"),
        ("redis:///0", "write it as"),
        ("redis://{at}/0?prefx=a", "it takes prefix"),
        ("redis://{at}/0?prefix=a*", "letters"),
    ],
)
async def test_a_wrong_address_names_its_cure_and_no_password(server, url, cure):
    said = await refusal(url.format(at=f"127.0.0.1:{server.port}"))
    assert cure in said
    assert "hunter22" not in said


async def test_the_password_comes_from_the_environment(tmp_path):
    with RedisServer(tmp_path, requirepass="p@ss/word") as server:
        assert "set REDIS_PASSWORD" in await refusal(server.url)
        said = await refusal(server.url, "hunter22")
        assert "check REDIS_PASSWORD" in said
        assert "hunter22" not in said
        async with opened(server.url, "p@ss/word") as store:
            assert await store.read("R1") is None


async def test_tls_trusts_only_the_named_authority(tmp_path):
    with RedisServer(tmp_path, tls=True) as server:
        assert "certificate" in await refusal(server.url)
        async with opened(f"{server.url}?ssl_ca_certs={server.certificate}") as store:
            assert await store.read("R1") is None


async def test_a_unix_socket_with_a_prefix(tmp_path):
    with tempfile.TemporaryDirectory() as short, RedisServer(tmp_path, unixsocket=f"{short}/s") as server:
        async with opened(f"unix://{short}/s?db=0&prefix=team:") as store:
            await store.commit(Batch(records=[Record("R1", 1, b"1", 1, {"open": 1})], seen=["a"], jobs=[("a", b"")]))
        with Redis.from_url(server.url) as client:
            assert {key.split(b":")[0] for key in client.scan_iter()} == {b"team"}


async def test_it_fails_while_redis_is_away_and_goes_on_with_nothing_lost(server):
    async with opened(server.url) as store:
        await store.commit(Batch(records=[Record("R1", 1, b"1")], jobs=[("box", b"old")]))
        [(position, _)] = await store.outbox("box", None)
        await store.commit(Batch(done=[("box", position)]))
        server.kill()
        with pytest.raises(StoreError, match="cannot reach Redis"):
            await store.enqueue(b"x")
        assert "check that it runs" in await refusal(server.url)

        server.start()
        await store.commit(Batch(read={"R1": 1}, jobs=[("box", b"new")]))
        assert [body for _, body in await store.outbox("box", position)] == [b"new"]


async def test_a_commit_that_gets_no_answer_ends_and_is_not_sent_again(server, monkeypatch):
    monkeypatch.setattr("adapters.redis.server.DEADLINE", 0.5)
    async with opened(server.url) as store:
        await store.commit(Batch())
        server.freeze()
        with pytest.raises(StoreError, match="cannot reach Redis"):
            await store.commit(Batch(rows=[("log", b"x")]))
        server.thaw()
        assert await store.rows("log") in ([], [b"x"])


async def test_a_full_server_takes_none_of_a_batch(server):
    async with opened(server.url) as store:
        batch = Batch(records=[Record("R1", 1, b"1")], rows=[("log", b"x")])
        with Redis.from_url(server.url) as client:
            client.config_set("maxmemory", 1)
            with pytest.raises(StoreError, match="memory"):
                await store.commit(batch)
            client.config_set("maxmemory", 0)
        assert [await store.read("R1"), await store.rows("log")] == [None, []]


async def test_a_machine_that_was_frozen_commits_nothing_stale(server):
    async with opened(server.url) as frozen, opened(server.url) as other:
        old = await frozen.lease("leader", "one", 0.02)
        while (new := await other.lease("leader", "two", 60)) is None:
            await asyncio.sleep(0.01)
        assert new > old
        with pytest.raises(Fenced):
            await frozen.commit(Batch(fences={"leader": old}, rows=[("log", b"x")]))
        assert await other.rows("log") == []
        assert await frozen.lease("leader", "one", 60) is None


async def test_a_restarted_machine_takes_its_leases_back_at_once_and_for_good(server):
    async with opened(server.url) as before, opened(server.url) as after:
        old = await before.lease("machine", "one", 60)
        new = await after.lease("machine", "one", 60)
        await after.lease("leader", "one", 60)
        await before.release("machine")
        assert [await before.lease(name, "one", 60) for name in ("machine", "leader")] == [None, None]
        assert await after.lease("machine", "one", 60) == new > old


async def test_eviction_that_is_turned_on_while_serving_is_a_fault(server):
    async with opened(server.url) as store:
        with Redis.from_url(server.url) as client:
            assert await store.fault(thorough=True) == ""
            assert client.keys() == []
            client.config_set("maxmemory-policy", "allkeys-lru")
        assert "noeviction" in await store.fault(thorough=True)


@pytest.mark.parametrize("cure", ["import", "go on"])
async def test_an_emptied_server_is_a_fault_across_restarts_until_a_person_decides(server, tmp_path, cure):
    async def fault():
        store = await open_store(server.url, tmp_path, lambda _: "")
        await store.lease("leader", "one", 60)
        found = await store.fault()
        await store.close()
        return found

    with Redis.from_url(server.url) as client:
        assert await fault() == ""
        client.flushall()
        assert "was emptied" in await fault()
        if cure == "import":
            async with opened(server.url) as importing:
                await importing.load([])
        else:
            Path((await fault()).rpartition(" ")[2]).unlink()
        assert await fault() == ""
        client.flushall()
        assert "was emptied" in await fault()
