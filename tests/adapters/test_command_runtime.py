"""A user's own command under the launcher."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from adapters.command import turn_folder
from adapters.command.launcher import processes
from bot.model.agents import TurnExit
from bot.ports.errors import Refused
from tests.adapters.command_bench import Bench, alive
from tests.fakes.host import until

GATE = "until [ -e gate ]; do sleep 0.01; done"
# It leaves a daemon in a session of its own, and a child in another process group.
SCATTER = """
import os, subprocess, sys, time
def sleeper(**options):
    return subprocess.Popen(["sleep", "120"], **options).pid
if not (child := os.fork()):
    print(sleeper(start_new_session=True, env={"PATH": os.environ["PATH"]} if sys.argv[2:] else None), flush=True)
    os._exit(0)
os.waitpid(child, 0)
print(sleeper(process_group=0), os.getpid(), "ready", flush=True)
time.sleep(int(sys.argv[1]))
"""


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    # A turn's end has to be noticed without the periodic look.
    monkeypatch.setattr(turn_folder, "_RECHECK_SECONDS", 600 if sys.platform == "linux" else 0.1)
    made = Bench(tmp_path)
    made.isolate(monkeypatch)
    yield made
    await made.close()


def sh(script):
    return ["sh", "-c", script]


async def scattered(bench, seconds, *options):
    turn = await bench.start(command=[sys.executable, "-S", "-c", SCATTER, str(seconds), *options])
    output = bench.folder(turn) / "output"
    await until(lambda: output.exists() and "ready" in output.read_text())
    return turn, [int(pid) for pid in output.read_text().split()[:3]]


def launcher_of(bench, turn):
    return int((bench.folder(turn) / "pid").read_text().split()[0])


async def test_the_program_gets_the_contract_and_nothing_stale(bench, monkeypatch):
    monkeypatch.setenv("REQBOT_ORDER", "stale")
    prompt = "导出 $(date)\r\n" * 50_000
    command = sh('cat > prompt; echo "$REQBOT_STEP $REQBOT_AGENT ${REQBOT_ORDER-none} $REQBOT_RESULT" > seen')
    turn = await bench.start(command=command, prompt=prompt)
    assert await bench.wait(turn) == TurnExit("finished")
    assert (bench.work / "prompt").read_bytes() == prompt.encode()
    assert (bench.work / "seen").read_text() == f"clarify a-1 none {bench.result(turn)}\n"

    await bench.run(command=command, step="build", order=Path("/orders/T0001.md"))
    assert (bench.work / "seen").read_text().startswith("build a-1 /orders/T0001.md ")
    assert (bench.work / "prompt").read_text() == "Do it"


@pytest.mark.parametrize(
    ("script", "how", "error"),
    [
        ("echo 额度已用完 >&2; exit 1", "error", "额度已用完"),
        ("exit 137", "error", "status 137"),
        ("printf 'bad \\377 byte'; exit 2", "error", "bad \ufffd byte"),
        ("echo glpat-aaaaaaaaaaaaaaaaaaaa; exit 1", "error", "[secret]"),
        ("kill -9 $$", "vanished", "signal 9"),
        ("kill 0", "vanished", "signal 15"),
        ("kill -PIPE $$", "vanished", "signal 13"),
    ],
)
async def test_how_it_ended(bench, script, how, error):
    ending = await bench.run(command=sh(script))
    assert ending.how == how and error in ending.error


async def test_only_the_tail_of_a_flood_is_kept(bench):
    turn = await bench.start(command=sh("head -c 20000000 /dev/zero; echo the end; exit 1"))
    assert (await bench.wait(turn)).error.endswith("the end")
    assert len(await bench.runtime.output(turn)) <= 16 * 1024
    assert sum(file.stat().st_size for file in bench.folder(turn).iterdir()) < 1024**2


async def test_a_missing_program_is_refused_and_can_be_tried_again(bench):
    turn, briefing = bench.turn(command=["./agent"])
    with pytest.raises(Refused, match=r"\./agent is missing"):
        await bench.runtime.start(turn, briefing)
    await bench.runtime.stop(turn)
    (bench.work / "agent").write_text("#!/no/such/interpreter\n")
    (bench.work / "agent").chmod(0o755)
    await bench.runtime.start(turn, briefing)
    ending = await bench.wait(turn)
    assert ending.how == "error" and "cannot run" in ending.error


async def test_a_restarted_bot_finds_the_turn_and_starts_no_second_one(bench):
    turn, briefing = bench.turn(command=sh(f"echo >> runs; {GATE}; exit 3"))
    await asyncio.gather(*(bench.runtime.start(turn, briefing) for _ in range(4)))
    await bench.restart()
    await bench.runtime.start(turn, briefing)
    assert await bench.runtime.is_running(turn)
    waits = asyncio.gather(bench.wait(turn), bench.wait(turn))
    await until((bench.work / "runs").exists)
    (bench.work / "gate").touch()
    assert await waits == [TurnExit("error", "the program exited with status 3")] * 2
    await bench.runtime.start(turn, briefing)
    assert not await bench.runtime.is_running(turn)
    assert (bench.work / "runs").read_text() == "\n"


@pytest.mark.parametrize("moment", ["sock_sendall", "half", "sock_recv", "call_later"])
async def test_a_bot_killed_while_it_starts_a_turn_leaves_one_run(bench, moment):
    command = sh("cat >> runs")
    bot = f"""
import asyncio, os, pathlib
from tests.adapters.command_bench import Bench
async def main():
    def die(line=None, data=b"", *_):
        if {moment == "half"}:
            line.send(data[:200])
        os.kill(os.getpid(), 9)
    setattr(asyncio.get_running_loop(), {moment.replace("half", "sock_sendall")!r}, die)
    await Bench(pathlib.Path({str(bench.root)!r})).start(command={command!r})
asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", bot], cwd=Path(__file__).parents[2]).returncode == -9
    assert await bench.run(command=command) == TurnExit("finished")
    assert (bench.work / "runs").read_text() == "Do it"


async def test_stop_ends_children_wherever_they_went_and_no_other_turn(bench):
    other = await bench.start(command=sh(GATE))
    turn, pids = await scattered(bench, 120, *(["without the mark"] if sys.platform == "linux" else []))
    assert all(map(alive, pids))
    waiting = asyncio.create_task(bench.wait(turn))
    await bench.restart()
    await bench.runtime.stop(turn)
    assert not any(map(alive, pids))
    assert await waiting == TurnExit("cancelled")
    assert await bench.runtime.is_running(other)


async def test_stop_asks_first_and_then_kills(bench):
    turn = await bench.start(command=sh("trap 'touch asked' TERM; touch ready; while :; do sleep 1; done"))
    await until((bench.work / "ready").exists)
    await bench.runtime.stop(turn)
    assert (bench.work / "asked").exists() and not await bench.runtime.is_running(turn)


async def test_a_finished_turn_leaves_nothing_running_and_a_late_stop_changes_nothing(bench):
    turn, pids = await scattered(bench, 0)
    assert await bench.wait(turn) == TurnExit("finished")
    assert not any(map(alive, pids))
    await bench.runtime.stop(turn)
    assert await bench.wait(turn) == TurnExit("finished")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
async def test_a_turn_whose_launcher_is_ended_vanishes_with_its_program(bench, number):
    turn, pids = await scattered(bench, 120)
    waiting = asyncio.create_task(bench.wait(turn))
    await asyncio.sleep(0)
    os.kill(launcher_of(bench, turn), number)
    assert (await waiting).how == "vanished"
    assert not any(map(alive, pids))


async def test_after_a_reboot_another_process_with_the_launchers_id_is_left_alone(bench):
    turn, _ = bench.turn(command=["sh"])
    with subprocess.Popen(["sleep", "120"], start_new_session=True) as stranger:
        bench.folder(turn).mkdir(parents=True)
        (bench.folder(turn) / "pid").write_text(f"{stranger.pid} 1.0\n")
        assert not await bench.runtime.is_running(turn)
        await bench.runtime.stop(turn)
        assert (await bench.wait(turn)).how == "vanished"
        assert stranger.poll() is None
        stranger.kill()


async def test_a_waiting_launcher_that_died_costs_no_turn(bench):
    bench.configure(agents={"builder": {"runtime": "command", "command": ["sh"]}})
    await bench.adapter.start()
    [spare] = bench.adapter._launchers._children
    spare.kill()
    spare.wait()
    assert await bench.run(command=sh("exit 0")) == TurnExit("finished")


async def test_ps_finds_the_marked_processes_where_there_is_no_proc(bench):
    turn, pids = await scattered(bench, 120)
    listed = processes.listed_by_ps(f"REQBOT_TURN={bench.folder(turn)}".encode())
    assert {pid for pid, _, marked, _ in listed if marked} == set(pids)
