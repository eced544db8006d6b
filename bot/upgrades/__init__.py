"""Converts what an older release stored to today's format. Each step is a module that goes up by one format."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from bot.engine.transaction import record_of
from bot.model.dump import Entry, StoredRecord, text
from bot.model.settings import Settings
from bot.ports.store import FORMAT, StoreError
from bot.rules import dispatch
from bot.upgrades import format1

_STEPS = {1: format1.Step}
"""By the format that each reads."""


class Converter:
    def __init__(self, format: int, settings: Settings) -> None:
        self._steps = [_STEPS[each](settings) for each in range(format, FORMAT)]
        self._settings = settings

    def convert(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for old in entries:
            try:
                new = [old]
                for step in self._steps:
                    new = [converted for entry in new for converted in step.convert(entry)]
                new = [self._relisted(entry) if isinstance(entry, StoredRecord) else entry for entry in new]
            except Exception as error:
                name = getattr(old, "key", None) or getattr(old, "log", "an entry")
                raise StoreError(
                    f"{name} cannot be upgraded ({type(error).__name__}: {error}). Nothing was changed;"
                    " go on with the release that wrote it, and report this"
                ) from error
            yield from new

    def _relisted(self, stored: StoredRecord) -> StoredRecord:
        """Lists, briefs and deadlines follow from a record's body, so no step has to convert them."""
        state: Any = msgspec.json.decode(stored.body, type=dispatch.kind_of(stored.key).state)
        new = record_of(stored.key, stored.version, state, b"", self._settings)
        return StoredRecord(new.key, new.version, stored.body, new.due, new.tags, text(new.brief), new.search)
