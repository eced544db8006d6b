"""A mention inside a thread that has no card."""

import pytest

from bot.model.card_events import Unsaid
from bot.model.cards import Attachment, CardRef
from tests.stories.story import ANN, BOB, GUEST, LIN, MEI


@pytest.fixture
def thread(story):
    card = story.open("合计不对", ANN)
    story.write(card, "REPORT", ANN, id=card.id)
    return card


def test_it_opens_a_card_with_what_members_wrote_and_attached(story, thread):
    story.say(story.open(), "*allow @bob", LIN, mentions=[BOB])
    story.chat.files["f"] = b"png"
    story.say(thread, "DETAIL", BOB, attachments=[Attachment("shot.png", "f")])
    story.say(thread, "STRANGER", GUEST, attachments=[Attachment("evil.txt", "f")])
    story.say(thread, "@reqbot 把上面讨论的这个做了")

    prompt = story.turns()[-1].prompt
    assert (story.overview("R2").card, story.overview("R2").requester.account) == (thread, "mei")
    words = ["REPORT", "DETAIL", "shot.png", "把上面讨论的这个做了", "STRANGER", "evil.txt"]
    assert [word for word in words if word in prompt] == words[:4]


def test_earlier_replies_never_act_as_replies(story, thread):
    earlier = [story.say(thread, text) for text in ("*cancel", "好的")]
    mention = story.say(thread, "@reqbot 做一下")
    story.happen(*earlier, mention)
    assert (story.overview().stop_kind, len(story.turns()), story.journal("consent")) == ("requirement", 1, [])


def test_a_kill_while_the_thread_is_read_loses_no_reply_and_doubles_no_card(story, thread):
    story.chat.down = True
    story.say(thread, "@reqbot 做一下")
    story.say(thread, "@reqbot MEANWHILE")
    story.restart()
    story.chat.down = False
    story.wait(30)
    assert story.run(story.bot.requirement("R2")) is None
    assert "MEANWHILE" in story.turns()[-1].prompt


def test_a_mention_that_is_deleted_meanwhile_opens_nothing(story, thread):
    story.chat.down = True
    story.happen(Unsaid(card=thread, id=story.say(thread, "@reqbot 做一下").id))
    story.chat.down = False
    story.wait(30)
    assert story.turns() == []


@pytest.mark.parametrize(
    ("text", "by"), [("@reqbot 好的", MEI), ("@reqbot *status", MEI), ("@reqbot *stauts", MEI), ("@reqbot 做一下", BOB)]
)
def test_a_yes_a_command_or_a_non_member_is_answered_and_leaves_the_thread_to_others(story, thread, text, by):
    story.say(thread, text, by)
    assert (len(story.posts(thread)), story.turns()) == (1, [])
    story.say(thread, "@reqbot 做一下", LIN)
    assert story.overview().requester.account == "lin"


def test_a_guests_mention_and_one_in_a_place_without_a_repository_open_nothing(story, thread):
    story.say(thread, "@reqbot 做一下", GUEST)
    story.say(elsewhere := CardRef("chat", "C2", "m99"), "@reqbot 做一下")
    assert (story.posts(thread), len(story.posts(elsewhere)), story.turns()) == ([], 1, [])


def test_a_member_can_take_up_a_card_that_was_refused(story):
    refused = story.open(by=BOB)
    story.say(refused, "@reqbot 我来提：加个导出")
    assert story.overview().requester.account == "mei"


def test_a_long_thread_keeps_its_first_and_latest_messages(story, thread):
    for number in range(300):
        story.write(thread, f"<{number}>" + "字" * 500, LIN)
    story.say(thread, "@reqbot 做一下")
    prompt = story.turns()[0].prompt
    assert ["REPORT" in prompt, "<299>" in prompt, "<0>" in prompt, len(prompt) < 70_000] == [True, True, False, True]


def test_an_approver_lets_a_colleague_in_where_they_were_told_to_ask(story, thread):
    story.say(thread, "@reqbot 做一下", BOB)
    story.say(thread, "*allow @bob", LIN, mentions=[BOB])
    story.say(thread, "@reqbot 做一下", BOB)
    assert story.overview().requester.account == "bob"


def test_colleagues_who_talk_on_are_not_told_what_the_bot_cannot_read(story, thread):
    story.say(thread, "@reqbot 做一下")
    for by, text in ((ANN, "哈哈"), (ANN, "@reqbot 看这个"), (MEI, "还有这个")):
        story.say(thread, text, by, unread=["other"])
    assert [post.pinged for post in story.posts(thread) if "读不了" in post.text] == [["ann"], ["mei"]]
