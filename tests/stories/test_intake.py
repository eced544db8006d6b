"""Which messages open a card, who is let in, and what is said outside a card."""

import pytest

from bot.model.card_events import CardChanged, Reacted, Unsaid
from bot.model.cards import Attachment, CardRef, Person
from bot.model.links import Allow
from tests.fakes.agents import Act, answers
from tests.stories.story import ANN, BOB, GUEST, LIN, MEI


@pytest.mark.parametrize("text", ["@reqbot 加导出", "加导出 @reqbot", "[AI] 加导出", "【AI】加导出"])
def test_a_tagged_message_is_a_card(story, text):
    story.open(text)
    assert story.overview().title == "加导出"


def test_chatter_is_no_card(story):
    story.open("大家好")
    story.open("好的")
    assert story.chat.posts == []


def test_the_authors_untagged_messages_of_the_next_minute_join_the_card(story):
    card = story.open()
    joined = story.open("JOINED")
    story.open("OTHERS", ANN)
    story.wait(61)
    story.open("LATE")

    prompts = "".join(turn.prompt for turn in story.turns())
    assert ["JOINED" in prompts, "OTHERS" in prompts, "LATE" in prompts] == [True, False, False]

    story.say(joined, "EDITED", id=joined.id, edit="1")
    assert "EDITED" in story.turns()[-1].prompt
    story.say(joined, "好的")
    assert story.steps() == []
    assert story.last(card).buttons


@pytest.mark.parametrize("text", ["好的", "@reqbot 好的", "[AI] 好的", "*status", "@reqbot *retry"])
def test_consent_or_a_command_outside_a_thread_links_to_what_waits(story, text):
    card = story.open()
    outside = story.open(text)
    assert f"https://chat.example/{card.id}" in story.last(outside).text
    assert [turn.step for turn in story.turns()] == ["clarify"]


def test_a_colleagues_card_opens_when_they_write_again_after_being_let_in(story):
    card = story.open(by=BOB)
    story.say(card, "*allow @bob", MEI, mentions=[BOB])
    story.say(card, "在吗", BOB)
    story.say(card, "*allow @bob", LIN, mentions=[BOB])
    assert story.turns() == []

    story.say(card, "AGAIN", BOB)
    assert all(text in story.turns()[-1].prompt for text in ("对账单页加个导出", "AGAIN"))
    story.say(card, "好的", BOB)
    assert story.drafts()


def test_a_guest_is_never_let_in(story):
    story.say(story.open(), "*allow @guest", LIN, mentions=[GUEST])
    assert story.posts(story.open(by=GUEST)) == []


def test_a_member_by_the_services_word_needs_no_entry(story):
    story.open(by=Person("chat", "zoe", "zoe", "member"))
    assert story.overview().requester.name == "zoe"


def test_a_card_reaches_only_repositories_that_list_its_place(story):
    card = story.open(place="C2")
    assert story.turns() == []
    assert story.posts(card)


def test_a_reply_that_overtakes_its_card_is_not_lost(story):
    story.kill()
    card = story.open()
    story.start()
    said = story.say(card, "EARLY")
    story.open(id=card.id)
    story.happen(said)
    assert "EARLY" in story.turns()[-1].prompt


def test_status_in_a_direct_message_lists_what_waits_for_the_sender(story):
    story.open("@reqbot 甲")
    story.open("@reqbot 乙", ANN)
    [answer] = story.direct("*status")
    assert "R1" in answer.text
    assert "R2" not in answer.text


def test_an_unrelated_request_opens_a_linked_card(story):
    story.script["clarify"] += [Act(), answers(new_card="登录页也改一下")]
    card = story.open()
    story.say(card, "另外，登录页也改一下")

    [other] = story.made_cards()
    assert f"https://chat.example/{other.id}" in story.last(card).text
    assert f"https://chat.example/{card.id}" in story.last(CardRef("chat", "C1")).text
    story.say(other, "好的")
    assert [draft.requirement for draft in story.drafts()] == ["R2"]


def test_a_change_asked_for_on_a_finished_card_opens_a_new_one(story):
    story.say(card := story.open(), "*cancel")
    story.script["clarify"] += [answers(summary="CHANGED")]
    story.say(card, "还是做吧，改成 PDF")

    assert story.overview("R1").phase == "cancelled"
    assert story.overview("R2").stop_kind == "requirement"
    assert "还是做吧，改成 PDF" in story.turns()[-1].prompt


def test_a_mistyped_command_is_named_and_starts_no_turn(story):
    story.say(card := story.open(), "*stauts")
    assert "*status" in story.last(card).text
    assert len(story.turns()) == 1


def test_a_refused_card_opens_at_an_unsigned_reply_once_its_author_is_in(story):
    card = story.open(by=BOB)
    story.say(card, "*allow @bob", None, mentions=[BOB])
    assert story.turns() == []

    story.configure(people={"bob": {"chat": "bob"}})
    story.say(card, "开通了", None)
    assert story.overview().requester.name == "bob"


def test_carrying_on_after_a_card_was_reopened_repeats_the_waiting_ask_once(story):
    card = story.open()
    story.happen(CardChanged(card=card, closed=True))
    story.happen(CardChanged(card=card, closed=False))
    before = len(story.posts(card))
    story.say(card, "好的")
    assert [post for post in story.posts(card)[before:] if post.first_buttons] == [story.last(card)]
    assert story.steps() == []
    story.say(card, "好的")
    assert story.drafts()


def picture(story, name):
    story.chat.files[name] = b"png"
    return [Attachment(name, name)]


def test_pictures_from_the_minute_before_a_card_are_in_its_first_prompt(story):
    story.open("", attachments=picture(story, "old.png"))
    story.wait(61)
    captioned = story.open("CAPTION", attachments=picture(story, "mine.png"))
    deleted = story.open("DELETED", attachments=picture(story, "deleted.png"))
    story.happen(Unsaid(card=deleted, id=deleted.id))
    story.open("", ANN, attachments=picture(story, "hers.png"))
    story.open("CHATTER")
    story.open()
    [turn] = story.turns()
    words = ("CAPTION", "mine.png", "old.png", "DELETED", "deleted.png", "hers.png", "CHATTER")
    assert [word for word in words if word in turn.prompt] == ["CAPTION", "mine.png"]
    assert story.overview().title == "对账单页加个导出"
    story.happen(Unsaid(card=captioned, id=captioned.id))
    assert b"CAPTION" not in b"".join(story.run(story.store.rows("thread/R1")))


def test_a_workflows_call_gets_one_hint_and_opens_nothing(story):
    workflow = Person("chat", "B1", "form", "bot")
    card = story.open(by=workflow)
    story.say(card, "@reqbot again", workflow)
    [hint] = story.posts(card)
    assert "工作流" in hint.text
    assert story.turns() == []


def test_what_was_not_read_is_said_on_the_card_to_members_only(story):
    card = story.open(unread=["document"])
    story.say(card, "听听", unread=["audio", "file"])
    story.say(card, "看看", GUEST, unread=["message"])
    first, second = [post.text for post in story.posts(card) if "读不了" in post.text]
    assert "在线文档" in first and "语音、文件" in second


@pytest.mark.parametrize("has_times", [False, True])
def test_a_thumb_counts_again_once_taken_back_and_not_when_merely_repeated(story, has_times):
    ask = story.last(story.open())

    def thumb(removed=False):
        at = story.chat.stamp()[1] if has_times else None
        return Reacted(service="chat", post=ask.id, author=ANN, name="+1", at=at, removed=removed)

    first = thumb()
    story.happen(first, first)
    story.happen(Reacted(service="chat", post=ask.id, author=ANN, name="+1"))
    assert len(story.journal("consent")) == 1
    story.happen(thumb(removed=True))
    story.happen(thumb())
    story.happen(first)
    assert len(story.journal("consent")) == 2


def test_someone_who_was_let_in_can_be_shut_out_again(story):
    story.say(story.open(), "*allow @bob", LIN, mentions=[BOB])
    story.run(story.bot.submit(Allow(allowed=False), to=f"person/{BOB.key}"))
    card = story.open(by=BOB)
    assert "*allow" in story.last(card).text
    assert len(story.turns()) == 1
