"""One machine that is killed, stopped or started twice."""

import asyncio
import signal
from pathlib import Path

import pytest

from tests.process import invariants
from tests.process.harness import SECRETS, World, is_alive, until


async def test_a_kill_in_a_burst_of_replies_loses_none_and_doubles_nothing(tmp_path):
    async with World(tmp_path) as world:
        bot = await world.machine().start()
        card = world.card()
        await world.ask_on(card)
        wishes, first = [f"WISH{number:02}" for number in range(30)], len(world.slack.envelopes)

        for wish in wishes[:10]:
            world.reply(card, wish)
        await until(lambda: world.slack.envelopes[first].acked)
        for wish in wishes[10:20]:
            world.reply(card, wish)
        await asyncio.sleep(0)
        await bot.kill()
        acknowledged = [each.payload["event"].get("text") for each in world.slack.envelopes[first:] if each.acked]
        stored = [line.get("text") for line in (await invariants.stored_logs(bot))["thread/R1"]]
        for wish in wishes[20:]:
            world.reply(card, wish)
        await bot.start()

        assert set(acknowledged) & set(wishes) <= set(stored)
        await world.ask_on(card, " ".join(wishes))
        prompt = world.agent.turns()[-1]["prompt"]
        assert sorted(wishes, key=prompt.rindex) == wishes
        invariants.assert_each_reply_is_stored_once(world, card, (await invariants.stored_logs(bot))["thread/R1"])
        invariants.assert_nothing_is_doubled(world)
        invariants.assert_no_two_agents_met(world)


async def test_a_worker_outlives_a_kill_and_a_stop_and_its_work_becomes_one_draft(tmp_path):
    async with World(tmp_path) as world:
        world.agent.hold("build")
        bot = await world.machine().start()
        card = world.card()
        await world.confirm(card)
        [worker] = await until(lambda: world.agent.turns("build"))

        await bot.restart()
        assert is_alive(worker["pid"])
        assert await bot.stop() == 0
        assert is_alive(worker["pid"])
        world.agent.release("build")
        await until(lambda: not is_alive(worker["pid"]))
        await bot.start()

        draft = await world.draft_on(card)
        assert world.gitlab.requests() == [draft]
        assert "R1.txt" in world.repo.files(draft["source_branch"])
        assert world.agent.turns("build") == [worker]
        invariants.assert_nothing_is_doubled(world)
        assert_secrets_stayed_in_memory(world)


def assert_secrets_stayed_in_memory(world):
    files = [path for path in Path(world.folder).rglob("*") if path.is_file()]
    assert {"turns.jsonl", "reqbot.db", "serve.log"} <= {path.name for path in files}
    assert all("PATH" in turn["env"] for turn in world.agent.turns())
    assert not [path for path in files for secret in SECRETS.values() if secret.encode() in path.read_bytes()]


async def test_a_second_serve_is_refused_and_a_hanging_service_does_not_delay_a_stop(tmp_path):
    hanging = asyncio.Queue()
    async with (
        World(tmp_path) as world,
        await asyncio.start_server(lambda *ends: hanging.put(ends), "127.0.0.1") as lab,
    ):
        seen = tmp_path / "environment"
        bot = world.machine(
            gitlab={"url": f"http://127.0.0.1:{lab.sockets[0].getsockname()[1]}"},
            health={"checks": [{"name": "env", "command": ["sh", "-c", f"env > {seen}.part; mv {seen}.part {seen}"]}]},
        )
        await bot.start()

        second = await bot.cli("serve", check=False)
        assert second.returncode and "already serving" in second.stderr
        assert len(second.stderr.splitlines()) == 1
        await until(seen.exists)
        assert not [secret for secret in SECRETS.values() if secret in seen.read_text()]

        world.slack.hold("chat.postMessage")
        world.card()
        await until(lambda: world.slack.called("chat.postMessage") and not hanging.empty())
        bot.process.send_signal(signal.SIGTERM)
        await until(lambda: not bot.is_running, timeout=10)
        assert bot.process.returncode == 0
        assert "Traceback" not in bot.log
        assert "加个导出".encode() in (bot.data_dir / "store/reqbot.db").read_bytes()
        while not hanging.empty():
            hanging.get_nowait()[1].close()


async def test_a_stop_while_slack_is_frozen_leaves_everything_in_the_stores_own_file(tmp_path):
    async with World(tmp_path) as world:
        bot = await world.machine().start()
        await world.ask_on(world.card())

        bot.process.send_signal(signal.SIGTERM)
        bot.process.wait(30)  # this blocks the loop that the fake Slack runs in

        assert bot.process.returncode == 0
        assert b"The summary of R1" in (bot.data_dir / "store/reqbot.db").read_bytes()


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_a_data_dir_that_cannot_be_written_is_one_plain_line(tmp_path, store):
    async with World(tmp_path, store) as world:
        bot = await world.machine().start()
        await bot.stop()
        bot.program = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", *[str(bot.data_dir)] * 2, *bot.program]

        for command in (["serve"], ["new", "加个导出"]):
            failed = await bot.cli(*command, check=False)
            assert failed.returncode and "data_dir" in failed.stderr
            assert len(failed.stderr.splitlines()) == 1, failed.stderr
