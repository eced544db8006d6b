"""The ACP runtime, with a scripted agent. tests/real_clis has real ones."""

import json

import pytest

from adapters.acp.known_agents import home_of
from bot.model.agents import TurnExit, Usage
from bot.model.settings import Agent
from bot.support import sandbox
from bot.text.errors import error_kind
from tests.adapters.command_rig import Rig
from tests.fakes import acp_agent
from tests.fakes.host import until

NOTICE = "You've hit your limit · resets 3pm (UTC)"


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    made = Rig(tmp_path, "acp", {"command": acp_agent.command(loadSession=True)})
    made.configure(sandbox=False)
    made.isolate(monkeypatch)
    yield made
    await made.close()


def steps(*each):
    return {"prompt": json.dumps(each), "follow_up": json.dumps(each)}


def totals(cost, **more):
    cost = {"amount": cost, "currency": "USD"}
    return {"update": {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost} | more}


def prompts(rig):
    heard = [each["params"] for each in acp_agent.heard(rig.work) if each.get("method") == "session/prompt"]
    return [each["prompt"][0]["text"] for each in heard]


async def test_a_loaded_chats_replay_and_earlier_cost_are_not_counted_again(rig):
    first = await rig.run(
        **steps({"update": acp_agent.call_usage(10)}, {"update": acp_agent.call_usage(20)}, totals(1))
    )
    failure = {"error": {"code": -32603, "message": "Internal error", "data": {"details": "out of cheese"}}}
    second = await rig.run(**steps(totals(1.5, cumulativeUsage={"totalTokens": 8, "outputTokens": 3}), failure))
    usage = {"inputTokens": 1, "cachedReadTokens": 4, "outputTokens": 2, "totalTokens": 7}
    third = await rig.run(**steps(totals(1.75), {"result": {"stopReason": "end_turn", "usage": usage}}))
    assert first == TurnExit("finished", usage=Usage(30, 2, 1))
    assert second == TurnExit("error", "out of cheese", usage=Usage(5, 3, 0.5))
    assert third.usage == Usage(5, 2, 0.25)


async def test_an_agent_that_cannot_resume_gets_the_prompt_that_stands_alone(rig):
    for _ in range(2):
        await rig.run(command=acp_agent.command(), prompt="All of it", follow_up="More")
    assert prompts(rig) == ["All of it"] * 2


@pytest.mark.parametrize(
    ("step", "how", "kind", "words"),
    [
        ({"error": {"code": -32000, "message": "Who are you?"}}, "error", "login", "Who are you?"),
        (
            {"update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": NOTICE}}},
            "error",
            "quota",
            NOTICE,
        ),
        ({"result": {"stopReason": "refusal"}}, "error", "other", "refused"),
        ({"exit": "panic: no cheese"}, "error", "other", "panic: no cheese"),
        ({"shell": "kill -9 $PPID"}, "vanished", "other", "signal 9"),
    ],
)
async def test_how_it_ended(rig, step, how, kind, words):
    exit = await rig.run(**steps(step))
    assert (exit.how, error_kind(exit.error)) == (how, kind) and words in exit.error and "{" not in exit.error


async def test_gemini_gets_its_model_and_folders_as_arguments_and_reports_usage_its_own_way(rig):
    (program := rig.home / ".local/bin/gemini").parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\necho "$*" > arguments; exec {" ".join(acp_agent.command())}\n')
    program.chmod(0o755)
    meta = {"quota": {"token_count": {"input_tokens": 5, "output_tokens": 2}}}
    answer = {"result": {"stopReason": "end_turn", "_meta": meta}}
    exit = await rig.run(command=[], provider="gemini", model="flash", **steps(answer))
    assert exit == TurnExit("finished", usage=Usage(5, 2))
    results = rig.result(rig.turns[0]).parent
    assert (rig.work / "arguments").read_text() == f"--acp --model flash --include-directories={results}\n"


async def test_a_mode_or_a_model_that_cannot_be_set_starts_no_work(rig):
    assert "offers ask, allow-all" in (await rig.run(mode="careful")).error
    assert "no model" in (await rig.run(model="big")).error
    assert prompts(rig) == []


async def test_only_the_turns_own_files_need_no_permission_and_a_yes_counts_once(rig):
    result, requests = rig.root / "data/results/t-0/result.json", []
    described = {
        "sessionUpdate": "tool_call",
        "toolCallId": "call-1",
        "title": "Shell",
        "rawInput": {"command": "make"},
    }
    turn = await rig.start(
        **steps(
            {"ask": {"kind": "edit", "locations": [{"path": str(result)}]}},
            {"update": described},
            {"ask": {"kind": "execute", "locations": [{"path": str(result)}]}},
        )
    )

    async def asked(request):
        if request:
            requests.append((request.title, request.detail))
            await rig.runtime.answer(turn, request.id, True, "好的")

    assert (await rig.runtime.wait(turn, asked)).how == "finished"
    await rig.run(mode="allow-all", **steps({"ask": {"title": "Anything"}}))
    answers = [each["result"]["outcome"]["optionId"] for each in acp_agent.heard(rig.work) if each.get("id") == "ask"]
    assert (requests, answers) == ([("Shell", "make")], ["allow_once"] * 3)


@pytest.mark.skipif(bool(sandbox.unavailable()), reason=str(sandbox.unavailable()))
async def test_a_stop_lets_the_agent_tidy_up_in_its_sandbox(rig):
    rig.configure()
    script = "trap 'sleep 0.3; touch tidied; exit' TERM; touch ready; while :; do sleep 1; done"
    turn = await rig.start(command=["sh", "-c", script])
    await until((rig.work / "ready").exists, 60)
    await rig.runtime.stop(turn)
    assert (rig.work / "tidied").exists() and (await rig.wait(turn)).how == "cancelled"


@pytest.mark.skipif(bool(sandbox.unavailable()), reason=str(sandbox.unavailable()))
async def test_an_unknown_agent_gets_only_the_login_and_the_variables_that_it_is_given(rig, monkeypatch):
    rig.configure()
    (rig.home / ".mine").mkdir()
    for name in ("login", "history"):
        (rig.home / ".mine" / name).write_text(f"my-{name}")
        monkeypatch.setenv(f"{name.upper()}_KEY", f"{name}-key")
    given = {"folder": "~/.mine", "logins": ["login"], "variables": ["LOGIN_*"]}
    await rig.run(**given, **steps({"shell": "(env; cat ~/.mine/*) > seen"}))
    seen = (rig.work / "seen").read_text()
    assert "my-login" in seen and "login-key" in seen and "history" not in seen


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        (["/opt/bin/codex-acp"], ".codex"),
        (["npx", "-y", "@qwen-code/qwen-code@latest", "--acp"], ".qwen"),
        (["claude-agent-acp"], ".claude"),
        (["my-agent", "--model", "claude"], ".my-agent"),
    ],
)
def test_a_known_cli_is_recognised_by_its_program(rig, command, folder):
    assert home_of(rig.host.settings, Agent(runtime="acp", command=command)).path == rig.home / folder


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({"command": ["no-such-agent"]}, "not on reqbot's PATH"),
        ({"command": [], "provider": "unheard-of"}, "use qwen"),
        ({"command": ["sh", "-c", "echo Unknown argument: acp >&2; exit 1"]}, "Unknown argument: acp"),
    ],
)
async def test_an_agent_that_cannot_start_is_a_problem(rig, agent, words):
    [problem] = await rig.problems(**agent)
    assert problem.kind == "runtime" and words in problem.content


async def test_an_agent_without_an_unattended_mode_is_offered_with_the_bots_own(rig):
    (program := rig.home / ".local/bin/kimi").parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\necho >> ~/starts; exec {' '.join(acp_agent.command())}\n")
    program.chmod(0o755)
    for _ in range(2):
        [found] = await rig.runtime.providers()
    assert (found.name, found.unattended_mode, (rig.home / "starts").read_text()) == ("kimi", "allow-all", "\n")


async def test_a_check_that_gets_no_answer_clears_no_problem(rig, monkeypatch):
    [problem] = await rig.problems(command=["sh", "-c", "echo Authentication required >&2; exit 1"])
    monkeypatch.setattr("adapters.acp.adapter._CHECK_SECONDS", 0.001)
    assert problem.kind == "login" and await rig.adapter.probes()[0].run() == [problem]
