"""What the measurements share: a bot with instant agents, a full store, and the table of figures."""

import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.workspace import Json, Workspace
from bot.app import plugins
from bot.app.settings import load
from bot.engine.codec import decode, encode
from bot.engine.transaction import record_of
from bot.model import addresses
from bot.model.links import Counter, Link
from bot.model.requirement import Requirement
from bot.ports.store import Batch, Record
from tests.process.harness import Machine, World, until

WEB_TOKEN = "benchmark-token-0123456789abcdef"
_TITLE_WORDS = [
    each.split()
    for each in (
        "对账单页 商品列表 订单详情 会员中心 购物车 後台報表 首页 checkout dashboard invoice",
        "加个 去掉 改一下 支持 修复 优化 add remove rename support",
        "导出按钮 搜索框 分页 筛选条件 优惠券 金额显示 权限 export filter coupon",
    )
]
_AGENT = """#!/bin/sh
date +%s.%N >> "$0.starts"
case $REQBOT_STEP in
clarify) result='{"summary": "Export statements.", "profile": "quick", "reply": "Noted."}' ;;
review) result='{"status": "done", "summary": "Fine.", "verdict": "approve"}' ;;
*) echo $$ > change.txt; git add change.txt; git commit -qm Change; result='{"status": "done", "summary": "Built."}' ;;
esac
echo "$result" > "$REQBOT_RESULT"
date +%s.%N >> "$0.ends"
"""


@dataclass(frozen=True)
class Sizes:
    open_cards: int = 1000
    finished: int = 100_000
    events: int = 100_000
    files: int = 50_000
    samples: int = 300
    idle_seconds: float = 60
    setup_seconds: float = 30
    played: int = 200


QUICK = Sizes(
    open_cards=20, finished=300, events=1000, files=200, samples=10, idle_seconds=1, setup_seconds=1, played=4
)


def figure(store: str, what: str, value: float, unit: str, baseline: float | None = None, of: str = "") -> None:
    beside = f"{value / baseline:.2f} × {of} ({baseline:.4g} {unit})" if baseline else ""
    print(f"| {what} | {store} | {value:.4g} {unit} | {beside} |", flush=True)


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(round(share * len(values)), len(values) - 1)]


async def median_ms(work: Callable[[], Awaitable[Any]], times: int) -> float:
    took = []
    for _ in range(times):
        began = time.perf_counter()
        await work()
        took.append(time.perf_counter() - began)
    return 1000 * statistics.median(took)


@dataclass
class Bench:
    world: World
    bot: Machine
    slack: Workspace
    agent: Path

    async def start(self) -> None:
        before = list(self.slack.sockets)
        self.bot.launch()
        while self.slack.sockets in ([], before):
            assert self.bot.is_running, self.bot.log
            await asyncio.sleep(0.002)

    async def cards(self, count: int) -> list[Json]:
        """Real ones, each waiting for its confirmation."""
        cards = [self.world.card(f"对账单导出 {number}") for number in range(count)]
        for card in cards:
            await self.world.ask_on(card)
        return cards

    def agent_times(self, which: str) -> list[float]:
        return list(map(float, self.agent.with_suffix(f".{which}").read_text().split()))

    async def reply_to_agent(self, card: Json) -> float:
        """Seconds from a reply in Slack to its agent's program running."""
        began = time.time()
        await self.slack.round_trip(card, "金额要保留两位小数")
        await asyncio.sleep(0.1)  # people do not write faster than the bot tidies up
        return self.agent_times("starts")[-1] - began

    async def finish_one(self) -> None:
        await self.world.confirm(card := self.world.card())
        await self.world.draft_on(card)
        self.world.reply(card, "*cancel")
        await until(lambda: any("取消" in post for post in self.world.posts(card)))

    async def multiply(self, id: str, copies: int, *, with_threads: bool) -> list[Json]:
        """Store copies of a requirement while the bot is stopped: playing each through would take hours."""
        settings = load(self.bot.config)
        store, cards = await plugins.open_store(settings.store, settings.data_dir), []
        (_, model), (version, counted) = await store.read(addresses.requirement(id)), await store.read("counter")
        logs = {log: await store.rows(log(id)) for log in (addresses.thread, addresses.journal)}
        counter, batch, dice = decode(counted, Counter), Batch(now=time.time()), random.Random(1)
        for number in range(counter.last + 1, counter.last + 1 + copies):
            copy = decode(model.replace(f'"{id}"'.encode(), f'"R{number}"'.encode()), Requirement)
            ts = f"1.{number:06}"
            if with_threads:
                cards.append(self.slack.say("C1", "UMEI", "对账单导出"))
                ts = cards[-1]["ts"]
            copy.card = type(copy.card)("slack", "C1", f"C1/{ts}")
            address = addresses.requirement(copy.id)
            copy.thread.dormant, copy.due = copy.finished, None if copy.finished else copy.due
            copy.title = " ".join(dice.choice(words) for words in _TITLE_WORDS)
            batch.records += [
                record_of(address, 1, copy, encode(copy), settings),
                Record(addresses.link("slack", copy.card.id), 1, encode(Link(address))),
            ]
            batch.rows += [(log(copy.id), row) for log, rows in logs.items() for row in rows[:3]]
            batch.seen += [f"said:slack:{number}:{each}" for each in range(3)]
            if number % 500 == 0:
                await store.commit(batch)
                batch = Batch(now=time.time())
        counter.last += copies
        batch.records.append(Record(addresses.COUNTER, version + 1, encode(counter)))
        await store.commit(batch)
        await store.close()
        return cards


@asynccontextmanager
async def bench(store: str, **settings: Any) -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        async with World(folder, store) as world, Workspace() as world.slack:
            agent = Path(folder, "instant")
            agent.write_text(_AGENT)
            agent.chmod(0o755)
            agents = {"builder": {"runtime": "command", "command": [str(agent)]}}
            bot = world.machine(agents=agents, gitlab={"url": world.gitlab.url}, **settings)
            bot.env = bot.env | {"REQBOT_WEB_TOKEN": WEB_TOKEN}
            yield Bench(world, bot, world.slack, agent)
