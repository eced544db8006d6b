"""Permissions and discovery, with real ACP agents."""

import asyncio

import pytest

from tests.process.harness import until
from tests.real_clis.owner import ACP_AGENTS


@pytest.mark.parametrize("cli", ACP_AGENTS)
async def test_a_request_waits_for_a_person_across_a_restart_and_a_refusal_carries_its_reason(cli, rig, model):
    if cli == "opencode-acp":
        rig.owner.set_up_opencode(permission={"bash": "ask"})
    model.shell, requests = "touch refused", []

    async def asked(request):
        requests.extend([request] if request else [])

    turn = await rig.start(mode="default" if cli == "qwen" else "")
    waiting = asyncio.create_task(rig.runtime.wait(turn, asked))
    await until(lambda: requests)
    waiting.cancel()
    await rig.restart()
    waiting = asyncio.create_task(rig.runtime.wait(turn, asked))
    await until(lambda: len(requests) == 2)
    assert requests[0] == requests[1] and requests[0].detail == "touch refused"

    await rig.runtime.answer(turn, requests[0].id, False, "用另一个文件名")
    await rig.runtime.answer(turn, requests[0].id, True, "a late change of mind")

    assert (await waiting).how == "finished"
    assert "用另一个文件名" in model.calls[-1].text and not (rig.work / "refused").exists()


@pytest.mark.parametrize("cli", ["opencode-acp"])
async def test_it_uses_the_chosen_model_and_asks_nobody_about_the_turns_own_folders(cli, rig, model):
    turn, briefing = rig.turn(model="anthropic/claude-opus-4-5")
    picture = briefing.result.with_name("picture.txt")
    model.next_tool = "write", {"filePath": str(picture), "content": "drawn"}
    await rig.runtime.start(turn, briefing)
    assert (await rig.wait(turn)).how == "finished" and picture.read_text() == "drawn"
    assert '"model": "claude-opus-4-5"' in model.calls[-1].text


@pytest.mark.parametrize("cli", ["qwen"])
async def test_it_is_found_with_its_models_and_a_missing_login_is_named(cli, rig, model, monkeypatch):
    [found] = await rig.runtime.providers()
    assert (found.name, found.models, found.unattended_mode, found.note) == ("qwen", ["coder"], "", "")
    monkeypatch.delenv("OPENAI_API_KEY")
    await rig.restart()
    [problem] = await rig.problems()
    assert (problem.kind, problem.blocks) == ("login", "acp:qwen")
    assert not model.calls
