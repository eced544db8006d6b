"""A post's pictures: shown once, never holding up its words, and linked where they cannot be shown."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from bot.engine import card_effects
from bot.engine.attempt import Attempt
from bot.model.cards import message
from bot.model.effects import Edit, Post
from bot.model.pictures import Picture
from bot.ports.errors import Refused, Unpostable
from bot.ports.plugin import Adapter
from tests.stories.story import Story

PICTURES = [Picture("a.png", "mockup", "导出"), Picture("b.png", "mockup")]
WORDS = message("outside.not_a_card")


class Console:
    async def link(self, requirement=""):
        return f"https://console.test/r/{requirement}"


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path)
    story.bot.adapters["web"] = Adapter(console=Console())
    for picture in PICTURES:
        story.run(story.store.put_blob(picture.id, b"png"))
    yield story
    story.close()


def carry_out(story, handler, effect, age=0):
    job = SimpleNamespace(id=f"job{len(story.chat.posts)}", source="requirement/R1", at=story.now() - age)
    story.run(handler(Attempt(story.bot, job), effect))
    story.wait()


def post(story, card, age=0):
    carry_out(story, card_effects.post, Post(card=card, message=WORDS, pictures=PICTURES), age)
    return story.last(card)


def test_an_edit_shows_the_same_pictures_without_uploading_them_again(story):
    shown = post(story, card := story.open())
    assert shown.pictures == ["a.png", "b.png"] and "console.test" not in shown.text
    story.chat.upload_fault = ConnectionError("down")
    carry_out(story, card_effects.edit, Edit(card=card, post=shown.id, message=WORDS, pictures=PICTURES))
    assert shown.pictures == ["a.png", "b.png"]


def test_words_wait_for_a_picture_less_than_twenty_seconds(story):
    card, began = story.open(), story.now()
    story.chat.upload_fault = ConnectionError("down")
    shown = post(story, card)
    assert 10 < story.now() - began < 20
    assert not shown.pictures and "https://console.test/r/R1" in shown.text


def test_without_the_scope_the_words_arrive_at_once_and_on_call_is_told_once(story):
    card, began = story.open(), story.now()
    story.chat.upload_fault = Refused("the app lacks files:write")
    assert not post(story, card).pictures
    assert story.now() - began < 1
    story.wait(3600)
    post(story, card)
    story.restart()
    story.wait(24 * 3600)
    [alert] = story.alerts()
    assert "files:write" in alert


def test_a_confidential_cards_pictures_stay_in_the_console(story):
    story.chat.upload_fault = AssertionError("a picture was uploaded")
    card, began = story.open(confidential=True), story.now()
    shown = post(story, card)
    assert not shown.pictures and "https://console.test/r/R1" in shown.text
    assert story.now() - began < 1


def test_a_picture_that_the_service_will_not_show_does_not_cost_the_words(story):
    card, plain_post = story.open(), story.chat.post

    async def refusing(card, post):
        if post.pictures:
            raise Unpostable("invalid file")
        return await plain_post(card, post)

    story.chat.post = refusing
    assert "没有需求" in post(story, card, age=11).text


@pytest.mark.parametrize("can_edit", [True, False])
def test_a_confirmation_that_cannot_be_edited_in_is_posted(story, can_edit):
    ask = story.last(card := story.open())
    if not can_edit:
        story.chat.edit = AsyncMock(return_value=None)
    for _ in range(2):
        carry_out(story, card_effects.edit, Edit(card=card, post=ask.id, message=WORDS, hints={"record": True}))
    assert ["没有需求" in post.text for post in story.posts(card)] == [False] * (not can_edit) + [True]
