"""A browser session on one app, and the steps that can be taken in it."""

import asyncio
import html
import io
import re
import time
import zipfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, Dialog, Download, Error, Locator, Page, Request, Response

from adapters.browser.locators import best_matches, locate
from bot.model.browser_steps import Step, Target
from bot.model.limits import ATTACHMENT_BYTES
from bot.support.files import read_regular

STEP_SECONDS = 5
"""Seconds for which a step waits for its element, once the page has stopped loading."""
LOADING_SECONDS = 20
_QUIET = 0.05
_QUIET_BEFORE_ABSENCE = 0.5
_LONG_POLL_AFTER = 5
_REFUSED_INPUT = (400, 401, 403, 409, 422, 429)
"""Statuses of a page that a walkthrough may well be about, such as a form with its error message.
They are no failure where an `expect` comes next."""


class StepFailed(Exception):
    pass


class NotFound(StepFailed):
    """What a step waited for never came."""


class Tab:
    def __init__(self, context: BrowserContext, page: Page, port: int) -> None:
        self._context, self._first, self.origin = context, page, f"http://localhost:{port}"
        self.failed_requests: dict[str, None] = {}
        self._loading: dict[Request, float] = {}
        self._active_at = 0.0
        self._errors: list[tuple[int, str]] = []
        self._allows_refusal = False
        context.on("request", self._began)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._failed)
        context.on("response", self._answered)
        # Playwright would dismiss confirm(), and a Delete that deleted nothing could then pass.
        context.on("dialog", _accept)

    @property
    def page(self) -> Page:
        """The newest window, since a link may open one. One that was opened only for a download stays empty."""
        shown = (
            page for page in reversed(self._context.pages) if page.url.startswith(("http", "blob", "chrome-error"))
        )
        return next(shown, self._first)

    @property
    def path(self) -> str:
        return self._shortened(self.page.url)

    async def take(self, step: Step, following: Step | None, seconds: float) -> None:
        """Raises StepFailed. A picture is the caller's to take; here its element is only waited for."""
        self._allows_refusal = bool(step.expect or (following and following.expect))
        try:
            if self.page.url == "about:blank" and not step.goto:
                await self._act(Step(goto="/"), seconds)
            await self._act(step, seconds)
        except Error as error:
            self._raise_page_errors()
            lines = [line.strip(" -") for line in error.message.splitlines()]
            cause = next((line for line in lines[::-1] if "intercepts" in line or "element is not" in line), "")
            raise StepFailed(f"{lines[0]} {cause}".strip()) from None
        self._raise_page_errors()

    async def element(self, target: Target, seconds: float) -> Locator:
        await self._wait_for(lambda: locate(self.page, target).count(), seconds, "nothing visible matches")
        return await best_matches(self.page, target)

    async def settle(self, quiet: float = _QUIET) -> None:
        """Waits for the requests that the last action caused."""
        began = time.monotonic()
        while (now := time.monotonic()) < began + _LONG_POLL_AFTER and (
            self._is_loading(_LONG_POLL_AFTER) or now < max(began, self._active_at) + quiet
        ):
            await asyncio.sleep(0.01)

    async def _act(self, step: Step, seconds: float) -> None:
        if step.goto:
            await self.page.goto(self.origin + step.goto)
        elif step.press:
            await self.page.keyboard.press(step.press)
        elif step.expect_no:
            await self._expect_no(step.expect_no, seconds)
        elif step.expect and step.value is not None:
            await self._expect_value(await self._only(step.expect, seconds), step.value, seconds)
        elif step.expect:
            await self.element(step.expect, seconds)
        elif step.action == "picture" and step.target:
            with suppress(NotFound):  # A picture tests nothing, so its element may be missing.
                await self.element(step.target, seconds)
        elif step.target:
            await self._use(await self._only(step.target, seconds), step, seconds)
        if step.action not in ("expect", "expect_no", "picture", "fill"):
            await self.settle()

    async def _use(self, element: Locator, step: Step, seconds: float) -> None:
        timeout = 1000 * max(seconds, 2)
        if step.fill:
            await element.fill(step.value or "", timeout=timeout)
        elif step.select:
            await element.select_option(label=step.value, timeout=timeout)
        elif step.check:
            await element.check(timeout=timeout)
        elif step.click:
            await element.click(timeout=timeout, no_wait_after=True)
        else:
            await self._download(element, step.contains, seconds)

    async def _only(self, target: Target, seconds: float) -> Locator:
        found = await self.element(target, seconds)
        if (count := await found.count()) > 1:
            raise StepFailed(f"{count} elements match; name one with `role` or `within`")
        return found

    async def _expect_no(self, target: Target, seconds: float) -> None:
        async def is_absent() -> bool:
            # What has not been drawn yet is absent too, so the page has to be at rest.
            await self.settle(_QUIET_BEFORE_ABSENCE)
            return not await locate(self.page, target).count()

        await self._wait_for(is_absent, seconds, "it is still visible")

    async def _expect_value(self, field: Locator, value: str, seconds: float) -> None:
        async def holds() -> bool:
            return value in [await field.input_value(), *await field.locator("option:checked").all_inner_texts()]

        await self._wait_for(holds, seconds, "the field has another value")

    async def _download(self, element: Locator, contains: str | None, seconds: float) -> None:
        downloads: list[Download] = []

        def watch(page: Page) -> None:
            page.on("download", lambda download: downloads.append(download))

        async def has_begun() -> bool:
            return bool(downloads)

        watch(self.page)
        self._context.once("page", watch)
        await element.click(timeout=1000 * STEP_SECONDS, no_wait_after=True)
        await self._wait_for(has_begun, seconds, "no download began")
        # A request that turned into a download is never reported as finished.
        self._loading.clear()
        try:
            data = read_regular(await downloads[0].path(), ATTACHMENT_BYTES)
            if contains and not _holds(data, contains):
                raise StepFailed(f"{downloads[0].suggested_filename} lacks those words; it begins {data[:200]!r}")
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise StepFailed(f"the download cannot be read: {error}") from None

    async def _wait_for(self, holds: Callable[[], Awaitable[object]], seconds: float, otherwise: str) -> None:
        began = time.monotonic()
        deadline = began + seconds
        while True:
            # Read before the question is asked, so that the last look comes after the deadline even on a busy machine.
            now = time.monotonic()
            with suppress(Error):  # The page was replaced while it was read.
                if await holds():
                    return
            self._raise_page_errors()
            if self._is_loading(LOADING_SECONDS):
                deadline = min(now + seconds, began + LOADING_SECONDS)
            if now >= deadline:
                raise NotFound(otherwise)
            await asyncio.sleep(0.05)

    def _raise_page_errors(self) -> None:
        errors, self._errors = self._errors, []
        for status, words in errors:
            if not (status in _REFUSED_INPUT and self._allows_refusal):
                raise StepFailed(words)
        if self.page.url.startswith("chrome-error:"):
            raise StepFailed("the page did not load")

    def _is_loading(self, for_at_most: float) -> bool:
        return any(began > time.monotonic() - for_at_most for began in self._loading.values())

    def _began(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "media"):
            self._loading[request] = self._active_at = time.monotonic()

    def _ended(self, request: Request) -> None:
        if self._loading.pop(request, None):
            self._active_at = time.monotonic()

    def _failed(self, request: Request) -> None:
        self._ended(request)
        if request.failure != "net::ERR_ABORTED":
            outside = "PROXY" in (request.failure or "")
            self._note(request, "refused, since it is outside the app" if outside else request.failure or "failed")

    def _answered(self, response: Response) -> None:
        request, status = response.request, response.status
        if status < 400 or request.url.endswith("/favicon.ico"):
            return
        # Chromium does not read the body of every failed request, and then reports no end.
        self._ended(request)
        words = self._note(request, f"HTTP {status}")
        is_page = request.is_navigation_request() and not request.frame.parent_frame
        # A page may show a change as made although the server failed to save it.
        if is_page or (status >= 500 and request.method != "GET"):
            self._errors.append((status, words))

    def _note(self, request: Request, what: str) -> str:
        words = f"{request.method} {self._shortened(request.url)}: {what}"
        self.failed_requests[words] = None
        return words

    def _shortened(self, url: str) -> str:
        """Without the query, which may hold a key."""
        return urlsplit(url)._replace(query="", fragment="").geturl().removeprefix(self.origin)


async def _accept(dialog: Dialog) -> None:
    with suppress(Error):
        await dialog.accept()


def _holds(data: bytes, words: str) -> bool:
    """Excel and Word files are archives of XML. CSV for a Chinese Excel is often not UTF-8."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return any(words.encode(encoding) in data for encoding in ("utf-8", "gb18030"))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(each.file_size for each in archive.infolist()) > 5 * ATTACHMENT_BYTES:
            raise ValueError("it unpacks to more than 100 MB")
        return any(words in _text_of(name, archive.read(name).decode(errors="replace")) for name in archive.namelist())


def _text_of(name: str, content: str) -> str:
    """Without the tags of XML, which are full of numbers that are not in the document."""
    return html.unescape(re.sub(r"<[^<>]*>", " ", content)) if name.endswith((".xml", ".rels")) else content
