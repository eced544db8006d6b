"""The store on Redis. A record is a hash, a list a sorted set, the inbox and each outbox a stream, and a lease a key
that expires."""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from adapters.redis import address, export, server
from adapters.redis.identity import Identity
from adapters.redis.server import Server
from adapters.redis.writing import WAKES_KEPT, arguments, milliseconds
from bot.model.dump import Entry
from bot.ports.store import BLOB_SECONDS, Batch, Conflict, Conversion, Fenced, Store

_AT_ONCE = 5000
_CHECK_EVERY = 3


async def open_store(url: str, data_dir: Path, secret: Callable[[str], str]) -> Store:
    connected = Server(address.parse(url), secret("REDIS_PASSWORD"), server.DEADLINE)
    try:
        await connected.require_fit()
    except BaseException:
        await connected.close()
        raise
    return RedisStore(connected, data_dir)


class RedisStore:
    shared = True

    def __init__(self, connected: Server, data_dir: Path) -> None:
        self._server, self._prefix, self.format = connected, connected.prefix, connected.format
        self._identity = Identity(connected, data_dir)
        self._fault, self._checked_at = "", -math.inf
        self._name = os.urandom(8).hex().encode()
        self._last_wake = b"0"
        self._opening = 0
        self._numbering = asyncio.Lock()

    async def read(self, key: str) -> tuple[int, bytes] | None:
        version, body = await self._server.call("HMGET", f"{self._prefix}record:{key}", "version", "body")
        return (int(version), body) if version else None

    async def seen(self, keys: Sequence[str]) -> set[str]:
        times = await self._each(("ZSCORE", f"{self._prefix}seen", key) for key in keys)
        return {key for key, at in zip(keys, times, strict=True) if at is not None}

    async def commit(self, batch: Batch) -> None:
        if refusal := await self._server.run("commit", self._name, *arguments(batch)):
            raise (Fenced if refusal[0] == b"fenced" else Conflict)(refusal[1].decode())

    async def enqueue(self, event: bytes) -> None:
        await self._identity.claim()
        await self._server.run("enqueue", event, WAKES_KEPT)

    async def inbox(self, limit: int) -> list[tuple[str, bytes]]:
        return _bodies(await self._server.call("XRANGE", f"{self._prefix}inbox", "-", "+", "COUNT", limit) or [])

    async def outbox(self, runner: str, after: str | None) -> list[tuple[str, bytes]]:
        streams = await self._server.call("XREAD", "STREAMS", f"{self._prefix}outbox:{runner}", after or "0")
        return _bodies(streams[0][1]) if streams else []

    async def changed(self) -> None:
        wait = milliseconds(self._server.deadline / 2)
        while True:
            streams = await self._server.call("XREAD", "BLOCK", wait, "STREAMS", f"{self._prefix}wake", self._last_wake)
            if wakes := streams and streams[0][1]:
                self._last_wake = wakes[-1][0]
                # A full stream may have dropped someone else's.
                if len(wakes) >= WAKES_KEPT or any(fields[b"by"] != self._name for _, fields in wakes):
                    return

    async def due(self, limit: int) -> list[tuple[str, float]]:
        flat = await self._server.call(
            "ZRANGEBYSCORE", f"{self._prefix}due", "-inf", "+inf", "WITHSCORES", "LIMIT", 0, limit
        )
        return [(key.decode(), float(at)) for key, at in zip(flat[::2], flat[1::2], strict=True)]

    async def rows(self, log: str, start: int = 0) -> list[bytes]:
        return list(await self._server.call("LRANGE", f"{self._prefix}log:{log}", start, -1))

    async def find(
        self, tag: str, *, search: str = "", offset: int = 0, limit: int | None = None, descending: bool = False
    ) -> list[bytes]:
        command = "ZREVRANGE" if descending else "ZRANGE"
        if search:
            window = offset, -1 if limit is None else limit
            return list(await self._server.run("search", command, tag, *window, "briefs", *search.split()))
        found: list[bytes] = []
        while size := _AT_ONCE if limit is None else min(_AT_ONCE, limit - len(found)):
            first = offset + len(found)
            found += (briefs := await self._server.run("find", command, tag, first, first + size - 1))
            if len(briefs) < size:
                break
        return found

    async def count(self, tags: Sequence[str], *, search: str = "", most: int = 100) -> list[int]:
        if search:
            terms = search.split()
            return [await self._server.run("search", "ZREVRANGE", tag, 0, most, "count", *terms) for tag in tags]
        return await self._each(("ZCARD", f"{self._prefix}tag:{tag}") for tag in tags)

    async def put_blob(self, key: str, data: bytes) -> None:
        await self._server.call("SET", f"{self._prefix}blob:{key}", data, "EX", BLOB_SECONDS)

    async def get_blob(self, key: str) -> bytes | None:
        data: bytes | None = await self._server.call("GET", f"{self._prefix}blob:{key}")
        return data

    async def recall(self, key: str) -> bytes | None:
        value: bytes | None = await self._server.call("GET", f"{self._prefix}note:{key}")
        return value

    async def remember(self, key: str, value: bytes | None, expires: float | None = None) -> bytes | None:
        note = f"{self._prefix}note:{key}"
        lifetime = () if expires is None else ("PX", milliseconds(expires))
        change = ("DEL", note) if value is None else ("SET", note, value, *lifetime)
        before: bytes | None = (await self._each([("GET", note), change]))[0]
        return before

    async def lease(self, name: str, holder: str, seconds: float) -> int | None:
        await self._identity.claim()
        async with self._numbering:
            self._opening = self._opening or await self._server.call("INCR", f"{self._prefix}openings")
        number: int | None = await self._server.run("lease", name, holder, self._opening, milliseconds(seconds))
        return number

    async def release(self, name: str) -> None:
        await self._server.run("release", name, self._opening)

    async def held(self, names: Sequence[str]) -> list[bool]:
        return [bool(found) for found in await self._each(("EXISTS", f"{self._prefix}lease:{name}") for name in names)]

    async def prune(self, before: float) -> None:
        while await self._server.run("prune", before, _AT_ONCE):
            pass

    async def fault(self, *, thorough: bool = False) -> str:
        if thorough or time.monotonic() > self._checked_at + _CHECK_EVERY:
            self._fault = await self._identity.loss() or await self._server.unfit()
            self._checked_at = time.monotonic()
        return self._fault

    def dump(self) -> AsyncIterator[list[Entry]]:
        return export.dump(self._server)

    async def load(self, entries: Iterable[Entry]) -> None:
        await export.load(self._server, entries)

    async def upgrade(self, conversion: Conversion) -> None:
        await export.upgrade(self._server, conversion)

    async def close(self) -> None:
        await self._server.close()

    async def _each(self, commands: Iterable[tuple[Any, ...]]) -> list[Any]:
        """In one transaction and one round trip."""
        transaction = self._server.client.pipeline()
        for command in commands:
            transaction.execute_command(*command)
        with self._server.explained():
            return list(await transaction.execute())


def _bodies(entries: list[tuple[bytes, dict[bytes, bytes]]]) -> list[tuple[str, bytes]]:
    return [(position.decode(), fields[b"body"]) for position, fields in entries]
