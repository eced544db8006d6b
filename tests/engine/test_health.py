import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import ValidationError

from bot.engine.health import SelfCheck, own_probes, run_probe
from bot.engine.reports import Reports
from bot.model.problem import ALL_TURNS, Problem
from bot.model.settings import Health
from bot.ports.plugin import Adapter, Probe
from bot.support import secrets
from tests.fakes.host import FakeHost, until

LOGIN = Problem("login", "claude (paseo)", "not logged in", "paseo:claude")


class Probed(Adapter):
    def __init__(self, *probes):
        super().__init__()
        self.all = list(probes)

    def probes(self):
        return self.all


@asynccontextmanager
async def checking(host):
    """Yields a function that lets the next round begin."""
    rounds, reports = asyncio.Semaphore(0), Reports(host)

    async def report(source, *problems):
        await reports.report(source, problems)
        host.problems[source] = list(problems)

    host.report = report
    task = asyncio.create_task(SelfCheck(host, reports, lambda seconds: rounds.acquire()).run())
    try:
        yield rounds.release
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def host_with(tmp_path, script, **more):
    return FakeHost(tmp_path, health={"checks": [{"name": "alm", "command": ["sh", "-c", script], **more}]})


async def test_a_failing_check_holds_all_turns_until_it_passes(tmp_path):
    (tmp_path / "trouble").write_text("token expired")
    host = host_with(tmp_path, f"! cat {tmp_path}/trouble")
    async with checking(host) as next_round:
        assert await until(lambda: host.problems.get("probe check alm")) == [
            Problem("check", "alm", "token expired", ALL_TURNS)
        ]
        (tmp_path / "trouble").unlink()
        next_round()
        await until(lambda: host.problems == {"probe check alm": [], "probe disk": []})


async def test_a_check_that_hangs_is_a_problem_with_what_it_printed(tmp_path):
    host = host_with(tmp_path, "echo connecting; sleep 60", timeout="500ms")
    [problem] = await run_probe(own_probes(host.settings)[0])
    assert problem.content == "connecting\nsh ran out of time"


async def test_long_output_keeps_its_end_and_no_part_of_a_secret(tmp_path):
    secrets.hide("hunter2-" * 60)
    host = host_with(tmp_path, f"seq 5000; echo denied {'hunter2-' * 60}; false")
    [problem] = await run_probe(own_probes(host.settings)[0])
    assert problem.content.endswith("5000\ndenied [secret]") and len(problem.content) <= 400


async def test_a_hanging_probe_delays_no_other_and_is_not_started_twice(tmp_path):
    host, calls = FakeHost(tmp_path), []

    async def hang():
        calls.append("slow")
        await asyncio.Event().wait()

    async def answer():
        calls.append("quick")
        return []

    host.adapters["x"] = Probed(Probe("slow", hang), Probe("quick", answer))
    async with checking(host) as next_round:
        for _ in range(3):
            await until(lambda: host.problems.pop("probe quick", None) == [])
            next_round()
    assert calls.count("slow") == 1 and calls.count("quick") >= 3
    assert await run_probe(Probe("slow", hang, "runtime", "paseo", "runtime:paseo", 0.01)) == [
        Problem("runtime", "paseo", "no answer within 0.01 s", "runtime:paseo")
    ]


async def test_a_probe_that_cannot_look_clears_nothing_even_after_a_restart(tmp_path):
    async def logged_out():
        return [LOGIN]

    async def broken():
        raise ConnectionError("refused")

    host = FakeHost(tmp_path)
    for run, expected in ((logged_out, [LOGIN]), (broken, [Problem("runtime", "paseo", "refused"), LOGIN])):
        host.adapters["x"], host.problems = Probed(Probe("paseo", run, "runtime")), {}
        async with checking(host):
            assert await until(lambda: host.problems.get("probe paseo")) == expected


async def test_a_check_taken_out_while_the_bot_was_down_clears(tmp_path):
    host = host_with(tmp_path, "false")
    async with checking(host):
        await until(lambda: host.problems.get("probe check alm"))
    host.settings = FakeHost(tmp_path).settings
    async with checking(host):
        await until(lambda: host.problems["probe check alm"] == [])


async def test_a_store_that_is_down_stops_no_probe(tmp_path):
    async def down(*arguments):
        raise ConnectionError("the store is down")

    host = host_with(tmp_path, "false")
    host.store.remember = down
    async with checking(host):
        assert await until(lambda: host.problems.get("probe check alm"))


async def test_a_disk_without_room_is_a_problem(tmp_path):
    settings = FakeHost(tmp_path / "not" / "made", health={"min_free_mb": 10**12}).settings
    [problem] = await run_probe(own_probes(settings)[-1])
    assert (problem.kind, problem.blocks) == ("disk", ALL_TURNS) and "MB free" in problem.content


async def test_the_heartbeat_follows_each_round_of_a_living_bot(tmp_path):
    statuses, lives = [200, 404], [True, False, True]

    async def monitor(request):
        return web.Response(status=statuses.pop(0))

    async with RawTestServer(monitor) as server:
        url = str(server.make_url("/ping/private"))
        host = FakeHost(tmp_path, secrets={"BEAT": url}, health={"heartbeat_url_env": "BEAT"})
        host.is_alive = lambda: lives.pop(0)
        async with checking(host) as next_round:
            await until(lambda: host.problems.get("probe heartbeat") == [])
            next_round()
            await until(lambda: len(lives) == 1)
            next_round()
            [problem] = await until(lambda: host.problems["probe heartbeat"])
    assert (problem.content, lives) == ("HTTP 404 from BEAT", [])


async def test_the_heartbeat_sends_no_password_from_netrc(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password hunter2\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    logins = []

    async def monitor(request):
        logins.append(request.headers.get("Authorization"))
        return web.Response()

    async with RawTestServer(monitor) as server:
        host = FakeHost(tmp_path, secrets={"BEAT": str(server.make_url("/"))}, health={"heartbeat_url_env": "BEAT"})
        async with checking(host):
            assert await until(lambda: logins) == [None]


def test_checks_need_names_of_their_own():
    with pytest.raises(ValidationError, match="same name"):
        Health(checks=[{"name": "alm", "command": ["true"]}] * 2)
