"""Forgets what is old. Requirements, their threads and their journals stay."""

import asyncio
import shutil
import time
from itertools import count

from bot.engine.host import Bot
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.events import Tick
from bot.model.settings import Settings
from bot.support import layout

KEPT_FOR = 30 * DAY


async def prune_hourly(bot: Bot) -> None:
    await asyncio.sleep(MINUTE)
    for hour in count():
        if hour % 24 == 0:
            await bot.store.fault(thorough=True)  # the store remembers what this finds, and StoreAlert reports it
        # A record that gets no further event could not otherwise show that its rules work again.
        await bot.loop.submit([(address, Tick()) for address in bot.loop.broken])
        await bot.store.prune(bot.now() - KEPT_FOR)
        await asyncio.to_thread(prune_files, bot.settings, time.time() - KEPT_FOR)
        await asyncio.sleep(HOUR)


def prune_files(settings: Settings, before: float) -> None:
    """An attachment that is needed again is downloaded again. An upgrade's backup may hold words since deleted."""
    for backup in settings.data_dir.glob("store/backup-format-*.jsonl"):
        if backup.stat().st_mtime < before:
            backup.unlink()
    for parent in (layout.turns(settings), layout.results(settings, ""), layout.attachments(settings, "")):
        for folder in parent.glob("*/"):
            if all(path.lstat().st_mtime < before for path in (folder, *folder.rglob("*"))):
                shutil.rmtree(folder, ignore_errors=True)
