"""Converts what an older release stored to today's format. Each step is a module that goes up by one format."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

from bot.engine.codec import decode
from bot.engine.transaction import record_of
from bot.model.dump import Entry, StoredRecord, text
from bot.model.settings import Settings
from bot.ports.store import FORMAT, StoreError
from bot.rules import dispatch
from bot.upgrades import format1

E = TypeVar("E", bound=Entry)
_STEPS = {1: format1.Step}
"""By the format that each reads."""


class Converter:
    def __init__(self, format: int, settings: Settings) -> None:
        self._steps = [_STEPS[each](settings) for each in range(format, FORMAT)]
        self._settings = settings

    def convert(self, entries: Iterable[Entry], *, more_follow: bool = False) -> Iterator[Entry]:
        """A step may defer an entry until it has seen all the others, which is when no more follow."""
        for step in self._steps:
            entries = chain(_each(step.convert, entries), () if more_follow else _each(step.finish, step.deferred()))
        return _each(self._relisted, entries)

    def _relisted(self, entry: Entry) -> Entry:
        """Lists, briefs and deadlines follow from a record's body, so no step has to convert them."""
        if not isinstance(entry, StoredRecord):
            return entry
        state = decode(entry.body.encode(), dispatch.kind_of(entry.key).state)
        new = record_of(entry.key, entry.version, state, b"", self._settings)
        return StoredRecord(
            new.key, new.version, entry.body, new.due, new.tags, text(new.brief), new.search, new.number
        )


def _each(convert: Callable[[E], Entry | None], entries: Iterable[E]) -> Iterator[Entry]:
    for entry in entries:
        try:
            converted = convert(entry)
        except Exception as error:
            name = getattr(entry, "key", None) or getattr(entry, "log", "an entry")
            raise StoreError(
                f"{name} cannot be upgraded ({error!r}). Nothing was changed; go on with the release that wrote it,"
                " and report this"
            ) from error
        if converted:
            yield converted
