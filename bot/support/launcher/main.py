"""Reads one job from the socket on standard input, claims its turn, and runs it to the end."""

from __future__ import annotations

import marshal
import os
import select
import signal
import time

from bot.support.launcher import ALIVE, CANCELLED, PID, PROMPT, STATUS, marker_of, processes
from bot.support.launcher.logins import SYNC_SECONDS, LoginCopy
from bot.support.launcher.output import OutputLog, write_atomically

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bot.support.turns import Attempt, Job

_ORPHAN_GRACE_SECONDS = 0.5
_EXIT_SECONDS = 2
"""How long a program that is about to exit gets to do so by itself."""
_NOT_STARTED = 127
_DRAIN_READS = 32


def main() -> None:
    processes.adopt_orphans()
    with open(0, "rb", closefd=False) as bot:
        try:
            job: Job = marshal.loads(bot.read())
        except (EOFError, ValueError):
            return  # The bot ended before it had handed over a whole job.
    folder, signals = job["folder"], _signal_pipe()
    alive = os.open(f"{folder}/{ALIVE}", os.O_RDWR)
    if not _claim(folder):
        return
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Hanging up tells the bot that the turn has started.
    status, logins = -int(signal.SIGTERM), [LoginCopy(real, copy) for real, copy in job["logins"]]
    for attempt in job["attempts"]:
        if os.path.exists(f"{folder}/{CANCELLED}"):
            break
        log = OutputLog(job, attempt)
        status = _run(job, attempt, log, signals, logins)
        not_resumed = log.chat_is_lost or (status >= 0 and not log.printed_event)
        if not not_resumed or os.path.exists(job["result"]):
            break
    for login in logins:
        login.sync()
    write_atomically(f"{folder}/{STATUS}", b"%d\n" % status)
    os.write(alive, b".")  # macOS does not report that a named pipe was closed.
    os._exit(0)


def _signal_pipe() -> int:
    """A pipe that gets each signal's number, so that one `select` can wait for both output and signals."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return reading


def _claim(folder: str) -> bool:
    """Only one launcher may run a turn, and a bot that was killed while starting it may have left a second one."""
    own = f"{folder}/{PID}.{os.getpid()}"
    with open(own, "w") as file:
        file.write(f"{os.getpid()} {time.time()}\n")
    try:
        os.link(own, f"{folder}/{PID}")
    except FileExistsError:
        return False
    finally:
        os.unlink(own)
    return True


def _run(job: Job, attempt: Attempt, log: OutputLog, signals: int, logins: list[LoginCopy]) -> int:
    try:
        pid, streams = _spawn(job, attempt)
    except (OSError, ValueError) as error:
        log.add(0, os.fsencode(f"cannot run {attempt['arguments'][0]}: {error}\n"))
        return _NOT_STARTED
    status, stopped, deadline = None, False, None
    while status is None and not log.chat_is_lost and (deadline is None or time.monotonic() < deadline):
        ready = select.select([signals, *streams], [], [], SYNC_SECONDS if logins or deadline else None)[0]
        _log_output(ready, streams, log)
        for login in logins:
            login.sync()
        if signals in ready:
            if signal.SIGTERM in os.read(signals, 4096) and not stopped:
                stopped, deadline = True, time.monotonic() + _interrupt(job)
            status = _reap().get(pid)
        if not stopped:
            deadline = (deadline or time.monotonic() + _EXIT_SECONDS) if _is_over(job, log) else None
    if _may_have_orphans():
        grace = processes.STOP_GRACE_SECONDS if status is None else _ORPHAN_GRACE_SECONDS
        processes.terminate(marker_of(job["folder"]), grace, os.getpid())
    for _ in range(_DRAIN_READS):
        _log_output(select.select(streams, [], [], 0)[0], streams, log)
    if stopped or (status is None and log.chat_is_lost):
        return -int(signal.SIGTERM)
    if status is None:
        return 0  # The launcher ended it after its last event, and the events say how it went.
    return 128 - status if job["wrapped"] and 128 < status < 128 + signal.NSIG else status


def _is_over(job: Job, log: OutputLog) -> bool:
    """A CLI may stay after its last event, for a server that it left in the background or to wait for its quota."""
    return log.has_failed or (log.is_done and os.path.exists(job["result"]))


def _interrupt(job: Job) -> float:
    """Returns how long the program may take to report what it has used."""
    if not job["interrupt"]:
        return 0
    processes.interrupt(marker_of(job["folder"]), os.getpid())
    return _EXIT_SECONDS


def _spawn(job: Job, attempt: Attempt) -> tuple[int, list[int]]:
    write_atomically(prompt := f"{job['folder']}/{PROMPT}", attempt["prompt"])
    os.chdir(job["cwd"])
    pipes = [os.pipe(), os.pipe()]
    pid = os.posix_spawn(
        attempt["arguments"][0],
        attempt["arguments"],
        job["environment"],
        file_actions=[
            (os.POSIX_SPAWN_OPEN, 0, prompt, os.O_RDONLY, 0),
            *((os.POSIX_SPAWN_DUP2, writing, number) for number, (_, writing) in enumerate(pipes, 1)),
        ],
        setpgroup=0,  # A script that signals its own group must not hit the launcher.
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these, and a child would inherit that.
    )
    for _, writing in pipes:
        os.close(writing)
    return pid, [reading for reading, _ in pipes]


def _log_output(ready: list[int], streams: list[int], log: OutputLog) -> None:
    for stream in [each for each in streams if each in ready]:
        log.add(stream, data := os.read(stream, 65536))
        if not data:
            streams.remove(stream)
            os.close(stream)


def _reap() -> dict[int, int]:
    """The statuses of the children that have ended, adopted ones among them."""
    ended = {}
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        pass
    return ended


def _may_have_orphans() -> bool:
    """On Linux every orphan comes to the launcher, so without a child there is no need to list all processes."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return os.uname().sysname != "Linux"
    return True
