"""A user's own command under the launcher."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bot.model.agents import TurnExit
from bot.ports.errors import Refused
from bot.support import turns
from bot.support.launcher import processes
from tests.adapters.command_rig import Rig, alive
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
async def rig(tmp_path, monkeypatch):
    # A turn's end has to be noticed without the periodic look.
    monkeypatch.setattr(turns, "_RECHECK_SECONDS", 600 if sys.platform == "linux" else 0.1)
    made = Rig(tmp_path)
    made.isolate(monkeypatch)
    yield made
    await made.close()


def sh(script):
    return ["sh", "-c", script]


async def scattered(rig, seconds, *options):
    turn = await rig.start(command=[sys.executable, "-S", "-c", SCATTER, str(seconds), *options])
    output = rig.folder(turn) / "output"
    await until(lambda: output.exists() and "ready" in output.read_text())
    return turn, [int(pid) for pid in output.read_text().split()[:3]]


def launcher_of(rig, turn):
    return int((rig.folder(turn) / "pid").read_text().split()[0])


async def test_the_program_gets_the_contract_and_nothing_stale(rig, monkeypatch):
    monkeypatch.setenv("REQBOT_ORDER", "stale")
    prompt = "导出 $(date)\r\n" * 50_000
    command = sh('cat > prompt; echo "$REQBOT_STEP $REQBOT_AGENT ${REQBOT_ORDER-none} $REQBOT_RESULT" > seen')
    turn = await rig.start(command=command, prompt=prompt)
    assert await rig.wait(turn) == TurnExit("finished")
    assert (rig.work / "prompt").read_bytes() == prompt.encode()
    assert (rig.work / "seen").read_text() == f"clarify a-1 none {rig.result(turn)}\n"

    await rig.run(command=command, step="build", order=Path("/orders/T0001.md"))
    assert (rig.work / "seen").read_text().startswith("build a-1 /orders/T0001.md ")
    assert (rig.work / "prompt").read_text() == "Do it"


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
async def test_how_it_ended(rig, script, how, error):
    ending = await rig.run(command=sh(script))
    assert ending.how == how and error in ending.error


async def test_only_the_tail_of_a_flood_is_kept(rig):
    turn = await rig.start(command=sh("head -c 20000000 /dev/zero; echo the end; exit 1"))
    assert (await rig.wait(turn)).error.endswith("the end")
    assert len(await rig.runtime.output(turn)) <= 16 * 1024
    assert sum(file.stat().st_size for file in rig.folder(turn).iterdir()) < 1024**2


async def test_a_missing_program_is_refused_and_can_be_tried_again(rig):
    turn, briefing = rig.turn(command=["./agent"])
    with pytest.raises(Refused, match=r"\./agent is missing"):
        await rig.runtime.start(turn, briefing)
    await rig.runtime.stop(turn)
    (rig.work / "agent").write_text("#!/no/such/interpreter\n")
    (rig.work / "agent").chmod(0o755)
    await rig.runtime.start(turn, briefing)
    ending = await rig.wait(turn)
    assert ending.how == "error" and "cannot run" in ending.error


async def test_a_restarted_bot_finds_the_turn_and_starts_no_second_one(rig):
    turn, briefing = rig.turn(command=sh(f"echo >> runs; {GATE}; exit 3"))
    await asyncio.gather(*(rig.runtime.start(turn, briefing) for _ in range(4)))
    await rig.restart()
    await rig.runtime.start(turn, briefing)
    assert await rig.runtime.is_running(turn)
    waits = asyncio.gather(rig.wait(turn), rig.wait(turn))
    await until((rig.work / "runs").exists)
    (rig.work / "gate").touch()
    assert await waits == [TurnExit("error", "the program exited with status 3")] * 2
    await rig.runtime.start(turn, briefing)
    assert not await rig.runtime.is_running(turn)
    assert (rig.work / "runs").read_text() == "\n"


@pytest.mark.parametrize("moment", ["sock_sendall", "half", "sock_recv", "call_later"])
async def test_a_bot_killed_while_it_starts_a_turn_leaves_one_run(rig, moment):
    command = sh("cat >> runs")
    bot = f"""
import asyncio, os, pathlib
from tests.adapters.command_rig import Rig
async def main():
    def die(line=None, data=b"", *_):
        if {moment == "half"}:
            line.send(data[:200])
        os.kill(os.getpid(), 9)
    setattr(asyncio.get_running_loop(), {moment.replace("half", "sock_sendall")!r}, die)
    await Rig(pathlib.Path({str(rig.root)!r})).start(command={command!r})
asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", bot], cwd=Path(__file__).parents[2]).returncode == -9
    assert await rig.run(command=command) == TurnExit("finished")
    assert (rig.work / "runs").read_text() == "Do it"


async def test_stop_ends_children_wherever_they_went_and_no_other_turn(rig):
    other = await rig.start(command=sh(GATE))
    turn, pids = await scattered(rig, 120, *(["without the mark"] if sys.platform == "linux" else []))
    assert all(map(alive, pids))
    waiting = asyncio.create_task(rig.wait(turn))
    await rig.restart()
    await rig.runtime.stop(turn)
    assert not any(map(alive, pids))
    assert await waiting == TurnExit("cancelled")
    assert await rig.runtime.is_running(other)


async def test_stop_asks_first_and_then_kills(rig):
    turn = await rig.start(command=sh("trap 'touch asked' TERM; touch ready; while :; do sleep 1; done"))
    await until((rig.work / "ready").exists)
    await rig.runtime.stop(turn)
    assert (rig.work / "asked").exists() and not await rig.runtime.is_running(turn)


async def test_a_finished_turn_leaves_nothing_running_and_a_late_stop_changes_nothing(rig):
    turn, pids = await scattered(rig, 0)
    assert await rig.wait(turn) == TurnExit("finished")
    assert not any(map(alive, pids))
    await rig.runtime.stop(turn)
    assert await rig.wait(turn) == TurnExit("finished")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
async def test_a_turn_whose_launcher_is_ended_vanishes_with_its_program(rig, number):
    turn, pids = await scattered(rig, 120)
    waiting = asyncio.create_task(rig.wait(turn))
    await asyncio.sleep(0)
    os.kill(launcher_of(rig, turn), number)
    assert (await waiting).how == "vanished"
    assert not any(map(alive, pids))


async def test_after_a_reboot_another_process_with_the_launchers_id_is_left_alone(rig):
    turn, _ = rig.turn(command=["sh"])
    with subprocess.Popen(["sleep", "120"], start_new_session=True) as stranger:
        rig.folder(turn).mkdir(parents=True)
        (rig.folder(turn) / "pid").write_text(f"{stranger.pid} 1.0\n")
        assert not await rig.runtime.is_running(turn)
        await rig.runtime.stop(turn)
        assert (await rig.wait(turn)).how == "vanished"
        assert stranger.poll() is None
        stranger.kill()


async def test_a_waiting_launcher_that_died_costs_no_turn(rig):
    rig.configure(agents={"builder": {"runtime": "command", "command": ["sh"]}})
    await rig.adapter.start()
    [spare] = rig.runtime.launchers._children
    spare.kill()
    spare.wait()
    assert await rig.run(command=sh("exit 0")) == TurnExit("finished")


async def test_ps_finds_the_marked_processes_where_there_is_no_proc(rig):
    turn, pids = await scattered(rig, 120)
    listed = processes.listed_by_ps(f"REQBOT_TURN={rig.folder(turn)}".encode())
    assert {pid for pid, _, marked, _ in listed if marked} == set(pids)
