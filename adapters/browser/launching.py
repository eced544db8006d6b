"""Starts the replayer, with the browser and each copy of the app in a sandbox of its own.

The replayer and the browser share a private network, and each app has another. So an app reaches neither the browser,
nor the other app, nor the folder in which the verdicts and pictures are written.
"""

import asyncio
import shlex
import shutil
import sys
import tempfile
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

import msgspec

from adapters.browser import installation
from adapters.browser.jobs import JOB_SECONDS, WALKTHROUGH_SECONDS, AppCheckout, AppJob, Job, Output
from bot.model.app import App
from bot.model.browser_steps import Step
from bot.model.settings import Settings
from bot.ports.browser import WorkerTools
from bot.ports.plugin import Host
from bot.support import layout, programs, sandbox
from bot.support.files import write_whole
from bot.support.secrets import mask

REPLAYER = (sys.executable, "-P", "-m", "adapters.browser.replayer")
RUNNER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("app_runner.py")))
_OUTPUT_BYTES = 16 * 1024**2
# Full Chromium loads pages for its own address bar in every window, which takes about a third of a replay's time.
# It reads only one --disable-features, so these names are added to Playwright's.
_WITHOUT_ADDRESS_BAR = """for each; do
    case $each in --disable-features=*)
        each=$each,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI
        each=$each,SpareRendererForSitePerProcess
    esac
    shift; set -- "$@" "$each"
done"""


class BrowserFault(Exception):
    """The browser or the replayer failed, which says nothing about the app."""


def new_job(host: Host, app: App | None, folder: Path) -> Job:
    """With nothing to do yet, and no sandbox."""
    settings = host.settings
    labels = {name: host.text(f"pictures.label.{name}") for name in ("before", "after", "failed", "mockup")}
    viewport = app.viewport if app else "desktop"
    job = Job(str(installation.browser()), str(folder), viewport, settings.language, settings.timezone, labels)
    if app:
        job.app = AppJob(app.command, app.seed, msgspec.convert(app.login, list[Step]), app.start_timeout)
    return job


@asynccontextmanager
async def confined_job(host: Host, app: App | None, commit: Path | None, target: Path | None) -> AsyncIterator[Job]:
    """Its folder, and the pictures in it, last until the end of the block."""
    settings = host.settings
    async with AsyncExitStack() as stack:
        # Not in data_dir, whose path may be too long for a Unix socket.
        temporary = tempfile.TemporaryDirectory(prefix=_folder_prefix(settings), ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary))
        for name in ("browser", "ports"):
            (folder / name).mkdir()
        job = new_job(host, app, folder)
        job.browser = _browser_script(settings, Path(job.browser), folder)
        if app and job.app:
            job.commit, job.target = (
                _checkout(settings, app, each, folder) if each else None for each in (commit, target)
            )
            job.app.private_network = settings.sandbox
            for port in app.host_ports if settings.sandbox else ():
                job.app.host_sockets[port] = str(folder / "ports" / str(port))
                relay = await asyncio.start_unix_server(partial(_relay, port), job.app.host_sockets[port])
                stack.callback(relay.close)
        yield job


def delete_job_folders(settings: Settings) -> None:
    """Those that a crash left behind."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_folder_prefix(settings)}*"):
        shutil.rmtree(folder, ignore_errors=True)


async def run(settings: Settings, job: Job) -> Output:
    """Raises BrowserFault."""
    start_seconds = job.app.start_seconds if job.app else 0
    finished = await programs.run(
        sandbox.without_network(settings, REPLAYER),
        deadline=JOB_SECONDS + 4 * (start_seconds + 2 * WALKTHROUGH_SECONDS),
        cwd=Path("/"),
        # Playwright keeps the browser's profile and downloads there.
        env={"TMPDIR": str(Path(job.folder, "browser"))},
        stdin=msgspec.json.encode(job),
        keep=_OUTPUT_BYTES,
    )
    if not finished.ok:
        raise BrowserFault(mask(finished.output)[-1500:])
    return msgspec.json.decode(finished.stdout, type=Output)


def worker_tools(host: Host, requirement: str, repos: Sequence[str], folder: Path) -> WorkerTools:
    """The worker runs `replay` as it runs anything else, so it has the worker's sandbox and no other."""
    settings = host.settings
    jobs = {name: new_job(host, app, folder / "replayed") for name in repos if (app := settings.repo(name).app)}
    if not jobs:
        return WorkerTools(can_draw=True)
    for name, job in jobs.items():
        job.commit = AppCheckout(str(layout.worktrees(settings, requirement) / name), list(RUNNER))
    command = [sys.executable, "-P", "-m", "adapters.browser.worker_command", msgspec.json.encode(jobs).decode()]
    script = f'#!/bin/sh\nexec {shlex.join(command)} "${{1:-$(dirname "$0")/result.json}}"\n'
    write_whole(folder / "replay", script.encode(), 0o755)
    browser_files = installation.browser_files(Path(job.browser))
    return WorkerTools(True, folder / "replay", (*installation.python_files(), *browser_files))


def _folder_prefix(settings: Settings) -> str:
    """Another bot on this machine has another one."""
    return f"reqbot-{zlib.crc32(bytes(settings.data_dir)):08x}-"


def _browser_script(settings: Settings, program: Path, folder: Path) -> str:
    """Playwright takes a program and no prefix for it, so the sandbox goes into a script."""
    own, readable = folder / "browser", installation.browser_files(program)
    command = sandbox.confine(settings, [program], cwd=own, writable=[own], readable=readable)
    script = folder / "browser.sh"
    script.write_text(f'#!/bin/sh\n{_WITHOUT_ADDRESS_BAR}\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o700)
    return str(script)


def _checkout(settings: Settings, app: App, path: Path, folder: Path) -> AppCheckout:
    runner = sandbox.confine(
        settings,
        RUNNER,
        cwd=path,
        writable=[path],
        readable=[layout.mirrors(settings), folder / "ports"],
        starts=[app.seed, app.command],
        network=False,
    )
    return AppCheckout(str(path), runner)


async def _relay(port: int, from_app: asyncio.StreamReader, to_app: asyncio.StreamWriter) -> None:
    with suppress(OSError), closing(to_app):
        from_host, to_host = await asyncio.open_connection("localhost", port)
        with closing(to_host):
            await asyncio.gather(_copy(from_app, to_host), _copy(from_host, to_app))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
