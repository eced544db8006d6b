"""Events, effects and records as stored JSON."""

from collections.abc import Hashable
from functools import cache, reduce
from operator import or_
from typing import Any, TypeVar, cast

import msgspec

from bot.model import addresses, alerts, card_events, drafts, effects, links, outcomes, problem, schedule
from bot.model.effects import Effect
from bot.model.events import Event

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


def letter(event: Event, to: str = "") -> bytes:
    return encode(InboxEntry(to or event.address, msgspec.Raw(encode(event))))


def opened(data: bytes) -> tuple[str, Event]:
    """An inbox entry's address and event."""
    to = addresses.SCHEDULER
    try:
        found = decode(data, InboxEntry)
        to = found.to
        return to, decode(found.event, Event)
    except UNDECODABLE as error:
        return to, Unreadable(error=str(error), data=data)


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    if shape in (Event, Effect):
        modules = (alerts, card_events, drafts, effects, links, outcomes, problem, schedule)
        found = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
        shape = reduce(or_, (each for each in found if issubclass(each, shape)))
    return msgspec.json.Decoder(shape)
