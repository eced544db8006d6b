"""Finds and ends the processes of a turn, also those that left its process group or lost their parent.

They are known by their `mark`: an entry of the environment, NAME=VALUE, that children inherit.
"""

import os
import signal
import sys
import time

Process = tuple[int, int, bool, bool]
"""Its id, its parent's, whether it has the mark, and whether it is bubblewrap."""

_KILL_SECONDS = 5
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def interrupt(mark: str, ancestor: int) -> None:
    """Like Ctrl-C in a terminal."""
    _signal_all(
        signal.SIGINT, [pid for pid, *_, is_sandbox in _turn_processes(mark, ancestor, set()) if not is_sandbox]
    )


def terminate(mark: str, grace: float, ancestor: int | None = None) -> None:
    """Ask the turn's processes to end, and kill them after `grace` seconds. `ancestor`'s descendants count too."""
    started, asked, pause = time.monotonic(), False, 0.001
    known: set[int] = set()
    while found := _turn_processes(mark, ancestor, known):
        known = {pid for pid, *_ in found}
        waited = time.monotonic() - started
        if waited > grace + _KILL_SECONDS:
            return
        if waited >= grace:
            _signal_all(signal.SIGKILL, list(known))
        elif not asked:
            # bubblewrap would answer by killing all inside it, and git would leave its locks behind.
            asked = _signal_all(signal.SIGTERM, [pid for pid, _, _, is_sandbox in found if not is_sandbox])
        time.sleep(pause)
        pause = min(pause * 2, 0.05)


def _turn_processes(mark: str, ancestor: int | None, known: set[int]) -> list[Process]:
    listing = listed_by_proc if sys.platform == "linux" else listed_by_ps
    processes = listing(os.fsencode(mark))
    pids = {pid for pid, parent, marked, _ in processes if marked or parent == ancestor or pid in known}
    while children := {pid for pid, parent, *_ in processes if parent in pids} - pids:
        pids |= children
    return [process for process in processes if process[0] in pids]


def listed_by_proc(mark: bytes) -> list[Process]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        name, _, rest = _read(f"/proc/{pid}/stat").rpartition(b")")
        if (fields := rest.split(maxsplit=2)) and fields[0] != b"Z":
            marked = mark in _read(f"/proc/{pid}/environ").split(b"\0")
            found.append((int(pid), int(fields[1]), marked, name.endswith(b"(bwrap")))
    return found


def listed_by_ps(mark: bytes) -> list[Process]:
    import subprocess

    lines = subprocess.run(["/bin/ps", "axeww", "-o", "pid=,ppid=,stat=,command="], capture_output=True, timeout=10)
    rows = [line.split(maxsplit=3) for line in lines.stdout.splitlines()]
    return [
        (int(row[0]), int(row[1]), b" %b " % mark in row[3] + b" ", False)
        for row in rows
        if len(row) == 4 and row[0].isdigit() and not row[2].startswith(b"Z") and not row[3].startswith(b"/bin/ps ")
    ]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _signal_all(number: int, pids: list[int]) -> bool:
    for pid in pids:
        try:
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            continue
    return bool(pids)
