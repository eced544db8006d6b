"""One Chromium for a job, with a fresh profile and freshly seeded app for each use."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from playwright.async_api import Browser, Error, ProxySettings, ViewportSize, async_playwright

from adapters.browser.jobs import Job
from adapters.browser.screenshots import SCALE, Composer
from adapters.browser.tab import LOADING_SECONDS, PATIENCE, StepFailed, Tab
from bot.model.browser_steps import Step

_WINDOWS = {"desktop": ViewportSize(width=1280, height=800), "phone": ViewportSize(width=390, height=720)}
# Every request but those to the app goes to a proxy that does not exist. Unlike intercepting requests, that also
# stops redirects, workers and WebSockets.
_NO_PROXY = "http://refused.invalid"
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu",
)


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
            proxy=ProxySettings(server=_NO_PROXY, bypass=",".join(["<-loopback>", *allowed])),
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
        proxy = ProxySettings(server=_NO_PROXY)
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
            await tab.take(step, None, PATIENCE)
        except StepFailed as error:
            raise StepFailed(f"step {number} of {name}: {error}") from None


def _phone_agent(version: str) -> str:
    """Some apps choose their layout by it."""
    return f"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/{version} Mobile Safari/537.36"
