"""A fault in a rule, in stored data or in a commit concerns its own event and nothing else."""

import asyncio
import os
from contextlib import contextmanager
from dataclasses import replace

import pytest
import structlog

from bot.engine import housekeeping
from bot.engine.codec import to_inbox
from bot.engine.transaction import SET_ASIDE
from bot.model import addresses
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.outcomes import TurnFound
from bot.model.schedule import MachineDown
from bot.ports.store import LEADER, Batch, Record, StoreError
from bot.rules import dispatch
from bot.support import layout
from tests.stories.story import Story


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path, health={"every": "1h", "min_free_mb": 0})
    with structlog.testing.capture_logs():
        yield story
    story.kill()
    story.run(story.store.close())
    story.loop.close()


def set_aside(story):
    return [row.decode() for row in story.run(story.store.rows(SET_ASIDE))]


def problems(story):
    return [outage.problem.subject for outage in story.run(story.bot.schedule()).outages.values()]


@contextmanager
def rules_raising(when):
    kind = dispatch.kind_of("requirement")

    def apply(requirement, event, change):
        kind.apply(requirement, event, change)
        if when(requirement, event):
            raise KeyError("a fault in a rule")

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(dispatch.KINDS, "requirement", replace(kind, apply=apply))
        yield


def test_an_event_that_makes_a_rule_raise_leaves_no_trace_but_a_problem_which_clears_after_a_restart(story):
    first, second = story.open(), story.open()
    before = story.requirement()

    with rules_raising(lambda requirement, _: requirement.id == "R1"):
        poison = story.write(first, "*cancel")
        story.happen(poison, story.write(second, "好的"))

    assert story.requirement() == before
    assert story.overview("R2").phase == "acceptance"
    assert "没有生效" in story.last(first).text
    story.say(first, "*status")
    story.wait(10)
    [row], [alert] = set_aside(story), story.alerts()
    assert "*cancel" in row and "a fault in a rule" in alert

    story.restart()
    story.wait(6 * MINUTE)
    story.happen(poison)
    story.say(first, "*status")
    assert story.overview().phase == "clarify"
    assert not problems(story)


def test_the_problem_of_a_record_that_hears_nothing_more_clears_by_itself(story):
    card = story.open()
    with rules_raising(lambda *_: True):
        story.say(card, "*status")
    assert problems(story) == ["requirement/R1"]

    story.wait(HOUR + 2 * MINUTE)

    assert not problems(story)


def test_a_record_that_cannot_be_listed_fails_no_other_event_of_its_commit(story, monkeypatch):
    first, second, listing = story.open(), story.open(), dispatch.listing
    monkeypatch.setattr(dispatch, "listing", lambda to, *more: 1 / 0 if to == "requirement/R1" else listing(to, *more))

    story.happen(story.write(first, "好的"), story.write(second, "好的"))

    assert [story.overview(id).phase for id in ("R1", "R2")] == ["clarify", "acceptance"]
    assert problems(story) == ["requirement/R1"]


def test_a_damaged_record_whose_deadline_has_come_is_tried_ever_less_often_and_stops_no_other_timer(story):
    story.configure(auto_confirm="2m")
    story.open()
    damaged = Record(addresses.requirement("R9"), 1, b'{"id": 9}', due=story.now())
    story.run(story.store.commit(Batch(records=[damaged])))
    story.restart()

    story.wait(5 * MINUTE)

    assert story.drafts()
    assert problems(story) == ["requirement/R9"]
    assert 2 < len(set_aside(story)) < 10


UNREADABLE_LETTERS = [b"\xff", b"[]", b'{"to": "requirement/R1", "event": {"type": "FromTheFuture"}}']
UNREADABLE_JOBS = [b"{", b'{"id": "1", "source": "requirement/R1", "at": 1, "effect": {"type": "Post"}}']


def test_unreadable_inbox_entries_and_jobs_are_kept_aside_and_those_behind_them_go_on(story):
    card = story.open()
    story.kill()
    for data in (*UNREADABLE_LETTERS, to_inbox(story.write(card, "好的"))):
        story.run(story.store.enqueue(data))
    story.run(story.store.commit(Batch(jobs=[(to, data) for to in (LEADER, "box-id") for data in UNREADABLE_JOBS])))

    story.start()

    assert story.overview().phase == "acceptance"
    assert len(set_aside(story)) == 7
    assert "FromTheFuture" in "".join(set_aside(story))
    story.wait(10)
    assert story.alerts()
    assert story.run(story.store.inbox(10)) == []
    story.wait(HOUR + 2 * MINUTE)
    assert not problems(story)


def test_a_submission_that_the_store_cannot_take_fails_alone(story):
    card = story.open()

    async def both():
        odd, plain = story.write(card, "*status", id="\ud83d"), story.write(card, "*help")
        return await asyncio.gather(story.bot.submit(odd), story.bot.submit(plain), return_exceptions=True)

    odd, plain = story.run(both())
    story.wait()

    assert isinstance(odd, UnicodeError) and plain is None
    assert "*retry" in story.last(card).text


def test_an_outcome_counts_once_although_the_answer_to_every_commit_is_lost_at_first(story, monkeypatch):
    card, commit, outcomes = story.open(), story.store.commit, []

    async def losing_answers(batch):
        await commit(batch)
        if any(key.startswith("job ") for key in batch.seen):
            raise StoreError("the answer was lost")

    monkeypatch.setattr(story.store, "commit", losing_answers)
    with rules_raising(lambda _, event: outcomes.append((type(event), getattr(event, "ticket", "")))):
        story.say(card, "好的")
        story.wait(60)

    ticketed = [each for each in outcomes if each[1] and each[0] is not TurnFound]
    assert story.overview().phase == "acceptance"
    assert len(ticketed) == len(set(ticketed)) > 5


def test_a_machine_that_was_wrongly_called_dead_answers(story, monkeypatch):
    story.kill()
    monkeypatch.setattr(story.store, "shared", True)
    monkeypatch.setattr(story.store, "held", lambda names: asyncio.sleep(0, [True] * len(names)))
    story.start()

    story.happen(MachineDown(id="box-id"))
    assert problems(story) == ["box"]
    story.wait(10)

    assert not problems(story)
    story.confirmed()
    assert story.drafts()


def test_only_folders_in_which_nothing_is_recent_are_pruned(story):
    settings = story.bot.settings
    parents = layout.turns(settings), layout.results(settings, ""), layout.attachments(settings, "")
    for folder in (parent / name for parent in parents for name in ("old", "used")):
        folder.mkdir(parents=True)
        (folder / "file").touch()
        for path in (folder / "file", folder) if folder.name == "old" else (folder,):
            os.utime(path, (0, 0))

    housekeeping.prune_files(settings, before=DAY)

    assert [[folder.name for folder in parent.iterdir()] for parent in parents] == [["used"]] * 3


def test_a_bot_that_starts_on_a_full_disk_tells_on_call_once_and_serves_when_there_is_room(story, monkeypatch):
    async def refuse(batch):
        raise StoreError("the disk is full")

    story.kill()
    with monkeypatch.context() as patch:
        patch.setattr(story.store, "commit", refuse)
        story.start()
        story.wait(60)
        [alert] = story.alerts()
    story.wait(60)

    assert "the disk is full" in alert
    assert len(story.alerts()) == 2
    story.confirmed()
    assert story.drafts()


def test_work_that_finds_its_machine_dead_says_so_once_and_what_a_move_would_keep(story):
    card = story.confirmed()
    story.happen(MachineDown(id="box-id"))

    story.say(card, "*note 改成蓝色")
    story.say(card, "*note 字大一点")

    [said] = [post.text for post in story.posts(card) if "失联" in post.text]
    assert "`*retry`" in said and "最后推送" in said


def test_a_failing_effect_is_a_problem_after_thirty_seconds(story):
    story.chat.down = True
    story.open()
    story.wait(29)
    assert problems(story) == []
    story.wait(2)
    assert problems(story) == ["chat"]
