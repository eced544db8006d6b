"""Usage, trial turns and ACP permissions, through the real process."""

import json

from tests.fakes import acp_agent
from tests.process.harness import World, until

SUMMARY = {"summary": "加导出", "profile": "quick"}


async def test_a_programs_own_usage_counts_even_when_it_fails_or_is_stopped(tmp_path):
    usage = json.dumps({"usage": {"input_tokens": 90, "output_tokens": 10, "cost_usd": 0.5}})
    script = (
        f"""echo '{usage}' > "$REQBOT_RESULT"; mkdir {tmp_path}/failed && exit 1; touch {tmp_path}/runs; sleep 600"""
    )
    async with World(tmp_path) as world:
        bot = await world.machine(agents={"builder": {"runtime": "command", "command": ["sh", "-c", script]}}).start()
        card = world.card()
        await until((tmp_path / "runs").exists)
        world.reply(card, "*cancel")

        async def counted():
            row = await bot.row("R1")
            return (row["tokens"], row["cost_usd"]) == (200, 1)

        await until(counted)


async def test_only_a_trial_that_works_clears_a_login_and_it_leaves_no_folder(tmp_path):
    script = f"echo >> {tmp_path}/turns; test -e {tmp_path}/logged-in || {{ echo Not logged in; exit 1; }}"
    async with World(tmp_path, health={"every": "100ms", "min_free_mb": 1}) as world:
        builder, fallback = (
            {"runtime": "command", "command": each} for each in (["sh", "-c", script], world.agent.command)
        )
        bot = await world.machine(agents={"builder": builder, "fallback": fallback}).start()
        await world.ask_on(world.card())
        await world.said("C9", "🔴")
        await until(lambda: len((tmp_path / "turns").read_text()) >= 3)
        assert not any("🟢" in post for post in world.posts("C9"))

        (tmp_path / "logged-in").touch()

        await world.said("C9", "🟢")
        assert [folder.name for folder in (bot.data_dir / "talk").iterdir()] == ["R1"]


async def test_an_acp_agents_request_goes_to_the_card_and_outlives_the_bot(tmp_path):
    steps = [
        {"ask": {"title": "Install", "rawInput": {"command": "npm install left-pad"}}},
        {"shell": f"echo '{json.dumps(SUMMARY)}' > $REQBOT_RESULT"},
    ]
    builder = {"runtime": "acp", "command": [*acp_agent.command(), json.dumps(steps)]}
    async with World(tmp_path, sandbox=False) as world:
        bot = await world.machine(agents={"builder": builder}).start()
        card = world.card()
        await world.said(card, "left-pad")
        await bot.restart()
        assert (await bot.row("R1"))["stop_kind"] == "permission"

        world.reply(card, "好的", "ULIN")

        await world.ask_on(card, "加导出")
        assert sum("left-pad" in post for post in world.posts(card)) == 1
