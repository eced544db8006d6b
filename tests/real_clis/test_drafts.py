"""The real `reqbot serve` takes a card to its draft with each CLI, and falls back when the login is refused."""

import pytest

from tests.fakes.agent_clis import DO_THE_STEP
from tests.fakes.model import TOKENS
from tests.process.harness import World, until
from tests.real_clis.owner import CLIS, PRESETS, Owner


@pytest.mark.parametrize("cli", [*PRESETS, "qwen"])
async def test_a_draft_and_then_a_refusal(cli, model, tmp_path):
    model.shell = DO_THE_STEP
    async with World(tmp_path) as world:
        bot = world.machine()
        bot.env |= Owner(bot.folder / "home", cli, model.url).environment
        scripted = {"runtime": "command", "command": world.agent.command}
        bot.settings |= {"sandbox": True, "agents": {"builder": CLIS[cli], "fallback": scripted}}
        await bot.start()

        card = world.card("加个导出")
        await world.confirm(card)
        await world.draft_on(card)
        row = await bot.row("R1")
        assert (row["recoveries"], row["tokens"]) == ([], 6 * TOKENS)

        model.refusal = "login"
        world.card("再加个打印")
        await until(lambda: world.agent.turns("clarify"))
        assert (await bot.row("R2"))["recoveries"] == ["fallback"]
