"""Replays walkthroughs on the commit and on the target branch, and compares the two."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field

from playwright.async_api import Error

from adapters.browser import screenshots
from adapters.browser.jobs import JOB_SECONDS, WALKTHROUGH_SECONDS, AppCheckout, PictureOutput
from adapters.browser.locators import best_matches
from adapters.browser.screenshots import Screenshot
from adapters.browser.session import AppNotStarted, Session, running_app, take_steps
from adapters.browser.tab import STEP_SECONDS, StepFailed, Tab
from bot.model.browser_steps import Step
from bot.model.walkthroughs import Failure, Reason, Replay, Verdict, Walkthrough

_TARGET_STEP_SECONDS = 0.7
"""On the target, a step waits this long plus twice what it took on the commit. It is short because most walkthroughs
end there by waiting for an element that does not exist yet."""
_DIAGNOSIS_SECONDS = 10
_BROKEN_BY_THE_COMMIT = (("no_start", ""), ("no_start", "no_login"), ("no_login", ""))
"""Pairs of the commit's and the target's `reason`. The target got further, so the settings are not to blame."""


@dataclass(slots=True)
class Attempt:
    """One walkthrough on one checkout."""

    failure: Failure | None = None
    reason: Reason = ""
    """Set if its first step was never reached."""
    seconds: list[float] = field(default_factory=list)
    """How long each step that passed took."""
    screenshots: dict[int, Screenshot] = field(default_factory=dict)
    """By the index of the step."""
    at_failure: Screenshot | None = None
    failed_requests: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return "not_checked" if self.reason else "failed" if self.failure else "passed"


async def replay_all(session: Session) -> list[tuple[Replay, list[PictureOutput]]]:
    job, loop = session.job, asyncio.get_running_loop()
    assert job.app and job.commit
    deadline = time.monotonic() + JOB_SECONDS
    commit, target = _Attempts(session, job.commit, deadline), _Attempts(session, job.target, deadline)
    on_commit: list[asyncio.Future[Attempt]] = [loop.create_future() for _ in job.walkthroughs]

    async def replay_on_commit() -> None:
        for walkthrough, result in zip(job.walkthroughs, on_commit, strict=True):
            result.set_result(await commit.attempt(walkthrough.steps))

    async with asyncio.TaskGroup() as tasks:
        committing = tasks.create_task(replay_on_commit())
        # Two copies of an app can run at once only where they share no port and no database.
        if not job.app.private_network or job.app.host_sockets:
            await committing
        results = []
        for walkthrough, after in zip(job.walkthroughs, on_commit, strict=True):
            before = await target.attempt(walkthrough.steps, after)
            results.append(await _compare(session, walkthrough, before, await after))
    return results


def _steps_to_screenshot(steps: list[Step]) -> list[int]:
    """The steps after which a picture is taken. A walkthrough that names none gets one of its last expectation."""
    named = [index for index, step in enumerate(steps) if step.action == "picture"]
    return named or [index for index, step in enumerate(steps) if step.is_positive][-1:]


class _Attempts:
    """Runs walkthroughs on one checkout."""

    def __init__(self, session: Session, checkout: AppCheckout | None, deadline: float) -> None:
        self._session, self._checkout, self._deadline = session, checkout, deadline
        self._blocked = None if checkout else Attempt(reason="no_start")

    async def attempt(self, steps: list[Step], on_commit: Awaitable[Attempt] | None = None) -> Attempt:
        """An app that does not start, or cannot be logged in to, is tried only once."""
        if time.monotonic() > self._deadline:
            return Attempt(reason="out_of_time")
        attempt = self._blocked or await attempt_steps(self._session, self._checkout, steps, on_commit)
        self._blocked = attempt if attempt.reason else None
        return attempt


async def attempt_steps(
    session: Session, checkout: AppCheckout | None, steps: list[Step], on_commit: Awaitable[Attempt] | None = None
) -> Attempt:
    settings, attempt = session.job.app, Attempt(reason="no_login")
    assert settings and checkout
    try:
        async with running_app(settings, checkout) as app, session.tab(app.port) as tab:
            await app.wait_until_it_answers(settings.start_seconds)
            after, error = None, ""
            try:
                async with asyncio.timeout(WALKTHROUGH_SECONDS):
                    await take_steps(tab, settings.login, "`login`")
                attempt.reason, after = "", await on_commit if on_commit else None
                async with asyncio.timeout(WALKTHROUGH_SECONDS):
                    await _take_each(tab, steps, attempt, after)
            except StepFailed as failed:
                error = str(failed)
            except TimeoutError:
                error = f"the walkthrough took more than {WALKTHROUGH_SECONDS} s"
            if error:
                if not session.browser.is_connected():
                    raise ConnectionError("the browser ended in the middle of a walkthrough")
                number = 0 if attempt.reason else len(attempt.seconds) + 1
                attempt.failure = Failure(error, number, tab.path, output=app.output)
                await _capture_failure(tab, attempt, after)
            attempt.failed_requests = list(tab.failed_requests)
    except AppNotStarted as error:
        return Attempt(Failure(str(error), output=error.output), "no_start")
    return attempt


async def _take_each(tab: Tab, steps: list[Step], attempt: Attempt, after: Attempt | None) -> None:
    for index, step in enumerate(steps):
        timeout: float = STEP_SECONDS
        if after and not after.reason:
            timeout = _TARGET_STEP_SECONDS + 2 * sum(after.seconds[index : index + 1])
        following = next((each for each in steps[index + 1 :] if each.action != "picture"), None)
        began = time.monotonic()
        await tab.take(step, following, timeout)
        took = time.monotonic() - began
        if index in _steps_to_screenshot(steps):
            await tab.settle()
            with suppress(Error):
                found = await best_matches(tab.page, step.target) if step.target else None
                like = after.screenshots.get(index) if after else None
                attempt.screenshots[index] = await screenshots.take(
                    tab.page, found.first if found and await found.count() else None, like
                )
        attempt.seconds.append(took)


async def _capture_failure(tab: Tab, attempt: Attempt, after: Attempt | None) -> None:
    """On the target, the page where it stopped is the "before" of the next picture that the commit took."""
    assert attempt.failure
    with suppress(Error, TimeoutError):
        async with asyncio.timeout(_DIAGNOSIS_SECONDS):
            if not after:
                attempt.failure.snapshot = await tab.page.locator("body").aria_snapshot()
                attempt.at_failure = await screenshots.take(tab.page)
            elif later := [index for index in after.screenshots if index >= len(attempt.seconds)]:
                attempt.screenshots[later[0]] = await screenshots.take(tab.page, like=after.screenshots[later[0]])


async def _compare(
    session: Session, walkthrough: Walkthrough, before: Attempt, after: Attempt
) -> tuple[Replay, list[PictureOutput]]:
    replay = Replay(walkthrough, after.verdict, before.verdict, after.reason, after.failure, after.failed_requests)
    if (after.reason, before.reason) in _BROKEN_BY_THE_COMMIT:
        replay.verdict, replay.reason = "failed", ""
    compose, pictures = session.composer.compose, []
    if replay.verdict == "failed" and after.at_failure:
        pictures.append(await compose("failure", "", failed=after.at_failure))
    if replay.verdict != "passed":
        return replay, pictures
    for index, screenshot in after.screenshots.items():
        caption = walkthrough.steps[index].caption or ""
        if earlier := before.screenshots.get(index):
            pictures.append(await compose("before_after", caption, before=earlier, after=screenshot))
        else:
            pictures.append(await compose("after", caption, after=screenshot))
    return replay, pictures
