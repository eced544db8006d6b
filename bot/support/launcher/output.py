"""Keeps what a program prints, within bounds."""

from __future__ import annotations

import os

from bot.support.launcher import EVENTS, OUTPUT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bot.support.turns import Attempt, Job

_TAIL_BYTES = 256 * 1024
_EVENT_BYTES = 8 * 1024**2


def write_atomically(path: str, data: bytes) -> None:
    """Readers see the whole file or none."""
    with open(f"{path}.part", "wb") as file:
        file.write(data)
    os.replace(f"{path}.part", path)


class OutputLog:
    """Writes the output and the events to the turn's folder, and notes what the events say about the turn."""

    def __init__(self, job: Job, attempt: Attempt) -> None:
        self._output = _TailFile(f"{job['folder']}/{OUTPUT}", _TAIL_BYTES)
        self._events = _TailFile(f"{job['folder']}/{EVENTS}", _EVENT_BYTES)
        self._job, self._kinds, self._lost = job, job["events"], attempt["lost"]
        self._partial_lines: dict[int, bytes] = {}
        self.printed_event = self.chat_is_lost = self.has_failed = self.is_done = False

    def add(self, stream: int, data: bytes) -> None:
        """Empty `data` means that the stream has ended."""
        self._output.add(data)
        if self._kinds:
            *lines, rest = (self._partial_lines.get(stream, b"") + (data or b"\n")).split(b"\n")
            self._partial_lines[stream] = rest if len(rest) < _EVENT_BYTES else b""
            for line in lines:
                self._read(line)

    def _read(self, line: bytes) -> None:
        import json
        import re

        try:
            kind = (event := json.loads(line))["type"]
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
        else:
            self.printed_event, self.is_done = True, _has(event, self._job["done_event"])
            self.has_failed |= _has(event, self._job["failure_event"])
            if kind not in self._kinds:
                return
            self._events.add(line + b"\n")
        if self._lost and re.search(self._lost, line.decode(errors="replace")):
            self.chat_is_lost = True


def _has(event: dict[str, object], fields: dict[str, object]) -> bool:
    return bool(fields) and fields.items() <= event.items()


class _TailFile:
    """A file that holds at least the last `keep` bytes, and at most about twice as many."""

    def __init__(self, path: str, keep: int) -> None:
        self._path, self._keep, self._mode = path, keep, "w+b"

    def add(self, data: bytes) -> None:
        try:
            with open(self._path, self._mode) as file:
                self._mode = "a+b"
                file.write(data)
                if file.tell() > 2 * self._keep:
                    file.seek(-self._keep, os.SEEK_END)
                    write_atomically(self._path, file.read())
        except OSError:
            # A full disk loses output, but must not block the program or end its turn.
            return
