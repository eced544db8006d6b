"""One bot serves all these stories, each of which has cards of its own."""

import asyncio
import re

import aiohttp
import pytest
import pytest_asyncio
from prometheus_client.parser import text_string_to_metric_families

from tests.adapters import web_rig
from tests.adapters.web_rig import BEARER, TOKEN
from tests.fakes.paseo import Script
from tests.process.harness import SECRETS, World, until

pytestmark = pytest.mark.asyncio(loop_scope="module")
PAGES = ["/", "/board", "/stats", "/models", "/config"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(tmp_path_factory):
    async with web_rig.console(tmp_path_factory.mktemp("console")) as made:
        yield made


@pytest_asyncio.fixture(loop_scope="module")
async def operator(console):
    return console.visitor(BEARER)


async def test_every_page_needs_a_login_and_healthz_does_not(console):
    stranger, guesser = console.visitor(), console.visitor({"Authorization": "Bearer é-guess"})
    for path in [*PAGES, "/r/R1", "/nowhere"]:
        assert (await stranger.get(path)).url.path == "/login"
        assert (await guesser.get(path)).status == 401
    assert (await stranger.get("/metrics")).status == 401
    assert (await stranger.post("/new", {"text": "Hello", "repo": "shop"})).status == 401
    assert (await stranger.get("/healthz")).html == "ok\n"


async def test_the_token_logs_in_until_logging_out_and_never_leads_to_another_site(console):
    visitor = console.visitor()
    assert (await visitor.post("/login", {"token": "wrong"})).status == 401
    entered = await visitor.post("/login", {"token": TOKEN, "back": "//elsewhere.test/"}, allow_redirects=False)
    assert entered.headers["Location"] == "/"
    assert "HttpOnly" in entered.headers["Set-Cookie"]
    cookie = {"Cookie": entered.headers["Set-Cookie"].partition(";")[0]}
    await visitor.send((await visitor.get("/")).form("/logout"))
    assert (await console.visitor(cookie).get("/")).url.path == "/login"


async def test_the_operators_link_works_once_and_an_agent_gets_none(console):
    path = (await console.bot.cli("console")).stdout.strip().removeprefix(console.origin)
    pages = await asyncio.gather(console.visitor().get(path), console.visitor().get(path))
    assert sorted(page.status for page in pages) == [200, 401]
    console.bot.env["REQBOT_STEP"] = "build"
    refused = await console.bot.cli("console", check=False)
    del console.bot.env["REQBOT_STEP"]
    assert refused.returncode and "/login/" not in refused.stdout


async def test_a_preview_does_not_spend_a_members_link(console):
    path, previewer, mei = await console.link_for("UMEI"), console.visitor(), console.visitor()
    await previewer.get(path)
    assert (await previewer.get("/")).url.path == "/login"
    assert (await mei.send((await mei.get(path)).form(path))).url.path == "/"
    assert (await previewer.post(path)).status == 401


async def test_a_login_form_that_arrives_twice_logs_in_both_times_and_nobody_else(console):
    path = await console.link_for("UMEI")
    form, other = [(await console.visitor().get(path)).form(path) for _ in range(2)]
    pages = await asyncio.gather(console.visitor().send(form), console.visitor().send(form))
    assert [page.url.path for page in pages] == ["/", "/"]
    assert (await console.visitor().send(other)).status == 401


async def test_a_login_ends_when_an_approver_takes_the_membership_back(console):
    world = console.world
    world.slack.add_user("UZED", "zed")
    card, _ = await console.asked()
    world.reply(card, "*allow <@UZED>", "ULIN")
    await world.said(card, "zed")
    zed = await console.member("UZED")
    assert (await zed.get("/")).url.path == "/"
    world.reply(card, "*disallow <@UZED>", "ULIN")
    await zed.sees("/", "<h1>Log in</h1>")


async def test_a_command_gets_the_bots_own_answer_on_the_card_that_it_names(console, operator):
    (_, id), (_, other) = await console.asked(), await console.asked()

    async def send(text):
        return await operator.send((await operator.get(f"/r/{id}")).form("reply"), text=text)

    assert "Trying again" not in re.search(r'(?s)id="notice".*?</aside>', (await send("*retry")).html)[0]
    assert f"{other} is paused" in (await send(f"*pause {other}")).text
    assert (await send(f"*status {other}")).url.path == f"/r/{other}"
    assert "All work is paused" in (await send("*pause all")).text
    assert "All work is paused" not in (await send("*resume all")).text


async def test_foreign_hosts_origins_and_forms_are_refused(console, operator):
    _, id = await console.asked()
    mei = await console.member("UMEI")
    path, fields = (await mei.get(f"/r/{id}")).form("answer")
    fields |= {"action": "confirm"}
    assert (await operator.get("/", headers={"Host": "elsewhere.test"})).status == 403
    assert (await mei.post(path, fields | {"csrf": ""})).status == 403
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert (await mei.post(path, fields, headers=headers)).status == 403
    page = await mei.get(f"/r/{id}")
    assert page.form("answer")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


async def test_a_yes_to_an_older_version_is_refused_and_the_newest_is_confirmed_in_the_members_name(console):
    card, id = await console.asked()
    mei = await console.member("UMEI")
    old = await mei.get("/")
    console.world.agent.will("clarify", {"summary": "Second summary"})
    console.world.reply(card, "Make it Excel")
    new = await mei.sees(f"/r/{id}", "<ins>Second</ins>")

    assert (await mei.send(old.form(f"answer-{id}"), action="confirm")).status == 409
    typed = await mei.send(old.form(f"reply-{id}"), text="好的")
    assert (typed.status, "好的" in typed.text) == (409, True)
    assert not console.world.agent.turns("build", id)

    await mei.send(new.form("answer"), action="confirm")
    draft = await console.world.draft_on(card)
    page = await mei.sees(f"/r/{id}", draft["web_url"])
    assert re.search(r"Requirement · version 2\s+mei ·", page.text)
    assert "Confirmed." in (await mei.send(new.form("answer"), action="confirm")).text
    assert (await mei.send(new.form("answer"), action="confirm", nonce="from another tab")).status == 409


async def test_a_reply_sent_twice_is_heard_and_echoed_once(console, operator):
    card, id = await console.asked()
    form = (await operator.get("/")).form(f"reply-{id}")
    for _ in range(2):
        await operator.send(form, text="Only for finance\r\nand WISHsales")
    page = await operator.sees(f"/r/{id}", f"The summary of {id}. WISHsales")
    assert page.text.count("Only for finance") == 1
    await console.world.said(card, "Only for finance\nand WISHsales")
    assert "Only for finance\nand WISHsales" in console.world.agent.turns("clarify", id)[-1]["prompt"]


async def test_a_question_without_a_recommendation_has_no_button_and_is_shown_whole(console, operator):
    _, id = await console.asked(summary=None, reply="Which page do you mean?")
    page = await operator.get("/")
    assert "Which page do you mean?" in page.text
    assert page.form(f"reply-{id}") and not page.form(f"answer-{id}")


async def test_a_member_sees_only_their_cards_and_has_only_their_rights(console, operator):
    card, id = await console.asked("Raise the secret prices")
    bob = await console.member("UBOB")
    for path in ("/", "/board", "/board?q=secret", "/stats"):
        assert "secret prices" not in (await bob.get(path)).text
    assert (await bob.get(f"/r/{id}")).status == 404
    assert (await bob.get("/config")).status == 403
    csrf = (await bob.get("/")).form("/logout")[1]
    assert (await bob.post(f"/r/{id}/reply", csrf | {"text": "Hello"})).status == 404
    assert (await bob.post("/alerts/A1", csrf | {"action": "ack"})).status == 403

    console.world.reply(card, "We need this too", "UBOB")
    assert not (await bob.sees("/", "secret prices")).form(f"answer-{id}")
    path, fields = (await operator.get("/")).form(f"answer-{id}")
    assert (await bob.post(path, fields | csrf | {"action": "confirm"})).status == 403


async def test_a_card_that_is_made_confidential_is_hidden_from_those_who_wrote_on_it_before(console, operator):
    world, bob, mei = console.world, await console.member("UBOB"), await console.member("UMEI")
    world.agent.will("clarify", {"summary": "Salary bands", "profile": "quick"})
    issue = world.gitlab.open_issue("mei", "[AI] Payroll export", "For the auditors")
    world.gitlab.say("bob", issue, "@mei we need this too")
    await bob.sees("/", "Salary bands")
    id = world.agent.turns("clarify")[-1]["requirement"]

    world.gitlab.edit("mei", issue, confidential=True)
    await mei.sees(f"/r/{id}", "onfidential")
    assert "Salary bands" in (await operator.get("/")).text
    assert (await bob.get(f"/r/{id}")).status == 404
    for path in ("/", "/board", "/board?q=export", "/stats"):
        assert not re.search("Salary|Payroll|auditors", (await bob.get(path)).html)

    world.gitlab.say("bob", issue, "@mei I can still read it")
    await bob.sees(f"/r/{id}", "Salary bands")


async def test_outside_text_stays_text_and_no_page_shows_a_secret(console, operator):
    summary = f"**Bold** <script>alert(1)</script> [a](javascript:alert(1)) ![b](http://a.test/b.png) {TOKEN}"
    _, id = await console.asked("&lt;img src=x onerror=alert(1)&gt;", summary=summary)
    assert "<strong>Bold</strong> &lt;script&gt;" in (await operator.get(f"/r/{id}")).html
    for path in [*PAGES, f"/r/{id}"]:
        for language in ("zh-CN", "zh-TW", "en"):
            page = await operator.get(path, params={"lang": language})
            assert (page.status, page.tags[0][1]["lang"]) == (200, language)
            assert not [secret for secret in (TOKEN, "UMEI", *SECRETS.values()) if secret in page.html]
            assert all(each["src"].startswith("/static/") for _, each in page.tags if "src" in each)
            assert not [each for _, each in page.tags if each.get("href", "").startswith("javascript")]


async def test_the_form_opens_one_card_and_bad_input_keeps_what_was_typed(console, operator):
    form = (await operator.get("/board")).form("/new")
    first, again = [await operator.send(form, text="Sort the invoices", repo="shop") for _ in range(2)]
    assert first.url.path == again.url.path
    reply = (await operator.sees(first.url.path, "data-answer")).form("reply")
    assert "Sort the invoices" in (await operator.get("/board", params={"q": "INVOICES", "phase": "clarify"})).text
    assert "Sort the invoices" not in (await operator.get("/board", params={"q": "invoices", "page": "2"})).text

    too_long = await operator.send(reply, text="字" * 40_001)
    assert (too_long.status, "字" * 40_001 in too_long.text) == (400, True)
    assert (await operator.send(reply, text=" ")).status == 400
    assert (await operator.send(form, text="Hello", repo="other")).status == 403
    assert (await operator.send(form, text="x" * 5 * 1024**2, repo="shop")).status == 413
    assert (await operator.get("/board?page=-1&phase=nope&q=%00%ff")).status == 200


async def test_a_stop_is_retried_and_a_pause_resumed_from_the_first_page(console, operator):
    card, id = await console.asked()
    agent = console.world.agent
    for _ in range(2):
        agent.will("build", error="It broke")
    console.world.reply(card, "好的")
    stopped = await operator.sees("/", 'value="retry"')
    agent.hold("build")
    await operator.send(stopped.form(f"answer-{id}"), action="retry")
    await until(lambda: len(agent.turns("build", id)) == 3)
    await operator.sees("/metrics", "reqbot_outbox_depth 0.0")
    await operator.send((await operator.sees(f"/r/{id}", "Latest output")).form("pause"))
    paused = await operator.sees("/", f"resume-{id}")
    agent.release("build")
    await operator.send(paused.form(f"resume-{id}"))
    await console.world.draft_on(card)
    assert "Recovery: Redone" in (await operator.get(f"/r/{id}")).text


async def test_an_agents_request_is_denied_or_allowed_by_staff_who_also_see_its_output(console, operator):
    answers = []

    async def build(agent, prompt):
        agent.say("Reading the <orders> table")
        for command in ("drop the table", "run the tests"):
            answers.append((await agent.ask(title=command))["behavior"])

    console.paseo.play = Script(build=[build])
    async with console.changed(agents={"builder": {"runtime": "paseo", "provider": "claude"}}):
        await operator.sees("/config", "<dt>builder.provider</dt><dd>claude")
        mei, card = await console.member("UMEI"), console.world.card()
        await console.world.confirm(card)
        page = await operator.sees("/", "drop the table")
        path = [path for path, _ in page.forms.values() if path.endswith("/answer")][-1]
        own = await mei.get(path := path.removesuffix("/answer"))
        assert "drop the table" in own.text and not own.form("answer") and "<orders>" not in own.text
        page = await operator.sees(path, "Reading the &lt;orders&gt; table")
        await operator.send(page.form("answer"), action="deny")
        await operator.send((await operator.sees(path, "run the tests")).form("answer"), action="confirm")
        await console.world.draft_on(card)
    await operator.sees("/config", "<dt>builder.runtime</dt><dd>command")
    assert answers == ["deny", "allow"]


async def test_a_member_opens_cards_only_in_repositories_that_they_reach_in_chat(console, operator):
    await console.asked()
    [shop] = console.bot.settings["repos"]
    async with console.changed(repos=[shop, {"name": "payroll", "path": shop["path"]}]):
        await operator.sees("/board", "payroll")
        mei = await console.member("UMEI")
        page = await mei.get("/board")
        assert "payroll" not in page.html
        for repo in ("payroll", ""):
            assert (await mei.send(page.form("/new"), text="Show all salaries", repo=repo)).status == 403
        opened = await mei.send(page.form("/new"), text="Sort the orders", repo="shop")
        await mei.sees(opened.url.path, "data-answer")


async def test_on_call_acknowledges_and_silences_a_problem_that_metrics_count(console, operator):
    await console.asked()
    wu, trouble = await console.member("UWU"), console.world.folder / "trouble"
    trouble.write_text("The tunnel is down")
    try:
        page = await wu.send((await wu.sees("/", "The tunnel is down")).form("ack"))
        assert not page.form("ack")
        page = await wu.send(page.form("silence"), seconds="3600")
        families = text_string_to_metric_families((await operator.get("/metrics")).html)
    finally:
        trouble.unlink()
    assert page.form("unsilence")
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert samples["reqbot_problems", "check"] == 1
    assert samples["reqbot_stops_total", "requirement"] >= samples["reqbot_requirements", "clarify"] >= 1
    assert samples["reqbot_reply_latency_seconds_count",] >= 1
    assert ("reqbot_outbox_age_seconds",) in samples
    assert samples["reqbot_time_seconds_total", "people"] > 0 and samples["reqbot_unpriced_turns_total",] >= 1


async def test_a_webhook_reaches_its_adapter_within_the_size_limit(console):
    gitlab, secret = console.visitor(), {"X-Gitlab-Token": "hook-secret"}
    assert (await gitlab.post("/hooks/gitlab", b"{}", headers=secret)).status == 200
    assert (await gitlab.post("/hooks/gitlab", b"{}")).status == 401
    assert (await gitlab.post("/hooks/gitlab", " " * (5 * 1024**2 + 1), headers=secret)).status == 413
    assert (await gitlab.post("/hooks/nobody", b"{}")).status == 404


async def test_only_an_approver_chooses_a_model_and_only_among_those_found(console):
    lin, wu, before = await console.member("ULIN"), await console.member("UWU"), console.bot.config.read_text()
    form = (await lin.get("/models")).form("/models")
    assert (await wu.send((await wu.get("/models")).form("/models"), fallback="paseo:codex")).status == 403
    for fields in ({"fallback": "command:/bin/sh"}, {"fallback": "paseo:codex:no-such-mode"}, {"builder": "none"}):
        assert (await lin.send(form, **fields)).status == 400
    codex = {"fallback": "paseo:codex:full-access"}
    assert (await lin.send(form, **codex, fallback_model="--yolo")).status == 400
    assert console.bot.config.read_text() == before
    await lin.send(form, **codex, builder="keep", fallback_model="small")
    assert "small" in (await lin.sees("/config", "fallback.model")).text
    await lin.send(form, fallback="none")
    assert "codex" not in console.bot.config.read_text()


async def test_a_daemon_that_hangs_does_not_hold_the_models_page_and_its_address_shows_no_token(tmp_path):
    silent = await asyncio.start_server(lambda reader, _: reader.read(), "127.0.0.1", 0)
    url = f"ws://127.0.0.1:{silent.sockets[0].getsockname()[1]}/ws?token=hunter2hunter2"
    async with World(tmp_path, language="en") as world:
        bot = world.machine(paseo={"url": url})
        bot.env["REQBOT_WEB_TOKEN"] = TOKEN
        await bot.start()
        operator = web_rig.Visitor((await bot.cli("console")).stdout.partition("/login")[0], BEARER)
        async with operator.http:
            assert "no answer within 4 s" in (await operator.get("/models")).text
            silent.close()
            for path in PAGES:
                assert "hunter2" not in (await operator.get(path)).html


async def test_the_settings_page_keeps_prose_shows_default_limits_and_says_when_the_file_is_broken(console, operator):
    [shop], prose = console.bot.settings["repos"], "见 https://wiki.test/a?page=2#top，问@lin。Keep it short."
    async with console.changed(repos=[shop | {"instructions": prose}]):
        page = await operator.sees("/config", "wiki.test")
        assert prose in page.text and "<dt>step_timeout.build</dt><dd>4h" in page.html
        console.bot.config.write_text("max_running = many")
        assert "wiki.test" in (await operator.sees("/config", "has an error")).text


async def test_counts_follow_the_search_and_stopped_work_has_a_list(console, operator):
    card, id = await console.asked("对账单 reconciliation")
    for _ in range(2):
        console.world.agent.will("build", error="It broke")
    console.world.reply(card, "好的")
    await operator.sees("/board?show=stopped", f"row-{id}")
    page = await operator.get("/board", params={"q": "對賬單 mei"})
    assert f"row-{id}" in page.html
    assert re.findall(r">(\w+) <b>(\d+)", page.html) == [("All", "1"), ("Stopped", "1"), ("Build", "1")]
    console.world.reply(card, "*cancel")
    await operator.sees("/board?show=cancelled", f"row-{id}")


async def test_only_pictures_are_taken_as_uploads_and_only_through_their_own_card(console, operator):
    (_, id), (_, other) = await console.asked(), await console.asked()

    async def upload(data):
        path, fields = (await operator.get(f"/r/{id}")).form("reply")
        form = aiohttp.FormData(fields | {"text": "Like this"})
        form.add_field("picture", data, filename="a.png")
        return await operator.post(path, form)

    refused = await upload(b"<svg onload=alert(1)>")
    assert (refused.status, "Like this" in refused.text) == (400, True)
    page = await upload(gif := b"GIF89a" + b"0" * 6 * 1024**2)
    address = next(each["src"] for tag, each in page.tags if tag == "img")
    assert (await operator.get(address)).html == gif.decode()
    assert (await operator.get(address.replace(id, other))).status == 404
    assert (await upload(gif * 4)).status == 413


async def test_a_message_that_is_deleted_in_slack_is_gone_from_every_page(console, operator):
    card, id = await console.asked()
    message = console.world.reply(card, "<@UWU> my password is swordfish")
    await operator.sees(f"/r/{id}", "swordfish")
    console.world.slack.delete(message)

    async def is_gone():
        return not [path for path in ("/", f"/r/{id}") if "swordfish" in (await operator.get(path)).html]

    await until(is_gone)


async def test_a_member_who_is_taken_out_of_the_settings_is_logged_out(console):
    bob = await console.member("UBOB")
    assert (await bob.get("/")).url.path == "/"
    others = {name: each for name, each in console.bot.settings["people"].items() if name != "bob"}
    async with console.changed(people=others):
        await bob.sees("/", "<h1>Log in</h1>")
    await bob.sees("/", "<h1>Waiting")


async def test_a_port_in_use_is_one_clear_line(console):
    other = console.world.machine("other", web={"listen": console.origin.removeprefix("http://")}, slack=None)
    refused = await other.cli("serve", check=False)
    assert refused.returncode and "web.listen" in refused.stderr and "Traceback" not in refused.stderr


async def test_healthz_pages_and_metrics_answer_503_while_the_store_is_away(tmp_path):
    async with World(tmp_path, "redis") as world:
        bot = world.machine()
        bot.env["REQBOT_WEB_TOKEN"] = TOKEN
        await bot.start()
        operator = web_rig.Visitor((await bot.cli("console")).stdout.partition("/login")[0], BEARER)
        async with operator.http:
            world.redis.kill()
            world.card()
            assert (await operator.sees("/healthz", "stuck")).status == 503
            assert [(await operator.get(path)).status for path in ("/", "/metrics")] == [503, 503]
            world.redis.start()
            assert (await operator.sees("/healthz", "ok")).status == 200
