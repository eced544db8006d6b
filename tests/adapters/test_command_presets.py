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
from tests.adapters.command_bench import Bench
from tests.fakes import agent_clis
from tests.fakes.host import until

needs_sandbox = pytest.mark.skipif(bool(sandbox.unavailable()), reason=str(sandbox.unavailable()))
each_cli = pytest.mark.parametrize("provider", agent_clis.NAMES)


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    made = Bench(tmp_path)
    made.isolate(monkeypatch)
    agent_clis.install(made.home / ".local/bin")
    agent_clis.log_in(made.home)
    yield made
    await made.close()


def seen(bench):
    return agent_clis.seen(bench.result(bench.turns[-1]))


def agents(**builder):
    return {"builder": {"runtime": "command", **builder}}


async def problems(bench):
    return [problem for probe in bench.adapter.probes() for problem in await probe.run()]


@needs_sandbox
class TestTurns:
    @each_cli
    async def test_an_agent_goes_on_in_its_own_chat_and_each_turn_has_its_own_usage(self, bench, provider):
        spent = TurnExit("finished", usage=Usage(100, 20, 0 if provider == "codex" else 0.5))
        assert await bench.run(provider=provider, prompt="First\nfake: recover") == spent
        await bench.restart()
        turn = await bench.start(provider=provider, prompt="All of it", follow_up="Second")
        assert await bench.wait(turn) == await bench.wait(turn) == spent
        assert seen(bench)["chat"] == ["First\nfake: recover", "Second"]
        await bench.run(provider=provider, prompt="Another's", agent_id="a-2")
        assert seen(bench)["chat"] == ["Another's"]

    @pytest.mark.parametrize(("provider", "model"), [*((name, "") for name in agent_clis.NAMES), ("codex", "old")])
    async def test_a_lost_chat_is_started_anew_in_the_same_turn(self, bench, provider, model):
        await bench.run(provider=provider)
        [chats] = bench.root.glob("data/turns/*/folder/chats")
        shutil.rmtree(chats)
        assert (await bench.run(provider=provider, model=model, prompt="All of it")).how == "finished"
        await bench.run(provider=provider, follow_up="Third")
        assert seen(bench)["chat"] == ["All of it", "Third"]

    @each_cli
    async def test_a_spent_quota_is_the_vendors_error_and_the_chat_is_kept(self, bench, provider):
        await bench.run(provider=provider)
        reset_at = agent_clis.RESETS_AT if provider == "claude" else None
        ending = await bench.run(provider=provider, follow_up="fake: quota")
        assert ending == TurnExit("error", agent_clis.FAILURES["quota"], reset_at)
        ending = await bench.run(provider=provider, follow_up="fake: expired")
        assert ending == TurnExit("error", agent_clis.FAILURES["expired"])
        assert len(seen(bench)["chat"]) == 3

    async def test_a_chat_whose_first_turn_failed_is_not_built_on(self, bench):
        await bench.run(provider="claude", prompt="fake: quota")
        await bench.run(provider="claude", prompt="All of it")
        assert seen(bench)["chat"] == ["All of it"]

    async def test_another_cli_does_not_get_the_first_ones_chat(self, bench):
        await bench.run(provider="claude")
        await bench.run(provider="codex", prompt="All of it")
        assert seen(bench)["chat"] == ["All of it"]

    @each_cli
    async def test_a_crash_is_told_without_what_the_agent_was_reading(self, bench, provider):
        assert await bench.run(provider=provider, prompt="fake: crash") == TurnExit("error", "panic: out of cheese")

    async def test_a_signal_inside_the_sandbox_is_a_vanished_worker(self, bench):
        ending = await bench.run(provider="codex", prompt="fake: killed")
        assert ending.how == "vanished" and "signal 9" in ending.error

    async def test_stop_reaches_into_the_sandbox_and_starts_no_new_chat(self, bench):
        await bench.run(provider="codex")
        turn = await bench.start(provider="codex", follow_up="fake: hang")
        await until(bench.result(turn).with_name("seen.json").exists)
        await bench.runtime.stop(turn)
        assert await bench.wait(turn) == TurnExit("cancelled")
        assert not bench.result(turn).exists()

    @pytest.mark.parametrize(
        ("provider", "option", "mode"),
        [
            ("claude", "permission_mode", "acceptEdits"),
            ("codex", "sandbox", "read-only"),
            ("opencode", "agent", "plan"),
        ],
    )
    async def test_model_and_mode_are_passed_on(self, bench, provider, option, mode):
        await bench.run(provider=provider, model="big one", mode=mode)
        assert (seen(bench)["options"]["model"], seen(bench)["options"][option]) == ("big one", mode)

    async def test_a_worker_commits_and_renews_its_login_but_leaves_the_owners_folder_alone(self, bench, monkeypatch):
        (bench.home / ".gitconfig").write_text("[user]\nname = Lin\nemail = lin@example.com\n")
        (bench.home / ".claude/settings.json").write_text('{"theme": "dark", "token": "glpat-aaaaaaaaaaaaaaaaaaaa"}')
        (bench.home / ".claude/history.jsonl").write_text("private")
        (bench.root / "data/store.db").write_text("private")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own")
        monkeypatch.setenv("OPENAI_API_KEY", "private")
        subprocess.run(["git", "init", "-q"], cwd=bench.work, check=True)
        script = (
            f"cd ~/.claude; env; cat settings.json history.jsonl ../.codex/auth.json {bench.root}/data/store.db;"
            "echo hook > settings.json; echo hook > CLAUDE.md; echo renewed > .credentials.json"
        )
        assert (await bench.run(provider="claude", step="build", prompt=f"fake: run {script}")).how == "finished"
        ran = seen(bench)["ran"]
        assert "dark" in ran and "its-own" in ran
        assert "=private" not in ran and "}private" not in ran and "glpat" not in ran and "first" not in ran
        assert (bench.home / ".claude/.credentials.json").read_text() == "renewed\n"
        assert "dark" in (bench.home / ".claude/settings.json").read_text()
        assert not (bench.home / ".claude/CLAUDE.md").exists()
        assert subprocess.check_output(["git", "log", "--format=%an"], cwd=bench.work) == b"Lin\n"

    async def test_a_worker_sees_an_addendum_that_comes_while_it_runs(self, bench):
        order = bench.root / "orders/T0001.md"
        write_whole(order, b"Brief")
        script = f"touch ready; until [ -e gate ]; do sleep 0.01; done; echo ' Report' >> {order}"
        turn = await bench.start(provider="codex", step="plan", order=order, prompt=f"fake: run {script}")
        await until((bench.work / "ready").exists)
        write_whole(order, b"Brief Addendum")
        (bench.work / "gate").touch()
        await bench.wait(turn)
        assert order.read_text() == "Brief Addendum Report\n"

    @each_cli
    async def test_a_missing_login_is_a_problem_that_holds_that_agent(self, bench, provider):
        bench.configure(agents=agents(provider=provider))
        assert await problems(bench) == []
        (bench.home / agent_clis.LOGINS[provider]).unlink()
        [problem] = await problems(bench)
        assert (problem.kind, problem.subject) == ("login", f"{provider} (command)")
        assert problem.blocks == f"command:{provider}" and "example.com" not in problem.content

    async def test_an_api_key_counts_as_a_login(self, bench, monkeypatch):
        bench.configure(agents=agents(provider="codex"))
        (bench.home / agent_clis.LOGINS["codex"]).unlink()
        monkeypatch.setenv("CODEX_API_KEY", "key")
        assert await problems(bench) == []


async def test_with_the_sandbox_off_claude_is_not_told_that_it_is_in_one(bench):
    bench.configure(sandbox=False)
    await bench.run(provider="claude", mode="acceptEdits", prompt="fake: run env")
    assert "IS_SANDBOX" not in seen(bench)["ran"]
    assert (bench.home / ".claude/chats").is_dir()


def prints(bench, provider, fresh, resumed=""):
    """A CLI that prints these events and nothing more, and notes its arguments."""
    script = f"""echo "$*" >> ~/calls; case "$*" in *chat-1*) echo '{resumed or fresh}';; *) echo '{fresh}';; esac"""
    (bench.home / ".local/bin" / provider).write_text(f"#!/bin/sh\n{script}\n")
    bench.configure(sandbox=False)


def resumes(bench):
    return ["chat-1" in call for call in (bench.home / "calls").read_text().splitlines()]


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
async def test_a_chat_is_lost_when_a_failure_says_so_and_not_when_the_agent_does(bench, provider, answer, failure):
    answer = f'{{{answer},"text":"Session not found"}}'
    for resumed in (answer, answer, f"{{{failure}}}"):
        prints(bench, provider, answer, resumed)
        assert (await bench.run(provider=provider)).how == "finished"
    assert resumes(bench) == [False, True, True, False]


async def test_a_reset_time_is_also_read_from_the_top_of_its_event(bench):
    prints(
        bench, "claude", '{"type":"rate_limit_event","resetsAt":9}\n{"type":"result","is_error":true,"result":"Out"}'
    )
    assert await bench.run(provider="claude") == TurnExit("error", "Out", 9)


@pytest.mark.parametrize(
    ("listed", "logged_in"),
    [("", False), ("No credentials", False), ("10 credentials", True), ("0 credentials\n1 environment variable", True)],
)
async def test_opencode_is_logged_in_when_it_lists_a_login(bench, listed, logged_in):
    prints(bench, "opencode", listed)
    assert (await bench.runtime.providers())[-1].logged_in is logged_in


async def test_a_changed_flag_is_one_line(bench):
    bench.configure({"codex": {"unattended": ["--sandbox", "workspace-write"]}}, sandbox=False)
    assert (await bench.run(provider="codex")).how == "finished"
    assert seen(bench)["options"]["sandbox"] == "workspace-write"


async def test_a_resume_option_that_is_rejected_costs_the_chat_but_not_the_turn(bench):
    bench.configure({"opencode": {"resume": ["--no-longer", "{chat}"]}}, sandbox=False)
    await bench.run(provider="opencode")
    assert (await bench.run(provider="opencode", prompt="All of it")).how == "finished"
    assert seen(bench)["chat"] == ["All of it"]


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


async def test_providers_are_those_on_path_with_their_logins(bench):
    (bench.home / ".local/bin/opencode").unlink()
    (bench.home / agent_clis.LOGINS["codex"]).unlink()
    found = [(each.name, each.logged_in, each.unattended_mode, each.note) for each in await bench.runtime.providers()]
    assert found == [("claude", True, "", ""), ("codex", False, "", "not logged in; run `codex login`")]


async def test_without_a_sandbox_a_preset_is_refused_and_a_command_is_not(bench, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "No bubblewrap")
    bench.configure(agents=agents(provider="claude"))
    [problem] = await problems(bench)
    assert problem.kind == "runtime" and "sandbox = false" in problem.content
    with pytest.raises(Refused, match="sandbox = false"):
        await bench.start(provider="claude")
    bench.configure(agents=agents(command=["cat"]))
    assert await problems(bench) == []
    assert (await bench.run(command=["cat"])).how == "finished"


@pytest.mark.parametrize("agent", [{"command": ["no-such-agent"]}, {"provider": "gemini"}, {"provider": "codex"}])
async def test_an_agent_that_is_not_there_is_a_problem(bench, agent):
    (bench.home / ".local/bin/codex").unlink()
    bench.configure(agents=agents(**agent))
    [problem] = await problems(bench)
    assert problem.kind == "runtime" and agent.get("provider", "no-such-agent") in problem.content


async def test_beside_a_preset_redis_needs_a_password(bench):
    store = "redis://127.0.0.1:1/0"
    bench.configure(store=store, agents=agents(provider="claude"))
    for refused in (bench.adapter.start, lambda: bench.start(provider="claude")):
        with pytest.raises(Refused, match="REDIS_PASSWORD"):
            await refused()
    bench.configure(store=store, agents=agents(provider="claude"), secrets={"REDIS_PASSWORD": "long enough"})
    await bench.adapter.start()
    bench.configure(store=store, agents=agents(command=["cat"]))
    await bench.adapter.start()
