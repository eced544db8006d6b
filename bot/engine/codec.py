"""Events, effects and records as stored JSON."""

from collections.abc import Hashable
from functools import cache, reduce
from operator import or_
from typing import Any, TypeVar, cast

import msgspec

from bot.model import alerts, card_events, drafts, effects, links, outcomes, problem, schedule
from bot.model.effects import Effect
from bot.model.events import Event

T = TypeVar("T")
encode = msgspec.json.Encoder().encode


class Job(msgspec.Struct):
    """An effect in the outbox."""

    id: str
    """Also the marker by which a post is found again."""
    source: str
    at: float
    effect: msgspec.Raw


class Letter(msgspec.Struct):
    """An event in the inbox."""

    to: str
    event: msgspec.Raw


def decode(data: bytes | msgspec.Raw, shape: type[T]) -> T:
    value: T = _decoder(cast(Hashable, shape)).decode(data)
    return value


def letter(event: Event, to: str = "") -> bytes:
    return encode(Letter(to or event.address, msgspec.Raw(encode(event))))


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    if shape in (Event, Effect):
        modules = (alerts, card_events, drafts, effects, links, outcomes, problem, schedule)
        found = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
        shape = reduce(or_, (each for each in found if issubclass(each, shape)))
    return msgspec.json.Decoder(shape)
