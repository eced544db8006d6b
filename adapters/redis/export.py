"""Reads and writes the whole store at once, for export, import and upgrade."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing, suppress
from functools import partial
from itertools import groupby
from typing import Any

from redis.exceptions import WatchError

from adapters.redis import identity
from adapters.redis.server import Server
from adapters.redis.writing import WAKES_KEPT, arguments, milliseconds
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
from bot.ports.store import FORMAT, NOT_EMPTY, Batch, Conversion, Record, StoreError

_AT_ONCE = 500
_PATIENT_SECONDS = 1800
_LOCK_SECONDS = 30
_DATA = (
    *("record:", "log:", "tag:", "term:", "note:", "blob:", "outbox:", "frozen:"),
    *("due", "seen", "touched", "clock", "wake"),
)
"""The beginnings of the keys that an upgrade deletes. The leases stay, since they keep old processes from writing."""


async def dump(server: Server) -> AsyncIterator[list[Entry]]:
    """A record that changes during the export is read again, so all is held in memory until the last page is in."""
    contents: dict[bytes, Any] = {}
    async for found in _read(server):
        contents.update(found)
    for name, content in contents.items():
        yield list(_entries(name, content))
    async for blobs in _blobs(server):
        yield blobs


async def load(server: Server, entries: Iterable[Entry]) -> None:
    """In one transaction, so that a crash leaves the store empty."""
    patient = server.with_deadline(_PATIENT_SECONDS)
    try:
        async with patient.client.pipeline() as transaction:
            with patient.explained():
                await transaction.watch(*(server.prefix + key for key in ("clock", "seen", "wake")))
                if await server.call("EXISTS", f"{server.prefix}clock") or any([each async for each in dump(server)]):
                    raise StoreError(NOT_EMPTY)
                transaction.multi()
                transaction.set(server.format_key, FORMAT)
                transaction.set(identity.key(server), identity.new(imported=True))
                await _queue(patient, transaction, entries)
                try:
                    await transaction.execute()
                except WatchError as error:
                    raise StoreError("the store changed during the import; stop every `serve` and try again") from error
    finally:
        await patient.close()


async def upgrade(server: Server, conversion: Conversion) -> None:
    """Each format has keys of its own. The old ones are frozen and copied, and then one write switches formats."""
    old, new = server.with_deadline(_PATIENT_SECONDS), server.with_deadline(_PATIENT_SECONDS)
    new.format, owner = FORMAT, secrets.token_hex(8)

    async def step(name: str) -> Any:
        return await old.run("upgrade", name, server.format_key, old.format, FORMAT, owner, _LOCK_SECONDS)

    try:
        while (answer := await step("freeze")) == b"busy":
            await asyncio.sleep(0.2)
        if answer == b"done":
            return
        try:
            await _delete(new, ("",))  # what an upgrade that was killed has left
            async with aclosing(conversion(_dump_frozen(old))) as converted:
                await _write_all(new, converted, renew=partial(step, "renew"))
            await step("switch")
        except BaseException:
            with suppress(StoreError):
                await step("renew")  # fails if the switch got through after all
                await _delete(new, ("",))
                await step("thaw")
            raise
        await _delete(old, _DATA)
    finally:
        await old.close()
        await new.close()


async def _write_all(server: Server, chunks: AsyncIterator[list[Entry]], renew: Callable[[], Awaitable[None]]) -> None:
    """Redis stores each chunk while this process converts the next."""
    writing = asyncio.ensure_future(renew())
    with server.explained():
        try:
            async for entries in chunks:
                await _queue(server, pipeline := server.client.pipeline(transaction=False), entries)
                await writing
                await renew()
                writing = asyncio.ensure_future(pipeline.execute())
        finally:
            await writing


async def _delete(server: Server, beginnings: tuple[str, ...]) -> None:
    async for keys in _scan(server, f"{server.prefix}*"):
        if keys := [key for key in keys if text(key).removeprefix(server.prefix).startswith(beginnings)]:
            await server.call("UNLINK", *keys)


async def _scan(server: Server, pattern: str) -> AsyncIterator[list[bytes]]:
    cursor = None
    while cursor != 0:
        cursor, keys = await server.call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 5000)
        yield keys


async def _queue(server: Server, pipeline: Any, entries: Iterable[Entry]) -> None:
    for _, group in groupby(enumerate(entries), lambda each: each[0] // _AT_ONCE):
        batch = Batch()
        for _, entry in group:
            match entry:
                case LogRow():
                    batch.rows.append((entry.log, data(entry.body)))
                case StoredRecord():
                    batch.records.append(Record.from_dump(entry))
                case OutboxJob():
                    batch.jobs.append((entry.runner, data(entry.body)))
                case SeenKey():
                    pipeline.zadd(f"{server.prefix}seen", {entry.key: entry.at})
                case InboxEvent():
                    await server.run("enqueue", data(entry.body), WAKES_KEPT, pipeline=pipeline)
                case StoredNote():
                    left = None if entry.expires_at is None else milliseconds(entry.expires_at - time.time())
                    pipeline.set(f"{server.prefix}note:{entry.key}", data(entry.value), px=left)
                case StoredBlob():
                    pipeline.set(
                        f"{server.prefix}blob:{entry.key}", entry.data, px=milliseconds(entry.expires_at - time.time())
                    )
        await server.run("commit", "", *arguments(batch), pipeline=pipeline)


async def _dump_frozen(server: Server) -> AsyncIterator[list[Entry]]:
    async for found in _read(server, is_frozen=True):
        yield [entry for each in found for entry in _entries(*each)]
    # Newest first, since an old process may still prune the oldest, which would shift the pages.
    for first in range(0, await server.call("ZCARD", seen := f"{server.prefix}seen"), _AT_ONCE):
        yield list(_entries(b"seen", await server.call("ZREVRANGE", seen, first, first + _AT_ONCE - 1, "WITHSCORES")))
    async for blobs in _blobs(server):
        yield blobs


async def _blobs(server: Server) -> AsyncIterator[list[Entry]]:
    """A blob is stored before anything names it and never changes, so these may be read after all else."""
    start = f"{server.prefix}blob:"
    for key in {key async for keys in _scan(server, f"{start}*") for key in keys}:
        if (content := await server.call("GET", key)) is not None:
            yield [StoredBlob(text(key).removeprefix(start), content, time.time() + await server.call("TTL", key))]


async def _read(server: Server, *, is_frozen: bool = False) -> AsyncIterator[list[tuple[bytes, Any]]]:
    after = b"0"
    while after:
        after, found = await server.run("export", after, _AT_ONCE, int(is_frozen))
        yield found


def _entries(name: bytes, content: Any) -> Iterator[Entry]:
    kind, _, key = text(name).partition(":")
    match kind:
        case "record":
            version, body, tags, brief, search, number, due = content
            ranks = {tag: float(rank) for tag, rank in json.loads(tags).items()}
            listing = ranks, text(brief), text(search), int(number or 0)
            yield StoredRecord(key, int(version), text(body), due and float(due), *listing)
        case "log":
            yield from (LogRow(key, text(body)) for body in content)
        case "seen":
            yield from (SeenKey(text(each), float(at)) for each, at in zip(content[::2], content[1::2], strict=True))
        case "inbox":
            yield from (InboxEvent(text(body)) for _, (_, body) in content)
        case "outbox":
            yield from (OutboxJob(key, text(body)) for _, (_, body) in content)
        case "note":
            value, left = content
            yield StoredNote(key, text(value), None if left < 0 else time.time() + left / 1000)
