"""Events, effects and records as stored JSON."""

from collections.abc import Hashable
from functools import cache, reduce
from importlib import import_module
from operator import or_
from pkgutil import iter_modules
from typing import Any, TypeVar, cast

import msgspec

from bot import model
from bot.model import addresses
from bot.model.effects import Effect
from bot.model.events import Event
from bot.ports.store import Store

T = TypeVar("T")
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError)
encode = msgspec.json.Encoder().encode


class Job(msgspec.Struct):
    """An effect in the outbox."""

    id: str
    """Also the marker by which a post is found again."""
    source: str
    at: float
    effect: msgspec.Raw


class InboxEntry(msgspec.Struct):
    """An event in the inbox."""

    to: str
    event: msgspec.Raw


class Unreadable(Event, kw_only=True):
    """Stands for an inbox entry or a job that cannot be decoded, so that it is set aside like any other event."""

    error: str
    data: bytes


def decode(data: bytes | msgspec.Raw, shape: type[T]) -> T:
    value: T = _decoder(cast(Hashable, shape)).decode(data)
    return value


async def read_record(store: Store, address: str, shape: type[T]) -> T | None:
    found = await store.read(address)
    return decode(found[1], shape) if found else None


def to_inbox(event: Event, to: str = "") -> bytes:
    return encode(InboxEntry(to or event.address, msgspec.Raw(encode(event))))


def from_inbox(data: bytes) -> tuple[str, Event]:
    """An inbox entry's address and event."""
    to = addresses.SCHEDULER
    try:
        found = decode(data, InboxEntry)
        to = found.to
        return to, decode(found.event, Event)
    except UNDECODABLE as error:
        return to, Unreadable(error=str(error), data=data)


def kinds_of(base: type[T]) -> list[type[T]]:
    """Every event or every effect in bot/model."""
    modules = [import_module(f"bot.model.{each.name}") for each in iter_modules(model.__path__)]
    found = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    return sorted((each for each in found if issubclass(each, base)), key=lambda each: each.__name__)


def prepare_decoders() -> None:
    _decoder(Event)
    _decoder(Effect)


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(reduce(or_, kinds_of(shape)) if shape in (Event, Effect) else shape)
