"""Hands jobs to launchers. One is kept waiting, so that a turn does not wait for Python to start."""

import asyncio
import marshal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from adapters.command.jobs import Job

_PROGRAM = "import sys; sys.path.append(sys.argv[1]); from launcher.main import main; main()"
_HAND_OVER_SECONDS = 20
_REFILL_SECONDS = 0.05
"""The next launcher should not compete with the agent that has just started."""


class Launchers:
    def __init__(self) -> None:
        self._spare: socket.socket | None = None
        self._refill: asyncio.TimerHandle | None = None
        self._children: list[subprocess.Popen[bytes]] = []

    def warm(self) -> None:
        with suppress(OSError):  # The next launch meets the same fault, and can report it.
            self._spare = self._spare or self._spawn()

    async def launch(self, job: Job) -> None:
        """Returns when the launcher has claimed the turn, found it claimed, or died."""
        loop = asyncio.get_running_loop()
        if self._spare and self._children[-1].poll() is not None:
            self.close()
        line, self._spare = self._spare or self._spawn(), None
        with line, suppress(ConnectionError):
            async with asyncio.timeout(_HAND_OVER_SECONDS):
                await loop.sock_sendall(line, marshal.dumps(dict(job)))
                line.shutdown(socket.SHUT_WR)
                await loop.sock_recv(line, 1)
        if self._refill:
            self._refill.cancel()
        self._refill = loop.call_later(_REFILL_SECONDS, self.warm)

    def close(self) -> None:
        """The waiting launcher ends when its line closes, as it does when the bot is killed."""
        if self._refill:
            self._refill.cancel()
        if self._spare:
            self._spare.close()
            self._spare = None

    def _spawn(self) -> socket.socket:
        self._children = [child for child in self._children if child.poll() is None]
        ours, theirs = socket.socketpair()
        with theirs:
            # Not asyncio's subprocesses, which are killed when their transport closes.
            child = subprocess.Popen(
                [sys.executable, "-S", "-P", "-c", _PROGRAM, str(Path(__file__).parent)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        self._children.append(child)
        ours.setblocking(False)
        return ours
