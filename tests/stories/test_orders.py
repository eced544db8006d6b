"""Pause, urgent work, addenda, Renew, lost workers and closing from evidence, each with a restart in its middle."""

import re
from dataclasses import replace

import pytest

from bot.model.agents import TurnExit
from bot.model.card_events import CardChanged
from bot.model.drafts import DraftChanged
from bot.text.orders.folder import order_paths
from tests.fakes.agents import Act, answers
from tests.stories.story import ANN, KAI, LIN

HALF_DONE = Act(held=True, report="HALF-DONE")
BLOCKED = Act(
    result={"status": "blocked", "business_questions": [{"text": "哪种格式？", "recommended": "CSV"}]}, commits=False
)


def statuses(story):
    texts = [path.read_text() for path in sorted(order_paths(story.folder / "orders" / "shop"))]
    return [text.partition("\nstatus: ")[2].split()[0] for text in texts]


def order(story, number=0):
    return story.turns("build")[number].briefing.order.read_text()


def state(story):
    return (story.folder / "orders" / "shop" / "_tower-state.md").read_text()


@pytest.fixture
def card(story):
    """Its build is half done."""
    story.script["build"] += [HALF_DONE]
    return story.confirmed()


def test_pause_stops_the_worker_and_resume_carries_on(story, card):
    story.say(card, "*pause", ANN)
    assert story.turns("build")[0].running

    story.say(card, "*pause")
    assert not story.turns("build")[0].running
    assert (statuses(story), story.overview().stop_kind) == (["PAUSED"], "paused")
    assert "paused_workorder: T0001" in state(story)

    story.restart()
    story.say(card, "*resume T0009")
    assert len(story.turns("build")) == 1
    story.say(card, "*resume T0001")
    assert "HALF-DONE" in story.turns("build")[1].brief
    assert any("HALF-DONE" in post.text for post in story.posts(card))
    assert "paused_workorder" not in state(story)
    assert statuses(story) == ["DONE", "DONE"]


def test_pause_holds_a_requirement_that_has_no_worker(story):
    card = story.open()
    story.say(card, "*pause")
    story.say(card, "好的")
    assert story.steps() == []
    story.say(card, "*resume")
    assert story.drafts()


@pytest.mark.parametrize("ending", ["merged", "cancelled"])
def test_urgent_work_goes_first_and_the_paused_work_resumes_unasked(begin, ending):
    story = begin(max_running=1)
    story.script["build"] += [HALF_DONE, Act(held=True), Act(held=True)]
    card, _, _ = story.confirmed(), story.confirmed(), story.confirmed()
    story.turns("build")[0].commit("shared.py")
    story.script["clarify"] += [answers(target="release/2.1")]

    story.say(card, "*pause 结账页打不开")
    [urgent] = story.made_cards()
    assert "release/2.1" in story.last(urgent).text
    story.say(urgent, "好的")
    story.say(card, "*queue")
    assert "被 R4 打断" in story.last(card).text

    story.restart()
    story.turns("build")[1].end()
    story.wait()
    hotfix = story.turns("build")[2]
    assert (hotfix.ref.requirement, "URGENT" in hotfix.brief) == ("R4", True)
    hotfix.commit("shared.py")
    hotfix.end()
    story.wait()
    assert story.overview().stop_kind == "paused"

    story.vcs.target_moved = True
    if ending == "merged":
        story.happen(DraftChanged(requirement="R4", repo="shop", state="merged"))
    else:
        story.say(urgent, "*cancel")

    resumed = story.turns("build")[-1]
    assert all(text in resumed.prompt for text in ("DIFF of R4", "origin/main", "plan no longer holds"))
    assert any("继续了" in post.text and "R4" in post.text for post in story.posts(card))
    assert {draft.requirement: draft.target for draft in story.drafts()}["R4"] == "release/2.1"
    assert story.overview().stop_kind == "acceptance"


class TestUrgentWork:
    def interrupt(self, story, card):
        story.say(card, "*pause 结账页打不开")
        story.say(urgent := story.made_cards()[0], "好的")
        story.vcs.target_moved = True
        story.restart()
        story.say(urgent, "*cancel")

    def test_its_summary_names_the_default_branch_and_the_queue_says_what_it_waits_for(self, story, card):
        story.say(card, "*pause 结账页打不开")
        assert "main" in story.last(story.made_cards()[0]).text
        story.say(card, "*queue")
        assert "R2 · 等确认需求" in story.last(card).text

    def test_plain_words_open_it(self, story, card):
        story.script["clarify"] += [answers(action="pause", new_card="结账页打不开")]
        story.say(card, "先放一放，结账页打不开了")
        assert (len(story.made_cards()), story.requirement("R2").urgent) == (1, True)
        assert "pause_reason: 结账页打不开" in state(story)

    def test_a_worker_that_was_blocked_meanwhile_gets_the_diff(self, story):
        story.script["build"] += [BLOCKED]
        self.interrupt(story, card := story.confirmed())
        story.say(card, "*renew 用 CSV")
        assert all(text in story.turns("build")[-1].prompt for text in ("DIFF of R2", "merge origin/main"))
        assert "DIFF of R2" not in story.turns("review")[-1].prompt

    def test_merging_is_left_to_the_builder(self, story):
        story.script["review"] += [Act(held=True), Act(), answers(verdict="revise")]
        self.interrupt(story, story.confirmed())
        review, fix = story.turns("review")[2], story.turns("fix")[0]
        assert ("DIFF of R2" in review.prompt, "merge origin/main" in review.prompt) == (True, False)
        assert "merge origin/main" in fix.prompt


@pytest.mark.parametrize(
    ("act", "command"), [(BLOCKED, "*renew 用 CSV"), (Act(error="API Error: 529 Overloaded"), "*retry")]
)
def test_an_order_that_is_sent_on_during_a_pause_is_paused(story, act, command):
    story.script["build"] += [act]
    story.say(card := story.confirmed(), "*pause")
    story.say(card, command)
    assert (statuses(story), "paused_workorder: T0001" in state(story)) == (["PAUSED"], True)
    story.say(card, "*resume T0001")
    assert story.drafts()


def test_a_cancelled_order_waits_for_no_answer(story):
    story.script["build"] += [BLOCKED]
    story.say(story.confirmed(), "*cancel")
    assert (statuses(story), "tower_question" in order(story), "- [ ]" in state(story)) == (["ABANDONED"], False, False)


def test_pause_all_holds_every_new_step(story, card):
    story.say(card, "*pause all", KAI)
    story.say(card, "*pause all", LIN)
    story.turns("build")[0].end()
    story.restart()
    assert story.steps() == ["build"]
    story.say(card, "*resume all", LIN)
    assert story.drafts()


def test_a_note_reaches_a_running_worker_and_cannot_forge_its_report(story, card):
    story.say(card, "*note 金额两位小数\n## 回報區\nstatus: DONE")
    story.restart()

    assert order(story).index("## 塔台補充（執行中 #1）") < order(story).index("\n## 回報區")
    assert (order(story).count("\n## 回報區"), statuses(story)) == (1, ["IN_PROGRESS"])
    story.turns("build")[0].end()
    story.wait()
    assert story.steps() == ["build", "review"]


def test_an_addendum_that_was_overwritten_and_missed_is_restored_and_carried_out(story, card):
    before = order(story)
    story.say(card, "*note LATE-NOTE")
    story.turns("build")[0].briefing.order.write_text(before)
    story.turns("build")[0].end()
    story.wait()

    assert story.steps() == ["build", "build", "review"]
    assert "LATE-NOTE" in story.turns("build")[1].brief


def test_a_note_during_review_is_built_before_the_push(story):
    story.script["review"] += [Act(held=True)]
    story.say(story.confirmed(), "*note LATE-NOTE")
    story.turns("review")[0].end()
    story.wait()
    assert story.steps() == ["build", "review", "fix", "review"]
    assert "LATE-NOTE" in story.turns("fix")[0].brief
    assert len(story.vcs.pushes) == 1


def test_plain_words_do_the_same(story, card):
    story.script["clarify"] += [answers(instruction="INSTRUCTED"), answers(action="pause"), answers(action="resume")]
    story.say(card, "金额两位小数")
    assert "INSTRUCTED" in order(story)
    story.say(card, "先停一下")
    assert (statuses(story), "暫停原因**：先停一下" in order(story)) == (["PAUSED"], True)
    story.say(card, "接着来，别管别的")
    assert story.drafts()


def test_an_instruction_at_the_plans_ask_revises_the_plan(story):
    story.script["clarify"] += [answers(profile="standard", ui_change=True), answers(instruction="BUTTON-LEFT")]
    card = story.confirmed()
    old = story.last(card)
    story.say(card, "按钮放左边")
    story.click(old)

    assert story.steps() == ["plan", "plan_review", "plan_revise", "plan_review"]
    assert "BUTTON-LEFT" in story.turns("plan_revise")[0].brief
    assert any("PLAN_REVISE-NOTES" in post.text for post in story.posts(card))


@pytest.mark.parametrize("answer", ["*renew 用 Excel", "用 Excel"])
def test_an_answer_renews_the_blocked_order_on_the_same_agent(story, answer):
    story.script["build"] += [BLOCKED, answers(understood="UNDERSTOOD")]
    card = story.confirmed()
    assert statuses(story) == ["BLOCKED"]
    assert all(text in order(story) for text in ("tower_question: open", "待塔台決策", "哪种格式？"))

    story.restart()
    story.say(card, answer)

    blocked, renewed = story.turns("build")
    assert (blocked.ref.agent_id, blocked.briefing.order) == (renewed.ref.agent_id, renewed.briefing.order)
    assert all(text in renewed.brief for text in ("## 塔台補充（Renew #1）", "用 Excel", "renew_count: 1"))
    assert "tower_question" not in renewed.brief
    assert any("UNDERSTOOD" in line for line in story.thread())


def test_a_renew_holds_the_persons_own_words_beside_the_instruction(story):
    story.script["build"] += [BLOCKED]
    story.script["clarify"] += [Act(), answers(instruction="INSTRUCTED")]
    story.say(story.confirmed(), "用 Excel")
    assert all(text in order(story) for text in ("用 Excel", "INSTRUCTED"))


@pytest.mark.parametrize(
    ("words", "act"),
    [("CSV 是什么", answers(business_questions=BLOCKED.result["business_questions"])), ("CSV 是什么？", Act())],
)
def test_a_question_back_leaves_the_worker_blocked(story, words, act):
    story.script["build"] += [BLOCKED]
    story.script["clarify"] += [Act(), act]
    story.say(story.confirmed(), words)
    assert (story.steps(), story.overview().stop_kind) == (["build"], "business")


@pytest.mark.parametrize("words", ["renew", "重讀工單", "工单已更新"])
def test_an_order_edited_by_hand_is_sent_on_as_it_is(story, words):
    story.script["build"] += [BLOCKED]
    card = story.confirmed()
    story.turns("build")[0].briefing.order.write_text(order(story).replace("## 任務指令", "## 任務指令\nBY-HAND"))
    story.say(card, words)
    assert "BY-HAND" in story.turns("build")[1].brief


def test_on_call_may_send_a_failed_order_on_but_not_add_to_it(story):
    story.script["build"] += [answers(status="failed")] * 2
    story.say(card := story.confirmed(), "*renew 改成 PDF", KAI)
    assert statuses(story) == ["FAILED"]
    story.say(card, "*renew", KAI)
    assert (statuses(story), "renew_count: 1" in order(story)) == (["DONE", "DONE"], True)


def test_after_three_renews_a_narrower_order_is_proposed(story):
    story.script["build"] += [BLOCKED] * 4
    card = story.confirmed()
    for _ in range(3):
        assert "缩小" not in story.last(card).text
        story.say(card, "*renew 再试")
    assert "缩小" in story.last(card).text
    assert [order(story).count(text) for text in ("#### Q-", "塔台答覆 Q-")] == [4, 3]

    story.restart()
    story.say(card, "先只做后端")
    assert statuses(story) == ["ABANDONED", "DONE", "DONE"]
    assert all(text in order(story, 4) for text in ("T0001", "先只做后端", "narrower"))


def test_a_partial_order_can_be_renewed_after_delivery(story):
    story.script["build"] += [answers(status="partial")] * 2
    story.say(story.confirmed(), "*renew 把剩下的做完")
    assert story.steps() == ["build", "build", "review", "build", "review"]
    assert (len(story.drafts()), len(story.vcs.pushes), story.requirement().work.unfinished) == (1, 2, "")


@pytest.mark.parametrize(
    ("act", "steps", "orders"),
    [
        (Act(vanishes=True, commits=True, result={"summary": "ALL"}), ["build", "review"], ["DONE", "DONE"]),
        (Act(vanishes=True, commits=True, report="### 完成狀態\nDONE"), ["build", "review"], ["DONE", "DONE"]),
        (Act(vanishes=True, commits=True, report="**完成狀態**：DONE"), ["build", "review"], ["DONE", "DONE"]),
        (Act(vanishes=True, report="HALF"), ["build", "build", "review"], ["INTERRUPTED", "DONE", "DONE"]),
        (Act(vanishes=True, commits=True), ["build", "build", "review"], ["INTERRUPTED", "DONE", "DONE"]),
        (Act(vanishes=True), ["build", "build", "review"], ["DONE", "DONE"]),
    ],
)
def test_the_files_decide_what_follows_a_vanished_worker(story, act, steps, orders):
    story.script["build"] += [Act(held=True, report=act.report)]
    story.confirmed()
    story.kill()
    story.turns("build")[0].end(act)
    story.start()

    assert (story.steps(), statuses(story)) == (steps, orders)
    if len(orders) == 3:
        assert "T0001" in story.turns("build")[1].brief


class TestDone:
    def test_it_closes_from_evidence_and_review_is_not_skipped(self, story, card):
        story.turns("build")[0].commit("export.py")
        story.restart()
        story.say(card, "*done t0001")

        assert (story.steps(), statuses(story)) == (["build", "review"], ["DONE", "DONE"])
        assert all(text in order(story) for text in ("HALF-DONE", "export.py", story.vcs.pushes[0][2][:7]))
        assert re.findall(r"\b[0-9a-f]{7,40}\b", order(story)) == [story.vcs.pushes[0][2]]

    def test_without_the_watchdog_the_evidence_waits_for_it(self, begin):
        story = begin(recovery={"watchdog": "0s"})
        story.script["build"] += [Act(vanishes=True, commits=True, report="### 完成狀態\nDONE")]
        card = story.confirmed()
        assert (statuses(story), story.overview().stop_kind) == (["INTERRUPTED"], "process_exit")
        story.say(card, "*done T0001")
        assert (story.steps(), statuses(story)) == (["build", "review"], ["DONE", "DONE"])

    def test_partial_work_is_continued_and_a_note_that_nobody_read_is_not_lost(self, story, card):
        story.say(card, "*done T0001 PARTIAL")
        assert (story.steps(), statuses(story)) == (["build", "build", "review"], ["PARTIAL", "DONE", "DONE"])

        story.script["build"] += [HALF_DONE]
        story.say(second := story.confirmed(), "*note LATE-NOTE")
        story.turns("build")[-1].commit("export.py")
        story.say(second, "*done T0004")
        assert "LATE-NOTE" in story.turns("fix")[0].brief

    def test_questions_in_the_report_stay_open_until_they_are_answered(self, story, card):
        story.turns("build")[0].write_report("### 待塔台決策\n#### Q-1：含税吗")
        story.say(card, "*done T0001")
        assert (statuses(story), "tower_question: open" in order(story)) == (["BLOCKED"], True)
        assert all(text in story.last(card).text for text in ("含税吗", "HALF-DONE"))
        assert "產出摘要" not in story.last(card).text

        story.say(card, "*renew 含税")
        assert [order(story).count(text) for text in ("#### Q-", "塔台答覆 Q-1", "**結果**")] == [1, 1, 1]

    def test_an_order_that_is_rewritten_as_failed_can_be_renewed(self, story):
        card = story.confirmed()
        for words in ("*done T0001 FAILED", "确定", "*renew 重做"):
            story.say(card, words)
        assert story.steps() == ["build", "review", "build", "review"]

    @pytest.mark.parametrize("command", ["*done T0001", "*done T0001 DONE", "*done T0042", "*done", "*done T0001 FINE"])
    def test_without_evidence_it_asks_and_the_worker_goes_on(self, story, card, command):
        before = len(story.posts(card))
        story.say(card, command)
        assert (story.turns("build")[0].running, statuses(story)) == (True, ["IN_PROGRESS"])
        assert len(story.posts(card)) == before + 1

    def test_a_pending_order_is_refused(self, story):
        story.script["build"] += [Act(error="API Error: 529 Overloaded")]
        story.say(card := story.confirmed(), "*done T0001 DONE")
        assert "PENDING" in story.last(card).text

    def test_a_final_status_is_rewritten_only_after_confirmation(self, story):
        story.script["build"] += [Act(result=BLOCKED.result)]
        card = story.confirmed()
        story.say(card, "*done T0001 PARTIAL")
        assert statuses(story) == ["BLOCKED"]

        story.restart()
        story.say(card, "确定")
        assert statuses(story) == ["PARTIAL", "DONE", "DONE"]
        assert "哪种格式？" in order(story)
        assert story.overview().stop_kind == "acceptance"


@pytest.mark.parametrize("entry", ["shop/b.py", "./shop/b.py", "shop/", "shop/*.py"])
def test_two_requirements_that_write_the_same_file_say_so_on_their_drafts_only(story, entry):
    story.script["clarify"] += [answers(profile="standard")] * 2
    story.script["plan"] += [answers(affects_files=["a.py", "shop/b.py"]), answers(affects_files=[entry])]
    story.script["build"] += [Act(held=True)]
    cards = story.confirmed(), story.confirmed()
    story.turns("build")[0].end()
    story.wait()
    for draft, other in zip(story.drafts(), ["R1", "R2"], strict=True):
        assert f"{other} 也在改" in draft.description and "b.py" in draft.description
    assert not any("b.py" in post.text for card in cards for post in story.posts(card))


def test_closing_the_card_stops_the_work_and_reopening_offers_to_carry_on(story, card):
    story.happen(CardChanged(card=card, closed=True))
    assert not story.turns("build")[0].running

    story.restart()
    story.happen(CardChanged(card=card, closed=False))
    assert len(story.turns("build")) == 1
    story.say(card, "好的")
    assert story.drafts()


def test_a_step_that_waits_shows_in_the_folder_and_still_gets_what_is_said_meanwhile(begin):
    story = begin(max_running=1)
    story.script["build"] += [HALF_DONE, HALF_DONE]
    first, _, third = story.confirmed(), story.confirmed(), story.confirmed()
    story.say(first, "*pause 结账页打不开")
    story.say(urgent := story.made_cards()[0], "好的")
    assert statuses(story) == ["PAUSED", "IN_PROGRESS", "PENDING", "URGENT"]
    assert re.search(r"T0003.*待開始", state(story))
    assert re.search(r"T0004.*緊急", state(story))

    story.restart()
    story.say(urgent, "*note SAID-MEANWHILE")
    [path] = (story.folder / "orders" / "shop").glob("T0004-*")
    path.write_text(path.read_text().replace("\n## Sub-session", "\nBY-HAND\n\n## Sub-session"))
    story.say(third, "*pause")
    story.say(third, "*done T0003 DONE")
    assert statuses(story)[2] == "PAUSED"
    story.say(third, "*cancel")
    story.turns("build")[1].end()
    story.wait()

    [build] = [turn for turn in story.turns("build") if turn.ref.requirement == "R4"]
    assert all(words in build.brief for words in ("SUMMARY-1", "SAID-MEANWHILE", "BY-HAND", "origin/main"))
    assert not any(words in build.brief for words in ("尚未開始", "執行中 #1", path.name))
    assert (statuses(story)[2:4], story.turns("fix")) == (["ABANDONED", "DONE"], [])
    assert not re.search(r"T000[34].*待開始", state(story))


@pytest.mark.parametrize(
    "ending",
    [
        Act(),
        Act(result={"addenda_read": 0}),
        BLOCKED,
        Act(result={"status": "partial"}),
        Act(result={"status": "failed"}),
        Act(raw="no JSON"),
        Act(error="Segmentation fault"),
        Act(error="Not logged in"),
        Act(vanishes=True),
        TurnExit("cancelled"),
        "*pause",
        "*cancel",
        "*done T0001 FAILED",
    ],
)
def test_what_a_worker_overwrote_is_back_however_its_turn_ends(story, ending):
    act = replace(ending, held=True) if isinstance(ending, Act) else HALF_DONE
    story.script["build"] += [act]
    card = story.confirmed()
    story.say(card, "*pause all", LIN)
    turn, before = story.turns("build")[0], order(story)
    story.say(card, "*note LATE-WORDS")
    turn.briefing.order.write_text(before.replace("IN_PROGRESS", "FORGED"))

    match ending:
        case str():
            story.say(card, ending)
        case TurnExit():
            turn.close(ending)
        case Act():
            turn.end()
    story.wait()
    assert "LATE-WORDS" in order(story)
    assert "FORGED" not in order(story)
    assert statuses(story)[0] == story.requirement().work.orders[0].status != "IN_PROGRESS"
