import asyncio
import os
import sys
import time

import pytest

from bot.support import programs
from tests.process.harness import is_alive, until

LEAVES_A_CHILD = ["sh", "-c", "sleep 600 & echo $! > child.part; mv child.part child; wait"]


async def test_it_gets_input_and_variables_and_only_the_tail_of_its_output_is_kept():
    command = ["sh", "-c", "cat; echo $WORD; echo oh >&2; exit 3"]
    done = await programs.run(command, deadline=60, stdin=b"x" * 200_000, env={"WORD": "end"}, keep=6)

    assert (done.status, done.stdout, done.stderr, done.cut) == (3, b"xxend\n", b"oh\n", True)


@pytest.mark.parametrize("command", [["/no/such/program"], ["echo", "a\0b"], [os.devnull]])
async def test_what_cannot_start_is_a_failure_that_names_the_program(command):
    done = await programs.run(command, deadline=60)

    assert not done.ok
    assert f"cannot run {command[0]}" in done.output


async def test_a_program_that_runs_out_of_time_says_so():
    assert (await programs.run(["sleep", "600"], deadline=0.01)).output == "sleep ran out of time"


async def test_its_children_end_with_it():
    done = await programs.run(["sh", "-c", "sleep 600 & echo $!"], deadline=60)

    assert done.ok
    await until(lambda: not is_alive(int(done.text)))


@pytest.mark.parametrize("turns_of_the_loop", range(1, 9))
async def test_a_cancel_at_any_point_of_its_start_ends_its_children_and_waits_for_none(tmp_path, turns_of_the_loop):
    running = asyncio.create_task(programs.run(LEAVES_A_CHILD, deadline=600, cwd=tmp_path, stdin=b"unread"))
    for _ in range(turns_of_the_loop):
        await asyncio.sleep(0)
    while not (tmp_path / "child").exists():
        time.sleep(0.005)  # the loop has to stand still meanwhile

    running.cancel()

    await until(running.done)
    assert running.cancelled()
    await until(lambda: not is_alive(int((tmp_path / "child").read_text())))


async def test_a_program_that_ends_with_the_bot_runs_like_any_other():
    command = ["sh", "-c", 'cat; sleep 0 & wait; echo "$0"; exit 3', "$(date) *"]
    done = await programs.run(command, deadline=60, ends_with_bot=True)
    assert (done.program, done.status, done.text) == ("sh", 3, "$(date) *\n")
    assert (await programs.run(["no-such-program"], deadline=60, ends_with_bot=True)).status == 127


async def test_it_ends_with_its_children_when_the_bot_is_killed(tmp_path):
    command = ["sh", "-c", "sleep 600 & echo $$ $! > part; mv part pids; wait"]
    call = f"programs.run({command!r}, deadline=600, cwd={str(tmp_path)!r}, ends_with_bot=True)"
    bot = await asyncio.create_subprocess_exec(
        sys.executable, "-c", f"import asyncio; from bot.support import programs; asyncio.run({call})"
    )
    await until((tmp_path / "pids").exists)
    bot.kill()
    await bot.wait()
    await until(lambda: not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split()))
