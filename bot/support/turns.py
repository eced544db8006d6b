"""The bot's side of the launcher: starting a turn's program, waiting for it and stopping it.

Any runtime that runs agents as programs on this machine can use it.
"""

import asyncio
import json
import marshal
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, Self, TypedDict

import msgspec
from msgspec import Struct, field

from bot.model.agents import TurnExit, Usage
from bot.model.effects import TurnRef
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.model.settings import Settings
from bot.ports.agents import Briefing
from bot.support import launcher, layout
from bot.support.launcher import processes
from bot.support.launcher.output import write_atomically
from bot.support.pacing import woken
from bot.support.secrets import mask

_LAUNCHER = "import sys; sys.path.append(sys.argv[1]); from bot.support.launcher.main import main; main()"
_CHAT = "chat.json"
_HAND_OVER_SECONDS = 20
_REFILL_SECONDS = 0.05
"""The next launcher should not compete for the processor with the agent that has just started."""
_RECHECK_SECONDS = 2
"""On macOS nothing signals that a launcher was killed, so the bot has to look."""
_STOP_SECONDS = processes.STOP_GRACE_SECONDS + 9


class Attempt(TypedDict):
    arguments: list[str]
    prompt: bytes
    lost: str
    """A regular expression for the line of output which says that the chat cannot be resumed."""


class Job(TypedDict):
    """What a launcher runs. It is never written to disk, since its environment may hold an agent's key."""

    folder: str
    cwd: str
    result: str
    environment: dict[str, str]
    attempts: list[Attempt]
    """One that resumes the agent's chat, if it has one, and one for a new chat if that fails."""
    events: list[str]
    """The types of the JSON lines to keep."""
    wrapped: bool
    """The agent runs under the sandbox or the ACP client, which report a signal as the status 128+N."""
    done_event: dict[str, object]
    """An event with these fields ends the turn, once the result file is there."""
    failure_event: dict[str, object]
    """An event with these fields ends the turn."""
    interrupt: bool
    """A stop begins with SIGINT."""
    logins: list[tuple[str, str]]
    """Each real login file, with the agent's copy of it."""


def attempt(arguments: list[str], prompt: str, lost: str = "") -> Attempt:
    return {"arguments": arguments, "prompt": prompt.encode(errors="replace"), "lost": lost}


def job(turn: TurnRef, briefing: Briefing, folder: "TurnFolder", attempts: list[Attempt]) -> Job:
    variables = {
        "REQBOT_STEP": turn.step,
        "REQBOT_RESULT": briefing.result,
        "REQBOT_ORDER": briefing.order,
        "REQBOT_REPLAY": briefing.replay,
        "REQBOT_AGENT": turn.agent_id,
        launcher.TURN_VARIABLE: folder.path,
        "PWD": briefing.cwd,  # opencode takes its working folder from this.
    }
    environment = {name: str(value) for name, value in (dict(os.environ) | variables).items() if value is not None}
    return {
        "folder": str(folder.path),
        "cwd": str(briefing.cwd),
        "result": str(briefing.result),
        "environment": environment,
        "attempts": attempts,
        "events": [],
        "wrapped": False,
        "done_event": {},
        "failure_event": {},
        "interrupt": False,
        "logins": [],
    }


def read_tail(path: Path, size: int) -> bytes:
    """The end of a file that an agent writes, and may have swapped for a link or a pipe. Empty if it cannot be read."""
    with suppress(OSError), os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read(size)
    return b""


def json_lines(data: bytes) -> list[dict[str, Any]]:
    found = []
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):
            # JavaScript shortens text by UTF-16 units, which can leave half an emoji that nothing could store.
            found.append(json.loads(json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")))
    return [each for each in found if isinstance(each, dict)]


class Chat(Struct):
    """A CLI's own conversation, which the agent's next turn resumes."""

    id: str = ""
    spent: Usage = field(default_factory=Usage)
    """The running totals that the CLI last reported."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return msgspec.json.decode((folder / _CHAT).read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return cls()

    def write(self, folder: Path) -> None:
        """Not synced to disk: if a chat is forgotten, the next turn only starts a new one."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(str(folder / _CHAT), msgspec.json.encode(self))


class LauncherPool:
    """Keeps one launcher waiting, so that a turn does not have to wait for Python to start."""

    def __init__(self) -> None:
        self._spare: socket.socket | None = None
        self._refill: asyncio.TimerHandle | None = None
        self._children: list[subprocess.Popen[bytes]] = []

    def warm(self) -> None:
        with suppress(OSError):  # The next launch meets the same fault, and can report it.
            self._spare = self._spare or self._spawn()

    async def launch(self, job: Job, folder: "TurnFolder") -> None:
        """Returns once this launcher, or an earlier one, has claimed the turn."""
        loop = asyncio.get_running_loop()
        folder.prepare()
        Path(job["result"]).parent.mkdir(parents=True, exist_ok=True)
        if self._spare and self._children[-1].poll() is not None:
            self.close()
        connection, self._spare = self._spare or self._spawn(), None
        with connection, suppress(ConnectionError):
            async with asyncio.timeout(_HAND_OVER_SECONDS):
                await loop.sock_sendall(connection, marshal.dumps(dict(job)))
                connection.shutdown(socket.SHUT_WR)
                await loop.sock_recv(connection, 1)
        if self._refill:
            self._refill.cancel()
        self._refill = loop.call_later(_REFILL_SECONDS, self.warm)
        if not folder.started:
            raise OSError(f"the launcher ended before it started the turn; is {folder.path} full or read-only?")

    def close(self) -> None:
        """The waiting launcher exits when its socket closes, which also happens when the bot is killed."""
        if self._refill:
            self._refill.cancel()
        if self._spare:
            self._spare.close()
            self._spare = None

    def _spawn(self) -> socket.socket:
        self._children = [child for child in self._children if child.poll() is None]
        ours, theirs = socket.socketpair()
        with theirs:
            # asyncio's own subprocesses would be killed when the bot closes their transport.
            child = subprocess.Popen(
                [sys.executable, "-S", "-P", "-c", _LAUNCHER, str(Path(__file__).parents[2])],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        self._children.append(child)
        ours.setblocking(False)
        return ours


class TurnFolder:
    """A turn as its launcher's files show it. A restarted bot reads the same files, so it loses nothing."""

    def __init__(self, settings: Settings, turn: TurnRef) -> None:
        self.path = layout.turns(settings) / turn.id
        self.agent_dir = layout.turns(settings) / f"{turn.agent_id}.{turn.agent.key.partition(':')[2]}"
        """What all turns of this agent share."""

    def prepare(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.mkfifo(self.path / launcher.ALIVE, 0o600)

    @property
    def started(self) -> bool:
        return (self.path / launcher.PID).exists()

    @property
    def status(self) -> int | None:
        return int(text) if (text := self._read(launcher.STATUS)) else None

    @property
    def running(self) -> bool:
        if not self.started:
            return False
        with self._alive_pipe() as pipe:
            return self._is_alive(pipe)

    def output(self) -> str:
        return mask(self._read(launcher.OUTPUT).decode(errors="replace"))[-OUTPUT_TAIL_BYTES:].strip()

    def exit(self, reported_error: str | None = None) -> TurnExit:
        """How the program ended. For one that prints events, `reported_error` is the error that they report, or ""."""
        status = self.status
        if (self.path / launcher.CANCELLED).exists():
            return TurnExit("cancelled")
        if status is None:
            return TurnExit("vanished", "the program is gone and left no exit status")
        if status < 0:
            return TurnExit("vanished", f"the program was ended by signal {-status}")
        if reported_error:
            return TurnExit("error", mask(reported_error)[-OUTPUT_TAIL_BYTES:])
        if status:
            output = self.output() if reported_error is None else _without_events(self.output())
            return TurnExit("error", output or f"the program exited with status {status}")
        return TurnExit("finished")

    def events(self) -> list[dict[str, Any]]:
        return json_lines(self._read(launcher.EVENTS))

    async def ended(self) -> None:
        """Returns when the turn's processes are gone."""
        if not self.started:
            return
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        with self._alive_pipe() as pipe:
            loop.add_reader(pipe, readable.set)
            try:
                while self._is_alive(pipe):
                    readable.clear()
                    await woken(readable, _RECHECK_SECONDS)
            finally:
                loop.remove_reader(pipe)
        if self.status is None:
            # Its launcher was killed. The program must not go on beside the one that takes over its work.
            await asyncio.to_thread(processes.terminate, launcher.marker_of(self.path))

    async def stop(self) -> None:
        if self.running or (self.path.exists() and not self.started):
            # A launcher that has yet to claim the turn looks for this file once it has.
            (self.path / launcher.CANCELLED).touch()
        self._signal(signal.SIGTERM)
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await self.ended()
        except TimeoutError:
            self._signal(signal.SIGKILL)
            await self.ended()

    def _signal(self, number: int) -> None:
        if self.running:
            with suppress(ProcessLookupError):
                os.kill(int(self._read(launcher.PID).split()[0]), number)

    def _alive_pipe(self) -> FileIO:
        self.prepare()  # Backups leave named pipes out.
        return FileIO(os.open(self.path / launcher.ALIVE, os.O_RDONLY | os.O_NONBLOCK))

    def _is_alive(self, pipe: FileIO) -> bool:
        """Reading an empty pipe gives None while the launcher holds it open, and no bytes afterwards."""
        return pipe.read(1) is None and self.status is None

    def _read(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return b""


def _without_events(output: str) -> str:
    """Events quote the repository and the agent's own words, which must not be read as the cause of a crash."""
    lines = output.split("\n")
    # The output is only a tail, so its first line may be the end of an event.
    kept = [line for n, line in enumerate(lines) if not (line.endswith("}") and (n == 0 or line.startswith('{"')))]
    last_error = lines[-1] if re.match(r'\{"type":\s*"error"', lines[-1]) else ""
    return "\n".join(kept).strip() or last_error
