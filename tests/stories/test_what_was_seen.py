"""A yes counts only for what its author saw, and what the bot reports is true."""

import pytest

from bot.model.card_events import CardChanged, Clicked, Unsaid
from bot.model.cards import Attachment
from tests.fakes.agents import Act, answers
from tests.stories.story import ANN, LIN, MEI, repo
from tests.stories.test_following import comment

FORMAT = [{"text": "FORMAT?", "recommended": "EXCEL"}]


def test_a_question_stays_open_through_a_bare_reply_and_her_words_outrank_the_recommendation(story):
    story.script["clarify"] += [answers(business_questions=FORMAT)]
    card = story.open()
    story.say(card, "要 CSV-PLEASE")
    assert "FORMAT?" in story.last(card).text
    story.say(card, "好的")
    assert story.steps() == []

    story.say(card, "按你说的来")

    brief = story.turns("build")[0].brief
    assert brief.index("EXCEL") < brief.index("follow it") < brief.index("CSV-PLEASE")
    assert "CSV-PLEASE" in story.drafts()[0].description


@pytest.mark.parametrize("closing", [{"business_questions": []}, {"summary": "SUMMARY-2"}])
def test_an_empty_list_or_a_summary_closes_the_questions(story, closing):
    story.script["clarify"] += [answers(business_questions=FORMAT), Act(result=closing)]
    story.say(card := story.open(), "Excel 就行")
    story.say(card, "好的")
    assert story.steps()


def test_a_change_of_defaults_alone_closes_no_question(story):
    story.script["clarify"] += [answers(business_questions=FORMAT), answers(profile="standard")]
    story.say(card := story.open(), "先做个方案吧")
    story.say(card, "好的")
    assert story.steps() == []


def test_a_question_asked_during_the_work_is_still_open_at_the_plan(story):
    story.script["clarify"] += [answers(profile="standard", ui_change=True), answers(business_questions=FORMAT)]
    story.script["plan"] += [Act(held=True)]
    story.say(card := story.confirmed(), "还有个想法")
    story.turns("plan")[0].end()
    story.wait()
    assert "FORMAT?" in story.last(card).text
    story.say(card, "好的")
    assert "build" not in story.steps()


def test_text_that_was_begun_under_one_question_does_not_answer_the_next(story):
    story.script["build"] += [Act(held=True)]
    story.script["clarify"] += [Act(), answers(reply="保留旧数据吗？"), answers(reply="全部删掉吗？")]
    story.say(card := story.confirmed(), "旧数据呢")
    first = story.requirement().serial
    story.say(card, "再想想")

    story.say(card, "是的 ANSWER", saw=first, only_if_current=True)

    assert len(story.turns("clarify")) == 3
    assert story.journal("outdated") == [{}]


def test_a_yes_that_comes_with_anything_else_is_feedback(story):
    story.say(story.open(), "好的", has_extras=True)
    assert (len(story.turns("clarify")), story.steps()) == (2, [])


def test_a_button_is_never_numbered_alike_after_a_restore(begin):
    serials = []
    for delay in (0, 5):
        story = begin()
        story.wait(delay)
        serials.append(story.last(story.open()).first_buttons[0].serial)
    assert serials[0] != serials[1]


def test_a_yes_on_a_closed_card_confirms_nothing(story):
    card = story.open()
    story.happen(CardChanged(card=card, closed=True))
    story.say(card, "好的")
    assert story.requirement().approvals.confirmations == []


def test_a_yes_that_waited_behind_the_one_that_counted_is_dropped(story):
    story.script["clarify"] += [answers(profile="standard", ui_change=True), Act(held=True, result={"silent": True})]
    card = story.open()
    story.say(card, "我先看看")
    story.say(card, "好的")
    story.say(card, "好的")
    story.turns("clarify")[1].end()
    story.wait()
    assert [entry["verdict"] for entry in story.journal("consent")] == ["confirm", "nothing"]
    assert story.overview().stop_kind == "plan"


def test_a_yes_that_waited_does_not_fall_to_the_ask_that_the_first_uncovers(story):
    card = story.open()
    story.happen(CardChanged(card=card, closed=True), CardChanged(card=card, closed=False))
    serial = story.requirement().ask.serial
    story.happen(*[Clicked(card=card, id=id, author=MEI, action="confirm", serial=serial) for id in "ab"])
    assert [entry["verdict"] for entry in story.journal("consent")] == ["confirm", "nothing"]
    assert story.overview().stop_kind == "requirement"


def test_what_a_reviewer_commits_is_never_pushed(story):
    story.script["review"] += [Act(held=True, commits=True)]
    card = story.confirmed()
    built = story.requirement().checkouts[0].head
    story.turns("review")[0].commit()
    story.say(card, "*done T0002 PARTIAL")
    assert story.requirement().checkouts[0].head == built
    story.wait()
    assert [push[2] for push in story.vcs.pushes] == [built]


@pytest.mark.parametrize("words", ["可以了，上线吧", "测过了没问题", "LGTM, merge it"])
def test_plain_acceptance_accepts_the_delivery_and_confirms_no_summary(story, words):
    story.say(card := story.open(), words)
    assert story.steps() == []
    story.say(card, "好的")
    story.say(card, words)
    assert story.requirement().ask.kind == "merge"


def test_a_persons_push_voids_the_acceptance_and_the_next_one_is_for_their_commit(story):
    story.say(card := story.confirmed(), "验收通过")

    sha = story.person_pushes()

    [draft] = story.drafts()
    assert "验收不算" in story.last(card).text and story.last(card).pinged == ["mei"]
    assert "请先不要合并" in list(draft.comments.values())[-1][1]
    story.say(card, "验收通过")
    assert sha[:8] in list(draft.comments.values())[-1][1]
    story.person_pushes()
    assert story.requirement().ask.kind == "acceptance"


def test_a_yes_written_before_a_persons_push_does_not_accept_it(story):
    card = story.confirmed()
    old = story.last(card)
    story.person_pushes()
    posts = len(story.posts(card))
    story.person_pushes()
    assert len(story.posts(card)) == posts
    story.click(old)
    assert story.requirement().ask.kind == "acceptance"


def test_work_that_changes_during_its_review_is_checked_again(begin):
    story = begin(repos=[repo("shop", check=["make"])])
    story.script["review"] += [Act(held=True)]
    story.say(card := story.confirmed(), "*pause")
    sha = story.person_pushes(told=False)
    story.say(card, "*resume")
    assert story.vcs.checks[-1][2] == story.vcs.pushes[-1][2] == sha


def test_accepting_while_the_code_is_being_changed_is_answered_and_asked_again(begin):
    story = begin(repos=[repo("shop", reviewers=["ann"])])
    story.script["fix"] += [Act(held=True, result={"ui_change": False})]
    card = story.confirmed()
    delivery = story.last(card)
    story.happen(comment("抽个函数"))
    story.wait(3)

    story.click(delivery)
    assert "没算" in story.last(card).text
    story.turns("fix")[0].end()
    story.wait()

    assert story.last(card).buttons and story.last(card) is not delivery


def test_a_deleted_message_is_gone_from_the_thread_and_reaches_no_agent(story):
    story.chat.files["one"] = b"PNG"
    card = story.open()
    said = story.say(card, "REGRET", ANN, attachments=[Attachment("regret.png", "one")])

    story.happen(Unsaid(card=card, id=said.id))
    story.say(card, "还有呢")

    assert not any("REGRET" in line for line in story.thread())
    assert "regret" not in story.turns()[-1].prompt.lower()


def test_a_flood_of_colleagues_replies_leaves_the_prompt_small_and_her_words_in_it(story):
    card = story.open("@reqbot HER-CARD")
    story.say(card, "HER-EARLIER")
    story.happen(*(story.write(card, f"{number} " + "闲聊" * 250, ANN) for number in range(600)))

    story.say(card, "HER-LATEST")

    prompt = story.turns()[-1].prompt
    assert len(prompt) < 120_000 and "left out" in prompt
    assert all(words in prompt for words in ("HER-CARD", "HER-EARLIER", "HER-LATEST"))


def test_an_endless_summary_is_sent_back_and_an_endless_account_is_cut(story):
    story.script["clarify"] += [answers(summary="长" * 300_000), answers(summary="SHORT", profile="quick")]
    story.script["build"] += [answers(summary="log line\n" * 20_000)]
    card = story.confirmed()
    assert sum(len(post.text) for post in story.posts(card)) < 3000
    assert len(story.drafts()[0].description) < 20_000


def test_a_note_that_does_not_fit_is_refused_and_not_called_passed_on(story):
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    for number in range(4):
        story.say(card, f"*note NOTE-{number} " + "字" * 39_000, LIN)
    order = story.turns("build")[0].briefing.order.read_text()
    assert [f"NOTE-{number}" in order for number in range(4)] == [True, True, False, False]
    assert sum("没有转过去" in post.text for post in story.posts(card)) == 2


def test_a_file_that_keeps_failing_is_named_and_read_once_it_works(story, monkeypatch):
    async def fail(attachment, to):
        raise ConnectionError("HTTP 500")

    story.chat.files["one"] = b"PNG"
    with monkeypatch.context() as patch:
        patch.setattr(story.chat, "download", fail)
        card = story.open(attachments=[Attachment("shot.png", "one")])
        story.wait(15)
        story.say(card, "看图")
    assert len(story.turns()) == 2
    assert sum("shot.png" in post.text for post in story.posts(card)) == 1

    story.say(card, "再看")
    assert "attachments/R1" in story.turns()[-1].prompt


def test_work_that_was_paused_for_a_question_goes_on_when_that_is_answered(story):
    story.script["build"] += [Act(held=True)]
    story.script["clarify"] += [Act(), Act(raw='{"reply": "证书过期了。"}')]
    story.say(story.confirmed(), "*pause 查一下线上为什么打不开")
    assert story.overview().stop_kind == "acceptance"


def test_the_record_of_a_yes_does_not_stand_under_the_refusal_of_an_earlier_one(story):
    card = story.open()
    story.say(card, "导出要带月份吗", ANN)
    story.say(card, "好的")
    refusal = story.last(card)
    assert story.steps() == [] and "✅" not in refusal.text

    story.say(card, "好的")

    assert story.steps() and refusal.text.startswith("✅")
