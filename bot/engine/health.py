"""The self-check: runs every probe at intervals, and reports what it finds. No probe calls a model."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import structlog

from bot.engine.reports import PROBE, Reports
from bot.model.problem import ALL_TURNS, Problem
from bot.model.settings import HealthCheck, Settings
from bot.ports.errors import words_of
from bot.ports.plugin import Host, Probe
from bot.support import programs
from bot.support.http import proxy_for
from bot.support.secrets import mask

log = structlog.get_logger()

_CONTENT_CHARACTERS = 400
_WIND_DOWN_SECONDS = 2
_HEARTBEAT = "heartbeat"
_HEARTBEAT_SECONDS = 10


async def run_probe(probe: Probe) -> list[Problem]:
    """The problems that it finds. A probe that raises or hangs is a problem itself."""
    found = await _attempt(probe)
    return found if isinstance(found, list) else [found]


def own_probes(settings: Settings) -> list[Probe]:
    probes = [
        # The program's own deadline comes first, since it keeps what was printed.
        Probe(f"check {c.name}", partial(_check, c), "check", c.name, ALL_TURNS, c.timeout + _WIND_DOWN_SECONDS)
        for c in settings.health.checks
    ]
    free_space = partial(asyncio.to_thread, _free_space, settings.data_dir, settings.health.min_free_mb)
    return [*probes, Probe("disk", free_space, "disk", blocks=ALL_TURNS)]


class SelfCheck:
    def __init__(self, host: Host, reports: Reports, sleep: Callable[[float], Awaitable[None]] = asyncio.sleep) -> None:
        self._host, self._reports, self._sleep = host, reports, sleep
        self._running: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    await self._round(tasks)
                except Exception:
                    log.exception("a round of the self-check failed")
                await self._sleep(self._host.settings.health.every)

    async def _round(self, tasks: asyncio.TaskGroup) -> None:
        settings = self._host.settings
        probes = [*own_probes(settings), *(p for adapter in self._host.adapters.values() for p in adapter.probes())]
        names = {probe.name for probe in probes} | ({_HEARTBEAT} if settings.health.heartbeat_url_env else set())
        for name in self._running.keys() - names:
            self._running.pop(name).cancel()
        # A probe may have been taken out of the settings, also while the bot was down.
        for source in await self._reports.latest():
            if source.startswith(PROBE) and source.removeprefix(PROBE) not in names:
                await self._host.report(source)
        started = [task for probe in probes if (task := self._start(tasks, probe))]
        if _HEARTBEAT in names:
            tasks.create_task(self._heartbeat_after(tasks, started))

    def _start(self, tasks: asyncio.TaskGroup, probe: Probe) -> asyncio.Task[None] | None:
        """None while its last run goes on."""
        if probe.name in self._running and not self._running[probe.name].done():
            return None
        self._running[probe.name] = tasks.create_task(self._run_and_report(probe))
        return self._running[probe.name]

    async def _run_and_report(self, probe: Probe) -> None:
        source, found = PROBE + probe.name, await _attempt(probe)
        if isinstance(found, Problem):
            # The probe itself failed, which is no evidence that its earlier findings have cleared.
            before = (await self._reports.latest()).get(source, [])
            found = [found, *(old for old in before if (old.kind, old.subject) != (found.kind, found.subject))]
        await self._host.report(source, *found)

    async def _heartbeat_after(self, tasks: asyncio.TaskGroup, started: list[asyncio.Task[None]]) -> None:
        if started:
            await asyncio.wait(started)
        # A bot whose loop is stuck is as good as dead, and its silence is how the monitor learns that.
        if self._host.is_alive():
            self._start(tasks, Probe(_HEARTBEAT, self._heartbeat, deadline=_HEARTBEAT_SECONDS))

    async def _heartbeat(self) -> list[Problem]:
        import aiohttp

        variable = self._host.settings.health.heartbeat_url_env
        if not (url := self._host.secret(variable)):
            raise LookupError(f"{variable} is not set")
        try:
            async with aiohttp.ClientSession(proxy=proxy_for(url)) as http, http.get(url) as answer:
                return [] if answer.ok else [Problem("service", _HEARTBEAT, f"HTTP {answer.status} from {variable}")]
        except aiohttp.ClientError as error:
            # Its own text may hold the URL, which is a secret.
            raise ConnectionError(f"cannot call {variable}: {type(error).__name__}") from None


async def _attempt(probe: Probe) -> list[Problem] | Problem:
    """What the probe found; or, if it raised or hung, one problem that says so."""

    async def look() -> list[Problem]:
        return await probe.run()

    task = asyncio.create_task(look())
    try:
        # Unlike a timeout around it, this does not wait for a probe that is slow to be cancelled.
        await asyncio.wait([task], timeout=probe.deadline)
        if not task.done() or task.cancelled():
            content = f"no answer within {probe.deadline:g} s"
        elif error := task.exception():
            content = words_of(error)
        else:
            return task.result()
    finally:
        task.cancel()
    return Problem(probe.kind, probe.subject or probe.name, _tail(content), probe.blocks)


async def _check(check: HealthCheck) -> list[Problem]:
    finished = await programs.run(check.command, deadline=check.timeout)
    return [] if finished.ok else [Problem("check", check.name, _tail(finished.output), ALL_TURNS)]


def _free_space(folder: Path, least_mb: int) -> list[Problem]:
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    free_mb = shutil.disk_usage(existing).free // 1024**2
    content = f"{free_mb} MB free for {folder}, under health.min_free_mb = {least_mb}"
    return [Problem("disk", "disk", content, ALL_TURNS)] if free_mb < least_mb else []


def _tail(output: str) -> str:
    """The cause is at the end. Whole lines where possible, and masked first, since half a secret is not recognised."""
    output = mask(output)
    if len(output) <= _CONTENT_CHARACTERS:
        return output
    tail = output[-_CONTENT_CHARACTERS:]
    return tail.partition("\n")[2] or tail
