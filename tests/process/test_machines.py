"""Several machines on a real Redis."""

import asyncio
import sys

import pytest

from tests.fakes.gitlab import FakeGitLab
from tests.process import invariants
from tests.process.fleet import fleet_run
from tests.process.harness import PATIENCE, World, is_alive, until

SHORT_LEASES = "from bot.engine import leases; leases.SECONDS = 3; from bot.cli.main import main; main()"


@pytest.fixture
async def world(tmp_path):
    async with World(tmp_path, "redis") as world:
        yield world
        for machine in world.machines:
            print(machine.log)
        print(*map(world.posts, list(world.slack.history)), sep="\n")


def hasty(world, name, **settings):
    machine = world.machine(name, **settings)
    machine.command = [sys.executable, "-P", "-c", SHORT_LEASES]
    return machine


async def test_three_machines_share_the_cards_while_each_is_killed(tmp_path):
    assert len(await fleet_run(tmp_path, cards=4, patience=2 * PATIENCE)) > 1


async def test_a_dead_machines_work_waits_until_it_is_moved_and_its_worker_ends_when_it_is_back(world):
    world.agent.hold("build")
    a = await hasty(world, "a").start()
    building = world.card()
    await world.confirm(building)
    [worker] = await until(lambda: world.agent.turns("build"))
    world.agent.hold("clarify")
    unstarted = world.card("另一个")
    [talker] = await until(lambda: world.agent.turns("clarify", "R2"))
    b, namesake = await asyncio.gather(
        hasty(world, "b").start(), world.machine("x", machine="a").cli("serve", check=False)
    )
    assert namesake.returncode and 'another machine named "a"' in namesake.stderr

    await a.kill()

    assert "`*retry`" in await world.said(building, "从头开发")
    await world.said("C9", "机器 a 失联")
    await until(lambda: len(world.agent.turns("clarify", "R2")) == 2)
    assert (await b.row("R1"))["hold"] == "machine"
    assert world.agent.turns("build") == [worker]

    world.reply(building, "*retry")
    [moved] = await until(lambda: world.agent.turns("build")[1:])
    assert moved["cwd"].startswith(str(b.data_dir))
    assert is_alive(worker["pid"])
    await a.start()
    await until(lambda: not is_alive(worker["pid"]) and not is_alive(talker["pid"]))
    world.agent.release("build")
    world.agent.release("clarify")

    assert [await world.draft_on(building)] == world.gitlab.requests()
    await world.ask_on(unstarted)
    await world.said("C9", "恢复")
    assert len(world.posts("C9")) == 2
    invariants.assert_nothing_is_doubled(world)


async def test_a_frozen_leader_wakes_and_neither_posts_nor_commits_what_is_stale(world):
    a = await hasty(world, "a").start()
    card = world.card()
    await world.ask_on(card)
    await hasty(world, "b").start()
    # a will have looked for its post and found none, and the answer reaches it only when it wakes.
    world.slack.fail("chat.postMessage", 500)
    looking, looks = world.slack.hold("conversations.replies"), len(world.slack.called("conversations.replies"))
    world.reply(card, "*help")
    await until(lambda: any("oldest" in each for each in world.slack.called("conversations.replies")[looks:]))
    a.freeze()
    looking.set()

    await world.said(card, "*status")
    await world.said("C9", "机器 a 失联")
    world.reply(card, "好的")
    world.slack.cut()
    await world.said(card, "原话")
    a.thaw()

    await world.said("C9", "恢复")
    await world.draft_on(card)
    assert len(world.agent.turns("build")) == 1
    invariants.assert_nothing_is_doubled(world)


async def test_a_machine_whose_name_was_taken_while_it_was_frozen_leaves(world):
    a = await hasty(world, "a").start()
    a.freeze()
    copy = hasty(world, "copy", machine="a")
    copy.data_dir.mkdir()
    (copy.data_dir / "machine.json").write_bytes((a.data_dir / "machine.json").read_bytes())
    await copy.start()
    a.thaw()

    await until(lambda: not a.is_running)
    assert a.process.returncode and 'another machine named "a"' in a.log.splitlines()[-1]
    assert "Traceback" not in a.log


async def test_while_redis_is_away_nothing_is_acknowledged_and_on_call_is_told_once(world):
    bot = await hasty(world, "a").start()
    card = world.card()
    await world.ask_on(card)

    world.redis.kill()
    world.reply(card, "好的")
    envelope = world.slack.envelopes[-1]
    await world.said("C9", "存储")
    await world.said("DULIN", "存储")
    assert not envelope.acked
    world.redis.start()

    await world.draft_on(card)
    await world.said("C9", "恢复")
    assert len(world.posts("C9")) == 2
    assert bot.is_running
    invariants.assert_nothing_is_doubled(world)


async def test_one_machine_polls_and_a_shared_problem_is_one_alert(world):
    checks = {"every": "200ms", "checks": [{"name": "alm", "command": ["test", "!", "-e", str(world.folder / "bad")]}]}
    (world.folder / "bad").touch()
    a = await world.machine("a", health=checks).start()
    await until(lambda: any(call.endswith("/issues") for call in world.gitlab.calls))
    async with FakeGitLab() as seen_by_b:
        b = await world.machine("b", health=checks, gitlab={"url": seen_by_b.url, "poll": "200ms"}).start()
        world.gitlab.open_issue("mei", "[AI] 加个导出")

        await until(b.rows)
        assert not any(call.endswith("/issues") for call in seen_by_b.calls)
        (world.folder / "bad").unlink()
        await world.said("C9", "恢复")
        assert len(world.posts("C9")) == 2

        await a.stop()
        await until(lambda: any(call.endswith("/issues") for call in seen_by_b.calls))
