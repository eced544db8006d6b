"""Deletes what is old from the store and the data folder, and lists requirements again when `[people]` changes.

Requirements, their threads and their journals are never deleted.
"""

import asyncio
import shutil
import time
from itertools import count

from bot.engine.codec import Job, decode
from bot.engine.host import Bot
from bot.model import addresses, tags
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.events import Tick
from bot.model.overview import Overview
from bot.model.settings import Settings
from bot.model.stages import SETTLED
from bot.support import layout
from bot.support.notes import Note

KEPT_FOR = 30 * DAY
FINISHED_KEPT = 20
"""How many finished requirements keep their agents' logs and their attachments on each machine."""
_LISTED_NAMES = Note("people", dict[str, str])
"""The name under which each account's requirements are listed."""
_AT_ONCE = 100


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


async def prune_finished(bot: Bot, machine: str, requirement: str) -> None:
    """If the requirement has finished, it takes the place of the one that finished longest ago, whose files go."""
    if not (r := await bot.requirement(requirement)) or r.phase not in SETTLED:
        return
    (folder := layout.finished(bot.settings)).mkdir(parents=True, exist_ok=True)
    (folder / requirement).touch()
    for marker in sorted(folder.iterdir(), key=lambda marker: marker.stat().st_mtime_ns)[:-FINISHED_KEPT]:
        if not await _needs_its_files(bot, machine, marker.name):
            await asyncio.to_thread(_delete_files, bot.settings, marker.name)
            marker.unlink(missing_ok=True)


async def _needs_its_files(bot: Bot, machine: str, requirement: str) -> bool:
    """Someone may have written on its card again, or a turn may still have to be stopped and its usage read."""
    if (r := await bot.requirement(requirement)) and (r.phase not in SETTLED or r.conversation.step.last):
        return True
    jobs = await bot.store.outbox(machine, None)
    return any(decode(job, Job).source == addresses.requirement(requirement) for _, job in jobs)


def _delete_files(settings: Settings, requirement: str) -> None:
    # The id of a turn or an agent begins with its requirement's.
    turns = layout.turns(settings).glob(f"{requirement}-*")
    results = layout.results(settings, "").glob(f"{requirement}-*")
    for folder in (*turns, *results, layout.attachments(settings, requirement)):
        shutil.rmtree(folder, ignore_errors=True)


async def follow_people(bot: Bot) -> None:
    """Each person's requirements are listed under their name in `[people]`, so a change there moves them."""
    people = bot.settings.people
    now = {f"{service}:{account}": name for name, accounts in people.items() for service, account in accounts.items()}
    before = await _LISTED_NAMES.get(bot.store) or {}
    if now == before:
        return
    identities = {before.get(account, account) for account, _ in now.items() ^ before.items()}
    lists = [tags.WAITING, *(tags.of_person(identity, tags.ALL) for identity in identities)]
    ids = sorted({decode(brief, Overview).id for tag in lists for brief in await bot.store.find(tag)})
    for start in range(0, len(ids), _AT_ONCE):
        # A Tick lists its record afresh.
        await bot.loop.submit([(addresses.requirement(id), Tick()) for id in ids[start : start + _AT_ONCE]])
    await _LISTED_NAMES.set(bot.store, now)
