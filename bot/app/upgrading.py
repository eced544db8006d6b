"""Upgrades a store that an older release wrote: once, all or nothing, and with a backup."""

import sys
import time
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial
from itertools import islice

from bot.app import export_file, machine, plugins
from bot.app.errors import Mistake
from bot.model.dump import Entry
from bot.model.settings import Settings
from bot.ports.store import FORMAT, LEADER
from bot.upgrades import Converter

_PROGRESS_EVERY = 5
_AT_ONCE = 500


async def upgrade(settings: Settings, *, stops_others: bool) -> None:
    """Other machines that serve the old format stop with the upgrade, which only `serve` may cause."""
    async with machine.upgrading(settings.data_dir):
        store = await plugins.open_store(settings.store, settings.data_dir)
        try:
            if store.format < FORMAT:  # another command may have been first
                if not stops_others and (await store.held([LEADER]))[0]:
                    raise machine.AlreadyServing
                with machine.serving(settings.data_dir):
                    await store.upgrade(partial(_conversion, store.format, settings))
        except machine.AlreadyServing:
            raise Mistake(
                f"the store has format {store.format}, and another reqbot is still using it; restart `reqbot serve`"
                " with this release, which upgrades it"
            ) from None
        finally:
            await store.close()


async def _conversion(
    format: int, settings: Settings, old: AsyncIterator[list[Entry]]
) -> AsyncGenerator[list[Entry], None]:
    # Agents in the sandbox cannot read the store's folder.
    path = settings.data_dir / "store" / f"backup-format-{format}-{time.strftime('%Y%m%d-%H%M%S')}.jsonl"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    converter, told_at = Converter(format, settings), time.monotonic()
    print(f"Upgrading the store from format {format} to {FORMAT}.", file=sys.stderr)
    with export_file.saving(path, format) as backup:
        async for entries in old:
            backup.write(entries)
            yield list(converter.convert(entries, more_follow=True))
            if time.monotonic() - told_at > _PROGRESS_EVERY:
                told_at = time.monotonic()
                print(f"{backup.entries:,} entries so far.", file=sys.stderr)
        rest = converter.convert([])
        while entries := list(islice(rest, _AT_ONCE)):
            yield entries
    print(f"Converted {backup.entries:,} entries. The old ones are in {path}.", file=sys.stderr)
