"""One Chromium for a job, with a fresh profile and freshly seeded app for each use."""

import asyncio
import json
import os
import socket
from asyncio.subprocess import PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from playwright.async_api import Browser, Error, ProxySettings, ViewportSize, async_playwright

from adapters.browser.jobs import AppCheckout, AppJob, Job
from adapters.browser.screenshots import SCALE, Composer
from adapters.browser.tab import LOADING_SECONDS, STEP_SECONDS, StepFailed, Tab
from bot.model.browser_steps import Step
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.model.placeholders import fill

_MOST_OUTPUT_MB = 50
_STOP_SECONDS = 5
_WINDOWS = {"desktop": ViewportSize(width=1280, height=800), "phone": ViewportSize(width=390, height=720)}
# Every request but those to the app goes to a proxy that does not exist. Unlike intercepting requests, that also
# stops redirects, workers and WebSockets.
_DEAD_PROXY = "http://refused.invalid"
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu",
)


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
        job = {
            "seed": fill(app.seed, {"port": str(port)}),
            "command": fill(app.command, {"port": str(port)}),
            "port": port,
            "listener": passed[0] if passed else None,
            "host_sockets": app.host_sockets,
        }
        process = await asyncio.create_subprocess_exec(
            *checkout.runner,
            json.dumps(job),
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


@dataclass(frozen=True, slots=True)
class Session:
    job: Job
    browser: Browser
    composer: Composer

    @asynccontextmanager
    async def tab(
        self, port: int = 0, *, scripts: bool = True, window: ViewportSize | None = None
    ) -> AsyncIterator[Tab]:
        """It reaches this port of this machine, and nothing else."""
        is_phone = self.job.viewport == "phone"
        allowed = [f"{host}:{port}" for host in ("localhost", "127.0.0.1") if port]
        context = await self.browser.new_context(
            viewport=window if window and not is_phone else _WINDOWS[self.job.viewport],
            device_scale_factor=SCALE,
            has_touch=is_phone,
            user_agent=_phone_agent(self.browser.version) if is_phone else None,
            locale=self.job.language,
            timezone_id=self.job.timezone,
            java_script_enabled=scripts,
            proxy=ProxySettings(server=_DEAD_PROXY, bypass=",".join(["<-loopback>", *allowed])),
        )
        try:
            context.set_default_timeout(1000 * LOADING_SECONDS)
            yield Tab(context, await context.new_page(), port)
        finally:
            with suppress(Error):
                await context.close()


@asynccontextmanager
async def session(job: Job) -> AsyncIterator[Session]:
    async with async_playwright() as playwright:
        proxy = ProxySettings(server=_DEAD_PROXY)
        # Chromium makes a socket in TMPDIR, and fails if its path is long.
        env: dict[str, str | float | bool] = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
        browser = await playwright.chromium.launch(executable_path=job.browser, args=_FLAGS, proxy=proxy, env=env)
        composer = Composer(browser, job)
        try:
            yield Session(job, browser, composer)
        finally:
            await composer.close()
            await browser.close()


async def take_steps(tab: Tab, steps: Sequence[Step], name: str) -> None:
    """Steps that only lead somewhere, such as the login. Raises StepFailed."""
    for number, step in enumerate(steps, 1):
        try:
            await tab.take(step, None, STEP_SECONDS)
        except StepFailed as error:
            raise StepFailed(f"step {number} of {name}: {error}") from None


def _phone_agent(version: str) -> str:
    """Some apps choose their layout by it."""
    return f"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/{version} Mobile Safari/537.36"
