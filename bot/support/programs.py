"""Running another program to its end."""

import asyncio
import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.ports.errors import Refused

_NOT_STARTED = 127
_DRAIN_SECONDS = 0.5
_GIT_SECONDS = 20
_KILLED_WITH_BOT = """exec 3<&0 </dev/null
( (trap '' HUP INT TERM; read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & )
exec "$@" 3<&-"""
"""Runs its arguments, and kills its process group when its input closes, as it does however the bot ends."""


@dataclass(frozen=True, slots=True)
class Finished:
    program: str
    status: int | None
    """None if it ran out of time."""
    stdout: bytes
    stderr: bytes
    cut: bool = False
    """Only the tail of its standard output was kept."""

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def text(self) -> str:
        return self.stdout.decode("utf-8-sig", "replace")

    @property
    def output(self) -> str:
        """Both streams, for a person; never empty after a failure."""
        said = (self.stdout + self.stderr)[-OUTPUT_TAIL_BYTES:].decode(errors="replace").strip()
        if self.status is None:
            return f"{said}\n{self.program} ran out of time".strip()
        return said or ("" if self.ok else f"{self.program} exited with status {self.status}")


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self, keep: int) -> None:
        self.keep, self.cut = keep, False
        self.streams = {1: bytearray(), 2: bytearray()}
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self._transport: asyncio.SubprocessTransport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport
        # The start was cancelled. asyncio kills the program alone, and then waits for its children to close the pipes.
        if transport.is_closing():
            self.kill()
            for pipe in filter(None, map(transport.get_pipe_transport, range(3))):
                pipe.close()

    def kill(self) -> None:
        if self._transport:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), signal.SIGKILL)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        stream = self.streams[fd]
        stream += data
        if len(stream) > self.keep:
            del stream[: -self.keep]
            self.cut |= fd == 1

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


def find(name: str, cwd: Path = Path("/")) -> str | None:
    """The program that `run` would start in that folder."""
    return shutil.which(cwd.absolute() / name if "/" in name else name)


def require(name: str, cwd: Path = Path("/")) -> str:
    """The program's absolute path. Raises Refused if there is no such program."""
    if found := find(name, cwd):
        return str(Path(found).absolute())
    raise Refused(
        f"the program {name} " + ("is missing or not executable" if "/" in name else "is not on reqbot's PATH")
    )


async def git_output(clone: Path, *arguments: str) -> str:
    """Reads something from a user's own clone, such as a setting. Empty where git fails."""
    finished = await run(["git", "-C", clone, *arguments], deadline=_GIT_SECONDS)
    return finished.text.removesuffix("\n") if finished.ok else ""


async def run(
    arguments: Sequence[str | Path],
    *,
    deadline: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    keep: int = OUTPUT_TAIL_BYTES,
    ends_with_bot: bool = False,
) -> Finished:
    """No shell interprets the arguments. `env` is added to the bot's own, which holds no secret.

    The program's children end with it. With `ends_with_bot` they all end even if the bot is killed; such a program
    gets no `stdin`.
    """
    name, collector = Path(arguments[0]).name, _Collector(keep)
    if ends_with_bot:
        arguments = ["/bin/sh", "-c", _KILLED_WITH_BOT, "sh", *arguments]
    try:
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: collector,
            *arguments,
            cwd=cwd,
            env={**os.environ, **env} if env else None,
            stdin=asyncio.subprocess.PIPE if stdin or ends_with_bot else asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
    except asyncio.CancelledError:
        collector.kill()
        raise
    except (OSError, ValueError) as error:
        return Finished(name, _NOT_STARTED, b"", f"cannot run {arguments[0]}: {error}".encode(errors="replace"))
    try:
        if stdin and isinstance(pipe := transport.get_pipe_transport(0), asyncio.WriteTransport):
            pipe.write(stdin)
            pipe.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline):
                await collector.exited.wait()
        status = transport.get_returncode()
    finally:
        collector.kill()
        # A daemon that it left behind may hold the pipes open for ever.
        with closing(transport), suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await collector.closed.wait()
    return Finished(name, status, bytes(collector.streams[1]), bytes(collector.streams[2]), collector.cut)
