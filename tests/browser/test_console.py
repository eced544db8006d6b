"""The console in Chromium, against a real `reqbot serve`."""

import asyncio
import io
import tomllib

import pytest
from axe_playwright_python.async_playwright import Axe
from PIL import Image
from playwright.async_api import Error, expect

from tests.adapters import web_rig
from tests.process.harness import until

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def refresh(page):
    """Skips the wait for the page's next update."""
    await page.evaluate("refresh()")


async def shows(page, selector, words):
    async def is_shown():
        await refresh(page)
        return words in " ".join(await page.locator(selector).all_inner_texts())

    await until(is_shown)


async def tap_twice(page, name):
    """Each answer takes 400 ms to come back, and the second tap falls into that time."""

    async def slowly(route):
        response = await route.fetch(max_redirects=0)
        await asyncio.sleep(0.4)
        await route.fulfill(response=response)

    await page.route("**", lambda route: slowly(route) if route.request.method == "POST" else route.continue_())
    async with page.expect_navigation():
        await page.get_by_role("button", name=name).evaluate("b => { b.click(); setTimeout(() => b.click(), 150) }")
    await page.unroute_all(behavior="ignoreErrors")


async def send(page, id, text):
    await page.get_by_label(f"Reply on {id}").fill(text)
    async with page.expect_navigation():
        await page.keyboard.press("Control+Enter")


async def test_a_card_is_opened_answered_and_confirmed_and_its_draft_is_on_the_first_screen(console, phone):
    agent, question = console.world.agent, {"text": "Which format?", "recommended": "Excel"}
    agent.will("clarify", {"summary": "Export the orders", "profile": "quick", "business_questions": [question]})
    agent.will("clarify", {"summary": "Export the orders as CSV"})
    page = await phone()
    await page.goto("/")
    await page.get_by_label("REQBOT_WEB_TOKEN").fill(web_rig.TOKEN)
    await page.keyboard.press("Enter")
    await page.get_by_role("link", name="New requirement").first.click()
    await page.get_by_label("What should change?").fill("Add an export")
    await page.get_by_role("button", name="Open it").click()
    await expect(page.locator("#ask")).to_contain_text("Which format?")
    await page.get_by_placeholder("Write your answer").fill("CSV, please")
    await page.keyboard.press("Control+Enter")
    await page.get_by_role("button", name="version 2").click()
    await expect(page.locator("#confirmations")).to_contain_text("version 2")
    await shows(page, "#drafts a", "shop")
    await page.reload()
    await expect(page.locator("#drafts a")).to_be_in_viewport()
    assert await page.locator("#drafts a").get_attribute("href") == console.world.gitlab.requests()[-1]["web_url"]


async def test_a_yes_belongs_to_the_version_that_was_shown_when_the_empty_box_took_focus(console, phone):
    card, id = await console.asked()
    page = await phone("UMEI")
    await page.goto(f"/r/{id}")
    box = page.get_by_label(f"Reply on {id}")
    await box.focus()
    console.world.agent.will("clarify", {"summary": "Second summary"})
    console.world.reply(card, "Make it Excel")
    await shows(page, "#asked", "Second summary")
    await expect(page.get_by_role("alert")).to_contain_text("changed after you began")

    await send(page, id, "好的")
    await expect(page.locator("#notice")).to_contain_text("Not sent")
    await expect(box).to_have_value("好的")
    await expect(page.locator("#confirmations")).to_have_count(0)

    await page.get_by_role("button", name="Send").click()
    await expect(page.locator("#confirmations")).to_contain_text("version 2")
    await expect(box).to_have_value("")


async def test_an_answer_is_not_given_to_a_later_question_and_other_text_outlives_updates(console, phone):
    agent = console.world.agent
    card, id = await console.asked(summary=None, reply="Keep the old data?")
    other_card, other = await console.asked()
    page = await phone("UMEI")
    await page.goto("/")
    await page.get_by_label(f"Reply on {other}").fill("One more thing")
    await page.get_by_label(f"Reply on {id}").fill("Yes, every")
    agent.will("clarify", {"reply": "Delete it all?"})
    console.world.reply(card, "Ask me the other way round")
    console.world.reply(other_card, "*cancel")
    await shows(page, f"#{id}", "Delete it all?")
    await shows(page, ".gone", other)
    await expect(page.get_by_label(f"Reply on {id}")).to_be_focused()

    await send(page, id, "Yes, every row")
    await expect(page.get_by_label(f"Reply on {id}")).to_have_value("Yes, every row")
    await expect(page.locator("#thread")).not_to_contain_text("every row")
    await page.goto(f"/r/{other}")
    await expect(page.get_by_label(f"Reply on {other}")).to_have_value("One more thing")


async def test_two_taps_on_a_slow_line_confirm_retry_and_accept_once_and_say_so(console, phone):
    _, id = await console.asked()
    for _ in range(2):
        console.world.agent.will("build", error="It broke")
    page = await phone("UMEI")
    await page.goto(f"/r/{id}")
    await tap_twice(page, "version 1")
    await expect(page.locator("#notice")).to_contain_text("Confirmed")

    await shows(page, "#ask-heading", "Waiting for someone else")
    await expect(page.locator("#ask .primary")).to_have_count(0)
    await page.goto("/")
    await expect(page.locator(f"#others ~ #{id}")).to_be_visible()
    await page.goto(f"/r/{id}")
    await tap_twice(page, "Retry")
    await expect(page.locator("#notice")).to_contain_text("Trying again")

    await shows(page, "#ask-buttons", "Accept")
    await tap_twice(page, "Accept")
    await expect(page.locator("#notice")).to_contain_text("Accepted")
    assert await page.locator("#confirmations li").count() == 2
    assert len(console.world.agent.turns("build", id)) == 3


@pytest.mark.parametrize("has_script", [True, False])
async def test_two_taps_log_in_and_lead_to_the_page_that_was_asked_for(console, phone, has_script):
    _, id = await console.asked()
    page = await phone(java_script_enabled=has_script)
    await page.goto(f"/r/{id}")
    await page.goto(await console.link_for("UMEI"))
    await tap_twice(page, "Log in as mei")
    await page.wait_for_url(f"/r/{id}")


async def test_text_that_is_sent_offline_is_there_when_the_page_is_opened_again(console, phone):
    _, id = await console.asked()
    page = await phone("UMEI")
    await page.goto(f"/r/{id}")
    await page.context.set_offline(True)
    with pytest.raises(Error, match="DISCONNECTED"):
        await send(page, id, "Only for finance")
    await page.context.set_offline(False)
    again = await page.context.new_page()
    await again.goto(f"/r/{id}")
    await expect(again.get_by_label(f"Reply on {id}")).to_have_value("Only for finance")
    await again.get_by_role("button", name="Send").click()
    await expect(again.locator("#thread")).to_contain_text("Only for finance")
    await expect(again.get_by_label(f"Reply on {id}")).to_have_value("")


async def test_the_page_says_what_really_happened(console, phone):
    card, id = await console.asked()
    page, notice = (page := await phone("UMEI")), page.locator("#notice")
    console.world.agent.will("clarify", {"action": "cancel"})
    console.world.reply(card, "Never mind")
    await console.world.ask_on(card, "ancel")
    await page.goto(f"/r/{id}")
    console.world.agent.will("clarify", {"silent": True})
    await send(page, id, "继续")
    await expect(notice).to_contain_text("It confirmed nothing")

    await send(page, id, "*pause all")
    await expect(notice).to_contain_text("lin")
    assert "Maintenance" not in (await console.visitor(web_rig.BEARER).get("/board")).text

    stale = await page.context.new_page()
    await stale.route(
        "**", lambda route: route.abort() if route.request.resource_type == "fetch" else route.continue_()
    )
    await stale.goto(f"/r/{id}")
    await page.get_by_role("button", name="Pause").click()
    await page.get_by_role("button", name="Resume").click()
    await expect(page.get_by_role("button", name="Pause")).to_be_visible()
    await stale.get_by_role("button", name="Pause").click()
    await expect(stale.get_by_role("button", name="Resume")).to_be_visible()

    await page.get_by_text("Cancel…").click()
    await expect(page.locator("#cancelling .panel")).to_be_in_viewport(ratio=1)
    await page.get_by_role("button", name="Cancel it").click()
    await expect(notice).to_contain_text("ancelled")
    await send(page, id, "好的")
    await expect(page.get_by_role("heading")).to_contain_text("That changed nothing")


async def test_who_hands_a_card_over_still_sees_it_and_who_only_asked_its_status_does_not(console, phone):
    card, id = await console.asked()
    console.world.reply(card, "*status", "UBOB")
    mei, bob = await phone("UMEI"), await phone("UBOB")
    await mei.goto(f"/r/{id}")
    await send(mei, id, "*handover wu")
    await shows(mei, "#ask-heading", "wu")
    assert (await bob.goto(f"/r/{id}")).status == 404


async def test_a_member_who_is_deactivated_loses_the_console(console, phone):
    world = console.world
    world.slack.add_user("UZED", "zed")
    card, _ = await console.asked()
    world.reply(card, "*allow <@UZED>", "ULIN")
    await world.said(card, "zed")
    page = await phone("UZED")
    mei = await phone("UMEI")
    await page.goto("/")
    assert page.url.endswith("/")
    world.slack.add_user("UZED", "zed", deleted=True)
    await console.restart()  # or else Slack is asked again only after five minutes
    await asyncio.gather(page.goto("/"), mei.goto("/"))
    assert ("/login" in page.url, "/login" in mei.url) == (True, False)


async def test_an_attached_picture_reaches_the_agent_and_is_enlarged_only_for_those_who_see_the_card(console, phone):
    card, id = await console.asked()
    console.world.reply(card, "<@UWU> :+1: 单价*数量*折扣 `:+1:`")
    Image.new("RGB", (1200, 600), "teal").save(png := io.BytesIO(), "PNG")
    page = await phone("UMEI")
    await page.goto(f"/r/{id}")
    await page.get_by_text("Attach a picture").click()
    await page.set_input_files("[type=file]", {"name": "截图.png", "mimeType": "image/png", "buffer": png.getvalue()})
    await send(page, id, "Put it here")
    await expect(page.locator("#thread")).to_contain_text("👍 单价*数量*折扣 :+1:")
    await page.get_by_role("link", name="截图.png").last.click()
    enlarged = page.get_by_role("dialog").get_by_role("img")
    assert (await enlarged.bounding_box())["width"] > 360
    address = await enlarged.get_attribute("src")
    assert (await (await phone("UBOB")).goto(address)).status == 404

    await until(lambda: "截图" in console.world.agent.turns("clarify", id)[-1]["prompt"])
    assert png.getvalue() in [each.read_bytes() for each in console.bot.data_dir.rglob("*截图*")]


async def test_a_mock_up_comes_with_the_plan_and_each_criterion_has_its_before_and_after(console, phone):
    agent, [shop] = console.world.agent, console.bot.settings["repos"]
    app = {"command": ["python3", "-m", "http.server", "{port}", "--bind", "127.0.0.1"]}
    steps = [{"goto": "/"}, {"expect": {"role": "button", "name": "Export"}}, {"picture": None, "caption": "The list"}]
    done = {"status": "done", "summary": "An Export button"}
    agent.will("plan", done | {"ui_change": True, "mockups": [{"caption": "Top right", "html": "<h1>Export</h1>"}]})
    agent.will(
        "build", done | {"walkthroughs": [{"criterion": 1, "steps": steps}]}, files={"index.html": "<button>Export"}
    )
    async with console.changed(repos=[shop | {"app": app}]):
        await console.visitor(web_rig.BEARER).sees("/config", "app.command")
        summary = "**Done when:**\n1. There is an Export button\n2. It is fast"
        card, id = await console.asked(summary=summary, profile="standard", ui_change=True)
        console.world.reply(card, "好的")
        page = await phone("UMEI")
        await page.goto(f"/r/{id}")
        await shows(page, "#asked figure", "Mock-up, not built yet: Top right")
        await page.get_by_role("button", name="version 1").click()
        await shows(page, "#criterion-1", "Seen to work")
    await expect(page.locator("#criterion-2")).to_contain_text("Not checked")
    picture = page.locator("#criterion-1").get_by_role("img", name="The list")
    assert (await page.request.get(await picture.get_attribute("src"))).headers["content-type"] == "image/png"
    assert not (await Axe().run(page)).violations_count


async def test_parts_are_listed_and_one_is_taken_over_and_handed_back(console, phone):
    parts = [{"title": title, "summary": title, "profile": "quick"} for title in ("The button", "The file")]
    card, id = await console.asked(parts=[parts[0], parts[1] | {"after": [1]}])
    console.world.reply(card, "好的")
    page = await phone("ULIN")
    await page.goto(f"/r/{id}")
    await shows(page, "#parts li:first-child", "Draft ready")
    await expect(page.locator("#parts li").last).to_contain_text("after part 1")
    assert not (await Axe().run(page)).violations_count
    await page.locator("#parts").get_by_role("link", name="The button").click()
    await expect(page.get_by_role("link", name=f"part of {id}")).to_be_visible()
    await expect(page.locator("#spending")).to_contain_text("cost unknown")

    await page.get_by_text("Take over…").click()
    await page.get_by_role("button", name="Take the branch").click()
    await shows(page, "#asked", "git switch req/")
    await page.get_by_role("button", name="Hand back").click()
    await expect(page.get_by_role("button", name="Pause")).to_be_visible()


async def test_a_model_is_typed_and_a_mode_changes_only_when_it_is_picked(console, phone):
    page = await phone("ULIN")

    async def save():
        async with page.expect_navigation():
            await page.get_by_role("button", name="Save").click()
        await expect(page.locator("#notice")).to_contain_text("Saved")
        return tomllib.loads(console.bot.config.read_text())["agents"]

    await page.goto("/models")
    await page.get_by_label("Fallback", exact=True).select_option(label="claude (paseo) · default")
    await page.get_by_label("Fallback model").fill("my-model")
    agents = await save()
    assert agents["fallback"] == {"runtime": "paseo", "provider": "claude", "model": "my-model", "mode": "default"}
    assert agents["builder"]["command"] == console.world.agent.command
    assert await save() == agents
    await page.get_by_label("Fallback", exact=True).select_option(label="codex (paseo) · full-access · full access")
    assert (await save())["fallback"] == {"runtime": "paseo", "provider": "codex", "mode": "full-access"}


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_every_page_fits_a_phone_and_passes_the_accessibility_check(console, phone, scheme):
    _, id = await console.asked("W" * 200, summary=f"```\n{'x' * 300}\n```\n\n{'|abcdefgh' * 20}|\n{'|-' * 20}|")
    page = await phone("ULIN", color_scheme=scheme)
    for path in ("/", "/board", f"/r/{id}", "/stats", "/models", "/config", "/login", "/nowhere"):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
        found = await Axe().run(page)
        assert not found.violations_count, f"{path}\n{found.generate_report()}"
    await page.goto("/board")
    await expect(page.get_by_role("searchbox")).to_be_in_viewport()
