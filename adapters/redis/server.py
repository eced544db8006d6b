"""The connection to Redis, and what the store asks of the server."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from adapters.redis.address import Address
from bot.ports.store import FORMAT, StoreError

DEADLINE = 10.0
_CONNECTIONS = 32


class Server:
    def __init__(self, address: Address, password: str, deadline: float, format: int = FORMAT) -> None:
        self.address, self.deadline, self.format = address, deadline, format
        self.format_key = f"{address.prefix}format"
        self.name = f"Redis at {address.place}"
        self._password = password
        pool = BlockingConnectionPool.from_url(
            address.url,
            password=password or None,
            protocol=2,
            max_connections=_CONNECTIONS,
            timeout=deadline,
            socket_timeout=deadline,
            socket_connect_timeout=deadline,
            # A commit that was sent twice would answer Conflict, "nothing was written", to its own first try.
            retry=Retry(NoBackoff(), 0),
            **({"ssl_check_hostname": True} if address.url.startswith("rediss:") else {}),
        )
        self.client: Any = Redis.from_pool(pool)
        self._scripts: dict[str, Any] = {}

    @property
    def prefix(self) -> str:
        """Of this format's keys. A prefix in the address cannot hold a slash, so no other team's is the same."""
        return self.address.prefix if self.format == 1 else f"{self.address.prefix}{self.format}/"

    def with_deadline(self, deadline: float) -> "Server":
        return Server(self.address, self._password, deadline, self.format)

    async def call(self, *command: str | bytes | float) -> Any:
        with self.explained():
            return await self.client.execute_command(*command)

    async def run(self, name: str, *arguments: str | bytes | float, pipeline: Any = None) -> Any:
        """A script from scripts/, which Redis runs atomically. Its first argument is the prefix."""
        if name not in self._scripts:
            source = files("adapters.redis").joinpath(f"scripts/{name}.lua").read_text()
            self._scripts[name] = self.client.register_script(source)
        with self.explained():
            return await self._scripts[name](args=[self.prefix, *arguments], client=pipeline)

    async def require_fit(self) -> None:
        if unfit := await self.unfit():
            raise StoreError(unfit)
        self.format = int(await self.call("GET", self.format_key) or FORMAT)
        if self.format > FORMAT:
            raise StoreError(f"{self.name} holds format {self.format}, and this reqbot knows {FORMAT}; upgrade reqbot")

    async def unfit(self) -> str:
        """Why it could lose data. INFO tells this also on hosted servers, which forbid CONFIG."""
        info = await self.call("INFO")
        if info.get("cluster_enabled") or info.get("role") != "master":
            return f"{self.name} is a replica or part of a cluster; point `store` at a single primary"
        if (policy := info.get("maxmemory_policy")) != "noeviction":
            return f"{self.name} may evict keys ({policy}); set `maxmemory-policy noeviction` in redis.conf"
        if not info.get("aof_enabled"):
            return (
                f"{self.name} keeps no append-only file, so a crash would lose replies;"
                " set `appendonly yes` and `appendfsync always` in redis.conf"
            )
        return ""

    async def close(self) -> None:
        await self.client.aclose()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            with _cancellable():
                yield
        except exceptions.AuthenticationError as error:
            cure = "check REDIS_PASSWORD and the user name in `store`" if self._password else "set REDIS_PASSWORD"
            raise StoreError(f"{self.name} refused the login ({error}); {cure}") from error
        except (exceptions.ConnectionError, exceptions.TimeoutError, OSError) as error:
            raise StoreError(f"cannot reach {self.name} ({error}); check that it runs, and `store`") from error
        except exceptions.RedisError as error:
            raise StoreError(f"{self.name} refused a command ({error}); check its memory, disk and log") from error


@contextmanager
def _cancellable() -> Iterator[None]:
    """The client sends with `wait_for`, which before Python 3.12 drops a cancel that comes just as it finishes."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError
