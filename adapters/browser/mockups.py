"""Draws mock-ups: HTML put into a page of the running app, or a whole page."""

import asyncio

from playwright.async_api import Error, ViewportSize

from adapters.browser import screenshots
from adapters.browser.jobs import WALKTHROUGH_SECONDS, Output
from adapters.browser.screenshots import Screenshot
from adapters.browser.session import AppNotStarted, Session, running_app, take_steps
from adapters.browser.tab import STEP_SECONDS, StepFailed
from bot.model.browser_steps import Step
from bot.model.walkthroughs import Mockup

_PAGE_WINDOW = ViewportSize(width=900, height=1400)
"""Narrower and taller than a desktop's, so that a whole page can be read on a phone."""
_FAILURES = (AppNotStarted, StepFailed, Error, TimeoutError)
_MARK = "data-reqbot-mockup"
# Event handlers in inserted HTML would run, and could change the page around it.
_INSERT = """(anchor, [html, mark]) => {
  const template = document.createElement("template");
  template.innerHTML = html;
  for (const element of template.content.querySelectorAll("*")) {
    if (element.matches("script, iframe, object, embed, meta, base")) element.remove();
    for (const name of element.getAttributeNames()) if (name.startsWith("on")) element.removeAttribute(name);
  }
  for (const element of template.content.children) element.setAttribute(mark, "");
  anchor.after(template.content);
}"""


async def render_all(session: Session, output: Output) -> None:
    has_app = bool(session.job.app and session.job.target)
    for number, mockup in enumerate(session.job.mockups, 1):
        screenshot = None
        if has_app and mockup.needs_app:
            try:
                screenshot = await _on_the_app(session, mockup)
            except _FAILURES as error:
                has_app = not isinstance(error, AppNotStarted)
                output.problems.append(f"mock-up {number} was drawn without the app: {_words(error)}")
        try:
            screenshot = screenshot or await _whole_page(session, mockup, 0)
        except _FAILURES as error:
            output.problems.append(f"mock-up {number} has no picture: {_words(error)}")
        else:
            output.pictures.append(await session.composer.compose("mockup", mockup.caption, mockup=screenshot))


def _words(error: Exception) -> str:
    return str(error) or "it ran out of time"


async def _on_the_app(session: Session, mockup: Mockup) -> Screenshot:
    settings, checkout = session.job.app, session.job.target
    assert settings and checkout
    async with running_app(settings, checkout) as app:
        await app.wait_until_it_answers(settings.start_seconds)
        if not mockup.after:
            return await _whole_page(session, mockup, app.port)
        async with session.tab(app.port) as tab, asyncio.timeout(WALKTHROUGH_SECONDS):
            await take_steps(tab, settings.login, "`login`")
            await take_steps(tab, [*mockup.steps, Step(expect=mockup.after)], "its `steps` and `after`")
            anchor = (await tab.element(mockup.after, STEP_SECONDS)).first
            await anchor.evaluate(_INSERT, [mockup.html, _MARK])
            await tab.settle()
            inserted = tab.page.locator(f"[{_MARK}]").filter(visible=True)
            # With no "before" beside it, a mock-up needs the rest of the page to be recognised.
            return await screenshots.take(tab.page, inserted if await inserted.count() else anchor, wide=True)


async def _whole_page(session: Session, mockup: Mockup, port: int) -> Screenshot:
    """It is served at the app's address, so that it can use the app's style sheets and images."""
    async with session.tab(port, scripts=False, window=_PAGE_WINDOW) as tab, asyncio.timeout(WALKTHROUGH_SECONDS):
        address = f"{tab.origin if port else 'http://localhost'}/{_MARK}"
        page = f"<!doctype html>{mockup.html}"
        await tab.page.route(address, lambda route: route.fulfill(body=page, content_type="text/html; charset=utf-8"))
        await tab.page.goto(address)
        return await screenshots.take(tab.page)
