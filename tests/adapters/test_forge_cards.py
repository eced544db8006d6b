import asyncio

import pytest

from bot.model.card_events import CardChanged, Opened, Reacted, Said, Unsaid
from bot.model.durations import DAY, HOUR
from bot.ports.errors import RateLimited
from tests.adapters.forge_world import on_each_forge, world
from tests.fakes.host import until

pytestmark = on_each_forge


@pytest.fixture
async def w(tmp_path, service):
    async with world(tmp_path, service) as made:
        yield made


async def test_what_was_said_while_a_card_was_refused_reaches_its_requirement(w):
    issue = w.lab.open_issue("pat", "[AI] 导出", "first")
    w.lab.say("pat", issue, "a detail")
    await w.poll()
    w.lab.edit("pat", issue, description="second")
    await w.poll()
    # The rules did not hear these, so a repeat counts.
    w.host._seen.clear()
    w.host.take(w.ref(issue))
    assert [said.text for said in await w.poll()] == ["a detail", "[AI] 导出\n\nsecond"]


async def test_a_burst_of_cards_named_by_webhooks_does_not_wait_for_a_distant_poll(w, monkeypatch):
    monkeypatch.setattr("bot.support.forges.adapter.NEW_CARDS_WAIT", 0.01)
    w.configure(poll=3600)
    listening = asyncio.create_task(w.adapter.listen())
    for number in range(5):
        w.lab.open_issue("mei", f"[AI] {number}")
        await w.hook()
    await until(lambda: len(w.host.overviews) == 3)
    w.now += 6
    await until(lambda: len(w.host.overviews) == 5)
    listening.cancel()


async def test_a_command_is_read_as_it_was_typed(w):
    w.lab.say("mei", await w.card(), "\\*handover @lin. @nobody")
    [said] = await w.poll()
    assert (said.text, [person.account for person in said.mentions]) == ("*handover @lin. @nobody", ["lin"])


@pytest.mark.parametrize("delay", [0, 44, 3 * HOUR])
async def test_a_note_is_seen_within_one_poll_whether_or_not_it_moves_the_issue(w, delay):
    issue = await w.card()
    w.now += delay
    await w.poll(3 if delay > 60 else 0)
    note = w.lab.say("mei", issue, "好的")
    [said] = await w.poll()
    assert (said.text, said.edit, said.id) == ("好的", "", f"{w.ref(issue).id}/{note['id']}")
    assert await w.poll(2) == []


async def test_what_was_written_while_the_bot_was_down_counts_once(w):
    issue = await w.card()
    await w.poll(10)
    for number in range(120):
        w.lab.say("mei", issue, str(number))
    w.lab.open_issue("lin", "[AI] another")
    w.now += 3 * DAY
    await w.restart()
    events = await w.poll(2)
    assert [event.text for event in events if isinstance(event, Said)] == [str(number) for number in range(120)]
    assert [event.title for event in events if isinstance(event, Opened)] == ["another"]


async def test_a_reply_that_could_not_be_stored_is_handed_on_again(w):
    w.lab.say("mei", await w.card(), "好的")
    w.host.refusal = OSError("disk full")
    assert await w.poll(8) == []
    w.host.refusal = None
    assert [said.text for said in await w.poll()] == ["好的"]


async def test_an_edited_note_is_an_edit_and_an_emoji_is_not(w):
    issue = await w.card()
    note = w.lab.say("mei", issue, "不行")
    await w.poll()
    w.lab.react("lin", note)
    assert await w.poll() == []
    for text in ("好的", "不行", "好的"):
        w.lab.reword(note, text)
        [said] = await w.poll()
        assert said.text == text and said.edit


async def test_a_thumb_on_the_ask_is_seen_even_hours_later(w):
    ask = await w.ask(await w.card())
    await w.poll(6)
    w.now += 5 * HOUR
    await w.poll()
    w.lab.react("mei", ask)
    [reacted] = await w.poll(12)
    assert isinstance(reacted, Reacted)
    assert (reacted.name, reacted.author.account, [reacted.post]) == (w.lab.thumb, "mei", w.host.overviews[0].ask_posts)


async def test_read_shows_what_polling_has_not_yet(w):
    issue = await w.card()
    ask, since = await w.ask(issue), w.now
    for act in (
        lambda: w.lab.say("lin", issue, "等等"),
        lambda: w.lab.edit("mei", issue, description="两个按钮"),
        lambda: w.lab.react("mei", ask),
    ):
        w.now += 1
        act()
    events = await w.cards.read(w.ref(issue), since, w.host.overviews[0].ask_posts)
    assert [type(event) for event in events] == [Said, Said, Reacted]
    assert [event.once for event in await w.poll()] == [event.once for event in events]


async def test_a_yes_that_was_taken_back_shows_before_it_confirms(w):
    issue = await w.card()
    thumb, note = w.lab.react("mei", await w.ask(issue)), w.lab.say("mei", issue, "好的")
    assert len(await w.poll()) == 2
    w.lab.delete(thumb)
    w.lab.delete(note)
    unsaid, reacted = await w.cards.read(w.ref(issue), w.now, w.host.overviews[0].ask_posts)
    assert unsaid == Unsaid(card=w.ref(issue), id=f"{w.ref(issue).id}/{note['id']}")
    assert reacted.removed


async def test_editing_the_card_is_said_by_the_editor_and_ticking_a_box_is_not(w):
    issue = await w.card()
    w.lab.edit("lin", issue, description="- [ ] 导出 Excel")
    [said] = await w.poll()
    assert (said.id, said.author.account, bool(said.edit)) == (w.ref(issue).id, "lin", True)
    assert said.text == "[AI] 导出对账单\n\n- [ ] 导出 Excel"
    w.lab.edit("mei", issue, description="- [x] 导出 Excel")
    assert await w.poll() == []


async def test_a_finished_card_is_still_heard_without_its_tag(w):
    issue = await w.card()
    w.host.overviews[0].phase = "done"
    w.lab.edit("mei", issue, title="导出对账单", state="closed")
    await w.poll(8)
    w.lab.say("mei", issue, "再加个 PDF")
    assert [said.text for said in await w.poll()] == ["再加个 PDF"]


async def test_whoever_turned_a_card_on_is_its_sponsor(w):
    labelled, retitled, reworded = (w.lab.open_issue("guest", title) for title in ("a", "b", "[AI] c"))
    by_planner = w.lab.open_issue("mei", "d")
    w.now += 1
    w.lab.label("lin", labelled, "ai")
    w.lab.edit("mei", retitled, title="[AI] b")
    w.lab.edit("mei", reworded, title="[AI] c, with a typo fixed")
    w.lab.label("pat", by_planner, "ai")
    sponsors = {event.title[0]: event.sponsor and event.sponsor.account for event in await w.poll(2)}
    assert sponsors == {"a": "lin", "b": "mei", "c": None, "d": "pat"}


async def test_a_refused_card_is_heard_and_a_members_mention_opens_it(w):
    issue = w.lab.open_issue("guest", "[AI] 导出")
    await w.poll(8)
    w.lab.say("lin", issue, "谁来跟？")
    assert [said.text for said in await w.poll()] == ["谁来跟？"]
    w.lab.say("lin", issue, f"@{w.lab.bot} 做吧")
    opened, said = await w.poll()
    assert (opened.sponsor.account, said.text) == ("lin", "@reqbot 做吧")


async def test_backlog_waits_for_a_members_mention(w):
    old = w.lab.open_issue("mei", "[AI] old", age=2 * DAY)
    unmarked = w.lab.open_issue("mei", "marked today", age=9 * DAY)
    w.lab.open_issue("mei", "[AI] recent", age=DAY / 2)
    w.lab.open_issue("mei", "[AI] undated", **{"created_at": None} if w.service == "gitlab" else {})
    assert {opened.title for opened in await w.poll()} == {"recent", "undated"}
    w.lab.say("mei", old, "any news?")
    w.lab.say("guest", old, f"@{w.lab.bot} go")
    w.lab.edit("mei", old, title="[AI] still old")
    assert await w.poll(8) == []
    w.lab.say("mei", old, f"@{w.lab.bot} go")
    w.lab.label("mei", unmarked, "ai")
    assert {event.title for event in await w.poll() if isinstance(event, Opened)} == {"still old", "marked today"}


async def test_a_crowd_of_new_cards_is_taken_a_few_at_a_time_across_a_restart(w):
    for number in range(30):
        w.lab.open_issue("mei", f"[AI] {number}", age=HOUR - number)
    assert [opened.title for opened in await w.poll()] == ["0", "1", "2"]
    await w.poll(6)
    await w.restart()
    await w.poll(8)
    assert len(w.host.overviews) == 30


@pytest.mark.parametrize("skew", [-HOUR, HOUR])
async def test_the_forges_clock_may_differ(w, skew):
    w.lab.clock = lambda: w.now + skew
    await w.poll(8)
    issue = await w.card()
    w.host.overviews[0].phase = "done"
    await w.poll(2)
    w.lab.say("mei", issue, "quick")
    assert [said.text for said in await w.poll()] == ["quick"]


async def test_a_429_stops_every_call_for_as_long_as_it_says(w):
    issue = await w.card()
    w.lab.say("mei", issue, "好的")
    w.lab.fail("GET", "/(notes|comments)", 429, retry_after=40)
    with pytest.raises(RateLimited):
        await w.poll()
    w.lab.calls.clear()
    w.now += 30
    with pytest.raises(RateLimited) as limited:
        await w.cards.link(w.ref(issue))
    assert (limited.value.seconds, w.lab.calls) == (10, [])
    assert [said.text for said in await w.poll()] == ["好的"]


async def test_one_failing_card_is_a_problem_and_holds_up_no_other(w):
    broken, sound = await w.card(), await w.card()
    w.lab.fail("GET", f"/issues/{broken['iid']}/(notes|comments)", 500)
    w.lab.say("mei", broken, "one")
    w.lab.say("mei", sound, "two")
    assert [said.text for said in await w.poll()] == ["two"]
    assert [problem.content for problem in w.host.problems[w.service]] == [
        f"{'GitLab' if w.service == 'gitlab' else 'GitHub'} answered 500"
    ]
    assert [said.text for said in await w.poll()] == ["one"]
    assert w.host.problems[w.service] == []


async def test_a_webhook_makes_any_machine_read_at_once_and_is_not_believed(w):
    issue = await w.card()
    listening = asyncio.create_task(w.adapter.listen())
    w.lab.say("mei", issue, "真的")
    forged = w.lab.hooks[-1] | {"object_attributes": {"note": "forged"}, "comment": {"body": "forged"}}
    assert await w.hook(forged, "wrong") == 401
    assert await w.adapter.hook({"X-Gitlab-Token": "错", "X-Hub-Signature-256": "错"}, b"{}") == 401
    assert await w.adapter.hook({}, b"{}") == 401
    assert await w.hook(["push"]) == 200
    assert await w.hook(forged) == 200
    await until(lambda: len(w.host.events) == 2)
    listening.cancel()
    assert [said.text for said in await w.poll()] == ["真的"]
    del w.host.secrets[f"{w.service.upper()}_WEBHOOK_SECRET"]
    assert await w.hook(secret="") == 401


async def test_a_deleted_reply_is_reported_once(w):
    issue = await w.card()
    note = w.lab.say("mei", issue, "a password")
    [said] = await w.poll()
    w.lab.delete(note)
    assert await w.poll(3) == [Unsaid(card=w.ref(issue), id=said.id)]


async def test_closing_reopening_and_deleting(w):
    issue, seen = await w.card(), []
    for state in ("closed", "opened"):
        w.lab.edit("mei", issue, state=state)
        seen += await w.poll(6)
    w.lab.delete(issue)
    seen += await w.poll(6)
    assert seen == [CardChanged(card=w.ref(issue), closed=closed) for closed in (True, False, True)]


async def test_only_open_marked_issues_are_cards(w):
    w.lab.open_issue("mei", "【AI】导出")
    w.lab.open_issue("mei", "Labelled", labels=["AI"])
    w.lab.open_issue("mei", "About [AI]")
    w.lab.open_issue("mei", "[AI] closed", state="closed")
    w.lab.open_issue(w.lab.bot, "[AI] the bot's own")
    w.lab.open_request("mei", "feature", "[AI] a request")
    assert {opened.title for opened in await w.poll(3)} == {"导出", "Labelled"}


async def test_a_renamed_project_goes_on(w):
    issue = await w.card()
    w.lab.rename(w.lab.project, "team/store")
    for words in ("before a restart", "after it"):
        await w.ask(issue)
        w.lab.say("mei", issue, words)
        assert [said.text for said in await w.poll()] == [words]
        await w.restart()


async def test_a_picture_reaches_the_bot(w, tmp_path):
    w.lab.say("mei", await w.card(), w.lab.upload("shot.png", b"png"))
    [said] = await w.poll()
    await w.restart()
    await w.cards.download(said.attachments[0], tmp_path / "got")
    assert (tmp_path / "got").read_bytes() == b"png"
