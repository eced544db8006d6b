"""Finds and ends the processes of a turn, also those that left its process group or lost their parent.

They are known by their `marker`: an entry of the environment, NAME=VALUE, that children inherit.
"""

import os
import signal
import sys
import time

Process = tuple[int, int, bool, bool]
"""Its id, its parent's, whether it has the marker, and whether it is bubblewrap."""

STOP_GRACE_SECONDS = 3
_KILL_SECONDS = 5
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Makes this process the parent of each descendant whose own parent ends."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def interrupt(marker: str, ancestor: int) -> None:
    """Like Ctrl-C in a terminal."""
    _signal_all(signal.SIGINT, _turn_processes(marker, ancestor, set()))


def terminate(marker: str, grace: float = STOP_GRACE_SECONDS, ancestor: int | None = None) -> None:
    """Ask the turn's processes to end, and kill them after `grace` seconds. `ancestor`'s descendants count too."""
    started, asked, pause = time.monotonic(), False, 0.001
    known: set[int] = set()
    while found := _turn_processes(marker, ancestor, known):
        known = {pid for pid, *_ in found}
        waited = time.monotonic() - started
        if waited > grace + _KILL_SECONDS:
            return
        if waited >= grace:
            _signal_all(signal.SIGKILL, found)
        elif not asked:
            asked = _signal_all(signal.SIGTERM, found)
        time.sleep(pause)
        pause = min(pause * 2, 0.05)


def _turn_processes(marker: str, ancestor: int | None, known: set[int]) -> list[Process]:
    listing = listed_by_proc if sys.platform == "linux" else listed_by_ps
    processes = listing(os.fsencode(marker))
    pids = {pid for pid, parent, has_marker, _ in processes if has_marker or parent == ancestor or pid in known}
    while children := {pid for pid, parent, *_ in processes if parent in pids} - pids:
        pids |= children
    return [process for process in processes if process[0] in pids]


def listed_by_proc(marker: bytes) -> list[Process]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        name, _, rest = _read(f"/proc/{pid}/stat").rpartition(b")")
        if (fields := rest.split(maxsplit=2)) and fields[0] != b"Z":
            has_marker = marker in _read(f"/proc/{pid}/environ").split(b"\0")
            found.append((int(pid), int(fields[1]), has_marker, name.endswith(b"(bwrap")))
    return found


def listed_by_ps(marker: bytes) -> list[Process]:
    import subprocess

    lines = subprocess.run(["/bin/ps", "axeww", "-o", "pid=,ppid=,stat=,command="], capture_output=True, timeout=10)
    rows = [line.split(maxsplit=3) for line in lines.stdout.splitlines()]
    return [
        (int(row[0]), int(row[1]), b" %b " % marker in row[3] + b" ", False)
        for row in rows
        if len(row) == 4 and row[0].isdigit() and not row[2].startswith(b"Z") and not row[3].startswith(b"/bin/ps ")
    ]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _signal_all(number: int, processes: list[Process]) -> bool:
    """Returns whether there was any to signal."""
    # bubblewrap answers any signal by killing all inside it, and git would then leave its locks behind.
    pids = [pid for pid, _, _, is_sandbox in processes if number == signal.SIGKILL or not is_sandbox]
    for pid in pids:
        try:
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            continue
    return bool(pids)
