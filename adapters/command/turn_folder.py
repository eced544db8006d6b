"""A turn as its launcher's files show it, to this bot or to the next."""

import asyncio
import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from adapters.command import launcher
from adapters.command.launcher import processes
from adapters.command.launcher.main import STOP_GRACE_SECONDS
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.support.pacing import woken

_RECHECK_SECONDS = 2
"""On macOS nothing says that a launcher was killed."""
_STOP_SECONDS = STOP_GRACE_SECONDS + 7


class TurnFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def prepare(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.mkfifo(self.path / launcher.ALIVE, 0o600)

    @property
    def started(self) -> bool:
        return (self.path / launcher.PID).exists()

    @property
    def cancelled(self) -> bool:
        return (self.path / launcher.CANCELLED).exists()

    @property
    def status(self) -> int | None:
        return int(text) if (text := self._read(launcher.STATUS)) else None

    @property
    def running(self) -> bool:
        if not self.started:
            return False
        with self._lifeline() as lifeline:
            return self._lives(lifeline)

    def output(self) -> str:
        return self._read(launcher.OUTPUT)[-OUTPUT_TAIL_BYTES:].decode(errors="replace").strip()

    def events(self) -> list[Any]:
        found = []
        for line in self._read(launcher.EVENTS).splitlines():
            with suppress(ValueError):
                found.append(json.loads(line))
        return found

    async def ended(self) -> None:
        """Returns when the turn's processes are gone."""
        if not self.started:
            return
        loop, stirred = asyncio.get_running_loop(), asyncio.Event()
        with self._lifeline() as lifeline:
            loop.add_reader(lifeline, stirred.set)
            try:
                while self._lives(lifeline):
                    stirred.clear()
                    await woken(stirred, _RECHECK_SECONDS)
            finally:
                loop.remove_reader(lifeline)
        if self.status is None:
            # Its launcher was killed. The program must not go on beside the one that takes over its work.
            await asyncio.to_thread(processes.end, str(self.path), STOP_GRACE_SECONDS)

    async def stop(self) -> None:
        if self.running or (self.path.exists() and not self.started):
            # A launcher that has yet to claim the turn looks for this file once it has.
            (self.path / launcher.CANCELLED).touch()
        self._signal(signal.SIGTERM)
        try:
            await asyncio.wait_for(self.ended(), _STOP_SECONDS)
        except TimeoutError:
            self._signal(signal.SIGKILL)
            await self.ended()

    def _signal(self, number: int) -> None:
        if self.running:
            with suppress(ProcessLookupError):
                os.kill(int(self._read(launcher.PID).split()[0]), number)

    @contextmanager
    def _lifeline(self) -> Iterator[int]:
        self.prepare()  # Backups leave named pipes out.
        lifeline = os.open(self.path / launcher.ALIVE, os.O_RDONLY | os.O_NONBLOCK)
        try:
            yield lifeline
        finally:
            os.close(lifeline)

    def _lives(self, lifeline: int) -> bool:
        try:
            os.read(lifeline, 1)
        except BlockingIOError:
            return self.status is None
        return False

    def _read(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return b""
