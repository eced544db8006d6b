"""The rules for replies, and above all when a yes counts."""

import pytest

from bot.model.card_events import Reacted, Unsaid
from bot.model.cards import Attachment
from bot.model.durations import DAY, HOUR, MINUTE
from tests.fakes.agents import Act, answers
from tests.stories.story import ANN, BOB, GUEST, KAI, LIN, MEI

QUESTIONS = [{"text": "用什么格式？", "recommended": "EXCEL"}]
VERSION_2 = answers(summary="SUMMARY-2", changes="改成 Excel")


def confirm(story, card, how, by=MEI, ask=None):
    ask = ask or story.last(card)
    {
        "typed": lambda: story.say(card, "好的", by),
        "reaction": lambda: story.react(ask, by),
        "button": lambda: story.click(ask, by),
    }[how]()


each_way = pytest.mark.parametrize("how", ["typed", "reaction", "button"])


@each_way
@pytest.mark.parametrize("by", [MEI, LIN])
def test_the_requester_or_an_approver_confirms_and_it_is_echoed_without_a_turn(story, how, by):
    card = story.open()
    ask = story.last(card)

    confirm(story, card, how, by)

    [confirmation] = story.requirement().approvals.confirmations
    assert (confirmation.by.name, confirmation.version, confirmation.how) == (by.name, 1, how)
    assert f"✅ {by.name}" in story.posts(card)[0].text and len(story.posts(card)) == 2
    assert (len(story.turns("clarify")), story.steps(), ask.buttons) == (1, ["build", "review"], [])


@each_way
@pytest.mark.parametrize("by", [ANN, KAI, BOB, GUEST])
def test_nobody_else_confirms(story, how, by):
    card = story.open()
    confirm(story, card, how, by)
    assert story.steps() == []


def test_the_conversation_learns_of_a_confirmation_from_its_next_prompt(story):
    story.say(story.confirmed(), "改了哪些页面")
    assert 'with the words "好的"' in story.turns("clarify")[1].briefing.follow_up


def test_a_reply_acts_once_however_often_it_is_delivered(story):
    said = story.say(story.open(), "要 Excel")
    story.happen(said, said)
    story.restart()
    story.happen(said)
    assert len(story.turns("clarify")) == 2
    assert story.chat.receipts.count(said.id) == 1


def test_what_arrives_during_a_turn_goes_in_order_into_the_next(story):
    story.script["clarify"] += [Act(held=True)]
    card = story.open()
    first, second = story.write(card, "FIRST"), story.write(card, "SECOND")
    story.happen(second)
    story.happen(first)

    story.turns()[0].end()
    story.wait()

    [_, turn] = story.turns()
    assert turn.prompt.index("FIRST") < turn.prompt.index("SECOND")


def test_other_members_words_are_context_and_change_nothing(story):
    story.script["clarify"] += [Act(), answers(summary="HIJACKED", instruction="HIJACKED", action="pause")]
    card = story.open()
    story.say(card, "CONTEXT", ANN)
    story.say(card, "@ann ASIDE")
    assert len(story.turns()) == 1

    story.say(card, "@reqbot 改成 PDF", ANN)

    assert all(word in story.turns()[1].prompt for word in ("CONTEXT", "ASIDE"))
    requirement = story.requirement()
    assert (requirement.summary.text, requirement.work.instructions, requirement.work.pause) == ("SUMMARY-1", [], None)


def test_a_colleague_is_told_once_and_no_outsiders_words_reach_an_agent(story):
    card = story.open()
    for by in (BOB, BOB, GUEST):
        story.say(card, "@reqbot SMUGGLED", by)
    story.say(card, "再想想")

    assert [post.pinged for post in story.posts(card) if "*allow" in post.text] == [["bob"]]
    assert not any("SMUGGLED" in turn.prompt for turn in story.turns())


@pytest.mark.parametrize("how", ["reaction", "button"])
def test_a_yes_on_an_old_ask_does_not_confirm_the_new_version(story, how):
    story.script["clarify"] += [Act(), VERSION_2]
    card = story.open()
    old = story.last(card)
    story.say(card, "要 Excel")
    assert story.last(card).text.index("改成 Excel") < story.last(card).text.index("SUMMARY-2")

    confirm(story, card, how, ask=old)

    assert (story.steps(), old.buttons) == ([], [])
    assert "没算" in story.last(card).text
    story.click(story.last(card))
    assert story.requirement().approvals.confirmations[0].version == 2


def test_a_yes_written_before_the_version_was_posted_does_not_confirm_it(story):
    story.script["clarify"] += [Act(), VERSION_2]
    card = story.open()
    feedback, late = story.write(card, "要 Excel"), story.write(card, "好的")
    story.happen(feedback)
    story.happen(late)
    assert story.steps() == []


@pytest.mark.parametrize(("written_first", "builds"), [(False, True), (True, False)])
def test_a_yes_waits_until_the_time_of_the_ask_is_known(story, written_first, builds):
    story.script["clarify"] += [Act(held=True)]
    card = story.open()
    early = story.write(card, "好的") if written_first else None
    story.chat.faults += [5]
    story.turns()[0].end()
    story.wait()

    story.happen(early or story.write(card, "好的"))
    assert story.steps() == []
    story.wait(6)
    assert bool(story.steps()) == builds


@pytest.mark.parametrize(
    ("result", "builds"),
    [
        ({"reply": "在列表页。"}, True),
        ({"silent": True, "reply": None}, True),
        ({"summary": "SUMMARY-2"}, False),
        ({"profile": "standard"}, False),
        ({"instruction": "用 Excel"}, False),
        ({"instruction": "用 Excel", "silent": True, "reply": None}, False),
        ({"reply": "那要不要分页？"}, False),
        ({"business_questions": QUESTIONS}, False),
        ({"action": "cancel"}, False),
    ],
)
@each_way
def test_a_yes_during_a_turn_counts_only_if_the_turn_changes_and_asks_nothing(story, result, builds, how):
    story.script["clarify"] += [Act(), Act(result=result, held=True)]
    card = story.open()
    story.say(card, "按钮在哪")
    confirm(story, card, how)
    assert story.steps() == []

    story.turns()[1].end()
    story.wait()

    assert bool(story.steps()) == builds
    assert story.overview().phase != "cancelled"


@each_way
def test_an_objection_that_was_never_delivered_is_read_before_confirming(story, how):
    story.script["clarify"] += [Act(), VERSION_2]
    card = story.open()
    story.write(card, "等等，要 Excel")

    confirm(story, card, how)

    assert "等等，要 Excel" in story.turns()[1].prompt
    assert story.steps() == []


@pytest.mark.parametrize("other", [ANN, BOB, GUEST])
def test_a_yes_after_someone_else_wrote_is_asked_again(story, other):
    card = story.open()
    story.say(card, "中午吃饭吗", other)
    story.say(card, "好的")
    assert story.steps() == []
    assert story.last(card).buttons

    story.say(card, "好的")
    assert story.steps()


@pytest.mark.parametrize("how", ["mention", "reaction", "button"])
def test_a_yes_that_is_plainly_for_the_bot_counts_after_someone_else_wrote(story, how):
    card = story.open()
    story.say(card, "中午吃饭吗", ANN)
    story.say(card, "@reqbot 好的") if how == "mention" else confirm(story, card, how)
    assert story.steps()


@pytest.mark.parametrize("asks", [{"business_questions": QUESTIONS}, {"reply": "要分页吗？"}])
@pytest.mark.parametrize("how", ["typed", "reaction"])
def test_while_a_question_is_open_a_yes_is_an_answer(story, asks, how):
    story.script["clarify"] += [Act(result=asks), answers(business_questions=[])]
    card = story.open()

    confirm(story, card, how)

    assert (len(story.turns("clarify")), story.steps()) == (2, [])
    story.say(card, "好的")
    assert story.steps()


@pytest.mark.parametrize("how", ["deference", "button"])
def test_deference_takes_the_recommended_answers_to_the_workers(story, how):
    story.script["clarify"] += [answers(business_questions=QUESTIONS)]
    card = story.open()

    story.say(card, "按你说的来") if how == "deference" else confirm(story, card, how)

    assert "按建议" in story.posts(card)[0].text.splitlines()[-1]
    assert "EXCEL" in story.turns("build")[0].brief


def test_a_missed_yes_costs_one_tap(story):
    card = story.open()
    story.say(card, "我觉得这样就挺像回事了")

    answer = story.last(card)
    assert "REPLY" in answer.text
    assert "SUMMARY" not in answer.text
    assert story.steps() == []
    story.click(answer)
    assert story.steps()


def test_an_edit_is_feedback_and_never_consent(story):
    card = story.open()
    story.edit(story.say(card, "再想想"), "好的")
    assert (len(story.turns("clarify")), story.steps()) == (3, [])


def test_a_yes_with_a_file_is_feedback(story):
    story.chat.files["f"] = b""
    story.say(story.open(), "好的", attachments=[Attachment("改这里.png", "f")])
    assert (len(story.turns("clarify")), story.steps()) == (2, [])


@pytest.mark.parametrize("how", ["deleted", "edited", "unreacted"])
def test_a_yes_that_is_taken_back_while_it_waits_does_not_count(story, how):
    story.script["clarify"] += [Act(), Act(held=True)]
    card = story.open()
    ask = story.last(card)
    story.say(card, "按钮在哪")
    if how == "unreacted":
        story.react(ask)
        story.react(ask, removed=True)
    else:
        yes = story.say(card, "好的")
        story.happen(Unsaid(card=card, id=yes.id)) if how == "deleted" else story.edit(yes, "先别")

    story.turns()[1].end()
    story.wait()
    assert story.steps() == []


@pytest.mark.parametrize("is_taken_back", [True, False])
@pytest.mark.parametrize("how", ["typed", "reaction"])
@pytest.mark.parametrize("read_once", [False, True], ids=["unread", "read before its wait"])
def test_a_waiting_yes_counts_only_if_it_is_still_there_after_a_gap(story, how, is_taken_back, read_once):
    story.script["clarify"] += [Act(), Act(held=True)]
    card = story.open()
    ask = story.last(card)
    (story.write if read_once else story.say)(card, "按钮在哪")
    story.react(ask) if how == "reaction" else story.say(card, "好的")
    story.kill()
    if is_taken_back:
        story.chat.written.pop()
    story.start()

    story.turns()[1].end()
    story.wait()
    assert (bool(story.steps()), story.requirement().approvals.consents) == (not is_taken_back, [])


def test_two_yeses_to_the_requirement_do_not_confirm_the_plan(story):
    story.script["clarify"] += [answers(profile="standard", ui_change=True)]
    card = story.open()
    first, second = story.write(card, "好的"), story.write(card, "可以")
    story.happen(first)
    story.happen(second)
    assert story.overview().stop_kind == "plan"


def test_a_yes_when_nothing_is_asked_does_nothing(story):
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    before = len(story.chat.posts)
    story.say(card, "好的")
    assert (len(story.chat.posts), len(story.turns())) == (before, 2)


def test_a_changed_summary_stops_the_worker_and_is_confirmed_afresh(story):
    story.script["build"] += [Act(held=True)]
    story.script["clarify"] += [Act(), VERSION_2]
    card = story.confirmed()

    story.say(card, "改成 Excel")
    assert not story.turns("build")[0].running
    assert story.overview().stop_kind == "requirement"

    story.say(card, "好的")
    assert "SUMMARY-2" in story.turns("build")[1].brief
    assert len({branch for _, branch, _ in story.vcs.pushes}) == 1


@pytest.mark.parametrize(("answer", "phase"), [("确定", "cancelled"), ("继续吧", "build"), ("算了", "build")])
def test_cancelling_in_plain_words_asks_first(story, answer, phase):
    story.script["build"] += [Act(held=True)]
    story.script["clarify"] += [Act(), answers(action="cancel")]
    card = story.confirmed()
    story.say(card, "这个不做了")
    assert story.overview().phase == "build"

    story.say(card, answer)
    assert story.overview().phase == phase
    story.say(card, "好的")
    assert story.overview().phase == phase


def test_a_reply_over_the_limit_is_refused(story):
    story.say(card := story.open(), "长" * 40_001)
    assert "40,000" in story.last(card).text
    assert len(story.turns()) == 1


def test_handover_passes_what_waits_to_a_member(story):
    card = story.open()
    story.say(card, "*handover @bob", mentions=[BOB])
    story.say(card, "*handover @kai", KAI, mentions=[KAI])
    assert story.requirement().requester.name == "mei"

    story.say(card, "*handover @ann", mentions=[ANN])
    assert "SUMMARY-1" in story.last(card).text
    assert set(story.last(card).pinged) == {"ann"}
    story.say(card, "好的", ANN)
    assert story.steps()


def test_on_call_finds_an_absent_requester_a_stand_in(story):
    card = story.open()
    story.say(card, "*handover @ann", KAI, mentions=[ANN])
    story.say(card, "好的", ANN)
    assert story.steps()


def test_whoever_is_handed_a_stop_may_retry_it_and_decides_nothing_else(begin):
    story = begin(recovery={"self_heal": False})
    story.script["build"] += [Act(error="Segmentation fault")]
    card = story.confirmed()
    story.say(card, "*handover @ann", KAI, mentions=[ANN])

    story.say(card, "*retry", ANN)
    assert story.overview().stop_kind == "acceptance"
    story.say(card, "*cancel", ANN)
    assert story.overview().stop_kind == "acceptance"


def test_a_members_yes_is_told_why_once_and_the_ask_is_shown(story):
    card = story.open()
    story.say(card, "LGTM", ANN)
    story.say(card, "好的", ANN)

    [_, told] = story.posts(card)
    assert "要由 mei 来定" in told.text
    assert (told.pinged, bool(told.buttons)) == (["mei"], True)


def test_a_member_who_asks_for_a_pause_is_told_whose_that_is(story):
    story.script["clarify"] += [Act(), answers(action="pause")]
    story.say(card := story.open(), "@reqbot 先停一下", ANN)
    assert "`*pause` 要由 mei、lin" in story.last(card).text


def test_with_no_approver_a_colleague_is_sent_to_on_call(begin):
    story = begin(approvers=[])
    assert "kai" in story.last(story.open(by=BOB)).text


def test_an_answer_to_a_member_leaves_the_requesters_question_open(story):
    story.script["clarify"] += [answers(reply="要分页吗？")]
    card = story.open()
    story.say(card, "@reqbot 这是哪个页面", ANN)
    story.say(card, "好的")
    assert (len(story.turns("clarify")), story.steps()) == (3, [])


def test_deference_settles_a_question_that_was_asked_in_passing(story):
    story.script["clarify"] += [answers(reply="我打算用 Excel，可以吗？")]
    story.say(story.open(), "按你说的来")
    assert story.steps()


def test_a_yes_that_is_an_answer_gets_a_receipt(story):
    story.script["clarify"] += [answers(business_questions=QUESTIONS)]
    assert story.say(story.open(), "好的").id in story.chat.receipts


def test_the_record_of_a_reaction_holds_that_emoji(story):
    story.react(story.last(story.open()), name="white_check_mark")
    assert story.requirement().approvals.confirmations[0].words == "✅"


def test_a_yes_that_was_not_written_under_the_ask_is_told_so(story):
    story.say(card := story.open(), "好的", saw=0)
    assert "没有写在这条询问下面" in story.last(card).text
    assert story.steps() == []


def test_a_reaction_on_an_ask_whose_answer_was_lost_still_counts(story):
    story.script["clarify"] += [Act(held=True)]
    card = story.open()
    story.chat.faults += ["lose the answer"]
    story.turns()[0].end()
    story.wait()
    story.chat.written.append(thumb := Reacted(service="chat", post=story.last(card).id, author=MEI, name="+1"))
    story.happen(thumb)

    story.wait(2)
    assert story.steps() == ["build", "review"]


def test_an_ask_that_was_replaced_on_its_way_loses_its_button(story):
    story.script["clarify"] += [Act(held=True), VERSION_2]
    card = story.open()
    story.say(card, "要 Excel")
    story.chat.faults += [5]
    story.turns()[0].end()
    story.wait(6)
    assert [bool(post.buttons) for post in story.posts(card)] == [False, True]


def test_an_instruction_that_comes_with_a_new_summary_reaches_the_worker(story):
    story.script["clarify"] += [answers(instruction="REUSE-THE-EXPORTER")]
    story.confirmed()
    assert "REUSE-THE-EXPORTER" in story.turns("build")[0].brief


@pytest.mark.parametrize(("by", "builds"), [(MEI, True), (LIN, False)])
def test_a_note_asks_again_only_if_it_is_news_to_the_requester(story, by, builds):
    card = story.open()
    story.happen(story.write(card, "*note 加日志", by), story.write(card, "@reqbot 好的"))
    assert bool(story.steps()) == builds


def test_the_conversation_knows_when_a_yes_hangs_on_its_answer(story):
    card = story.open()
    story.happen(story.write(card, "好的"), story.write(card, "等等，我再问问财务"))
    assert ["also said yes" in turn.prompt for turn in story.turns("clarify")] == [False, True]


def test_a_yes_after_a_month_does_not_bring_back_replies_that_the_store_has_forgotten(story):
    card = story.open()
    story.say(card, "按钮在哪")
    story.kill()
    story.wait(31 * DAY)
    story.start()
    story.wait(2 * MINUTE)

    story.say(card, "好的")
    assert (len(story.turns("clarify")), story.steps()) == (2, ["build", "review"])


class TestWordsThatTheServiceRefuses:
    def test_they_give_way_to_later_posts(self, story):
        story.chat.banned = "REPLY"
        card = story.confirmed()
        story.say(card, "按钮在哪")
        story.say(card, "*status")
        story.wait(MINUTE)
        assert "a banned word" in story.posts(card)[-2].text
        assert story.alerts() == []

    @pytest.mark.parametrize("how", ["typed", "button"])
    def test_a_summary_that_nobody_saw_is_not_confirmed(self, begin, how):
        story = begin(auto_confirm="1h")
        story.chat.banned = "SUMMARY"
        card = story.open()
        story.say(card, "@reqbot 怎么没动静", ANN)
        story.wait(2 * HOUR)
        story.chat.banned = None

        confirm(story, card, how)
        assert story.steps() == []
        assert "SUMMARY-1" in story.last(card).text
        confirm(story, card, how)
        assert story.steps()


class TestAutoConfirm:
    @pytest.fixture
    def story(self, begin):
        return begin(auto_confirm="1h")

    def test_it_shows_its_deadline_survives_a_restart_and_says_that_it_was_automatic(self, story):
        card = story.open()
        assert "03:00" in story.last(card).text
        story.wait(50 * MINUTE)
        story.restart()
        assert story.steps() == []

        story.wait(11 * MINUTE)
        assert story.requirement().approvals.confirmations[0].how == "auto"
        assert "自动" in story.posts(card)[1].text
        assert "自动确认" in story.drafts()[0].description

    @pytest.mark.parametrize(
        "result", [{"profile": "standard"}, {"business_questions": QUESTIONS}, {"reply": "对吗？"}]
    )
    def test_it_needs_a_quick_card_with_no_question(self, story, result):
        story.script["clarify"] += [Act(result=result)]
        story.open()
        story.wait(3 * HOUR)
        assert story.steps() == []

    @pytest.mark.parametrize("delivered", [True, False])
    @pytest.mark.parametrize(("text", "by"), [("我先看看", MEI), ("*status", MEI), ("先别做", LIN), ("*pause", KAI)])
    def test_any_word_of_someone_who_decides_stops_it_and_so_does_a_pause(self, story, delivered, text, by):
        card = story.open()
        if not delivered:
            story.kill()
        story.say(card, text, by)
        story.wait(2 * HOUR)
        if not delivered:
            story.start()
        story.wait(2 * HOUR)
        assert story.requirement().approvals.confirmations == []

    def test_a_thumb_down_that_was_never_delivered_stops_it(self, story):
        ask = story.last(story.open())
        story.chat.written.append(Reacted(service="chat", post=ask.id, author=MEI, name="-1"))
        story.wait(2 * HOUR)
        assert story.steps() == []

    def test_words_that_the_summary_had_not_heard_stop_it(self, story):
        story.script["clarify"] += [Act(held=True)]
        story.say(story.open(), "先别急着做")
        story.turns()[0].end()
        story.wait(2 * HOUR)
        assert story.steps() == []

    def test_its_time_begins_when_the_ask_can_be_read(self, story):
        story.chat.down = True
        story.open()
        story.wait(50 * MINUTE)
        story.chat.down = False
        story.wait(50 * MINUTE)
        assert story.steps() == []
        story.wait(15 * MINUTE)
        assert story.steps()

    @pytest.mark.parametrize("by", [MEI, LIN])
    def test_a_new_summary_restarts_it(self, story, by):
        story.script["clarify"] += [Act(), VERSION_2]
        card = story.open()
        story.wait(50 * MINUTE)
        story.say(card, "改成 Excel", by)
        story.wait(50 * MINUTE)
        assert story.steps() == []
        story.wait(15 * MINUTE)
        assert story.requirement().approvals.confirmations[0].version == 2

    def test_an_answer_to_someone_else_does_not_stop_it(self, story):
        story.say(story.open(), "@reqbot 这是什么", ANN)
        story.wait(2 * HOUR)
        assert story.steps()
