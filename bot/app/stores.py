"""Opens the configured store in today's format."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from bot.app import config_file, plugins
from bot.ports.store import FORMAT, Store

if TYPE_CHECKING:
    from bot.model.settings import Settings


async def open_store(config: Path | Settings, *, to_serve: bool = False) -> Store:
    """Given the settings file's path, it loads the settings only for an upgrade, since that is slow."""
    where = config_file.store_of(config) if isinstance(config, Path) else (config.store, config.data_dir)
    store = await plugins.open_store(*where)
    if store.format == FORMAT:
        return store
    from bot.app.settings import load
    from bot.app.upgrading import upgrade

    await store.close()
    await upgrade(load(config) if isinstance(config, Path) else config, stops_others=to_serve)
    return await plugins.open_store(*where)
