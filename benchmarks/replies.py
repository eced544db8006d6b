"""Replies: how soon one reaches its agent, how many are answered a second, and what waiting for them costs."""

import asyncio
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psutil

from benchmarks.bench import Sizes, bench, figure, percentile
from benchmarks.workspace import Json, Workspace
from tests.fakes.slack import SECRETS
from tests.process.harness import until

_THREADS = 32
_ROUNDS = 10
_MEGABYTE = 1024**2


async def with_many_open(store: str, sizes: Sizes) -> None:
    async with bench(store) as b:
        await b.start()
        cards = await b.cards(10)
        few = [await b.reply_to_agent(random.choice(cards)) for _ in range(sizes.samples // 3)]
        await b.bot.stop()
        others = await b.multiply("R1", sizes.open_cards - len(cards), with_threads=True)
        await b.start()
        await asyncio.sleep(3)
        many = [await b.reply_to_agent(random.choice(cards)) for _ in range(sizes.samples)]
        firsts = [many[0]]
        for _ in range(4):
            await b.bot.stop()
            await b.start()
            await asyncio.sleep(3)
            firsts.append(await b.reply_to_agent(random.choice(cards)))
        usual = 1000 * statistics.median(many)
        figure(store, "The first reply after a start", 1000 * statistics.median(firsts), "ms", usual, "a later one")
        for name, share in (("median", 0.5), ("p99", 0.99)):
            what = f"Reply to agent, {name}, {sizes.open_cards:,} open cards"
            figure(store, what, 1000 * percentile(many, share), "ms", 1000 * percentile(few, share), "with 10")

        process = psutil.Process(b.bot.process.pid)
        b.slack.calls.clear()
        before = sum(process.cpu_times()[:2])
        await asyncio.sleep(sizes.idle_seconds)
        figure(
            store, "Idle, same cards", 100 * (sum(process.cpu_times()[:2]) - before) / sizes.idle_seconds, "% of a core"
        )
        busiest = max(Counter(method for method, _ in b.slack.calls).values(), default=0)
        figure(store, "Idle, calls of the busiest Slack method", 60 * busiest / sizes.idle_seconds, "a minute")

        took = []
        for moved in (others[:3], others[-30:]):
            await b.bot.stop()
            for card in moved:
                b.world.reply(card, "*status")
            began = time.perf_counter()
            await b.start()
            await until(lambda moved=moved: all(b.slack.bot_posts(card) for card in moved), 600)
            took.append(time.perf_counter() - began)
        figure(store, "Start and catch up, 30 threads moved", took[1], "s", took[0], "with 3")


async def beside_bolt(store: str, sizes: Sizes) -> None:
    async with bench(store) as b, _peer() as (other, peer):
        await b.start()
        sides = {
            "reqbot": (b.slack, await b.cards(_THREADS), psutil.Process(b.bot.process.pid)),
            "bolt": (other, [other.say("C1", "UMEI", "a card") for _ in range(_THREADS)], peer),
        }
        rounds = [{name: await _round(*side, sizes) for name, side in sides.items()} for _ in range(_ROUNDS)]
    for what, unit in (("Replies answered", "a second"), ("Median reply", "ms"), ("Memory", "MiB")):
        ours, theirs = (statistics.median(each[name][what] for each in rounds) for name in sides)
        figure(store, what, ours, unit, theirs, "slack-bolt")
    first, last = (each["reqbot"]["Memory"] for each in (rounds[0], rounds[-1]))
    figure(store, f"Memory after {sizes.events:,} replies", last, "MiB", first, "after the first tenth")


async def _round(slack: Workspace, cards: list[Json], process: psutil.Process, sizes: Sizes) -> dict[str, float]:
    each = max(sizes.events // _ROUNDS // len(cards), 1)

    async def keep_one_in_flight(card: Json) -> None:
        for _ in range(each):
            await slack.round_trip(card, "*status")

    calm = []
    for _ in range(sizes.samples // 10):
        await asyncio.sleep(0.02)
        calm.append(await slack.round_trip(cards[0], "*status"))
    began = time.perf_counter()
    await asyncio.gather(*map(keep_one_in_flight, cards))
    rate = each * len(cards) / (time.perf_counter() - began)
    slack.forget_chatter()
    memory = process.memory_info().rss / _MEGABYTE
    return {"Replies answered": rate, "Median reply": 1000 * statistics.median(calm), "Memory": memory}


@asynccontextmanager
async def _peer() -> AsyncIterator[tuple[Workspace, psutil.Process]]:
    async with Workspace() as slack:
        command = [sys.executable, "-m", "benchmarks.peer", slack.api_url]
        with subprocess.Popen(command, env=SECRETS, stdout=subprocess.DEVNULL) as peer:
            try:
                await until(lambda: slack.sockets)
                yield slack, psutil.Process(peer.pid)
            finally:
                peer.kill()
