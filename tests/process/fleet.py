"""Three machines on one Redis, each killed and restarted on the way. A long run: python -m tests.process.fleet CARDS"""

import asyncio
import re
import sys
import tempfile
import time
from collections import Counter

from tests.process import invariants
from tests.process.harness import World, until


async def fleet_run(folder, cards, patience):
    """Returns how many builds each machine ran."""
    async with World(folder, "redis", max_running=2) as world:
        machines = await asyncio.gather(*(world.machine(name).start() for name in "abc"))
        await until(lambda: len(world.slack.sockets) == 3)
        opened = [world.card(f"加个导出 {number}") for number in range(cards)]

        async def take_to_a_draft(card):
            await world.ask_on(card, timeout=patience)
            world.reply(card, "好的")
            return await world.draft_on(card, timeout=patience)

        async def kill_each():
            for number, machine in enumerate(machines):
                await until(lambda turns=cards * (number + 1) * 2 // 3: len(world.agent.turns()) >= turns, patience)
                await machine.restart()

        *drafts, _ = await asyncio.gather(*map(take_to_a_draft, opened), kill_each())
        rows, logs = await asyncio.gather(machines[2].rows(), invariants.stored_logs(machines[0]))

        assert len({draft["iid"] for draft in drafts}) == len(world.gitlab.requests()) == len(rows) == cards
        assert {row["stop_kind"] for row in rows} == {"acceptance"}
        assert len(world.agent.turns("build")) == cards
        assert not logs["set-aside"]
        invariants.assert_nothing_is_doubled(world)
        invariants.assert_no_two_agents_met(world)
        for card, draft in zip(opened, drafts, strict=True):
            id = re.search(r"R\d+", draft["source_branch"])[0]
            invariants.assert_each_reply_is_stored_once(world, card, logs[f"thread/{id}"])
            assert world.repo.files(draft["source_branch"]) == sorted([f"{id}.txt", "README.md"])
        return Counter(row["machine"] for row in rows)


if __name__ == "__main__":
    began, folder = time.monotonic(), tempfile.mkdtemp(prefix="reqbot-fleet-")
    print(f"in {folder}", flush=True)
    builds = asyncio.run(fleet_run(folder, int(sys.argv[1]), patience=1500))
    print(f"{builds.total()} drafts in {time.monotonic() - began:.0f} s, by machine: {dict(builds)}")
