"""The presets, against scripts that do what the real CLIs cannot be made to. tests/real_clis has the rest."""

import json
from unittest.mock import Mock

import pytest
from pydantic import ValidationError

from adapters.command.presets import Presets
from bot.model.agents import TurnExit, Usage
from bot.ports.errors import Refused
from bot.support import sandbox
from bot.support.files import write_whole
from bot.support.launcher.logins import LoginCopy
from tests.adapters.command_rig import Rig
from tests.fakes import agent_clis
from tests.fakes.host import until

needs_sandbox = pytest.mark.skipif(bool(sandbox.unavailable()), reason=str(sandbox.unavailable()))
GATE = "until [ -e gate ]; do sleep 0.01; done"


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    made = Rig(tmp_path)
    made.isolate(monkeypatch)
    agent_clis.install(made.home / ".local/bin")
    agent_clis.log_in(made.home)
    yield made
    await made.close()


def agents(**builder):
    return {"builder": {"runtime": "command", **builder}}


async def problems(rig):
    return [problem for probe in rig.adapter.probes() for problem in await probe.run()]


def installs(rig, provider, script):
    (rig.home / ".local/bin" / provider).write_text(f"#!/bin/sh\n{script}\n")


@needs_sandbox
class TestInTheSandbox:
    async def test_a_crash_is_told_without_what_the_agent_was_reading(self, rig):
        installs(rig, "claude", """echo '{"type":"user","text":"429 rate limit"}'; echo panic: no cheese >&2; exit 1""")
        assert await rig.run(provider="claude") == TurnExit("error", "panic: no cheese")

    async def test_a_signal_is_a_vanished_worker(self, rig):
        installs(rig, "codex", "kill -9 $$")
        ending = await rig.run(provider="codex")
        assert ending.how == "vanished" and "signal 9" in ending.error

    async def test_a_worker_sees_an_addendum_that_comes_while_it_runs(self, rig):
        order = rig.root / "orders/T0001.md"
        write_whole(order, b"Brief")
        installs(rig, "codex", f"touch ready; {GATE}; echo ' Report' >> {order}")
        turn = await rig.start(provider="codex", step="plan", order=order)
        await until((rig.work / "ready").exists)
        write_whole(order, b"Brief Addendum")
        (rig.work / "gate").touch()
        await rig.wait(turn)
        assert order.read_text() == "Brief Addendum Report\n"

    async def test_a_renewed_login_goes_both_ways_while_the_turn_runs(self, rig):
        login = rig.home / ".codex/auth.json"
        renew = """echo '{"token": "agents"}' > new; mv new auth.json"""
        installs(rig, "codex", f"cd ~/.codex; {renew}; until grep -q owners auth.json; do sleep 0.01; done")
        turn = await rig.start(provider="codex")
        await until(lambda: "agents" in login.read_text())
        write_whole(login, b'{"token": "owners"}')
        assert (await rig.wait(turn)).how == "finished"

    @pytest.mark.parametrize(
        "damage", ["rm auth.json", "echo '{' > auth.json", "rm auth.json; ln -s ~/other auth.json"]
    )
    async def test_a_damaged_copy_does_not_replace_the_login(self, rig, damage):
        (rig.home / "other").write_text('{"token": "other"}')
        installs(rig, "codex", f"cd ~/.codex; {damage}")
        await rig.run(provider="codex")
        installs(rig, "codex", "cat ~/.codex/auth.json; exit 1")
        assert (await rig.run(provider="codex")).how == "error"
        assert "first" in await rig.runtime.output(rig.turns[-1])
        assert "first" in (rig.home / ".codex/auth.json").read_text() and "other" in (rig.home / "other").read_text()

    async def test_a_cli_may_replace_its_settings_but_gets_the_owners_again_next_time(self, rig):
        (rig.home / ".codex/config.toml").write_text("owners")
        (rig.home / "other").write_text("other")
        installs(rig, "codex", "cd ~/.codex; grep -q owners config.toml && ln -s ~/other new && mv new config.toml")
        assert [(await rig.run(provider="codex")).how for _ in range(2)] == ["finished"] * 2
        assert (rig.home / "other").read_text() == "other"

    async def test_a_released_agent_leaves_its_output_but_no_copy_of_the_login(self, rig):
        installs(rig, "codex", "echo Bye")
        await rig.run(provider="codex")
        assert list(rig.root.glob("data/**/auth.json"))
        await rig.runtime.release(rig.turns[0])
        assert not list(rig.root.glob("data/**/auth.json")) and await rig.runtime.output(rig.turns[0]) == "Bye"

    async def test_a_logout_reaches_the_agents_next_turn(self, rig):
        installs(rig, "codex", "test -e ~/.codex/auth.json")
        assert (await rig.run(provider="codex")).how == "finished"
        (rig.home / ".codex/auth.json").unlink()
        assert (await rig.run(provider="codex")).how == "error"


async def test_with_the_sandbox_off_claude_is_not_told_that_it_is_in_one(rig):
    rig.configure(sandbox=False)
    installs(rig, "claude", 'test -z "$IS_SANDBOX"')
    assert (await rig.run(provider="claude")).how == "finished"


async def test_opencodes_plugin_joins_the_owners_settings(rig, monkeypatch):
    rig.configure(sandbox=False)
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"model": "mine", "plugin": ["mine"]}')
    installs(rig, "opencode", 'echo "$OPENCODE_CONFIG_CONTENT" > seen')
    await rig.run(provider="opencode")
    seen = json.loads((rig.work / "seen").read_text())
    assert (seen["model"], seen["plugin"][0], len(seen["plugin"])) == ("mine", "mine", 2)


def prints(rig, provider, fresh, resumed=""):
    """A CLI that prints these events and nothing more, and notes its arguments."""
    script = f"""echo "$*" >> ~/calls; case "$*" in *chat-1*) echo '{resumed or fresh}';; *) echo '{fresh}';; esac"""
    installs(rig, provider, script)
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


async def test_opencode_is_ended_after_its_quota_error_whatever_it_prints_next(rig):
    rig.configure(sandbox=False)
    events = '{"type":"reqbot.error","message":"Spent"}\n{"type":"reqbot.usage","input_tokens":3}'
    installs(rig, "opencode", f"echo '{events}'; sleep 600")
    assert await rig.run(provider="opencode") == TurnExit("error", "Spent", usage=Usage(3))


def test_a_login_that_cannot_be_replaced_is_renewed_in_place(tmp_path, monkeypatch):
    (real := tmp_path / "auth.json").write_text("[1]")
    login = LoginCopy(str(real), str(copy := tmp_path / "copy.json"))
    copy.write_text("[2]")
    monkeypatch.setattr("os.replace", Mock(side_effect=OSError("Device or resource busy")))
    login.sync()
    assert (real.read_text(), sorted(tmp_path.iterdir())) == ("[2]", [real, copy])


async def test_half_an_emoji_in_an_error_is_replaced(rig):
    prints(rig, "claude", r'{"type":"result","is_error":true,"result":"Cut \ud83d"}')
    assert await rig.run(provider="claude") == TurnExit("error", "Cut ?")


@pytest.mark.parametrize(
    ("settings", "logged_in"),
    [
        ("", False),
        ('model_provider = "openai"', False),
        ('model_provider = "relay"\n[model_providers.relay]\nrequires_openai_auth = true', False),
        ('model_provider = "ollama"', None),
        ('[model_providers.relay]\nexperimental_bearer_token = "key"', None),
    ],
)
async def test_codex_needs_no_login_for_a_model_provider_of_ones_own(rig, settings, logged_in):
    (rig.home / ".codex/config.toml").write_text(settings)
    assert (await rig.runtime.providers())[1].logged_in is True
    (rig.home / ".codex/auth.json").unlink()
    assert (await rig.runtime.providers())[1].logged_in is logged_in


async def test_an_older_claudes_usage_is_read_too(rig):
    prints(rig, "claude", '{"type":"result","total_cost_usd":0.5,"usage":{"input_tokens":7,"output_tokens":2}}')
    assert (await rig.run(provider="claude")).usage == Usage(7, 2, 0.5)


async def test_a_chat_whose_first_turn_failed_is_not_built_on_nor_is_another_clis(rig):
    prints(rig, "codex", '{"type":"thread.started","thread_id":"chat-1"}')
    prints(rig, "claude", '{"type":"result","session_id":"chat-1","is_error":true}')
    for provider in ("codex", "claude", "claude"):
        await rig.run(provider=provider)
    assert resumes(rig) == [False, False, False]


async def test_a_changed_flag_is_one_line(rig):
    installs(rig, "codex", 'echo "$*" > seen')
    rig.configure({"codex": {"unattended": ["--sandbox", "workspace-write"]}}, sandbox=False)
    await rig.run(provider="codex")
    assert (rig.work / "seen").read_text().endswith("--sandbox workspace-write -\n")


async def test_a_resume_option_that_is_rejected_costs_the_chat_but_not_the_turn(rig):
    event = '{"type":"text","sessionID":"chat-1"}'
    installs(rig, "opencode", f"""case "$*" in *--session*) exit 2;; esac; cat > seen; echo '{event}'""")
    rig.configure(sandbox=False)
    await rig.run(provider="opencode")
    assert (await rig.run(provider="opencode", prompt="All of it")).how == "finished"
    assert (rig.work / "seen").read_text() == "All of it"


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


async def test_a_login_check_that_gets_no_answer_neither_raises_nor_clears_a_problem(rig, monkeypatch):
    async def when_it(script, seconds=60):
        installs(rig, "codex", script)
        monkeypatch.setattr("adapters.command.presets._LOGIN_CHECK_SECONDS", seconds)
        return [problem.kind for problem in await problems(rig)]

    rig.configure(agents=agents(provider="codex"), sandbox=False)
    assert await when_it("sleep 60", 0.01) == []
    assert await when_it("echo Not logged in; exit 1") == ["login"]
    assert await when_it("sleep 60", 0.01) == ["login"]
    assert await when_it("echo Logged in") == []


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
