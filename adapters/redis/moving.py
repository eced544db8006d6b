"""Export and import."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from redis.exceptions import WatchError

from adapters.redis.server import Server
from adapters.redis.writing import WAKES_KEPT, arguments, milliseconds
from bot.ports.store import Batch, StoreError
from bot.support import dumps
from bot.support.dumps import data, text

_AT_ONCE = 500
_IMPORT_SECONDS = 1800


async def dump(server: Server) -> Iterator[dict[str, Any]]:
    return dumps.write(await _snapshot(server))


async def load(server: Server, items: Iterable[dict[str, Any]]) -> None:
    """In one transaction, so that a crash leaves the store empty."""
    entries = list(dumps.read(items))
    patient = server.with_deadline(_IMPORT_SECONDS)
    try:
        async with patient.client.pipeline() as transaction:
            with patient.explained():
                await transaction.watch(*(server.prefix + key for key in ("clock", "seen", "wake")))
                if await server.call("EXISTS", f"{server.prefix}clock") or next(await _snapshot(server), None):
                    raise StoreError(dumps.NOT_EMPTY)
                transaction.multi()
                await _queue(patient, transaction, entries)
                try:
                    await transaction.execute()
                except WatchError as error:
                    raise StoreError("the store changed during the import; stop every `serve` and try again") from error
    finally:
        await patient.close()


async def _queue(server: Server, transaction: Any, entries: Sequence[dumps.Entry]) -> None:
    for log, group in groupby(entries, lambda entry: entry.log if isinstance(entry, dumps.Row) else None):
        if log is not None:
            rows = [(log, data(row.body)) for row in group if isinstance(row, dumps.Row)]
            await server.run("commit", "", *arguments(Batch(rows=rows)), pipeline=transaction)
            continue
        for entry in group:
            match entry:
                case dumps.Waiting(body):
                    await server.run("enqueue", data(body), WAKES_KEPT, pipeline=transaction)
                case dumps.Note(key, value, expires_at):
                    left = None if expires_at is None else milliseconds(expires_at - time.time())
                    transaction.set(f"{server.prefix}note:{key}", data(value), px=left)
                case _:
                    await server.run("commit", "", *arguments(dumps.as_batch(entry)), pipeline=transaction)


async def _snapshot(server: Server) -> Iterator[dumps.Entry]:
    contents: dict[bytes, Any] = {}
    after = b"0"
    while after:
        after, found = await server.run("export", after, _AT_ONCE)
        contents.update(found)
    now = time.time()
    return (entry for name, content in contents.items() for entry in _entries(name.decode(), content, now))


def _entries(name: str, content: Any, now: float) -> Iterable[dumps.Entry]:
    kind, _, key = name.partition(":")
    match kind:
        case "record":
            version, body, tags, brief, search, due = content
            ranks = {tag: float(rank) for tag, rank in json.loads(tags).items()}
            return [dumps.Saved(key, int(version), text(body), due and float(due), ranks, text(brief), text(search))]
        case "log":
            return (dumps.Row(key, text(body)) for body in content)
        case "seen":
            return (dumps.Seen(text(each), float(at)) for each, at in zip(content[::2], content[1::2], strict=True))
        case "inbox":
            return (dumps.Waiting(text(body)) for _, (_, body) in content)
        case "outbox":
            return (dumps.Job(key, text(body)) for _, (_, body) in content)
        case _:
            value, left = content
            return [dumps.Note(key, text(value), None if left < 0 else now + left / 1000)]
