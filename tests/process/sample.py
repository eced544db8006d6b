"""Writes the sample of the current stored format: python -m tests.process.sample

Run it once for each new format. The samples of older ones stay as they are, for later releases to open.
"""

import asyncio
import tempfile
import time
from pathlib import Path

from bot.app import acts, plugins, queries
from bot.engine.codec import to_inbox
from bot.ports.store import FORMAT
from tests.process.harness import World, until

SAMPLES = Path(__file__).with_name("samples")


def plain_machine(world):
    """It has only the command line, so that nothing stored points at a service that is gone."""
    repo = world.repo.settings(merge_request={"create": ["echo", "https://forge.test/{branch}"]})
    bot = world.machine(slack=None, gitlab=None, alerts=None, people=None, approvers=None, repos=[repo])
    bot.env["USER"] = "mei"
    return bot


async def write(folder):
    """R1 has its draft, R2 is being built, and the consent to R3 waits in the inbox."""
    async with World(folder) as world:
        bot = plain_machine(world)
        await bot.start()
        for id, text in {"R1": "加个导出", "R2": "改一下标题", "R3": "加个筛选"}.items():
            await bot.cli("new", text)
            await stops_at(bot, id, "requirement")
        await bot.cli("reply", "R1", "好的")
        await stops_at(bot, "R1", "acceptance")
        world.agent.hold("build")
        await bot.cli("reply", "R2", "好的")
        await until(lambda: world.agent.turns("build", "R2"))
        await bot.stop()
        # With no `serve`, `reqbot reply` would run the loop itself.
        store = await plugins.open_store("sqlite", bot.data_dir)
        waiting = await queries.requirement(store, "R3")
        await store.enqueue(to_inbox(acts.reply(waiting, waiting.requester, "好的", waiting.ask.serial, time.time())))
        await store.close()
        return (await bot.cli("export")).stdout


async def stops_at(bot, id, kind):
    async def is_there():
        return (await bot.row(id))["stop_kind"] == kind

    await until(is_there)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (SAMPLES / f"format-{FORMAT}.jsonl").write_text(asyncio.run(write(folder)))
