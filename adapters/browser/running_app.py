"""Starts an app with fresh data, waits until it answers, and stops it."""

import asyncio
import json
import socket
from asyncio.subprocess import PIPE, STDOUT, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from adapters.browser.jobs import AppCheckout, AppJob
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.model.placeholders import fill

_MOST_OUTPUT_MB = 50
_STOP_SECONDS = 5


class AppNotStarted(Exception):
    def __init__(self, words: str, output: str) -> None:
        super().__init__(words)
        self.output = output


class RunningApp:
    def __init__(self, process: Process, port: int) -> None:
        self._process, self.port, self._tail = process, port, b""
        self._reading = asyncio.create_task(self._read())

    @property
    def output(self) -> str:
        return self._tail.decode(errors="replace").strip()

    async def wait_until_it_answers(self, seconds: float) -> None:
        """Raises AppNotStarted."""
        answering = asyncio.create_task(self._ask_until_it_answers())
        done, _ = await asyncio.wait([answering, self._reading], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        answering.cancel()
        if answering not in done:
            words = "ended before it answered" if done else f"did not answer on its port within {seconds:g} s"
            raise AppNotStarted(f"the app {words}", self.output)

    async def stop(self) -> None:
        self._close_input()
        if not (await asyncio.wait([self._reading], timeout=_STOP_SECONDS))[0]:
            self._reading.cancel()
            with suppress(ProcessLookupError):
                self._process.kill()

    def _close_input(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    async def _read(self) -> None:
        assert self._process.stdout
        room = _MOST_OUTPUT_MB * 1024**2
        while data := await self._process.stdout.read(1024**2):
            self._tail = (self._tail + data)[-OUTPUT_TAIL_BYTES:]
            if (room := room - len(data)) < 0:
                self._tail += f"\nthe app was ended after it printed {_MOST_OUTPUT_MB} MB".encode()
                self._close_input()
        await self._process.wait()

    async def _ask_until_it_answers(self) -> None:
        """Connecting is not enough, since the relay takes connections before the app does."""
        while True:
            with suppress(OSError):
                reader, writer = await asyncio.open_connection("localhost", self.port)
                try:
                    writer.write(b"HEAD / HTTP/1.1\r\nHost: localhost:%d\r\nConnection: close\r\n\r\n" % self.port)
                    if await reader.read(1024):
                        return
                finally:
                    writer.close()
            await asyncio.sleep(0.03)


@asynccontextmanager
async def running_app(app: AppJob, checkout: AppCheckout) -> AsyncIterator[RunningApp]:
    """It does not wait for the app, so that the browser can open its window meanwhile."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        passed = [listener.fileno()] if app.private_network else []
        if not passed:
            listener.close()
        job = {key: fill(getattr(app, key), {"port": str(port)}) for key in ("seed", "command")}
        more = {"port": port, "listener": passed[0] if passed else None, "host_sockets": app.host_sockets}
        process = await asyncio.create_subprocess_exec(
            *checkout.runner,
            json.dumps(job | more),
            cwd=checkout.folder,
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            pass_fds=passed,
            # If the replayer's group is killed, the runner has to live long enough to end the app.
            start_new_session=True,
        )
    running = RunningApp(process, port)
    try:
        yield running
    finally:
        await running.stop()
