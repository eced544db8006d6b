"""Forgets what is old. Requirements, their threads and their journals stay."""

import asyncio
import shutil

from bot.engine.host import Bot
from bot.model.durations import DAY, HOUR
from bot.model.settings import Settings
from bot.support import layout

KEPT_FOR = 30 * DAY


async def keep_house(bot: Bot) -> None:
    while True:
        await asyncio.sleep(HOUR)
        await bot.store.prune(bot.now() - KEPT_FOR)
        await asyncio.to_thread(prune_files, bot.settings, bot.now() - KEPT_FOR)


def prune_files(settings: Settings, before: float) -> None:
    """An attachment that is needed again is downloaded again."""
    for parent in (layout.turns(settings), layout.results(settings, ""), layout.attachments(settings, "")):
        for folder in parent.glob("*/"):
            if all(path.lstat().st_mtime < before for path in (folder, *folder.rglob("*"))):
                shutil.rmtree(folder, ignore_errors=True)
