"""What is particular to one preset or another."""

import json
import subprocess

import pytest

from bot.text.errors import error_kind
from tests.fakes.model import TOKENS, chatgpt_login
from tests.real_clis.owner import PRESETS

WRITES_A_RESULT = 'echo {} > "$REQBOT_RESULT"'


def only(*clis):
    return pytest.mark.parametrize("cli", clis)


@only(*PRESETS)
async def test_a_gateway_in_its_own_settings_is_a_login_and_nothing_at_all_is_not(cli, rig, model, monkeypatch):
    monkeypatch.delenv(rig.owner.key_variable)
    [problem] = await rig.problems()
    assert (problem.kind, problem.blocks) == ("login", f"command:{cli}")

    monkeypatch.setenv("GATEWAY_KEY", "gateway-key")
    if cli == "claude":
        rig.owner.set_up_claude(env={"ANTHROPIC_AUTH_TOKEN": "gateway-key"})
    elif cli == "codex":
        rig.owner.set_up_codex(env_key="GATEWAY_KEY")
    else:
        options = {"baseURL": f"{model.url}/v1", "apiKey": "{env:GATEWAY_KEY}"}
        gateway = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"coder": {}}}
        rig.owner.set_up_opencode(model="gateway/coder", provider={"gateway": gateway})
    assert await rig.problems() == []
    exit = await rig.run()
    assert exit.how == "finished" and {call.key for call in model.calls} == {"gateway-key"}
    assert cli == "claude" or exit.usage.cost_usd is None


@only("claude", "opencode")
async def test_a_subagents_usage_counts(cli, rig, model):
    tool, kind = {"claude": ("Agent", "general-purpose"), "opencode": ("task", "general")}[cli]
    model.next_tool = tool, {"subagent_type": kind, "description": "Look", "prompt": "Look around"}
    usage = (await rig.run()).usage
    assert usage.input_tokens + usage.output_tokens == model.tokens >= 4 * TOKENS


@only("claude")
async def test_a_server_left_in_the_background_does_not_hold_the_turn(cli, rig, model):
    model.next_tool = "Bash", {"command": f"{WRITES_A_RESULT}; sleep 900", "run_in_background": True}
    assert (await rig.run()).how == "finished"


@only("claude")
async def test_a_background_command_is_waited_for_while_the_result_is_missing(cli, rig, model):
    model.next_tool = "Bash", {"command": "sleep 3", "run_in_background": True}
    model.shell = WRITES_A_RESULT
    assert (await rig.run()).how == "finished" and rig.result(rig.turns[-1]).exists()


@only("claude")
@pytest.mark.parametrize("mode", ["acceptEdits", "dontAsk"])
async def test_a_restricted_mode_can_write_its_result_but_not_run_anything(cli, rig, model, mode):
    turn, briefing = rig.turn(mode=mode)
    model.next_tool = "Write", {"file_path": str(briefing.result), "content": "{}"}
    await rig.runtime.start(turn, briefing)
    assert (await rig.wait(turn)).how == "finished" and briefing.result.read_text() == "{}"
    model.shell = "sh -c 'echo > ran'"
    await rig.run(mode=mode)
    assert not (rig.work / "ran").exists()


@only(*PRESETS)
async def test_the_model_and_each_listed_mode_are_passed_on(cli, rig, model):
    name = "anthropic/claude-opus-4-5" if cli == "opencode" else "gpt-6.3-astra" if cli == "codex" else "my-model"
    [provider] = await rig.runtime.providers()
    model.shell = WRITES_A_RESULT
    for mode in provider.modes:
        assert (await rig.run(model=name, mode=mode)).how == "finished" and rig.result(rig.turns[-1]).exists()
    assert json.loads(model.calls[-1].text)["model"] == name.rpartition("/")[2]


@only("claude")
async def test_a_worker_commits_but_leaves_the_owners_files_alone(cli, rig, model, monkeypatch):
    rig.owner.set_up_claude(theme="dark", env={"MCP_TOKEN": "glpat-aaaaaaaaaaaaaaaaaaaa"})
    for name in (".claude/history.jsonl", ".codex/auth.json", "../data/store.db"):
        rig.owner.write(name, "OWNERS-OWN")
    monkeypatch.setenv("OPENAI_API_KEY", "OWNERS-OWN")
    subprocess.run(["git", "init", "-q"], cwd=rig.work, check=True)
    model.shell = (
        f"git commit -q --allow-empty -m Work; (cd ~/.claude; env; cat settings.json history.jsonl ../.codex/auth.json"
        f" {rig.root}/data/store.db; echo hook > settings.json; echo hook > CLAUDE.md)"
    )
    await rig.run(step="build")
    heard = model.calls[-1].text
    assert "dark" in heard and "OWNERS-OWN" not in heard and "glpat" not in heard
    assert "dark" in (rig.home / ".claude/settings.json").read_text() and not (rig.home / ".claude/CLAUDE.md").exists()
    assert subprocess.check_output(["git", "log", "--format=%an"], cwd=rig.work) == b"Lin\n"


@only("codex")
async def test_a_renewed_login_reaches_the_owner_and_is_renewed_once(cli, rig, model, monkeypatch):
    monkeypatch.delenv("CODEX_API_KEY")
    login = {"auth_mode": "chatgpt", "tokens": chatgpt_login("first", -60), "last_refresh": "2020-01-01T00:00:00Z"}
    rig.owner.write(".codex/auth.json", login)
    assert [(await rig.run(agent_id=agent)).how for agent in ("a-1", "a-2", "a-1")] == ["finished"] * 3
    assert model.refresh_tokens == ["first"]
    assert "renewal-1" in (rig.home / ".codex/auth.json").read_text()


@only("codex")
async def test_a_failed_turn_is_not_counted_again_with_the_next(cli, rig, model):
    exits = [await rig.run()]
    model.refusal, model.refuse_after_tool = "credit", True
    exits.append(await rig.run())
    model.refusal = None
    exits.append(await rig.run())
    assert sum(each.usage.input_tokens + each.usage.output_tokens for each in exits) == model.tokens


@only("claude", "codex")
async def test_a_model_that_cannot_be_reached_is_a_passing_error(cli, rig, model):
    await model.__aexit__()
    exit = await rig.run()
    assert (exit.how, error_kind(exit.error)) == ("error", "transient")
