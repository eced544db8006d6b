"""The contents of a store, in a form that all stores share. Exports and upgrades are made of these entries."""

from typing import Annotated

from msgspec import Meta, Struct

_Count = Annotated[int, Meta(ge=0, le=2**53)]


class _Entry(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class StoredRecord(_Entry, tag="record"):
    key: str
    version: _Count
    body: str
    due: float | None
    tags: dict[str, float]
    brief: str
    search: str
    number: _Count = 0


class SeenKey(_Entry, tag="seen"):
    key: str
    at: float


class LogRow(_Entry, tag="row"):
    log: str
    body: str


class OutboxJob(_Entry, tag="job"):
    runner: str
    body: str


class InboxEvent(_Entry, tag="waiting"):
    body: str


class StoredNote(_Entry, tag="note"):
    key: str
    value: str
    expires_at: float | None


class StoredBlob(_Entry, tag="blob"):
    key: str
    data: bytes
    expires_at: float


Entry = StoredRecord | SeenKey | LogRow | OutboxJob | InboxEvent | StoredNote | StoredBlob


def text(value: bytes) -> str:
    return value.decode(errors="replace")


def data(value: str) -> bytes:
    return value.encode(errors="replace")
