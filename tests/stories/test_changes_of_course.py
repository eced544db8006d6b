"""When the work changes course, no comment, note, question or acceptance is lost or left standing falsely."""

import pytest

from bot.model.card_events import CardChanged, Unsaid
from bot.model.checkouts import CheckResult
from bot.model.drafts import DraftPushed
from bot.model.outcomes import Pushed
from tests.fakes.agents import Act, answers
from tests.stories.story import ANN, KAI, LIN, repo
from tests.stories.test_following import becomes, comment, pipeline
from tests.stories.test_related_cards import merge, parts, phases
from tests.stories.test_verifying import SUMMARY, walks

FORMAT = [{"text": "FORMAT?", "recommended": "EXCEL"}]
HELD = Act(held=True)
VOIDED = "no longer holds"


@pytest.fixture
def story(begin):
    return begin(repos=[repo("shop", check=["make"], reviewers=["ann"])], language="en")


def on_draft(story, index=0):
    return "\n".join(text for _, text in story.drafts()[index].comments.values())


def commented(story, text, **more):
    story.happen(comment(text, **more))
    story.wait(3)


def accepted(story):
    story.say(card := story.confirmed(), "验收通过")
    return card


def is_accepted(story):
    return any(each.kind == "acceptance" for each in story.requirement().approvals.confirmations)


def in_a_shared_thread(story):
    card = story.open("合计不对", ANN)
    story.write(card, "REPORT", ANN, id=card.id)
    story.say(card, "@reqbot 做一下")
    story.say(card, "好的")
    return card


def test_a_commit_pushed_at_a_takeover_voids_the_acceptance_and_is_checked_after_the_handback(story):
    accepted(story)
    story.script["fix"] += [HELD, Act(commits=False)]
    commented(story, "handle empty")
    story.turns("fix")[0].commit("half.txt")

    commented(story, "*takeover")
    assert VOIDED in on_draft(story)
    commented(story, "*handback")

    assert story.vcs.pushes[-1][2] in [each[2] for each in story.vcs.checks]
    assert story.requirement().ask.kind == "acceptance"


def test_an_acceptance_stands_while_its_commit_does(story):
    card = story.confirmed()
    story.person_pushes()
    story.say(card, "验收通过")
    story.script["fix"] += [Act(commits=False), Act(commits=False, result={"summary": "ALREADY-SO"})]

    commented(story, "why this?")
    story.say(card, "*note check the decimals")
    story.wait(3)

    assert VOIDED not in on_draft(story) and story.requirement().ask.kind == "merge"
    assert any("ALREADY-SO" in post.text for post in story.posts(card))


def test_a_yes_does_not_accept_a_second_push_that_she_was_never_told_of(story):
    card = story.confirmed()
    story.person_pushes()
    ask = story.last(card)
    story.person_pushes()

    story.click(ask)
    assert not is_accepted(story) and "A developer has changed" in story.last(card).text

    story.click(story.last(card))
    assert is_accepted(story)


@pytest.mark.parametrize("goes_back", [False, True])
def test_an_older_commit_on_the_forge_voids_an_acceptance_only_if_the_branch_was_reset(story, goes_back):
    card = story.confirmed()
    story.say(card, "*note blue")
    story.wait(3)
    story.say(card, "验收通过")
    old, new = (push[2] for push in story.vcs.pushes)

    story.happen(DraftPushed(requirement="R1", repo="shop", commit=old, known=new, goes_back=goes_back))

    assert (VOIDED in on_draft(story)) == goes_back


@pytest.mark.parametrize(("words", "counts"), [("测过了没问题", False), ("验收通过", True), ("*accept", True)])
def test_everyday_words_after_a_colleagues_question_accept_nothing(story, words, counts):
    card = story.confirmed()
    story.say(card, "@mei 昨天那个 R7 测过了吗", ANN)
    story.say(card, words)
    assert is_accepted(story) == counts


def test_an_approvers_chat_in_a_shared_thread_instructs_nobody(story):
    story.vcs.next["push"] += [Pushed(outcome="guarded", files=["ci"])]
    story.say(in_a_shared_thread(story), "下午开会再聊", LIN)
    assert "fix" not in story.steps()


def test_a_merge_during_the_review_of_a_new_version_gives_that_version_a_card(story):
    card = story.confirmed()
    story.script["clarify"] += [answers(summary="SUMMARY-2")]
    story.script["review"] += [HELD]
    story.say(card, "改")
    story.say(card, "好的")
    story.happen(becomes("merged"))
    assert "SUMMARY-2" in story.turns("clarify")[-1].prompt and story.made_cards()


def test_a_comment_outlives_a_new_summary_that_stops_its_fix(story):
    card = story.confirmed()
    story.script["fix"] += [HELD]
    commented(story, "SQL-INJECTION here")
    story.script["clarify"] += [answers(summary="SUMMARY-2")]
    story.say(card, "改")
    story.say(card, "好的")
    story.wait(5)
    assert "SQL-INJECTION" in story.turns("fix")[1].brief


def test_a_push_that_is_being_retried_overtakes_no_comment(story):
    story.confirmed()
    story.vcs.next["push"] += [ConnectionError("Could not resolve host")] * 5
    story.script["fix"] += [Act(), HELD]
    commented(story, "rename")
    commented(story, "@reqbot 先别推")
    story.wait(900)
    assert len(story.vcs.pushes) == 1


def test_the_worktree_of_a_repository_that_the_summary_drops_before_its_draft_is_removed(begin):
    story = begin(repos=[repo("shop"), repo("api")])
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    story.script["clarify"] += [answers(summary="SUMMARY-2", repos=["shop"])]
    story.say(card, "不要改 api")
    story.say(card, "好的")
    assert story.vcs.removed == [("R1", "api")]


def test_the_conversations_checkouts_go_even_if_its_agent_was_lost(begin):
    story = begin(recovery={"watchdog": "0s"})
    story.script["clarify"] += [Act(vanishes=True)]
    story.say(story.open(), "*cancel")
    assert story.vcs.talks_removed == ["R1"]


def test_a_draft_in_a_repository_that_the_summary_drops_is_told_and_not_awaited(begin):
    story = begin(repos=[repo("shop"), repo("api")], language="en")
    card = story.confirmed()
    story.script["clarify"] += [answers(summary="SUMMARY-2", repos=["shop"])]
    story.say(card, "不要改 api")
    story.say(card, "好的")
    story.say(card, "验收通过")
    assert "Please close" in on_draft(story, 1) and "can be merged" not in on_draft(story, 1)

    story.happen(becomes("closed", "api"))
    story.script["clarify"] += [answers(summary="SUMMARY-3")]
    story.say(card, "再改")
    story.say(card, "好的")
    story.happen(becomes("merged"))

    assert story.overview().phase == "done"


@pytest.mark.parametrize("fix", ["repair", "comment"])
def test_a_fix_about_something_else_does_not_hide_that_the_build_is_unfinished(story, fix):
    story.script["build"] += [answers(status="partial", summary="HALF")] * 2
    story.vcs.next["check"] += [CheckResult("failed", "BOOM")] if fix == "repair" else []
    story.confirmed()
    if fix == "comment":
        commented(story, "rename")
    assert "fix" in story.steps() and "Unresolved" in story.drafts()[0].description


def test_a_failed_walkthrough_cannot_be_hidden_by_leaving_it_out(story):
    story.script["clarify"] += [answers(summary=SUMMARY)]
    story.script["build"] += [walks(1)]
    story.script["fix"] += [answers(walkthroughs=[])] * 2
    story.browser.failing += [[1]] * 3
    story.confirmed()
    assert story.requirement().delivery.evidence[0].verdict == "failed"


@pytest.mark.parametrize("at", ["plan", "acceptance", "push"])
def test_open_questions_come_back_with_the_next_ask(story, at):
    first = answers(profile="standard", ui_change=True) if at == "plan" else Act()
    story.script["clarify"] += [first, answers(business_questions=FORMAT), answers(instruction="LEFT")]
    story.say(card := story.confirmed(), "问个事")
    story.person_pushes() if at == "push" else story.say(card, "按钮放左边")
    story.wait(5)
    assert "FORMAT?" in story.last(card).text and story.requirement().ask.questions


def test_her_words_outlive_a_change_of_defaults_but_not_their_deletion(story):
    story.script["clarify"] += [answers(business_questions=FORMAT, profile="standard"), Act(), Act()]
    story.script["clarify"] += [answers(profile="quick")]
    story.say(card := story.open(), "用 CSV-PLEASE")
    story.happen(Unsaid(card=card, id=story.say(card, "密码是 HUNTER2").id))
    story.say(card, "不用出方案")
    story.say(card, "按你说的来")
    written = story.turns("build")[0].brief + story.drafts()[0].description
    assert "CSV-PLEASE" in written and "HUNTER2" not in written


def test_her_answer_to_a_question_asked_during_the_build_reaches_its_order(story):
    story.script["build"] += [HELD]
    story.script["clarify"] += [Act(), answers(business_questions=FORMAT), answers(business_questions=[])]
    story.say(card := story.confirmed(), "问个事")
    story.say(card, "用 CSV-PLEASE")
    assert "CSV-PLEASE" in story.turns("build")[0].briefing.order.read_text()


@pytest.mark.parametrize("second", [{"ui_change": True, "keeps_plan": True}, {}])
def test_a_plan_stays_only_if_each_version_since_could_keep_it(story, second):
    story.script["clarify"] += [answers(profile="standard"), answers(summary="S2", **second)]
    story.script["clarify"] += [answers(summary="S3", keeps_plan=True)]
    story.script["build"] += [HELD]
    card = story.confirmed()
    for words in ("加个页面", "再改", "好的"):
        story.say(card, words)
    assert story.steps()[3] == "plan"


def test_go_on_resumes_paused_work_although_nothing_is_asked(story):
    story.script["build"] += [HELD]
    story.script["clarify"] += [Act(), answers(action="resume")]
    story.say(card := story.confirmed(), "*pause")
    story.say(card, "继续做")
    assert story.drafts()


def test_a_takeover_shows_no_unconfirmed_summary_and_only_a_handback_ends_it(story):
    story.script["clarify"] += [Act(), answers(summary="UNCONFIRMED")]
    story.say(card := story.confirmed(), "改")
    commented(story, "*takeover")
    story.say(card, "*done T0001 DONE")
    for words in ("@lin 交给你了", "@lin over to you", "我改这个分支，你继续做 R5", "你继续看别的需求"):
        commented(story, words, opens=False)
    assert story.overview().stop_kind == "taken_over" and "UNCONFIRMED" not in story.drafts()[0].description


def test_a_takeover_in_plain_words_keeps_the_other_comments(story):
    story.confirmed()
    asked = {"action": "takeover", "answers": [{"comment": 2, "text": "Yours"}]}
    story.script["fix"] += [Act(result=asked, commits=False)]
    story.happen(comment("RENAME foo"), comment("停一下，这个分支我本地接手"))
    story.wait(5)
    commented(story, "*handback")
    assert "RENAME foo" in story.turns("fix")[1].brief and "本地接手" not in story.turns("fix")[1].brief


def test_after_a_handback_a_red_pipeline_is_still_fixed(story):
    story.confirmed()
    story.happen(pipeline(False, story.vcs.pushes[0][2]), comment("*takeover"))
    commented(story, "*handback")
    assert "fix" in story.steps()


def test_a_resumed_builder_is_told_which_commits_are_a_persons(story):
    story.script["build"] += [HELD] * 2
    card = story.confirmed()
    story.turns("build")[0].commit()
    story.say(card, "*takeover", LIN)
    sha = story.person_pushes()
    story.say(card, "*handback", LIN)
    assert sha[:10] in story.turns("build")[1].prompt


def test_a_reviewers_pause_does_not_end_with_the_urgent_work(story):
    story.say(story.confirmed(), "*pause 紧急修复")
    commented(story, "*pause")
    story.say(story.made_cards()[0], "*cancel")
    assert story.overview().stop_kind == "paused"


def test_a_card_that_turns_confidential_before_its_push_names_no_branch(story):
    story.script["clarify"] += [answers(slug="layoffs")]
    story.script["build"] += [HELD]
    story.happen(CardChanged(card=story.confirmed(), closed=False, confidential=True))
    story.turns("build")[0].end()
    story.wait(3)
    assert story.vcs.pushes[0][1] == "req/R1"


@pytest.mark.parametrize("command", ["*takeover", "*pause", "*cancel"])
def test_a_draft_is_hidden_at_once_wherever_the_work_stands(story, command):
    story.say(card := story.confirmed(), command, LIN)
    story.happen(CardChanged(card=card, closed=False, confidential=True))
    story.wait(3)
    assert "SUMMARY-1" not in story.drafts()[0].description


def test_with_no_approvers_on_call_can_raise_the_budget(begin):
    story = begin(approvers=[], budget={"requirement_tokens": 100})
    story.say(story.confirmed(), "*retry", KAI)
    assert story.steps()


def test_two_cards_cannot_end_as_repeats_of_each_other(story):
    first = story.open()
    story.script["clarify"] += [answers(same_as="R1"), answers(same_as="R2")]
    story.open()
    story.say(first, "和 R2 一样")
    assert phases(story, "R1", "R2") == ["clarify", "answered"]


def test_a_note_on_a_whole_reaches_each_part(story):
    story.script["clarify"] += [answers(parts=parts([], [1]))]
    story.say(card := story.open(), "*note NOTE-1")
    story.say(card, "好的")
    merge(story, "R2")
    assert ["NOTE-1" in turn.brief for turn in story.turns("build")] == [True, True]


def test_parts_stand_still_while_a_changed_whole_waits_and_then_follow_it(story):
    story.script["build"] += [HELD]
    story.script["clarify"] += [answers(parts=parts([], [1])), answers(summary="WHOLE-2", target="release/2.1")]
    story.say(card := story.confirmed(), "合到 release")
    assert not story.turns("build")[0].running

    story.say(card, "好的")
    merge(story, "R2")

    assert story.drafts()[-1].target == "release/2.1" and "WHOLE-2" in story.turns("build")[-1].brief


def test_start_now_ends_the_booking_of_the_parts(story):
    story.script["clarify"] += [answers(parts=parts([], [1]), start_at="2027-03-09T10:00:00+00:00")]
    story.script["clarify"] += [answers(start_at="2027-03-02T01:00:00+00:00")]
    story.say(story.confirmed(), "现在就开始")
    assert story.steps()


def test_a_new_version_builds_no_finished_or_cancelled_part_again(story):
    split = parts([], [], [])
    story.script["clarify"] += [answers(parts=split), answers(parts=[split[0] | {"title": "NEW"}, *split[1:]])]
    card = story.confirmed()
    merge(story, "R2")
    story.say(story.made_cards()[1], "*cancel")
    story.say(card, "改个名字")
    assert "will not be built" in story.last(card).text
    story.say(card, "好的")
    assert len(story.made_cards()) == 3


def test_the_line_of_the_whole_shows_what_a_part_waits_for(story):
    story.script["build"] += [answers(status="blocked", business_questions=FORMAT)]
    story.script["clarify"] += [answers(parts=parts([], [1]))]
    assert "R2 TITLE-1 Awaiting an answer" in story.status(story.confirmed())


def test_a_yes_to_her_own_words_about_dropping_a_part_does_not_build_it(story):
    story.script["clarify"] += [answers(parts=parts([], [1]))]
    card = story.confirmed()
    story.say(story.made_cards()[0], "*cancel")
    story.say(card, "那第二部分也别做了")
    story.say(card, "好的")
    assert phases(story, "R3") == ["waiting"]


def test_a_part_does_not_start_on_one_whose_merge_the_bot_cannot_see(story):
    story.forge.followed = False
    story.script["clarify"] += [answers(parts=parts([], [1]))]
    card = story.confirmed()
    story.say(story.made_cards()[0], "验收通过")
    assert phases(story, "R2", "R3") == ["done", "waiting"] and "has been merged" in story.last(card).text

    story.say(card, "好的")

    assert phases(story, "R3") == ["acceptance"]


@pytest.mark.parametrize(("change", "kept"), [({"target": "release/2.1"}, True), ({"summary": "SUMMARY-2"}, False)])
def test_answers_and_her_remarks_on_them_stay_or_go_together(story, change, kept):
    story.script["clarify"] += [answers(business_questions=FORMAT), Act(), answers(**change)]
    story.script["build"] += [HELD]
    card = story.open()
    for words in ("用 CSV-PLEASE", "按你说的来", "改", "好的"):
        story.say(card, words)
    assert [words in story.turns("build")[1].brief for words in ("EXCEL", "CSV-PLEASE")] == [kept, kept]
