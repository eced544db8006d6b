"""The Paseo runtime against a fake daemon, with the features of old and of new versions."""

import asyncio
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from adapters.paseo import MANIFEST, client, connection, protocol, providers, runtime, turn_records
from adapters.paseo.adapter import PaseoAdapter
from adapters.paseo.protocol import Unreachable
from adapters.paseo.settings import PaseoSettings
from bot.model.agents import AgentRequest, TurnExit, Usage
from bot.model.effects import TurnRef
from bot.model.problem import Problem
from bot.model.settings import Agent
from bot.ports.agents import Briefing, QuotaWindow
from bot.ports.errors import NotYet, Refused
from bot.support.rendering import messages
from tests.fakes.host import FakeHost, until
from tests.fakes.paseo import AgentFailed, FakePaseo, Script, provider

CLAUDE = Agent(runtime="paseo", provider="claude")
CREATE, SEND, WAIT = "create_agent_request", "send_agent_message_request", "wait_for_finish_request"
SOON = round(time.time()) + 3600
NOTICE = "You've hit your limit · resets 3pm (UTC)"


class Rig:
    """A bot that can be killed and started again, and an agent that works until it is told how to end."""

    def __init__(self, paseo, folder):
        self.paseo, self.folder, self.asked, self.skew = paseo, folder, [], 0
        self.acts, self.adapter = asyncio.Queue(), None
        paseo.play = self._play

    async def _play(self, agent, text):
        act = await self.acts.get()
        agent.say(act) if isinstance(act, str) else await act(agent)

    async def boot(self, agents=(CLAUDE,), password="", **settings):
        if self.adapter:
            await self.adapter.close()
        self.host = FakeHost(
            self.folder,
            secrets={"PASEO_PASSWORD": password},
            sections={"paseo": PaseoSettings(url=self.paseo.url)},
            agents=dict(zip(("builder", "reviewer", "fallback"), agents, strict=False)),
            **settings,
        )
        self.host.now = lambda: time.time() + self.skew
        self.adapter = PaseoAdapter(self.host)
        self.runtime = self.adapter.runtime

    def turn(self, number=1, step="clarify", agent_id="talk"):
        return TurnRef(f"t{number}", "R1", step, CLAUDE.ref, agent_id, "builder", "box")

    async def start(self, number=1, step="clarify", agent_id="talk", **changes):
        result = self.folder / "result.json"
        briefing = Briefing(CLAUDE, "导出", self.folder, result, None, f"whole {number}", f"next {number}", [], [])
        await self.runtime.start(turn := self.turn(number, step, agent_id), replace(briefing, **changes))
        return turn

    async def wait(self, turn):
        async def asked(request):
            self.asked.append(request)

        async with asyncio.timeout(10):
            return await self.runtime.wait(turn, asked)

    async def watch(self, turn):
        """Begin to wait, and return once the daemon knows of it."""
        before = self.paseo.count(WAIT)
        waiting = asyncio.create_task(self.wait(turn))
        await until(lambda: self.paseo.count(WAIT) > before and any(each.subscribed for each in self.paseo.clients))
        return waiting

    async def run(self, act="Done.", number=1, **changes):
        self.acts.put_nowait(act)
        return await self.wait(await self.start(number, **changes))

    async def problems(self):
        [probe] = self.adapter.probes()
        return await probe.run()

    @property
    def agent(self):
        [only] = self.paseo.agents
        return only


@pytest.fixture(params=["old", "new"])
async def rig(request, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "RETRY_SECONDS", 0.005)
    monkeypatch.setattr(runtime, "RECONNECT_SECONDS", (0.01, 0.01))
    monkeypatch.setattr(providers, "LOADING_POLL_SECONDS", 0.001)
    async with FakePaseo(new=request.param == "new") as paseo:
        made = Rig(paseo, tmp_path)
        await made.boot()
        yield made
        await made.adapter.close()


def failing(text):
    async def act(agent):
        raise AgentFailed(text)

    return act


def asking(answers, **request):
    async def act(agent):
        answers.append(await agent.ask(**request))
        await asyncio.Event().wait()

    return act


async def killed(task):
    task.cancel()
    await asyncio.wait([task])


# Conversations and workers


async def test_a_conversation_is_one_agent_and_each_worker_another(rig):
    assert await rig.run("First.") == TurnExit("finished")
    await rig.boot()
    await rig.run("Second.", 2)
    await rig.run("Built.", 3, step="build", agent_id="worker")
    talk, worker = rig.paseo.agents
    assert (talk.heard, worker.heard) == (["whole 1", "next 2"], ["whole 3"])
    assert (talk.config["title"], talk.cwd, talk.env) == ("R1 导出", rig.folder, {"REQBOT_AGENT": "talk"})
    assert {"reqbot.requirement": "R1", "reqbot.step": "build"}.items() <= worker.labels.items()
    assert await rig.runtime.output(rig.turn(2)) == "Second."
    assert rig.paseo.connections == 2


async def test_a_title_of_emoji_is_cut_to_what_paseo_takes(rig):
    await rig.start(title="R1 \n" + "🎉" * 300)
    assert rig.agent.config["title"].startswith("R1 🎉🎉")


@pytest.mark.parametrize(
    ("name", "mode", "expected"),
    [
        ("claude", "", {"modeId": "bypassPermissions"}),
        ("codex", "", {"modeId": "full-access"}),
        ("opencode", "", {"featureValues": {"auto_accept": True}}),
        ("own", "", {"featureValues": {"auto_accept": True}}),
        ("own", "ask", {"modeId": "ask"}),
        ("work-claude", "", {"modeId": "bypassPermissions"}),
        ("pi", "", {}),
    ],
)
async def test_an_agent_runs_unattended_unless_it_is_given_a_mode(rig, name, mode, expected):
    rig.paseo.providers |= {"own": provider("ask", source="custom"), "pi": provider()}
    rig.paseo.providers["work-claude"] = provider("plan", "bypassPermissions", source="custom")
    rig.paseo.loading = 3
    await rig.start(agent=Agent(runtime="paseo", provider=name, mode=mode, model="small"))
    assert (
        rig.agent.config == {"provider": name, "cwd": str(rig.folder), "title": "R1 导出", "model": "small"} | expected
    )


async def test_an_agent_that_cannot_be_made_is_refused_in_paseos_words(rig):
    with pytest.raises(Refused, match="'copilot' is not available"):
        await rig.start(agent=Agent(runtime="paseo", provider="copilot"))
    with pytest.raises(Refused, match="needs a provider"):
        await rig.start(agent=Agent(runtime="paseo", command=["mine"]))
    assert await rig.run() == TurnExit("finished")


async def test_a_changed_model_gets_a_new_agent_and_the_whole_prompt(rig):
    await rig.run()
    await rig.run(number=2, agent=Agent(runtime="paseo", provider="claude", model="small"))
    await rig.runtime.release(rig.turn(2))
    assert [agent.heard for agent in rig.paseo.agents] == [["whole 1"], ["whole 2"]]
    assert all(agent.archived_at for agent in rig.paseo.agents)


async def test_a_chat_that_cannot_be_resumed_is_replaced(rig):
    await rig.run()
    rig.agent.resumable = False
    rig.agent.unload("closed")
    await rig.run(number=2)
    await rig.run(number=3)
    assert [agent.heard for agent in rig.paseo.agents] == [["whole 1"], ["whole 2", "next 3"]]


async def test_a_conversation_that_someone_archived_goes_on(rig):
    await rig.run()
    rig.agent.archive()
    assert await rig.run(number=2) == TurnExit("finished")
    assert rig.agent.heard == ["whole 1", "next 2"]


async def test_the_scripted_agent_writes_the_result_that_its_prompt_names(rig):
    rig.paseo.play = Script(review=[{"verdict": "revise"}])
    (result := rig.folder / "results" / "t1" / "result.json").parent.mkdir(parents=True)
    await rig.wait(await rig.start(step="review", prompt=f"Write to `{result}`."))
    assert '"verdict": "revise"' in result.read_text()


# Once, whatever is lost


async def test_starting_twice_makes_one_agent_and_one_turn(rig):
    await asyncio.gather(rig.start(), rig.start())
    await rig.boot()
    assert await rig.runtime.is_running(await rig.start())
    assert await rig.run() == TurnExit("finished")
    assert await rig.wait(await rig.start()) == TurnExit("finished")
    assert not await rig.runtime.is_running(rig.turn())
    assert rig.agent.heard == ["whole 1"]


@pytest.mark.parametrize("how", ["lost", "unanswered"])
@pytest.mark.parametrize("kind", ["fetch_agents_request", CREATE, "fetch_agent_timeline_request", WAIT, SEND])
async def test_a_start_that_broke_at_any_request_acts_once(rig, kind, how):
    rig.paseo.trap(kind, how)
    with pytest.raises(Unreachable):
        await rig.start()
    await rig.boot()
    rig.skew = turn_records.IN_FLIGHT_SECONDS
    assert await rig.run() == TurnExit("finished")
    assert rig.agent.heard == ["whole 1"]


@pytest.mark.parametrize("kind", [CREATE, SEND])
async def test_a_request_that_paseo_is_still_working_on_when_the_bot_returns_acts_once(rig, kind):
    reached, go = rig.paseo.trap(kind, "held")
    starting = asyncio.create_task(rig.start())
    await reached.wait()
    await killed(starting)
    await rig.boot()
    if kind == CREATE and not rig.paseo.new:
        with pytest.raises(NotYet):
            await rig.start()
    else:
        await rig.start()
    go.set()
    await until(lambda: rig.paseo.agents)
    assert await rig.run() == TurnExit("finished")
    assert rig.agent.heard == ["whole 1"]


async def test_a_send_in_doubt_is_not_repeated_after_paseo_restarted(rig):
    rig.paseo.trap(SEND, "unanswered")
    with pytest.raises(Unreachable):
        await rig.start()
    await rig.paseo.kill()
    await rig.paseo.start()
    rig.skew = turn_records.IN_FLIGHT_SECONDS
    assert (await rig.run()).how == "vanished"
    assert rig.agent.heard == ["whole 1"]


async def test_a_send_that_paseo_cannot_account_for_has_vanished(rig):
    await rig.run()
    rig.agent.receipts["t2"] = None
    assert (await rig.run(number=2)).how == ("vanished" if rig.paseo.new else "finished")


# People in Paseo's own app


async def test_a_turn_waits_while_a_person_is_talking_to_its_agent(rig):
    await rig.run()
    rig.agent.tell("from the app")
    turn = await rig.start(2)
    await rig.boot()
    waiting = await rig.watch(turn)
    assert await rig.runtime.is_running(turn)
    assert rig.agent.heard == ["whole 1", "from the app"]
    rig.agent.cancel()
    await until(lambda: "next 2" in rig.agent.heard)
    rig.acts.put_nowait("Ours.")
    assert await waiting == TurnExit("finished")
    assert await rig.runtime.output(turn) == "Ours."


async def test_stopping_a_waiting_turn_leaves_the_persons_own_alone(rig):
    await rig.run()
    rig.acts.put_nowait(asking([], title="theirs"))
    rig.agent.tell("from the app")
    await until(lambda: rig.agent.pending)
    waiting = await rig.watch(turn := await rig.start(2))
    await rig.runtime.stop(turn)
    await rig.runtime.stop(rig.turn(1))
    assert await waiting == TurnExit("cancelled")
    assert rig.agent.pending
    assert (rig.agent.heard, rig.asked) == (["whole 1", "from the app"], [])


async def test_an_agent_that_a_person_is_talking_to_is_archived_later(rig):
    await rig.run()
    rig.agent.tell("from the app")
    await rig.runtime.release(rig.turn())
    assert rig.agent.status == "running"
    rig.agent.cancel()
    await rig.runtime.release(rig.turn(9, agent_id="another"))
    assert rig.agent.archived_at
    rig.agent.archived_at = None
    await rig.runtime.release(rig.turn(9, agent_id="another"))
    assert not rig.agent.archived_at


@pytest.mark.parametrize("action", ["cancel", "archive"])
async def test_a_turn_that_a_person_ends_is_cancelled(rig, action):
    waiting = await rig.watch(await rig.start())
    getattr(rig.agent, action)()
    assert (await waiting).how == "cancelled"


async def test_a_turn_that_a_person_redirects_goes_on_to_its_end(rig):
    waiting = await rig.watch(await rig.start())
    rig.agent.tell("use the other table")
    rig.acts.put_nowait("Done.")
    assert await waiting == TurnExit("finished")


# Endings


async def test_stop_ends_a_worker_and_its_program_and_a_later_turn_resumes_it(rig):
    waiting = await rig.watch(turn := await rig.start(step="build"))
    rig.agent.add(type="tool_call", name="Bash", detail={"type": "shell", "command": "make"})
    rig.agent.say("Half an emoji: \ud83c")
    assert await rig.runtime.output(turn) == "[Bash] make\nHalf an emoji: ?"
    await rig.runtime.stop(turn)
    assert not rig.agent.loaded
    assert await waiting == TurnExit("cancelled")
    assert "[Bash] make" in await rig.runtime.output(turn)
    assert await rig.run(number=2, step="build") == TurnExit("finished")
    assert rig.agent.heard == ["whole 1", "next 2"]


async def test_a_stop_that_the_bots_death_cut_short_is_carried_through(rig):
    turn = await rig.start()
    rig.paseo.trap("cancel_agent_request", "lost")
    with pytest.raises(Unreachable):
        await rig.runtime.stop(turn)
    await rig.boot()
    assert await rig.wait(turn) == TurnExit("cancelled")
    assert rig.agent.status == "idle"


async def test_a_turn_that_never_started_needs_no_daemon(rig):
    await rig.runtime.stop(turn := rig.turn())
    await rig.runtime.answer(turn, "p", True, "")
    assert (await rig.runtime.is_running(turn), await rig.runtime.output(turn)) == (False, "")
    assert (await rig.wait(turn)).how == "vanished"
    assert rig.paseo.connections == 0


async def test_a_quota_notice_is_an_error_with_the_reset_of_the_spent_window(rig):
    rig.paseo.set_quota("claude", five_hour=(100, SOON), weekly=(93, SOON + 9999), weekly_opus=(100, SOON + 9999))
    assert await rig.run(NOTICE) == TurnExit("error", NOTICE, SOON)
    login = "Not logged in · Please run /login"
    assert await rig.run(login, 2) == TurnExit("error", login)


async def test_an_agents_own_words_about_limits_and_an_earlier_notice_are_no_error(rig):
    async def says_nothing(agent):
        pass

    assert (await rig.run("I added a banner for when the user's usage limit is reached.")).how == "finished"
    assert (await rig.run(NOTICE, 2)).how == "error"
    assert (await rig.run(says_nothing, 3)).how == "finished"


@pytest.mark.parametrize(("status", "how"), [("3", "error"), ("SIGKILL", "vanished")])
async def test_an_agent_whose_program_died_is_revived_for_the_next_turn(rig, status, how):
    text = f"ACP agent exited unexpectedly ({status})"
    assert await rig.run(failing(text)) == TurnExit(how, text)
    assert await rig.run(number=2) == TurnExit("finished")


async def test_endless_retries_on_a_spent_quota_end_the_turn(rig, monkeypatch):
    monkeypatch.setattr(runtime, "POLL_SECONDS", 0.005)
    waiting = await rig.watch(await rig.start())
    rig.agent.add(type="error", message="Provider retry (attempt 1): Provider is overloaded")
    looks = rig.paseo.count(WAIT)
    await until(lambda: rig.paseo.count(WAIT) > looks + 2)
    assert not waiting.done()
    rig.agent.add(type="error", message=(spent := "Provider retry (attempt 2): The usage limit has been reached"))
    assert await waiting == TurnExit("error", spent)
    assert rig.agent.status == "idle"


async def test_each_turn_reports_its_own_spending(rig):
    def spending(tokens, total):
        async def act(agent):
            agent.usage = {"inputTokens": tokens, "outputTokens": 5, "totalCostUsd": total}

        return act

    assert (await rig.run(spending(10, 0.5))).usage == Usage(10, 5, 0.5)
    assert (await rig.run(spending(20, 0.75), 2)).usage == Usage(20, 5, 0.25)
    assert (await rig.run(number=3)).usage is None


@pytest.mark.parametrize("end", ["kill", "shut_down"])
async def test_a_turn_lost_in_a_restart_of_paseo_has_vanished_and_its_chat_goes_on(rig, end):
    waiting = await rig.watch(await rig.start())
    rig.agent.say("Working on it.")
    await getattr(rig.paseo, end)()
    await rig.paseo.start()
    assert (await waiting).how == "vanished"
    assert await rig.run(number=2) == TurnExit("finished")
    assert rig.agent.heard == ["whole 1", "next 2"]


async def test_a_deleted_agent_has_vanished(rig):
    turn = await rig.start()
    rig.paseo.agents.pop().cancel()
    assert (await rig.wait(turn)).how == "vanished"


# Permissions and questions


@pytest.mark.parametrize(
    ("allow", "response"), [(True, {"behavior": "allow"}), (False, {"behavior": "deny", "message": "说了不行"})]
)
async def test_a_permission_is_asked_once_and_its_answer_passed_back_once(rig, allow, response):
    rig.acts.put_nowait(asking(answers := [], id="p1", title="Tidy", detail={"type": "shell", "command": "rm -r x"}))
    waiting = await rig.watch(turn := await rig.start())
    await until(lambda: rig.asked)
    await killed(waiting)
    await rig.boot()
    waiting = await rig.watch(turn)
    for _ in range(2):
        await rig.runtime.answer(turn, "p1", allow, "说了不行")
    await until(lambda: len(rig.asked) == 2)
    assert rig.asked == [AgentRequest("p1", "permission", "Tidy", "rm -r x"), None]
    assert answers == [response]
    assert rig.paseo.count(WAIT) < 15
    await killed(waiting)


async def test_an_answered_request_ends_its_ask_though_the_daemon_pushes_nothing(rig, monkeypatch):
    monkeypatch.setattr(client.Client, "_pushed", lambda *_: None)
    monkeypatch.setattr(runtime, "POLL_SECONDS", 600)
    rig.acts.put_nowait(asking([], id="p1", title="Tidy"))
    waiting = await rig.watch(turn := await rig.start())
    await until(lambda: rig.asked)
    await rig.runtime.answer(turn, "p1", True, "")
    await until(lambda: rig.asked[-1] is None)
    await killed(waiting)


async def test_a_question_shows_its_choices_and_gets_the_persons_words(rig):
    question = {
        "question": "Which?",
        "header": "Store",
        "options": [{"label": "A", "description": "a"}, {"label": "B"}],
    }
    rig.acts.put_nowait(asking(answers := [], id="q", kind="question", title="Which?", input={"questions": [question]}))
    waiting = await rig.watch(turn := await rig.start())
    assert await until(lambda: rig.asked) == [AgentRequest("q", "question", "Which?", "- A: a\n- B")]
    await rig.runtime.answer(turn, "q", True, "用 B")
    assert await until(lambda: answers) == [{"behavior": "allow", "updatedInput": {"answers": {"Store": "用 B"}}}]
    await killed(waiting)


async def test_a_request_that_was_answered_in_the_app_while_the_bot_was_down_is_withdrawn(rig):
    rig.acts.put_nowait(asking([], id="p1"))
    waiting = await rig.watch(turn := await rig.start())
    await until(lambda: rig.asked)
    await killed(waiting)
    rig.agent.resolve("p1", {"behavior": "allow"})
    await rig.boot()
    waiting = await rig.watch(turn)
    await until(lambda: rig.asked[-1] is None)
    await killed(waiting)


# The connection


async def test_a_wait_rides_out_a_lost_connection_and_still_sees_a_cancel(rig):
    waiting = await rig.watch(await rig.start())
    rig.paseo.drop_connections()
    await until(lambda: rig.paseo.connections == 2 and rig.paseo.clients and rig.paseo.clients[-1].subscribed)
    rig.agent.cancel()
    assert (await waiting).how == "cancelled"


async def test_while_paseo_stays_down_work_waits_and_only_the_probe_reports_it(rig):
    waiting = await rig.watch(await rig.start())
    await rig.paseo.kill()
    with pytest.raises(NotYet):
        await rig.start(2, agent_id="other")
    [outage] = await rig.problems()
    rig.paseo.http_status = 502
    await rig.paseo.start()
    assert await rig.problems() == [outage] and not waiting.done()
    rig.paseo.http_status = None
    assert (await waiting).how == "vanished" and await rig.problems() == []
    assert await rig.run(number=2, agent_id="other") == TurnExit("finished")


@pytest.mark.parametrize("end", ["restart", "stop while down", "release"])
async def test_what_an_agent_started_does_not_outlive_it(rig, end):
    turn = await rig.start(step="build")
    children = [subprocess.Popen(["sleep", "60"], env={"PASEO_AGENT_ID": id}) for id in (rig.agent.id, "another")]
    try:
        if end == "release":
            rig.acts.put_nowait("Done.")
            await rig.wait(turn)
            await rig.runtime.release(turn)
        elif end == "restart":
            await rig.paseo.kill()
            await rig.paseo.start()
            assert (await rig.wait(turn)).how == "vanished"
        else:
            await rig.paseo.kill()
            with pytest.raises(Unreachable):
                await rig.runtime.stop(turn)
        assert [child.poll() for child in children] == [-15, None]
    finally:
        for child in children:
            child.kill()
            child.wait()


async def test_all_agents_share_one_project_whose_name_people_may_change(rig):
    await rig.run()
    assert list(rig.paseo.projects.values()) == ["reqbot"]
    rig.paseo.projects = dict.fromkeys(rig.paseo.projects, "Robots")
    (worktree := rig.folder / "shop").mkdir()
    await rig.run(number=2, step="build", agent_id="worker", cwd=worktree)
    assert list(rig.paseo.projects.values()) == ["Robots"]


async def test_a_refusals_reason_is_sent_as_a_message_where_paseo_would_drop_it(rig):
    rig.acts.put_nowait(asking([], title="Drop the table"))
    waiting = await rig.watch(turn := await rig.start(agent=Agent(runtime="paseo", provider="opencode")))
    await until(lambda: rig.asked)
    for _ in range(2):
        await rig.runtime.answer(turn, rig.asked[0].id, False, "先备份")
    await until(lambda: rig.asked[-1] is None)
    assert len(rig.agent.heard) == 2 and "先备份" in rig.agent.heard[1] and not waiting.done()
    rig.acts.put_nowait("Done.")
    assert await waiting == TurnExit("finished")


async def test_a_logout_while_idle_is_seen_within_five_rounds(rig):
    await rig.boot([Agent(runtime="paseo", provider="opencode")])
    assert await rig.problems() == []
    rig.paseo.providers["opencode"] = provider(status="error", error="Authentication required")
    assert [problem.kind for _ in range(5) for problem in await rig.problems()] == ["login"]


async def test_the_socket_is_pinged_and_a_silent_one_is_replaced(rig, monkeypatch):
    monkeypatch.setattr(connection, "PING_EVERY", 0.005)
    monkeypatch.setattr(connection, "READ_TIMEOUT", 0.3)
    waiting = await rig.watch(await rig.start())
    await until(lambda: rig.paseo.pings > 2)
    rig.paseo.clients[0].deaf = True
    await until(lambda: rig.paseo.connections > 1)
    rig.acts.put_nowait("Done.")
    assert await waiting == TurnExit("finished")


async def test_nothing_connects_while_no_agent_uses_paseo(rig):
    await rig.boot([Agent(runtime="command", command=["mine"])])
    await rig.adapter.start()
    assert (rig.adapter.probes(), await rig.adapter.examine(), rig.paseo.connections) == ([], [], 0)


def test_the_adapter_loads_without_its_http_library():
    code = f"import sys, {MANIFEST.factory.partition(':')[0]}; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_address_is_checked():
    assert PaseoSettings(url="ws://127.0.0.1:7000").url == "ws://127.0.0.1:7000/ws"
    for url, words in [("127.0.0.1:7000", "WebSocket address"), ("ws://me:pw@127.0.0.1/ws", "PASEO_PASSWORD")]:
        with pytest.raises(ValueError, match=words):
            PaseoSettings(url=url)


# Health


async def test_each_way_of_being_unreachable_has_its_cure(rig):
    async def found():
        [problem] = await rig.problems()
        assert (problem.kind, problem.subject, problem.blocks) == ("runtime", "paseo", "runtime:paseo")
        assert "hunter" not in problem.content
        return problem.content, rig.host.text(problem.cure, subject=problem.subject, machine="box")

    rig.paseo.password = "hunter-two"
    for password, cause in [("", "Password required"), ("hunter-one", "Incorrect password")]:
        await rig.boot(password=password)
        content, cure = await found()
        assert cause in content and "PASEO_PASSWORD" in cure
    await rig.boot(password="hunter-two")
    assert await rig.problems() == []
    await rig.paseo.kill()
    content, cure = await found()
    assert "Paseo" in content and "启动 Paseo" in cure
    rig.paseo.http_status = 403
    await rig.paseo.start()
    content, cure = await found()
    assert "403" in content and "PASEO_HOSTNAMES" in cure


async def test_a_password_with_spaces_works_where_paseo_can_take_it(rig):
    rig.paseo.password = "two words="
    await rig.boot(password="two words=")
    assert ["spaces" in problem.content for problem in await rig.problems()] == ([] if rig.paseo.new else [True])


def test_every_language_has_every_cure():
    keys = [{key for key in messages(each) if key.startswith("paseo.")} for each in ("zh-CN", "zh-TW", "en")]
    assert keys[0] == keys[1] == keys[2] != set()


async def test_a_logout_holds_the_agent_through_an_outage_until_it_is_mended(rig):
    rig.paseo.diagnostics["claude"] = 'Auth: {\n  "loggedIn": false\n}'
    login = Problem("login", "claude (paseo)", "claude is not logged in", "paseo:claude", cure="paseo.cure.login")
    assert await rig.problems() == [login]
    await rig.paseo.kill()
    assert (await rig.problems())[1:] == [login]
    rig.paseo.diagnostics["claude"] = 'Auth: {"loggedIn": true}'
    await rig.paseo.start()
    assert await rig.problems() == []


async def test_a_logout_stands_while_paseo_cannot_check_it(rig):
    async def refuse(client, request, reply):
        reply("rpc_error", error="claude auth status timed out", code="handler_error")

    rig.paseo.diagnostics["claude"] = 'Auth: {"loggedIn": false}'
    [login] = await rig.problems()
    rig.paseo._provider_diagnostic = refuse
    assert await rig.problems() == [login]


@pytest.mark.parametrize("rig", ["new"], indirect=True)
async def test_a_rejected_token_stands_through_a_fault_of_the_vendors(rig):
    await rig.boot([Agent(runtime="paseo", provider="codex")])
    rig.paseo.accounts = [("codex", {"status": "unavailable", "problem": {"kind": "rejected"}})]
    [login] = await rig.problems()
    rig.paseo.accounts = [("codex", {"status": "error"})]
    assert await rig.problems() == [login]
    rig.paseo.accounts = []
    assert await rig.problems() == []


async def test_a_provider_that_is_missing_or_will_not_start_is_looked_at_again(rig):
    rig.paseo.providers["own"] = provider(status="error", source="custom", error="Authentication required")
    await rig.boot([Agent(runtime="paseo", provider=name) for name in ("own", "copilot", "typo")])
    kinds = [(problem.kind, problem.blocks) for problem in await rig.problems()]
    assert kinds == [("login", "paseo:own"), ("runtime", "paseo:copilot"), ("runtime", "paseo:typo")]
    rig.paseo.providers |= {"own": provider(source="custom"), "copilot": provider()}
    assert [problem.subject for problem in await rig.problems()] == ["typo (paseo)"]


async def test_a_spent_quota_holds_the_agent_until_its_reset_and_the_margin(rig):
    rig.paseo.set_quota("claude", five_hour=(100, SOON + 0.2), weekly=(90, SOON + 9999))
    spent = Problem(
        "quota", "claude (paseo)", "The five-hour quota is spent", "paseo:claude", SOON + 300, resets_at=SOON
    )
    assert await rig.problems() == [spent]
    rig.paseo.accounts = [("claude", {"status": "error"})]
    assert await rig.problems() == [spent]
    rig.skew = SOON + 301 - time.time()
    assert [problem.kind for problem in await rig.problems()] == ["quota_low"]


@pytest.mark.parametrize(("limit", "used", "told"), [(90, 84, False), (90, 85, True), (70, 69, False), (70, 70, True)])
async def test_a_nearly_spent_quota_is_told_from_the_lower_of_two_limits(rig, limit, used, told):
    await rig.boot(recovery={"quota_limit": limit})
    rig.paseo.set_quota("claude", five_hour=(3, None), weekly=(used, SOON), weekly_opus=(100, SOON))
    found = [(each.kind, each.blocks, each.used, each.until) for each in await rig.problems()]
    assert found == [("quota_low", "paseo:claude", used / 100, SOON)] * told


@pytest.mark.parametrize("rig", ["new"], indirect=True)
async def test_only_a_login_that_is_surely_unusable_holds_work(rig):
    await rig.boot([Agent(runtime="paseo", provider="codex")])
    rig.paseo.accounts = [("codex", {"status": "unavailable", "problem": {"kind": "expired"}})]
    assert await rig.problems() == []
    rig.paseo.accounts = [("codex", {"status": "unavailable", "problem": {"kind": "rejected"}})]
    assert [problem.kind for problem in await rig.problems()] == ["login"]
    for used in (100, 10):
        rig.paseo.accounts.append(("codex", {"status": "available", "windows": [{"id": "session", "usedPct": used}]}))
    assert await rig.problems() == []


async def test_a_provider_that_lacks_its_usual_unattended_mode_has_none(rig):
    rig.paseo.providers = {"claude": provider("default", "plan") | {"models": None}}
    [found] = await rig.runtime.providers()
    assert (found.unattended_mode, found.models) == (None, [])


async def test_providers_are_listed_though_the_daemon_will_not_look_again(rig):
    async def refuse(client, request, reply):
        reply("rpc_error", error="Unknown request", code="unknown_schema")

    rig.paseo._refresh_providers_snapshot = refuse
    assert [each.name for each in await rig.runtime.providers()] == ["claude", "codex", "opencode"]


def test_entries_without_numbers_are_counted_back_from_the_end():
    entries = [{"item": {"type": "assistant_message", "text": text}} for text in ("old", "new")]
    timeline = protocol.parse(
        {"epoch": "e", "entries": entries, "endCursor": {"epoch": "e", "seq": 7}}, protocol.Timeline
    )
    assert [item.text for item in timeline.since(protocol.Cursor("e", 6))] == ["new"]


async def test_providers_lists_what_is_installed_once_it_has_loaded(rig):
    rig.paseo.loading = 3
    rig.paseo.providers["pi"] = provider()
    rig.paseo.diagnostics["opencode"] = "Auth:\n  2 credentials"
    rig.paseo.set_quota("codex", session=(12, SOON))
    found = {each.name: each for each in await rig.runtime.providers()}
    assert {name: (each.logged_in, each.unattended_mode) for name, each in found.items()} == {
        "claude": (True, "bypassPermissions"),
        "codex": (True, "full-access"),
        "opencode": (True, ""),
        "pi": (None, None),
    }
    assert (found["codex"].models, found["codex"].windows) == (["large", "small"], [QuotaWindow("session", 0.12, SOON)])
    assert "lin" not in repr(found)
    assert not rig.paseo.agents


async def test_doctor_finds_a_wrong_mode_an_unlisted_model_and_an_open_door(rig):
    await rig.boot(
        [
            Agent(runtime="paseo", provider="claude", mode="yolo"),
            Agent(runtime="paseo", provider="codex", model="larg"),
            Agent(runtime="paseo", provider="opencode"),
        ]
    )
    mode, model, fit, door = await rig.adapter.examine()
    assert not mode.ok and "bypassPermissions" in mode.cure
    assert model.warning and "large" in model.cure
    assert fit.ok and not fit.warning
    assert door.warning and "PASEO_PASSWORD" in door.cure
