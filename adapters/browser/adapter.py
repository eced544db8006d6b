"""The Browser port. It gets clean checkouts, runs the replayer or a test command in them, and stores the pictures."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Literal

from adapters.browser import doctor, installation, launching, storing
from adapters.browser.jobs import Output
from adapters.browser.launching import BrowserFault
from bot.model.app import App
from bot.model.checkouts import Checkout
from bot.model.durations import MINUTE
from bot.model.pictures import Picture, PictureFile
from bot.model.settings import Repo
from bot.model.walkthroughs import Failure, Mockup, Reason, Replay, Verdict, Walkthrough
from bot.ports.browser import WorkerTools
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Finding, Host
from bot.ports.vcs import Vcs
from bot.support import layout, programs, sandbox
from bot.support.secrets import mask_strings

_BROWSERS_AT_ONCE = 2
_RUN_SECONDS = 15 * MINUTE
_SNAPSHOT_CHARACTERS = 6000
_OUTPUT_CHARACTERS = 3000
_MOST_FAILED_REQUESTS = 10


class BrowserAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        super().__init__(browser=self)
        self._host = host
        self._can_draw = False
        self._browsers = asyncio.Semaphore(_BROWSERS_AT_ONCE)
        self._shared_services = asyncio.Lock()

    async def start(self) -> None:
        launching.delete_job_folders(self._host.settings)

    async def examine(self) -> list[Finding]:
        return await doctor.examine(self._host, self._vcs)

    async def import_picture(self, folder: Path, file: PictureFile) -> Picture:
        return await storing.import_picture(self._host, folder, file)

    def worker_tools(self, requirement: str, repos: Sequence[str], folder: Path) -> WorkerTools:
        # Every reply comes through here, so the search for a browser ends once one is found.
        self._can_draw = self._can_draw or not installation.missing()
        return launching.worker_tools(self._host, requirement, repos, folder) if self._can_draw else WorkerTools()

    async def verify(
        self, requirement: str, checkouts: Sequence[Checkout], walkthroughs: Sequence[Walkthrough]
    ) -> list[Replay]:
        replays = [Replay(each, "not_checked") for each in walkthroughs]
        for checkout in checkouts:
            possible = []
            for replay in replays:
                in_browser = bool(replay.walkthrough.steps)
                if self._checkout_for(checkouts, replay.walkthrough.repo, in_browser) is not checkout:
                    continue
                if in_browser and not self._host.settings.repo(checkout.repo).app:
                    replay.reason = "no_app"
                elif lack := await self._what_is_missing(needs_browser=in_browser):
                    replay.reason, replay.failure = lack[0], Failure(lack[1])
                else:
                    possible.append(replay)
            if possible:
                await self._verify_repo(requirement, checkout, possible)
        return list(map(_masked_and_cut, replays))

    async def render(
        self, requirement: str, checkouts: Sequence[Checkout], mockups: Sequence[Mockup]
    ) -> tuple[list[Picture], list[str]]:
        if lack := await self._what_is_missing(needs_browser=True):
            return [], [lack[1]]
        pictures, problems = [], []
        for checkout in checkouts:
            if not (own := [each for each in mockups if self._checkout_for(checkouts, each.repo, True) is checkout]):
                continue
            app = self._host.settings.repo(checkout.repo).app
            async with AsyncExitStack() as stack:
                target = None
                if app and any(each.needs_app for each in own):
                    target, fault = await self._clean_checkout(stack, requirement, checkout, "target")
                    problems += [fault] if fault else []
                try:
                    output = await stack.enter_async_context(self._run_job(app, None, target, mockups=own))
                except BrowserFault as error:
                    output = Output(problems=[str(error)])
                stored = await storing.store_pictures(self._host, output.pictures)
            pictures += stored
            problems += output.problems + ["a mock-up's page shows a secret"] * (len(output.pictures) - len(stored))
        return pictures, [problem[:_OUTPUT_CHARACTERS] for problem in mask_strings(problems)]

    @property
    def _vcs(self) -> Vcs:
        return next(adapter.vcs for adapter in self._host.adapters.values() if adapter.vcs)

    async def _verify_repo(self, requirement: str, checkout: Checkout, replays: list[Replay]) -> None:
        """Sets each replay's verdict, failure and pictures."""
        repo = self._host.settings.repo(checkout.repo)
        async with AsyncExitStack() as stack:
            target, _ = await self._clean_checkout(stack, requirement, checkout, "target")
            commit, fault = await self._clean_checkout(stack, requirement, checkout, "commit")
            if not commit:
                for replay in replays:
                    replay.verdict, replay.reason = ("failed", "") if target else ("not_checked", "no_start")
                    replay.failure = Failure(fault)
                return
            # The browser goes first, since a `run` command could change the files that it is shown.
            if in_browser := [each for each in replays if each.walkthrough.steps]:
                await self._replay(repo, commit, target, in_browser)
            for command in dict.fromkeys(tuple(each.walkthrough.run) for each in replays if each.walkthrough.run):
                after = await self._run(repo, command, commit)
                before = _verdict(await self._run(repo, command, target)) if target else "not_checked"
                for replay in (each for each in replays if tuple(each.walkthrough.run) == command):
                    replay.verdict, replay.before = _verdict(after), before
                    replay.failure = None if after.ok else Failure(_how_it_ended(after), output=after.output)

    async def _replay(self, repo: Repo, commit: Path, target: Path | None, replays: list[Replay]) -> None:
        try:
            async with self._run_job(repo.app, commit, target, [each.walkthrough for each in replays]) as output:
                for replay, (found, taken) in zip(replays, output.replays, strict=True):
                    replay.verdict, replay.before, replay.reason = found.verdict, found.before, found.reason
                    replay.failure, replay.failed_requests = found.failure, found.failed_requests
                    replay.pictures = await storing.store_pictures(self._host, taken)
                    replay.withheld = len(replay.pictures) < len(taken)
        except BrowserFault as error:
            for replay in replays:
                replay.reason, replay.failure = "browser_fault", Failure(str(error))

    async def _run(self, repo: Repo, command: Sequence[str], folder: Path) -> programs.Finished:
        settings = self._host.settings
        # The sandbox makes the files that a command names readable. An agent wrote this command, and must not
        # choose those, so the sandbox is built for a shell that then runs it.
        shell = ["sh", "-c", 'exec "$@"', "sh"]
        confined = sandbox.confine(
            settings, shell, cwd=folder, writable=[folder], readable=[layout.mirrors(settings)], starts=[repo.check]
        )
        finished = await programs.run([*confined, *command], deadline=_RUN_SECONDS, cwd=folder, ends_with_bot=True)
        return replace(finished, program=command[0])

    @asynccontextmanager
    async def _run_job(
        self,
        app: App | None,
        commit: Path | None,
        target: Path | None,
        walkthroughs: Sequence[Walkthrough] = (),
        mockups: Sequence[Mockup] = (),
    ) -> AsyncIterator[Output]:
        # Each walkthrough seeds the services behind `host_ports`, so two jobs there would wipe each other's data.
        is_shared = app and (app.host_ports or not self._host.settings.sandbox)
        async with (
            self._shared_services if is_shared else nullcontext(),
            self._browsers,
            launching.confined_job(self._host, app, commit, target) as job,
        ):
            job.walkthroughs, job.mockups = list(walkthroughs), list(mockups)
            yield await launching.run(self._host.settings, job)

    async def _clean_checkout(
        self, stack: AsyncExitStack, requirement: str, checkout: Checkout, of: Literal["commit", "target"]
    ) -> tuple[Path | None, str]:
        """The folder, or why `setup` failed."""
        try:
            return await stack.enter_async_context(self._vcs.clean_checkout(requirement, checkout, of)), ""
        except Refused as refusal:
            return None, str(refusal)

    def _checkout_for(self, checkouts: Sequence[Checkout], repo: str, wants_app: bool) -> Checkout:
        """The one that is named; else one with an app, where that matters; else one that was changed."""

        def rank(each: Checkout) -> tuple[bool, bool, bool]:
            return each.repo == repo, wants_app and bool(self._host.settings.repo(each.repo).app), each.changed

        return max(checkouts, key=rank)

    async def _what_is_missing(self, needs_browser: bool) -> tuple[Reason, str] | None:
        if needs_browser and (missing := installation.missing()):
            return "no_browser", "; ".join(missing)
        why = await asyncio.to_thread(sandbox.unavailable) if self._host.settings.sandbox else None
        return ("no_sandbox", why) if why else None


def _verdict(finished: programs.Finished) -> Verdict:
    return "passed" if finished.ok else "failed"


def _how_it_ended(finished: programs.Finished) -> str:
    return f"the command {'ran out of time' if finished.status is None else f'exited with status {finished.status}'}"


def _masked_and_cut(replay: Replay) -> Replay:
    """Masked before it is cut, since half a secret would not be recognised."""
    replay.failed_requests = [each[:300] for each in mask_strings(replay.failed_requests[:_MOST_FAILED_REQUESTS])]
    if failure := replay.failure:
        error, path, snapshot, output = mask_strings([failure.error, failure.path, failure.snapshot, failure.output])
        replay.failure = Failure(
            error[-_OUTPUT_CHARACTERS:],
            failure.step,
            path[:300],
            snapshot[:_SNAPSHOT_CHARACTERS],
            output[-_OUTPUT_CHARACTERS:],
        )
    return replay
