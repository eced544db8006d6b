"""Finds adapters by their entry points."""

from __future__ import annotations

import asyncio
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from bot.app.errors import Mistake
from bot.ports.plugin import Adapter, Host, Manifest
from bot.ports.store import Store, StoreError
from bot.support import secrets

if TYPE_CHECKING:
    from bot.model.settings import Settings

_CLOSE_WITHIN = 2


@cache
def manifests() -> dict[str, Manifest]:
    found: dict[str, Manifest] = {}
    for entry in entry_points(group="reqbot.adapters"):
        try:
            manifest = entry.load()
            found[manifest.name] = manifest
        except (ImportError, AttributeError) as error:
            print(f"The adapter {entry.name} cannot be loaded and is left out: {error}", file=sys.stderr)
    return dict(sorted(found.items()))


def wanted(settings: Settings) -> list[Manifest]:
    return [
        each for each in manifests().values() if each.factory and (each.always or each.section in settings.sections)
    ]


def take_secrets(settings: Settings | None = None) -> None:
    names = [name for each in manifests().values() for name in (*each.secrets, *each.optional_secrets)]
    if settings:
        names += [name for each in settings.notifiers for name in (each.url_env, each.key_env)]
        names.append(settings.health.heartbeat_url_env)
    secrets.take(names)


def missing_secrets(manifest: Manifest) -> list[str]:
    return [name for name in manifest.secrets if not secrets.secret(name)]


def build(manifest: Manifest, host: Host) -> Adapter:
    adapter: Adapter = resolve_name(manifest.factory)(host)
    return adapter


async def close(opened: Adapter | Store) -> None:
    """One that fails or hangs must not keep the command from ending."""
    with suppress(Exception):
        await asyncio.wait_for(opened.close(), _CLOSE_WITHIN)


async def open_store(url: str, data_dir: Path) -> Store:
    scheme = url.partition(":")[0]
    manifest = next((each for each in manifests().values() if scheme in each.store_schemes), None)
    if not manifest:
        raise Mistake('store: write "sqlite", or a URL such as "redis://127.0.0.1:6379/0"')
    take_secrets()
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        store: Store = await resolve_name(manifest.store)(url, data_dir, secrets.secret)
    except StoreError as error:
        raise Mistake(str(error)) from None
    except OSError as error:
        raise Mistake(f"the store cannot be opened: {error}; check `data_dir` and `store`") from None
    return store
