"""Whether anything slows down as finished requirements pile up."""

import asyncio
import socket
import statistics
from functools import partial

import aiohttp

from benchmarks.bench import WEB_TOKEN, Bench, Sizes, bench, figure, median_ms
from benchmarks.delivery import grow

_FEW = 100
_PAGES = (
    "/",
    "/board",
    "/stats",
    "/r/R1",
    "/board?q=nothing",
    "/board?q=導出",
    "/board?q=invoice 搜索",
    "/board?q=R50",
)


async def with_many_finished(store: str, sizes: Sizes) -> None:
    few, many = [await _costs(store, finished, sizes) for finished in (_FEW, sizes.finished)]
    for what in few:
        figure(store, f"{what}, {sizes.finished:,} finished", many[what], "ms", few[what], f"with {_FEW}")


async def disk_use(store: str, sizes: Sizes) -> None:
    """Outside the store, which keeps every requirement's thread and journal."""
    used = []
    async with bench(store) as b:
        grow(b.world.repo.origin, 1000)
        b.bot.settings["repos"][0] |= {"setup": ["sh", "-c", "head -c 5000000 /dev/zero > packages"], "check": ["true"]}
        b.world.repo.push({".gitignore": "packages\n"})
        await b.start()
        for count in (sizes.played // 4, sizes.played - sizes.played // 4):
            for _ in range(count):
                await b.finish_one()
            await asyncio.sleep(3)
            files = (path for path in b.bot.data_dir.rglob("*") if not path.is_relative_to(b.bot.data_dir / "store"))
            used.append(sum(path.lstat().st_blocks for path in files) / 2048)
    figure(store, f"data_dir after {sizes.played} requirements", used[1], "MiB", used[0], "after a quarter of them")


async def _costs(store: str, finished: int, sizes: Sizes) -> dict[str, float]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = f"127.0.0.1:{free.getsockname()[1]}"
    async with bench(store, web={"listen": listen}) as b:
        await b.start()
        await b.finish_one()
        [card] = await b.cards(1)
        await b.bot.stop()
        await b.multiply("R1", finished - 1, with_threads=False)
        costs = {"Start-up": statistics.median([await _start_up(b) for _ in range(5)])}
        await b.start()
        await asyncio.sleep(1)
        costs["Reply to agent"] = 1000 * statistics.median(
            [await b.reply_to_agent(card) for _ in range(sizes.samples // 6)]
        )
        costs["`*status`"] = await median_ms(partial(b.slack.round_trip, card, "*status"), sizes.samples)
        for command in ("list", "stats", "digest"):
            costs[f"`reqbot {command}`"] = await median_ms(partial(b.bot.cli, command), 5)
        async with aiohttp.ClientSession(f"http://{listen}", headers={"Authorization": f"Bearer {WEB_TOKEN}"}) as http:
            for path in _PAGES:
                costs[f"Console `{path}`"] = await median_ms(partial(_fetch, http, path), sizes.samples // 10)
    return costs


async def _start_up(b: Bench) -> float:
    took = await median_ms(b.start, 1)
    await b.bot.stop()
    return took


async def _fetch(http: aiohttp.ClientSession, path: str) -> None:
    async with http.get(path, raise_for_status=True) as page:
        await page.read()
