"""Only the requirements that finished last keep their agents' files."""

import pytest

from bot.engine import housekeeping
from bot.model.cards import Attachment
from bot.model.durations import MINUTE
from bot.support import layout
from tests.fakes.agents import Act
from tests.stories.story import Story


@pytest.fixture
def story(tmp_path, monkeypatch):
    monkeypatch.setattr(housekeeping, "FINISHED_KEPT", 2)
    made = Story(tmp_path)
    made.chat.files["sketch"] = b"a sketch"
    yield made
    made.close()


def build(story):
    card = story.open(attachments=[Attachment(name="sketch.png", ref="sketch")])
    story.say(card, "好的")
    for turn in story.turns():
        if turn.ref.requirement == story.turns()[-1].ref.requirement:
            (layout.turns(story.bot.settings) / turn.ref.id).mkdir(parents=True)  # as a real runtime does
    return card


def finish(story, count):
    for _ in range(count):
        story.say(build(story), "*cancel")


def with_files(story):
    turns, results, attachments = (
        {int(path.name.partition("-")[0][1:]) for path in (story.folder / name).iterdir()}
        for name in ("turns", "results", "attachments")
    )
    assert turns == results == attachments
    return turns


def test_open_requirements_and_the_last_finished_keep_their_files_and_all_keep_their_orders(story):
    finish(story, 1)
    build(story)
    finish(story, 4)
    story.restart()
    long_open = build(story)
    finish(story, 4)
    assert with_files(story) == {2, 7, 10, 11}

    story.say(long_open, "*cancel")

    assert with_files(story) == {2, 7, 11}
    assert sorted(path.name for path in layout.finished(story.bot.settings).iterdir()) == ["R11", "R7"]
    assert all(turn.briefing.order.exists() for turn in story.turns("build"))


def test_a_finished_requirement_keeps_its_files_until_its_worker_has_been_stopped(story, monkeypatch):
    stop, reachable = story.agents.stop, False

    async def stop_if_reachable(turn):
        if turn.step == "build" and not reachable:
            raise ConnectionError("connection refused")
        await stop(turn)

    monkeypatch.setattr(story.agents, "stop", stop_if_reachable)
    story.script["build"].append(Act(held=True))
    finish(story, 4)
    assert with_files(story) == {1, 3, 4}

    reachable = True
    story.wait(5 * MINUTE)
    finish(story, 2)

    assert with_files(story) == {5, 6}


def test_a_conversation_on_a_finished_card_gets_its_attachments_again_and_keeps_them(story):
    story.forge.followed = False
    story.say(card := build(story), "*accept")
    finish(story, 2)
    assert (story.overview().phase, with_files(story)) == ("done", {2, 3})

    story.say(card, "@reqbot 这张图里的按钮做了吗？")
    finish(story, 3)

    [sketch] = layout.attachments(story.bot.settings, "R1").iterdir()
    assert sketch.read_bytes() == b"a sketch" and str(sketch) in story.turns("clarify")[3].prompt
