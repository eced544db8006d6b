"""The form in which every store exports and imports its data: a head, the entries, and an end that counts them."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from bot.ports.store import FORMAT, Batch, Record, StoreError

NOT_EMPTY = "the store already holds data, and an import would mix the two; import into a new data_dir or Redis prefix"


class _Item(msgspec.Struct, tag=str.lower, forbid_unknown_fields=True):
    pass


class Saved(_Item, tag="record"):
    key: str
    version: int
    body: str
    due: float | None
    tags: dict[str, float]
    brief: str
    search: str


class Seen(_Item):
    key: str
    at: float


class Row(_Item):
    log: str
    body: str


class Job(_Item):
    runner: str
    body: str


class Waiting(_Item):
    """An entry of the inbox."""

    body: str


class Note(_Item):
    key: str
    value: str
    expires_at: float | None


class End(_Item):
    entries: int


Entry = Saved | Seen | Row | Job | Waiting | Note


def text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def data(value: str) -> bytes:
    return value.encode(errors="surrogateescape")


def write(entries: Iterable[Entry]) -> Iterator[dict[str, Any]]:
    yield {"type": "reqbot", "format": FORMAT}
    count = 0
    for entry in entries:
        count += 1
        yield msgspec.to_builtins(entry)
    yield msgspec.to_builtins(End(count))


def read(items: Iterable[dict[str, Any]]) -> Iterator[Entry]:
    """May raise StoreError as late as at the end, so nothing read can be kept before then."""
    rest = iter(items)
    _check_head(next(rest, None))
    keys = set()
    for count, item in enumerate(rest):
        try:
            entry = msgspec.convert(item, Entry | End)
        except msgspec.ValidationError as error:
            raise StoreError(f"line {count + 2} of the export is damaged ({error}); export again") from error
        if isinstance(entry, Saved | Seen | Note):
            if (type(entry), entry.key) in keys:
                raise StoreError(f"line {count + 2} of the export repeats {entry.key}; export again")
            keys.add((type(entry), entry.key))
        if not isinstance(entry, End):
            yield entry
        elif entry.entries == count and next(rest, None) is None:
            return
        else:
            break
    raise StoreError("the export is cut short, or lines were added or lost; export again")


def as_batch(entry: Saved | Seen | Row | Job) -> Batch:
    """The commit that puts it into a store."""
    match entry:
        case Saved(key, version, body, due, tags, brief, search):
            return Batch(read={key: 0}, records=[Record(key, version, data(body), due, tags, data(brief), search)])
        case Seen(key, at):
            return Batch(seen=[key], now=at)
        case Row(log, body):
            return Batch(rows=[(log, data(body))])
        case Job(runner, body):
            return Batch(jobs=[(runner, data(body))])


def _check_head(head: object) -> None:
    match head:
        case {"type": "reqbot", "format": int(found)}:
            if found > FORMAT:
                raise StoreError(f"the export has format {found}, and this reqbot knows {FORMAT}; upgrade reqbot")
        case _:
            raise StoreError("this is not an export of reqbot's; give a file that `reqbot export` wrote")
