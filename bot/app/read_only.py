"""A bot for `doctor` and `configure`: it does not serve, and leaves the store and the data folder as they are."""

import copy
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, cast

from bot.app import plugins
from bot.engine.host import Bot
from bot.model.events import Event
from bot.model.problem import Problem
from bot.model.settings import Settings
from bot.ports.plugin import Manifest
from bot.ports.store import FORMAT, Store, StoreError


class _ReadOnlyStore:
    """Adapters note what they learn, such as a project's id. Here that is forgotten."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    async def remember(self, key: str, value: bytes | None, expires: float | None = None) -> bytes | None:
        return await self._store.recall(key)


class ReadOnlyBot(Bot):
    def __init__(self, settings: Settings, store: Store, scratch: Path) -> None:
        super().__init__(settings, store)
        self._scratch, self._stores = scratch, [store]

    def add(self, manifest: Manifest) -> None:
        host = self
        if manifest.runtime:  # trying a login in the sandbox makes its caches
            host = copy.copy(self)
            host.settings = self.settings.model_copy(update={"data_dir": self._scratch / "data"})
        self.adapters[manifest.name] = plugins.build(manifest, host)

    async def read_real_store(self) -> None:
        """In place of the empty one. Raises Mistake or StoreError if it cannot be opened, is damaged or was emptied."""
        data_dir = self.settings.data_dir
        # Opening would create an embedded store that is not there yet.
        exists = any(data_dir.glob("store/*.db" if self.settings.store == "sqlite" else "store"))
        store = await plugins.open_store(self.settings.store, data_dir if exists else self._scratch)
        self._stores.append(store)
        if fault := await store.fault(thorough=True):
            raise StoreError(fault)
        if store.format == FORMAT:  # an older one is upgraded by the next command that uses it
            self.store = cast(Store, _ReadOnlyStore(store))

    async def submit(self, *events: Event, to: str = "") -> None:
        raise RuntimeError("this bot is not serving")

    async def report(self, source: str, *problems: Problem) -> None: ...

    async def close(self) -> None:
        for adapter in self.adapters.values():
            await plugins.close(adapter)
        for store in self._stores:
            await plugins.close(store)


@asynccontextmanager
async def read_only_bot(settings: Settings) -> AsyncIterator[ReadOnlyBot]:
    """With no adapters yet, and an empty store of its own."""
    plugins.take_secrets(settings)
    with tempfile.TemporaryDirectory(prefix="reqbot-") as folder:
        bot = ReadOnlyBot(settings, await plugins.open_store("sqlite", Path(folder, "empty")), Path(folder))
        try:
            yield bot
        finally:
            await bot.close()
