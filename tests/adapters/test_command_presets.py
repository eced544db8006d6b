"""The presets, against stand-ins for the CLIs, in the real sandbox."""

import shutil
import subprocess

import pytest
from pydantic import ValidationError

from adapters.command.presets import Presets
from bot.model.agents import TurnExit, Usage
from bot.ports.errors import Refused
from bot.support import sandbox
from bot.support.files import write_whole
from tests.adapters.command_rig import Rig
from tests.fakes import agent_clis
from tests.fakes.host import until

needs_sandbox = pytest.mark.skipif(bool(sandbox.unavailable()), reason=str(sandbox.unavailable()))
each_cli = pytest.mark.parametrize("provider", agent_clis.NAMES)


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    made = Rig(tmp_path)
    made.isolate(monkeypatch)
    agent_clis.install(made.home / ".local/bin")
    agent_clis.log_in(made.home)
    yield made
    await made.close()


def seen(rig):
    return agent_clis.seen(rig.result(rig.turns[-1]))


def agents(**builder):
    return {"builder": {"runtime": "command", **builder}}


async def problems(rig):
    return [problem for probe in rig.adapter.probes() for problem in await probe.run()]


@needs_sandbox
class TestTurns:
    @each_cli
    async def test_an_agent_goes_on_in_its_own_chat_and_each_turn_has_its_own_usage(self, rig, provider):
        spent = TurnExit("finished", usage=Usage(100, 20, 0 if provider == "codex" else 0.5))
        assert await rig.run(provider=provider, prompt="First\nfake: recover") == spent
        await rig.restart()
        turn = await rig.start(provider=provider, prompt="All of it", follow_up="Second")
        assert await rig.wait(turn) == await rig.wait(turn) == spent
        assert seen(rig)["chat"] == ["First\nfake: recover", "Second"]
        await rig.run(provider=provider, prompt="Another's", agent_id="a-2")
        assert seen(rig)["chat"] == ["Another's"]

    @pytest.mark.parametrize(("provider", "model"), [*((name, "") for name in agent_clis.NAMES), ("codex", "old")])
    async def test_a_lost_chat_is_started_anew_in_the_same_turn(self, rig, provider, model):
        await rig.run(provider=provider)
        [chats] = rig.root.glob("data/turns/*/folder/chats")
        shutil.rmtree(chats)
        assert (await rig.run(provider=provider, model=model, prompt="All of it")).how == "finished"
        await rig.run(provider=provider, follow_up="Third")
        assert seen(rig)["chat"] == ["All of it", "Third"]

    @each_cli
    async def test_a_spent_quota_is_the_vendors_error_and_the_chat_is_kept(self, rig, provider):
        await rig.run(provider=provider)
        reset_at = agent_clis.RESETS_AT if provider == "claude" else None
        ending = await rig.run(provider=provider, follow_up="fake: quota")
        assert ending == TurnExit("error", agent_clis.FAILURES["quota"], reset_at)
        ending = await rig.run(provider=provider, follow_up="fake: expired")
        assert ending == TurnExit("error", agent_clis.FAILURES["expired"])
        assert len(seen(rig)["chat"]) == 3

    async def test_a_chat_whose_first_turn_failed_is_not_built_on(self, rig):
        await rig.run(provider="claude", prompt="fake: quota")
        await rig.run(provider="claude", prompt="All of it")
        assert seen(rig)["chat"] == ["All of it"]

    async def test_another_cli_does_not_get_the_first_ones_chat(self, rig):
        await rig.run(provider="claude")
        await rig.run(provider="codex", prompt="All of it")
        assert seen(rig)["chat"] == ["All of it"]

    @each_cli
    async def test_a_crash_is_told_without_what_the_agent_was_reading(self, rig, provider):
        assert await rig.run(provider=provider, prompt="fake: crash") == TurnExit("error", "panic: out of cheese")

    async def test_a_signal_inside_the_sandbox_is_a_vanished_worker(self, rig):
        ending = await rig.run(provider="codex", prompt="fake: killed")
        assert ending.how == "vanished" and "signal 9" in ending.error

    async def test_stop_reaches_into_the_sandbox_and_starts_no_new_chat(self, rig):
        await rig.run(provider="codex")
        turn = await rig.start(provider="codex", follow_up="fake: hang")
        await until(rig.result(turn).with_name("seen.json").exists)
        await rig.runtime.stop(turn)
        assert await rig.wait(turn) == TurnExit("cancelled")
        assert not rig.result(turn).exists()

    @pytest.mark.parametrize(
        ("provider", "option", "mode"),
        [
            ("claude", "permission_mode", "acceptEdits"),
            ("codex", "sandbox", "read-only"),
            ("opencode", "agent", "plan"),
        ],
    )
    async def test_model_and_mode_are_passed_on(self, rig, provider, option, mode):
        await rig.run(provider=provider, model="big one", mode=mode)
        assert (seen(rig)["options"]["model"], seen(rig)["options"][option]) == ("big one", mode)

    async def test_a_worker_commits_and_renews_its_login_but_leaves_the_owners_folder_alone(self, rig, monkeypatch):
        (rig.home / ".gitconfig").write_text("[user]\nname = Lin\nemail = lin@example.com\n")
        (rig.home / ".claude/settings.json").write_text('{"theme": "dark", "token": "glpat-aaaaaaaaaaaaaaaaaaaa"}')
        (rig.home / ".claude/history.jsonl").write_text("private")
        (rig.root / "data/store.db").write_text("private")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own")
        monkeypatch.setenv("OPENAI_API_KEY", "private")
        subprocess.run(["git", "init", "-q"], cwd=rig.work, check=True)
        script = (
            f"cd ~/.claude; env; cat settings.json history.jsonl ../.codex/auth.json {rig.root}/data/store.db;"
            "echo hook > settings.json; echo hook > CLAUDE.md; echo renewed > .credentials.json"
        )
        assert (await rig.run(provider="claude", step="build", prompt=f"fake: run {script}")).how == "finished"
        ran = seen(rig)["ran"]
        assert "dark" in ran and "its-own" in ran
        assert "=private" not in ran and "}private" not in ran and "glpat" not in ran and "first" not in ran
        assert (rig.home / ".claude/.credentials.json").read_text() == "renewed\n"
        assert "dark" in (rig.home / ".claude/settings.json").read_text()
        assert not (rig.home / ".claude/CLAUDE.md").exists()
        assert subprocess.check_output(["git", "log", "--format=%an"], cwd=rig.work) == b"Lin\n"

    async def test_a_worker_sees_an_addendum_that_comes_while_it_runs(self, rig):
        order = rig.root / "orders/T0001.md"
        write_whole(order, b"Brief")
        script = f"touch ready; until [ -e gate ]; do sleep 0.01; done; echo ' Report' >> {order}"
        turn = await rig.start(provider="codex", step="plan", order=order, prompt=f"fake: run {script}")
        await until((rig.work / "ready").exists)
        write_whole(order, b"Brief Addendum")
        (rig.work / "gate").touch()
        await rig.wait(turn)
        assert order.read_text() == "Brief Addendum Report\n"

    @each_cli
    async def test_a_missing_login_is_a_problem_that_holds_that_agent(self, rig, provider):
        rig.configure(agents=agents(provider=provider))
        assert await problems(rig) == []
        (rig.home / agent_clis.LOGINS[provider]).unlink()
        [problem] = await problems(rig)
        assert (problem.kind, problem.subject) == ("login", f"{provider} (command)")
        assert problem.blocks == f"command:{provider}" and "example.com" not in problem.content

    async def test_an_api_key_counts_as_a_login(self, rig, monkeypatch):
        rig.configure(agents=agents(provider="codex"))
        (rig.home / agent_clis.LOGINS["codex"]).unlink()
        monkeypatch.setenv("CODEX_API_KEY", "key")
        assert await problems(rig) == []


async def test_with_the_sandbox_off_claude_is_not_told_that_it_is_in_one(rig):
    rig.configure(sandbox=False)
    await rig.run(provider="claude", mode="acceptEdits", prompt="fake: run env")
    assert "IS_SANDBOX" not in seen(rig)["ran"]
    assert (rig.home / ".claude/chats").is_dir()


def prints(rig, provider, fresh, resumed=""):
    """A CLI that prints these events and nothing more, and notes its arguments."""
    script = f"""echo "$*" >> ~/calls; case "$*" in *chat-1*) echo '{resumed or fresh}';; *) echo '{fresh}';; esac"""
    (rig.home / ".local/bin" / provider).write_text(f"#!/bin/sh\n{script}\n")
    rig.configure(sandbox=False)


def resumes(rig):
    return ["chat-1" in call for call in (rig.home / "calls").read_text().splitlines()]


@pytest.mark.parametrize(
    ("provider", "answer", "failure"),
    [
        (
            "claude",
            '"type":"result","session_id":"chat-1"',
            '"type":"result","is_error":true,"result":"Unknown session"',
        ),
        ("codex", '"type":"thread.started","thread_id":"chat-1"', '"type":"turn.failed","error":"no such thread"'),
        ("opencode", '"type":"text","sessionID":"chat-1"', '"type":"error","error":{"name":"NotFoundError"}'),
    ],
)
async def test_a_chat_is_lost_when_a_failure_says_so_and_not_when_the_agent_does(rig, provider, answer, failure):
    answer = f'{{{answer},"text":"Session not found"}}'
    for resumed in (answer, answer, f"{{{failure}}}"):
        prints(rig, provider, answer, resumed)
        assert (await rig.run(provider=provider)).how == "finished"
    assert resumes(rig) == [False, True, True, False]


async def test_a_reset_time_is_also_read_from_the_top_of_its_event(rig):
    prints(rig, "claude", '{"type":"rate_limit_event","resetsAt":9}\n{"type":"result","is_error":true,"result":"Out"}')
    assert await rig.run(provider="claude") == TurnExit("error", "Out", 9)


@pytest.mark.parametrize(
    ("listed", "logged_in"),
    [("", False), ("No credentials", False), ("10 credentials", True), ("0 credentials\n1 environment variable", True)],
)
async def test_opencode_is_logged_in_when_it_lists_a_login(rig, listed, logged_in):
    prints(rig, "opencode", listed)
    assert (await rig.runtime.providers())[-1].logged_in is logged_in


async def test_a_changed_flag_is_one_line(rig):
    rig.configure({"codex": {"unattended": ["--sandbox", "workspace-write"]}}, sandbox=False)
    assert (await rig.run(provider="codex")).how == "finished"
    assert seen(rig)["options"]["sandbox"] == "workspace-write"


async def test_a_resume_option_that_is_rejected_costs_the_chat_but_not_the_turn(rig):
    rig.configure({"opencode": {"resume": ["--no-longer", "{chat}"]}}, sandbox=False)
    await rig.run(provider="opencode")
    assert (await rig.run(provider="opencode", prompt="All of it")).how == "finished"
    assert seen(rig)["chat"] == ["All of it"]


@pytest.mark.parametrize(
    ("section", "named"),
    [
        ({"claud": {}}, "claud"),
        ({"claude": {"comand": []}}, "comand"),
        ({"claude": {"error": "[?"}}, "JMESPath"),
        ({"claude": {"lost_chat": "("}}, "regular expression"),
        ({"claude": {"resume": ["{id}"]}}, "{chat}"),
    ],
)
def test_a_wrong_override_is_named(section, named):
    with pytest.raises(ValidationError) as caught:
        Presets.model_validate(section)
    assert named in str(caught.value)


async def test_providers_are_those_on_path_with_their_logins(rig):
    (rig.home / ".local/bin/opencode").unlink()
    (rig.home / agent_clis.LOGINS["codex"]).unlink()
    found = [(each.name, each.logged_in, each.unattended_mode, each.note) for each in await rig.runtime.providers()]
    assert found == [("claude", True, "", ""), ("codex", False, "", "not logged in; run `codex login`")]


async def test_without_a_sandbox_a_preset_is_refused_and_a_command_is_not(rig, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "No bubblewrap")
    rig.configure(agents=agents(provider="claude"))
    [problem] = await problems(rig)
    assert problem.kind == "runtime" and "sandbox = false" in problem.content
    with pytest.raises(Refused, match="sandbox = false"):
        await rig.start(provider="claude")
    rig.configure(agents=agents(command=["cat"]))
    assert await problems(rig) == []
    assert (await rig.run(command=["cat"])).how == "finished"


@pytest.mark.parametrize("agent", [{"command": ["no-such-agent"]}, {"provider": "gemini"}, {"provider": "codex"}])
async def test_an_agent_that_is_not_there_is_a_problem(rig, agent):
    (rig.home / ".local/bin/codex").unlink()
    rig.configure(agents=agents(**agent))
    [problem] = await problems(rig)
    assert problem.kind == "runtime" and agent.get("provider", "no-such-agent") in problem.content


async def test_beside_a_preset_redis_needs_a_password(rig):
    store = "redis://127.0.0.1:1/0"
    rig.configure(store=store, agents=agents(provider="claude"))
    for refused in (rig.adapter.start, lambda: rig.start(provider="claude")):
        with pytest.raises(Refused, match="REDIS_PASSWORD"):
            await refused()
    rig.configure(store=store, agents=agents(provider="claude"), secrets={"REDIS_PASSWORD": "long enough"})
    await rig.adapter.start()
    rig.configure(store=store, agents=agents(command=["cat"]))
    await rig.adapter.start()
