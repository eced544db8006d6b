"""What every CLI has to do, as a preset or over ACP, in the real sandbox."""

import asyncio
import shutil
import subprocess
import time

import pytest

from bot.text.errors import error_kind
from tests.fakes.model import LAST_WORDS, QUOTA_SECONDS, TOKENS
from tests.process.harness import until
from tests.real_clis.owner import CLIS, PRESETS


def tokens(exit):
    return exit.usage.input_tokens + exit.usage.output_tokens


def running(marker):
    return subprocess.run(["pgrep", "-f", f"^sleep {marker}"], capture_output=True).returncode == 0


@pytest.mark.parametrize("cli", CLIS)
async def test_a_chat_is_resumed_or_begun_anew_and_each_turn_has_its_own_usage(cli, rig, model):
    rig.owner.write(".local/bin/compiler", "#!/bin/sh\necho compiler 12.34\n")
    (rig.home / ".local/bin/compiler").chmod(0o755)
    subprocess.run(["git", "init", "-q"], cwd=rig.work, check=True)
    (rig.work / ("QWEN.md" if cli == "qwen" else "CLAUDE.md")).write_text("Prices are in fen.")
    model.shell = "compiler"

    first = await rig.run(prompt="The first prompt")
    await rig.restart()
    second = await rig.run(prompt="The whole story", follow_up="The follow-up")

    assert (first.how, second.how, tokens(first), tokens(second)) == ("finished", "finished", 2 * TOKENS, 2 * TOKENS)
    assert first.usage.cost_usd is None if cli in ("codex", "qwen") else first.usage.cost_usd > 0
    assert second.usage.cost_usd == pytest.approx(first.usage.cost_usd)
    assert await rig.wait(rig.turns[-1]) == second
    heard = model.calls[-1].text
    wanted = ("The first prompt", LAST_WORDS, "The follow-up", "compiler 12.34", "Prices are in fen")
    assert [each for each in wanted if each not in heard] == []
    assert "The whole story" not in heard

    shutil.rmtree(*rig.root.glob("data/turns/*/folder"))
    assert (await rig.run(prompt="The whole story", follow_up="Another follow-up")).how == "finished"
    assert "The whole story" in model.calls[-1].text and "Another follow-up" not in model.calls[-1].text


@pytest.mark.parametrize("cli", [*PRESETS, "qwen"])
async def test_a_turn_that_runs_out_of_credit_says_so_and_still_counts(cli, rig, model):
    model.refusal, model.refuse_after_tool = "credit", True
    exit = await rig.run()
    assert (exit.how, error_kind(exit.error), tokens(exit)) == ("error", "quota", TOKENS)


@pytest.mark.parametrize("cli", ["claude", "codex", "opencode-acp", "qwen"])
async def test_a_stopped_turn_ends_with_its_children_and_still_counts(cli, rig, model):
    marker = f"{time.time():.6f}"
    model.shell = f"setsid sleep {marker} & touch ready; sleep {marker}"
    turn = await rig.start(step="build")
    await until((rig.work / "ready").exists)
    waiting = asyncio.create_task(rig.wait(turn))

    await rig.runtime.stop(turn)

    assert not running(marker)
    exit = await waiting
    assert exit.how == "cancelled"
    if cli in ("claude", "qwen"):  # The others count a model's answer only once its tool call has ended.
        assert tokens(exit) == TOKENS


@pytest.mark.parametrize("cli", [*PRESETS, "opencode-acp"])
async def test_a_spent_subscription_says_when_it_returns(cli, rig, model, monkeypatch):
    if cli == "claude":
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        login = {
            "accessToken": "made-up",
            "expiresAt": 4 * 10**12,
            "scopes": ["user:inference"],
            "subscriptionType": "max",
        }
        rig.owner.write(".claude/.credentials.json", {"claudeAiOauth": login})
    model.refusal = "quota"
    exit = await rig.run()
    assert (exit.how, error_kind(exit.error)) == ("error", "quota")
    assert rig.reset_time(exit) == pytest.approx(time.time() + QUOTA_SECONDS, abs=180)
