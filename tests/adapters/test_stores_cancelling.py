import asyncio

from adapters.redis.store import open_store
from tests.fakes.redis_server import RedisServer


async def test_a_cancel_at_any_point_of_a_call_to_redis_ends_the_caller(tmp_path):
    """Otherwise a machine whose lease has lapsed would wait for ever for its work to end."""

    async def read_and_wait():
        await store.read("key")
        await asyncio.Event().wait()

    with RedisServer(tmp_path) as server:
        store = await open_store(server.url, tmp_path, lambda _: "")
        for turns_of_the_loop in range(1, 20):
            await store.read("key")
            caller = asyncio.create_task(read_and_wait())
            for _ in range(turns_of_the_loop):
                await asyncio.sleep(0)
            caller.cancel()
            await asyncio.wait([caller], timeout=10)
            assert caller.cancelled(), turns_of_the_loop
        await store.close()
