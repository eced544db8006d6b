"""An effect that keeps failing holds up only what depends on it."""

import asyncio

import pytest
import structlog

from bot.engine import codec, handlers
from bot.model.durations import DAY, HOUR
from bot.model.effects import Effect
from bot.ports.errors import Refused, Unpostable
from tests.fakes.agents import Act
from tests.stories.story import Story, repo


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path, health={"every": "1d", "min_free_mb": 0})
    with structlog.testing.capture_logs():
        yield story
    story.close()


def raising(error):
    async def call(*_, **__):
        raise error

    return call


def problems(story):
    return [outage.problem.subject for outage in story.run(story.bot.schedule()).outages.values()]


def test_every_effect_has_a_handler():
    kinds = [each for each in codec.kinds_of(Effect) if not each.__subclasses__()]

    assert [each.__name__ for each in kinds if each not in handlers.HANDLERS] == []


@pytest.mark.parametrize("error", [OSError("read-only file system"), Refused("the order is too large")])
@pytest.mark.parametrize("command", ["*cancel", "*pause"])
def test_a_worker_is_stopped_although_its_order_cannot_be_written(story, monkeypatch, error, command):
    story.script["build"].append(Act(held=True))
    card = story.confirmed()
    [worker] = story.turns("build")
    monkeypatch.setattr(story.bot.orders, "sync", raising(error))
    story.say(card, "*note 改成蓝色")
    story.say(card, "*note 字大一点")
    story.wait(60)
    assert worker.running

    story.say(card, command)

    assert not worker.running


def test_a_check_ends_when_its_work_is_cancelled(story, monkeypatch):
    checks = []

    async def endless(*_):
        checks.append(asyncio.current_task())
        await asyncio.Future()

    story.configure(repos=[repo("shop", check=["make"])])
    monkeypatch.setattr(story.vcs, "check", endless)
    card = story.confirmed()
    story.wait(60)
    assert not checks[0].done()

    story.say(card, "*cancel")
    story.wait(3)

    assert checks[0].cancelled()


def test_a_notice_that_a_robot_refuses_holds_up_no_later_one(story):
    sent = []

    class Robot:
        async def send(self, notifier, notice, words, *_):
            if notice.requirement == "R1":
                raise Unpostable("it holds a forbidden word")
            sent.append(notice.requirement)

    story.bot.adapters["fake"].senders = {"webhook": Robot()}
    story.configure(notifiers=[{"name": "team", "kind": "webhook", "url_env": "URL", "events": ["draft_ready"]}])

    story.confirmed(), story.confirmed()

    assert sent == ["R2"]


def test_an_edit_that_is_refused_for_good_is_a_problem_for_a_day_and_not_for_ever(story, monkeypatch):
    monkeypatch.setattr(story.chat, "edit", raising(Refused("it is too old to edit")))
    story.open()
    story.wait(HOUR)
    assert problems(story) == ["chat"]

    story.wait(DAY)

    assert problems(story) == []
