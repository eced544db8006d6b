"""Typed values that an adapter keeps in the store, outside any record, such as its cursors."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from bot.ports.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Note(Generic[T]):
    """Declare one at the top level of a module, where the schema test finds it:

    CURSOR = Note("gitlab/cursor", float)
    """

    name: str
    """Begins with the adapter's name."""
    shape: type[T]
    expires: float | None = None
    """Seconds for which a value is kept after it was last set."""
    version: int = 1
    """Raise it when the shape or its meaning changes. Older values then read as absent, unless an upgrade converts
    them."""

    def key(self, id: object = "") -> str:
        name = self.name if self.version == 1 else f"{self.name}@{self.version}"
        return name if id == "" else f"{name}/{id}"

    async def get(self, store: Store, id: object = "") -> T | None:
        return self._decoded(await store.recall(self.key(id)))

    async def set(self, store: Store, value: T, id: object = "") -> None:
        await store.remember(self.key(id), msgspec.json.encode(value), self.expires)

    async def pop(self, store: Store, id: object = "") -> T | None:
        """Delete the value and return it. Of two callers at once, only one gets it."""
        return self._decoded(await store.remember(self.key(id), None))

    def _decoded(self, data: bytes | None) -> T | None:
        return None if data is None else msgspec.json.decode(data, type=self.shape)
