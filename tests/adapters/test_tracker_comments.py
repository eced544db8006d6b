import asyncio
from datetime import UTC
from functools import partial

import pytest

from adapters.tracker.commands import TrackerError, read_card
from adapters.tracker.settings import TrackerSettings
from bot.model.card_events import Unsaid
from bot.model.cards import Person
from bot.ports.cards import mention
from bot.ports.errors import NotYet
from tests.adapters.tracker_rig import Rig
from tests.fakes.host import until


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    return await Rig(tmp_path, "comments", monkeypatch, account="ci-bot").take()


@pytest.fixture
async def timeless(tmp_path, monkeypatch):
    return await Rig(tmp_path, "comments", monkeypatch, fields={"comment_time": None}).take()


def rewrite(rig, change):
    rig.tracker.change(rig.id, comments=change(rig.tracker.card(rig.id)["comments"]))


async def test_comments_are_the_thread_with_the_trackers_own_times(rig):
    posted = await rig.ask(f"{mention('mei')} 请看，抄送 @all", 1)
    rig.tracker.comment(rig.id, "@ci-bot 好的")
    [said] = await rig.poll()
    assert (said.text, said.saw, said.author) == ("@reqbot 好的", None, Person("files", "mei", "mei", "colleague"))
    assert posted.at < said.at
    [post] = rig.tracker.posts(rig.id)
    assert post.startswith("@mei 请看") and "@all" not in post and rig.text == "对账单页加个导出"
    rig.restart()
    assert await rig.poll() == []


async def test_a_command_names_accounts(rig):
    rig.tracker.comment(rig.id, "*allow @bo.wen", "lin")
    [said] = await rig.poll()
    assert [person.account for person in said.mentions] == ["bo.wen"]


async def test_without_times_the_order_says_which_ask_a_yes_follows(timeless):
    rig = timeless
    rig.tracker.comment(rig.id, "先说一句")
    await rig.ask("第 1 版", 1)
    rig.tracker.before["comment"] = lambda: rig.tracker.comment(rig.id, "好的")
    await rig.ask("第 2 版", 2)
    await rig.post("顺便一提")
    rig.tracker.comment(rig.id, "好的")
    await rig.poll()
    assert rig.replies == [("先说一句", 0), ("好的", 1), ("好的", 2)]


async def test_without_times_a_yes_after_someone_elses_words_needs_a_mention(timeless):
    rig = timeless
    await rig.ask("第 1 版", 1)
    for text, user in ("中午一起吃饭？", "lin"), ("好的", "mei"), ("@reqbot 好的", "mei"):
        rig.tracker.comment(rig.id, text, user)
    await rig.poll()
    assert rig.replies[1:] == [("好的", 0), ("@reqbot 好的", 1)]


@pytest.mark.parametrize("at", ["2027-01-01 08:00", "2027-01-01T00:00:00.000+0000", 1798761600, 1798761600000])
async def test_times_too_coarse_to_tell_leave_it_to_the_order(rig, at):
    def coarsen():
        rewrite(rig, lambda comments: [comment | {"at": at} for comment in comments])

    rig.tracker.after["comment"] = coarsen
    assert (await rig.ask("第 1 版", 1)).at == 1798761600
    rig.tracker.comment(rig.id, "好的")
    coarsen()
    await rig.poll()
    assert rig.replies == [("好的", 1)]


async def test_newest_first_without_times_is_a_problem_that_names_the_cure(timeless):
    rig = timeless
    await rig.ask("第 1 版", 1)
    await rig.poll()
    rig.tracker.comment(rig.id, "好的")
    rewrite(rig, lambda comments: comments[::-1])
    assert await rig.poll() == [] and "reverse(" in rig.problems[0]


async def test_a_quotation_of_an_ask_is_a_persons_comment_and_no_ask(timeless):
    rig = timeless
    await rig.ask("第 1 版", 1)
    await rig.ask("第 2 版", 2)
    rig.tracker.comment(rig.id, quoted := rig.tracker.posts(rig.id)[0])
    await rig.poll()
    assert rig.replies == [(quoted, 2)]


async def test_edits_and_deletions_are_handed_on(rig):
    rig.tracker.comment(rig.id, "不行")
    [first] = await rig.poll()
    for text in ("好的", "不行", "好的"):
        rewrite(rig, lambda comments, text=text: [comments[0] | {"text": text}])
        [edit] = await rig.poll()
        assert (edit.id, edit.text, bool(edit.edit)) == (first.id, text, True)
    rewrite(rig, lambda _: None)
    assert await rig.poll() == [Unsaid(card=rig.card, id=first.id)]
    rig.tracker.save(rig.id, "改成打印")
    [edit] = await rig.poll()
    assert (edit.id, edit.author.account, bool(edit.edit)) == (rig.id, "mei", True)


async def test_a_long_post_is_split_and_each_part_written_once_despite_faults(timeless):
    rig = timeless
    ask = rig.asking("\n\n".join(letter * 15_000 for letter in "甲乙丙"), 1)
    for fault in ("fail", "drop"):
        rig.tracker.faults["comment"] = fault
        with pytest.raises(TrackerError):
            await rig.cards.post(rig.card, ask)
        rig.restart()
        rig.host.now = partial(float, rig.host.now() + 21)
    rig.tracker.comment(rig.id, "好的")
    rig.tracker.faults.clear()
    assert await rig.cards.post(rig.card, ask) == await rig.cards.post(rig.card, ask)
    assert [post[0] for post in rig.tracker.posts(rig.id)] == list("甲乙丙")
    assert rig.replies == [("好的", 0)]


async def test_a_comment_cut_off_by_a_restart_gets_its_time_to_land(rig):
    ask, rig.tracker.faults["comment"] = rig.asking("第 1 版", 1), asyncio.Event()
    posting = asyncio.create_task(rig.cards.post(rig.card, ask))
    await until(lambda: "comment" in rig.tracker.calls)
    posting.cancel()
    rig.tracker.faults.clear()
    rig.restart()
    with pytest.raises(NotYet):
        await rig.cards.post(rig.card, ask)
    rig.host.now = lambda: ask.since + 120
    await rig.cards.post(rig.card, ask)
    assert len(rig.tracker.posts(rig.id)) == 1


async def test_a_comment_that_was_reported_as_failed_gets_time_to_show(rig):
    ask, rig.tracker.faults["comment"] = rig.asking("第 1 版", 1), "fail"
    with pytest.raises(TrackerError):
        await rig.cards.post(rig.card, ask)
    with pytest.raises(NotYet):
        await rig.cards.post(rig.card, ask)
    assert rig.tracker.calls.count("comment") == 1


async def test_a_comment_that_is_not_listed_yet_is_not_written_again(rig):
    ask, rig.tracker.after["comment"] = rig.asking("第 1 版", 1), lambda: rewrite(rig, lambda _: [])
    await rig.cards.post(rig.card, ask)
    await rig.cards.post(rig.card, ask)
    assert rig.tracker.calls.count("comment") == 1


async def test_the_status_follows_the_phases_and_never_holds_up_an_ask(rig):
    rig.tracker.faults["status"] = "fail"
    status = await rig.post("澄清中", "status", phase="clarify")
    await rig.poll()
    assert rig.problems == ["`status` for 1 failed: session expired"]
    rig.tracker.faults.clear()
    await rig.poll()
    assert (rig.tracker.card(rig.id)["status"], rig.problems) == ("clarifying", [])
    rig.tracker.calls.clear()
    for phase in ("build", "build", "review"):
        await rig.cards.edit(rig.card, status.id, rig.outgoing("…", "status", phase=phase))
    assert (rig.tracker.card(rig.id)["status"], rig.tracker.calls) == ("in progress", ["status"])
    assert rig.tracker.posts(rig.id) == []


async def test_backlog_is_taken_only_when_someone_named_mentions_the_bot(tmp_path, monkeypatch):
    rig = Rig(tmp_path, "comments", monkeypatch, fields={"created": "created"})
    old, undated = rig.tracker.open("[AI] old", ""), rig.tracker.open("[AI] undated", "")
    rig.tracker.change(old, created="2020-01-01T00:00:00Z")
    rig.tracker.comment(old, "@reqbot do it", "stranger")
    assert [event.card.id for event in await rig.poll()] == [undated]
    rig.tracker.comment(old, "@reqbot 做吧")
    assert (await rig.poll())[0].title == "[AI] old"


def test_comments_under_the_usual_keys_need_no_settings_and_others_are_named():
    fields = {"ids": "items[].id", "title": "title", "description": "body", "author": "creator"}
    commands = {"list": ["alm"], "read": ["alm", "{id}"], "comment": ["alm", "{id}", "{text}"]}
    settings = TrackerSettings(name="alm", repo="shop", fields=fields, **commands)
    card = {"title": "[AI] 导出", "body": "", "creator": "mei"}
    comments = [{"id": 1, "author": "mei", "body": "好的"}, {"id": 2, "creator": "lin", "text": ""}]
    ticket = read_card(settings, "7", card | {"comments": comments}, UTC)
    assert [(each.author, each.text) for each in ticket.comments] == [("mei", "好的"), ("lin", "")]
    with pytest.raises(ValueError, match=r"fields\.comment_text"):
        read_card(settings, "7", card | {"comments": [{"id": 1, "author": "mei", "note": "好的"}]}, UTC)
