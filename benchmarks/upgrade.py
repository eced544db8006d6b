"""How long the first command after an install takes to upgrade a store of format 1, and with how much memory."""

import asyncio
import json
import subprocess
import time
from collections.abc import Iterator

import psutil

from benchmarks.bench import Sizes, bench, figure
from bot.model.dump import Entry, LogRow, SeenKey, StoredRecord
from tests.upgrades.old_stores import SAMPLE, write_redis, write_sqlite


async def from_format_1(store: str, sizes: Sizes) -> None:
    few, many = [await _upgrade(store, count) for count in (sizes.finished // 10, sizes.finished)]
    figure(store, f"Upgrade of {sizes.finished:,} requirements", many[0], "s", few[0], "a tenth as many")
    figure(store, "Its peak memory", many[1], "MiB", few[1], "a tenth as many")


async def _upgrade(store: str, count: int) -> tuple[float, float]:
    async with bench(store) as b:
        if b.world.redis:
            await (await write_redis(b.world.redis.url, b.bot.data_dir, requirements(count))).close()
        else:
            write_sqlite(b.bot.data_dir, requirements(count))
        began = time.perf_counter()
        # The peak that the system reports for a child starts at its parent's size, so the child is watched instead.
        peak = 0
        with psutil.Popen([*b.bot.program, "show", f"R{count}"], env=b.bot.env, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                peak = max(peak, run.memory_info().rss)
                await asyncio.sleep(0.05)
        assert run.returncode == 0
        return time.perf_counter() - began, peak / 1024**2


def requirements(count: int) -> Iterator[Entry]:
    """Copies of one that the old release took to its draft, each with its whole thread and journal. One in a hundred
    still waits for acceptance."""
    [record] = [each for each in SAMPLE if isinstance(each, StoredRecord) and each.key == "requirement/R1"]
    finished = json.dumps(json.loads(record.body) | {"phase": "done", "asks": [], "due": None}, ensure_ascii=False)
    rows = [each for each in SAMPLE if isinstance(each, LogRow) and each.log.endswith("/R1")]
    for number in range(1, count + 1):
        id = f"R{number}"
        body = (finished if number % 100 else record.body).replace("R1", id)
        yield StoredRecord(f"requirement/{id}", 1, body, None, {"all": number}, record.brief, id.lower())
        for post in range(3):
            yield StoredRecord(f"link/slack:{number}.{post}", 1, f'{{"to":"requirement/{id}"}}', None, {}, "", "")
        yield from (LogRow(row.log.replace("R1", id), row.body.replace("R1", id)) for row in rows)
        yield SeenKey(f"said:slack:{number}", time.time())
