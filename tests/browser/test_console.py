"""The console in Chromium, against a real `reqbot serve`."""

import shutil
import tomllib

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.adapters import web_rig

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE = 60_000
pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed"),
]
expect.set_options(timeout=PATIENCE)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(tmp_path_factory):
    async with web_rig.console(tmp_path_factory.mktemp("browser")) as made:
        yield made


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with async_playwright() as playwright, await playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(console, browser):
    """Logged in, at a phone's width. A script's error, or anything that the security policy blocks, fails the test."""
    async with await browser.new_context(base_url=console.origin, viewport={"width": 360, "height": 700}) as context:
        context.set_default_timeout(PATIENCE)
        page, errors = await context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        await page.goto("/")
        await page.get_by_label("REQBOT_WEB_TOKEN").fill(web_rig.TOKEN)
        await page.keyboard.press("Enter")
        await page.wait_for_url("/")
        yield page
        assert not errors


async def test_a_card_is_opened_answered_and_confirmed_and_its_draft_appears(console, page):
    agent, question = console.world.agent, {"text": "Which format?", "recommended": "Excel"}
    agent.will("clarify", {"summary": "Export the orders", "profile": "quick", "business_questions": [question]})
    agent.will("clarify", {"summary": "Export the orders as CSV"})
    await page.get_by_role("link", name="New requirement").first.click()
    await page.get_by_label("What should change?").fill("Add an export")
    await page.get_by_role("button", name="Open it").click()
    await expect(page.locator("#ask")).to_contain_text("Which format?")
    await page.get_by_placeholder("Write your answer").fill("CSV, please")
    await page.keyboard.press("Control+Enter")
    await page.get_by_role("button", name="version 2").click()
    await expect(page.locator("#confirmations")).to_contain_text("version 2")
    await expect(page.locator("#drafts a")).to_be_visible()
    assert await page.locator("#drafts a").get_attribute("href") == console.world.gitlab.requests()[-1]["web_url"]


async def test_half_typed_text_outlives_updates_and_cannot_confirm_a_newer_version(console, page):
    card, id = await console.asked()
    other_card, other = await console.asked()
    await page.reload()
    box, other_box = page.get_by_label(f"Reply on {id}"), page.get_by_label(f"Reply on {other}")
    await other_box.fill("One more thing")
    await box.fill("好的")
    console.world.agent.will("clarify", {"summary": "Second summary"})
    console.world.reply(card, "Make it Excel")
    console.world.reply(other_card, "*cancel")
    await expect(page.locator(f"#{id}")).to_contain_text("Second summary")
    await expect(page.locator(f"#{other}")).to_have_class("panel ask-card gone")
    await expect(box).to_be_focused()
    await expect(box).to_have_value("好的")
    await expect(other_box).to_have_value("One more thing")

    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_role("heading")).to_contain_text("That did not count")
    await page.goto(f"/r/{other}")
    await expect(other_box).to_have_value("One more thing")


async def test_the_reviewer_is_changed(console, page):
    await page.get_by_role("link", name="Models").click()
    await page.get_by_label("Reviewer").select_option(label="codex (paseo) · small")
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator("#notice")).to_contain_text("Saved")
    agents = tomllib.loads(console.bot.config.read_text())["agents"]
    assert agents["reviewer"] == {"runtime": "paseo", "provider": "codex", "model": "small", "mode": "full-access"}
    assert agents["builder"]["command"] == console.world.agent.command


async def test_no_page_is_wider_than_a_phone(console, page):
    _, id = await console.asked("W" * 200, summary=f"```\n{'x' * 300}\n```\n\n{'|abcdefgh' * 20}|\n{'|-' * 20}|")
    for path in ("/", "/board", f"/r/{id}", "/stats", "/models", "/config"):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
