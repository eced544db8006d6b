"""Gets clean checkouts, has the replayer or a test command run in them, and keeps what came out."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Literal

import msgspec

from adapters.browser import installation, launching
from adapters.browser.jobs import Output
from adapters.browser.launching import BrowserFault
from adapters.browser.storing import store_pictures
from bot.model.app import App
from bot.model.checkouts import Checkout
from bot.model.durations import MINUTE
from bot.model.pictures import Picture
from bot.model.walkthroughs import Failure, Mockup, Reason, Replay, Walkthrough
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.ports.vcs import Vcs
from bot.support import layout, programs, sandbox
from bot.support.secrets import mask_strings

_SIDES: tuple[Literal["commit", "target"], ...] = ("commit", "target")
_BROWSERS_AT_ONCE = 2
_RUN_SECONDS = 15 * MINUTE
_SNAPSHOT_CHARACTERS = 6000
_OUTPUT_CHARACTERS = 3000
_MOST_FAILED_REQUESTS = 10


def vcs_of(host: Host) -> Vcs:
    return next(adapter.vcs for adapter in host.adapters.values() if adapter.vcs)


class Verifier:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._browsers = asyncio.Semaphore(_BROWSERS_AT_ONCE)
        self._host_ports = asyncio.Lock()

    async def verify(
        self, requirement: str, checkouts: Sequence[Checkout], walkthroughs: Sequence[Walkthrough]
    ) -> list[Replay]:
        replays: dict[int, Replay] = {}
        for checkout in checkouts:
            own = {
                index: each
                for index, each in enumerate(walkthroughs)
                if self._checkout_for(checkouts, each.repo, bool(each.steps)) is checkout
            }
            replays |= await self._verify_repo(requirement, checkout, own)
        return [_fit_to_keep(replays[index]) for index in range(len(walkthroughs))]

    async def render(
        self, requirement: str, checkouts: Sequence[Checkout], mockups: Sequence[Mockup]
    ) -> tuple[list[Picture], list[str]]:
        if reason := await self._why_no_browser():
            return [], [reason[1]]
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
                    output = await stack.enter_async_context(self._output(app, None, target, mockups=own))
                except BrowserFault as error:
                    output = Output(problems=[str(error)])
                stored = await store_pictures(self._host, output.pictures)
            pictures += stored
            problems += output.problems + ["a mock-up's page shows a secret"] * (len(output.pictures) - len(stored))
        return pictures, [problem[:_OUTPUT_CHARACTERS] for problem in mask_strings(problems)]

    async def _verify_repo(
        self, requirement: str, checkout: Checkout, walkthroughs: dict[int, Walkthrough]
    ) -> dict[int, Replay]:
        app = self._host.settings.repo(checkout.repo).app
        obstacles = {
            "steps": await self._why_no_browser() if app else ("no_app", ""),
            "run": await self._why_no_sandbox(),
        }
        replays = {
            index: _not_checked(each, *obstacle)
            for index, each in walkthroughs.items()
            if (obstacle := obstacles["steps" if each.steps else "run"])
        }
        if not (rest := {index: each for index, each in walkthroughs.items() if index not in replays}):
            return replays
        async with AsyncExitStack() as stack:
            async with asyncio.TaskGroup() as tasks:
                made = [tasks.create_task(self._clean_checkout(stack, requirement, checkout, of)) for of in _SIDES]
            (commit, fault), (target, _) = (task.result() for task in made)
            if not commit:
                return replays | {
                    index: Replay(each, "failed", failure=Failure(fault))
                    if target
                    else _not_checked(each, "no_start", fault)
                    for index, each in rest.items()
                }
            # The browser goes first, since a `run` command could change the files that it is shown.
            if in_browser := {index: each for index, each in rest.items() if each.steps}:
                replays |= zip(in_browser, await self._replay(app, commit, target, [*in_browser.values()]), strict=True)
            results: dict[tuple[str, ...], Replay] = {}
            for index, each in rest.items():
                if command := tuple(each.run):
                    results[command] = results.get(command) or await self._run(checkout.repo, each, commit, target)
                    replays[index] = msgspec.structs.replace(results[command], walkthrough=each)
        return replays

    async def _replay(
        self, app: App | None, commit: Path, target: Path | None, walkthroughs: list[Walkthrough]
    ) -> list[Replay]:
        try:
            async with self._output(app, commit, target, walkthroughs=walkthroughs) as output:
                for replay, taken in output.replays:
                    replay.pictures = await store_pictures(self._host, taken)
                    replay.withheld = len(replay.pictures) < len(taken)
        except BrowserFault as error:
            return [_not_checked(each, "browser_fault", str(error)) for each in walkthroughs]
        return [replay for replay, _ in output.replays]

    async def _run(self, repo: str, walkthrough: Walkthrough, commit: Path, target: Path | None) -> Replay:
        async def run_in(folder: Path) -> programs.Finished:
            settings = self._host.settings
            # The sandbox shows the files that a command names. An agent wrote this one, so it is added afterwards.
            command = sandbox.confine(
                settings,
                ["sh", "-c", 'exec "$@"', "sh"],
                cwd=folder,
                writable=[folder],
                readable=[layout.mirrors(settings)],
                starts=[settings.repo(repo).check],
            )
            return await programs.run(
                [*command, *walkthrough.run], deadline=_RUN_SECONDS, cwd=folder, ends_with_bot=True
            )

        after = await run_in(commit)
        replay = Replay(walkthrough, "passed" if after.ok else "failed")
        if not after.ok:
            ended = "ran out of time" if after.status is None else f"exited with status {after.status}"
            replay.failure = Failure(f"the command {ended}", output=after.output)
        if target:
            replay.before = "passed" if (await run_in(target)).ok else "failed"
        return replay

    @asynccontextmanager
    async def _output(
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
            self._host_ports if is_shared else nullcontext(),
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
            return await stack.enter_async_context(vcs_of(self._host).clean_checkout(requirement, checkout, of)), ""
        except Refused as refusal:
            return None, str(refusal)

    def _checkout_for(self, checkouts: Sequence[Checkout], repo: str, wants_app: bool) -> Checkout:
        """The one that is named; else one with an app, where that matters; else one that was changed."""

        def rank(each: Checkout) -> tuple[bool, bool, bool]:
            return each.repo == repo, wants_app and bool(self._host.settings.repo(each.repo).app), each.changed

        return max(checkouts, key=rank)

    async def _why_no_browser(self) -> tuple[Reason, str] | None:
        if missing := installation.missing():
            return "no_browser", "; ".join(missing)
        return await self._why_no_sandbox()

    async def _why_no_sandbox(self) -> tuple[Reason, str] | None:
        why = await asyncio.to_thread(sandbox.unavailable) if self._host.settings.sandbox else None
        return ("no_sandbox", why) if why else None


def _not_checked(walkthrough: Walkthrough, reason: Reason, error: str) -> Replay:
    return Replay(walkthrough, "not_checked", reason=reason, failure=Failure(error) if error else None)


def _fit_to_keep(replay: Replay) -> Replay:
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
