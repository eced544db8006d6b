"""Each interruption's automatic next step, and the stop when none is left."""

import pytest

from bot.app import queries
from bot.app.stats import summarise
from bot.model.agents import AgentRequest
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.outcomes import Pushed
from bot.model.overview import NEEDED_STOPS
from bot.model.problem import Problem, ProblemSeen
from bot.ports.errors import NotYet, Refused
from tests.fakes.agents import Act, answers
from tests.stories.story import KAI, LIN, MEI, START, agent

CRASH = Act(error="Segmentation fault")
GARBAGE = Act(raw="not json")
OVERLOADED = Act(error="API Error: 529 Overloaded")
QUOTA = Act(error="You've hit your usage limit.")
LOGGED_OUT = Act(error="Not logged in · Please run /login")
CONTEXT = Act(error="Prompt is too long")
VANISHES = Act(vanishes=True)
QUESTIONS = [{"text": "谁能导出？", "recommended": "ONLY-FINANCE"}]
WITH_FALLBACK = {"builder": agent("one"), "reviewer": agent("two"), "fallback": agent("three")}


@pytest.mark.parametrize("step", ["clarify", "build", "review"])
@pytest.mark.parametrize(
    ("act", "alone", "with_fallback", "stop"),
    [
        (CRASH, ["redo"], ["fallback"], "agent_error"),
        (GARBAGE, ["remind", "redo"], ["remind", "redo"], "invalid_result"),
        (
            OVERLOADED,
            ["retry", "retry", *["auto_resume"] * 2],
            ["retry", "retry", "fallback", *["auto_resume"] * 2],
            "transient",
        ),
        (QUOTA, ["quota_wait"] * 2, ["fallback", *["quota_wait"] * 2], "quota"),
        (CONTEXT, ["continuation"] * 2, ["continuation"] * 2, "agent_error"),
        (VANISHES, ["continuation"] * 3, ["continuation"] * 3, "process_exit"),
    ],
)
@pytest.mark.parametrize("has_fallback", [False, True])
def test_the_ladder_survives_restarts_and_retry_starts_a_fresh_one(
    begin, step, act, alone, with_fallback, stop, has_fallback
):
    story = begin(agents=WITH_FALLBACK) if has_fallback else begin()
    rungs = with_fallback if has_fallback else alone
    story.script[step] += [act] * (len(rungs) + 2)
    card = story.open() if step == "clarify" else story.confirmed()
    for _ in range(5):
        story.restart()
        story.wait(40 * MINUTE)

    assert (story.overview().recoveries, story.overview().stop_kind) == (rungs, stop)
    assert len(story.turns(step)) == len(rungs) + 1
    assert "*retry" in story.last(card).text
    assert {"lin", "kai"} <= set(story.last(card).pinged)

    story.say(card, "*retry", KAI)
    story.wait(2 * HOUR)
    assert story.overview().stop_kind == ("requirement" if step == "clarify" else "acceptance")


def test_a_reminder_goes_to_the_same_agent_and_a_redo_to_a_new_one_that_is_warned(story):
    story.script["build"] += [GARBAGE, GARBAGE]
    story.confirmed()
    first, reminded, new = story.turns("build")
    assert first.ref.agent_id == reminded.ref.agent_id != new.ref.agent_id
    assert "Unfinished work may be in the tree" in new.prompt


def test_one_redo_serves_all_causes(story):
    story.script["build"] += [CRASH, GARBAGE, GARBAGE]
    story.confirmed()
    assert (story.overview().recoveries, story.overview().stop_kind) == (["redo", "remind"], "invalid_result")


@pytest.mark.parametrize("act", [Act(commits=False), Act(raw="{}"), answers(status="blocked"), Act(raw="[1]")])
def test_an_unusable_result_is_invalid(story, act):
    story.script["build"] += [act]
    story.confirmed()
    assert story.overview().recoveries == ["remind"]


def test_the_fallback_serves_one_step_only(begin):
    story = begin(agents=WITH_FALLBACK)
    story.script["build"] += [answers(status="failed")]
    story.script["review"] += [answers(verdict="revise")]
    story.confirmed()
    assert [turn.role for turn in story.turns()[1:]] == ["builder", "fallback", "reviewer", "builder", "reviewer"]


@pytest.mark.parametrize(
    ("act", "stop"), [(CRASH, "agent_error"), (GARBAGE, "invalid_result"), (Act(held=True), "timeout")]
)
def test_without_self_heal_the_first_three_rows_stop_at_once(begin, act, stop):
    story = begin(recovery={"self_heal": False})
    story.script["build"] += [act]
    story.confirmed()
    story.wait(5 * HOUR)
    assert (story.overview().recoveries, story.overview().stop_kind) == ([], stop)


def test_a_slow_agent_gets_the_time_again_and_its_late_result_is_still_taken(story):
    story.script["build"] += [Act(held=True)]
    story.confirmed()
    story.wait(5 * HOUR)
    story.restart()
    assert story.overview().stop_kind is None
    story.wait(4 * HOUR)
    assert story.overview().stop_kind == "timeout"

    story.turns("build")[0].end()
    story.wait()
    assert story.steps() == ["build", "review"]
    assert story.overview().stop_kind == "acceptance"


def test_retry_after_a_timeout_stops_the_old_agent_first(begin):
    story = begin(recovery={"step_timeout": {"build": "1m"}})
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    story.wait(3 * MINUTE)
    story.click(story.last(card), LIN)
    assert story.steps() == ["build", "build", "review"]


def test_a_result_that_came_while_the_bot_was_down_is_reused(story):
    story.script["build"] += [Act(takes=60)]
    story.confirmed()
    story.kill()
    story.wait(90)
    story.start()
    assert (story.steps(), story.overview().recoveries) == (["build", "review"], ["reuse_result"])


def test_partial_work_gets_one_continuation_and_then_review_leads_with_what_is_left(story):
    story.script["build"] += [answers(status="partial", summary="LEFT-1"), answers(status="partial", summary="LEFT-2")]
    story.confirmed()
    assert (story.steps(), story.overview().recoveries) == (["build", "build", "review"], ["continuation"])
    assert "LEFT-1" in story.turns("build")[1].brief
    assert "LEFT-2" in story.turns("review")[0].brief
    assert story.drafts()[0].description.index("LEFT-2") < story.drafts()[0].description.index("SUMMARY-1")


class TestQuota:
    def spent(self, story):
        story.script["build"] += [Act(error=QUOTA.error, reset_at=START + 3 * DAY)]

    def test_others_wait_for_the_same_reset_and_restart_within_max_running(self, begin):
        story = begin(max_running=1)
        self.spent(story)
        story.script["build"] += [Act(held=True)]
        first, second = story.open(), story.open()
        story.say(first, "好的")
        story.say(second, "好的")
        assert all("3 月 5 日 02:05" in story.status(card) for card in (first, second))

        story.wait(3 * DAY - HOUR)
        story.restart()
        assert len(story.turns("build")) == 1
        story.wait(HOUR + 6 * MINUTE)
        assert [turn.ref.requirement for turn in story.turns("build")] == ["R1", "R1"]

        story.turns("build")[1].end()
        story.wait(10)
        assert len(story.drafts()) == 2
        assert len(story.alerts()) == 2
        assert story.overview("R2").recoveries == ["quota_wait"]

    def test_a_turn_that_began_earlier_does_not_end_the_wait_by_finishing(self, story):
        story.script["build"] += [Act(takes=MINUTE)]
        self.spent(story)
        story.confirmed()
        story.confirmed()
        story.wait(HOUR)
        assert (len(story.turns("build")), story.overview("R2").hold) == (2, "quota")

    @pytest.mark.parametrize(("ago", "wait"), [(10 * MINUTE, 5 * MINUTE), (DAY, 30 * MINUTE)])
    def test_a_reset_that_has_passed(self, story, ago, wait):
        story.script["build"] += [Act(error=QUOTA.error, reset_at=START - ago)]
        story.confirmed()
        story.wait(HOUR)
        failed, again = story.turns("build")
        assert again.at - failed.at == pytest.approx(wait, abs=1)

    @pytest.mark.parametrize("when", [f"|{START + 20:.0f}", ". Try again in 20 seconds."])
    def test_a_reset_that_is_seconds_away_is_waited_for(self, begin, when):
        story = begin(recovery={"retry_after": ["1s"], "quota_margin": "1s"})
        story.script["build"] += [Act(error=f"Claude AI usage limit reached{when}")]
        story.confirmed()
        story.wait(MINUTE)
        assert story.overview().recoveries == ["quota_wait"]
        assert story.turns("build")[1].at == pytest.approx(START + 21, abs=1)

    def test_another_model_on_the_same_subscription_is_no_fallback(self, begin):
        story = begin(agents=WITH_FALLBACK | {"fallback": agent("one") | {"model": "small"}})
        self.spent(story)
        story.confirmed()
        assert story.overview().recoveries == ["quota_wait"]

    def test_changing_the_agent_ends_the_wait(self, story):
        self.spent(story)
        story.confirmed()
        story.configure(agents={"builder": agent("other")})
        assert story.drafts()

    def test_cancel_drops_the_booking(self, story):
        self.spent(story)
        story.say(story.confirmed(), "*cancel")
        story.wait(4 * DAY)
        assert story.steps() == ["build"]

    def test_work_that_a_fallback_can_do_goes_on(self, begin):
        story = begin(agents=WITH_FALLBACK)
        self.spent(story)
        story.confirmed()
        story.confirmed()
        assert [turn.role for turn in story.turns("build")] == ["builder", "fallback", "fallback"]

    def test_no_new_requirement_starts_above_the_limit_unless_an_approver_says_so(self, story):
        low = Problem("quota_low", "one (fake)", "93%", "fake:one", START + HOUR, used=0.93)
        story.happen(ProblemSeen(problem=low, machine="box"))
        card = story.confirmed()
        story.say(card, "*retry")
        assert story.steps() == []
        story.say(card, "*retry", LIN)
        assert story.drafts()

        story.confirmed()
        assert len(story.drafts()) == 1
        story.wait(2 * HOUR)
        assert len(story.drafts()) == 2


def test_a_logged_out_agent_is_one_stop_and_one_alert_and_goes_on_unasked(story):
    story.script["build"] += [LOGGED_OUT] * 3
    card = story.confirmed()
    story.wait(12 * MINUTE)
    assert (story.overview().stop_kind, len(story.turns("build")), len(story.alerts())) == ("login", 3, 1)

    story.wait(5 * MINUTE)
    assert story.drafts()
    assert [stop["kind"] for stop in story.journal("stop")] == ["requirement", "login", "acceptance"]
    assert sum("登录" in post.text for post in story.posts(card)) == 1
    assert len(story.alerts()) == 2


def test_replies_are_kept_while_the_conversation_is_stopped_and_a_new_one_retries(story):
    story.script["clarify"] += [Act(), CRASH, CRASH]
    card = story.open()
    story.say(card, "KEPT")
    story.say(card, "好的")
    assert (story.overview().stop_kind, story.steps()) == ("agent_error", [])

    story.say(card, "再试试")
    assert all(word in story.turns()[-1].prompt.rpartition("# New")[2] for word in ("KEPT", "再试试"))
    assert (story.overview().stop_kind, story.steps()) == ("requirement", [])


@pytest.mark.parametrize(("port", "method", "stop"), [("vcs", "push", "push"), ("forge", "open", "merge_request")])
def test_a_push_or_a_draft_is_retried_and_then_stops(story, port, method, stop):
    faults = getattr(story, port).next[method]
    faults += [ConnectionError("REMOTE-SAYS-NO")] * 1000
    card = story.confirmed()
    story.wait(8 * MINUTE)
    assert (story.overview().stop_kind, story.overview().recoveries) == (stop, ["retry"])
    assert "REMOTE-SAYS-NO" in story.last(card).text

    faults.clear()
    story.say(card, "*retry")
    assert (len(story.drafts()), story.steps()) == (1, ["build", "review"])


def test_a_branch_that_the_forge_does_not_see_yet_is_waited_for(begin):
    story = begin(recovery={"retry_after": ["1s"]})
    story.forge.next["open"] += [NotYet("source_branch does not exist")] * 15
    story.confirmed()
    story.wait(100)
    assert (len(story.drafts()), story.overview().recoveries) == (1, [])


def test_a_failed_setup_is_a_problem_and_the_work_goes_on_when_it_is_mended(story):
    story.vcs.next["prepare"] += [Refused("npm ci failed")] * 6
    story.confirmed()
    story.wait(5)
    assert "npm ci failed" in story.alerts()[0]
    story.wait(60)
    assert (len(story.drafts()), len(story.alerts())) == (1, 2)


@pytest.mark.parametrize(("port", "call", "stop"), [("vcs", "push", "push"), ("forge", "open", "merge_request")])
def test_a_deliverys_back_off_survives_restarts(story, port, call, stop):
    getattr(story, port).next[call] += [ConnectionError("HTTP 502")] * 1000
    story.confirmed()
    for _ in range(4):
        assert story.overview().stop_kind is None
        story.wait(100)
        story.restart()
    assert (story.overview().stop_kind, story.overview().recoveries) == (stop, ["retry"])


class TestPushGuard:
    @pytest.fixture
    def card(self, story):
        story.vcs.next["push"] += [Pushed(outcome="guarded", files=[".gitlab-ci.yml"])]
        return story.confirmed()

    def test_only_an_approver_releases_the_commit(self, story, card):
        assert ".gitlab-ci.yml" in story.last(card).text
        for by in (MEI, KAI):
            story.say(card, "@reqbot 可以", by)
        assert (story.overview().stop_kind, story.drafts()) == ("push", [])
        story.say(card, "@reqbot 可以", LIN)
        assert story.requirement().checkouts[0].released == story.vcs.pushes[0][2]

    def test_feedback_becomes_a_fix(self, story, card):
        story.say(card, "别动 CI", LIN)
        assert story.steps() == ["build", "review", "fix", "review"]
        assert all(text in story.turns("fix")[0].brief for text in ("别动 CI", ".gitlab-ci.yml"))


class TestQuestions:
    @pytest.fixture(params=["plan_review", "review"])
    def review(self, request, story):
        story.script["clarify"] += [answers(profile="standard")]
        story.script[request.param] += [answers(verdict="ask", business_questions=QUESTIONS)]
        return request.param, {"plan_review": "plan_revise", "review": "fix"}[request.param]

    def test_what_the_builder_can_answer_stops_nothing(self, story, review):
        story.confirmed()
        assert "谁能导出？" in story.turns(review[1])[0].brief
        assert (len(story.turns(review[0])), story.overview().recoveries) == (2, ["self_answer"])
        assert story.drafts()

    def test_what_is_left_reaches_the_requester(self, story, review):
        story.script[review[1]] += [answers(business_questions=QUESTIONS)]
        card = story.confirmed()
        assert (story.overview().stop_kind, story.last(card).pinged) == ("business", ["mei"])

        story.say(card, "按你说的来")
        assert "ONLY-FINANCE" in story.turns(review[1])[1].brief
        assert (len(story.drafts()), story.overview().recoveries) == (1, [])

    def test_settling_some_of_them_counts(self, story, review):
        story.script[review[0]][0] = answers(verdict="ask", business_questions=[*QUESTIONS, {"text": "格式？"}])
        story.script[review[1]] += [answers(business_questions=QUESTIONS)]
        story.confirmed()
        assert (story.overview().stop_kind, story.overview().recoveries) == ("business", ["self_answer"])

    def test_a_later_round_is_self_answered_again(self, story, review):
        story.script[review[0]] += [answers(verdict="revise"), answers(verdict="ask", business_questions=QUESTIONS)]
        story.confirmed()
        assert (story.overview().stop_kind, story.overview().recoveries) == ("acceptance", ["self_answer"] * 2)

    def test_answers_that_the_review_does_not_accept_go_to_the_requester(self, story, review):
        story.script[review[0]] += [answers(verdict="ask", business_questions=QUESTIONS)]
        story.confirmed()
        assert (story.overview().stop_kind, len(story.turns(review[1]))) == ("business", 1)

    def test_with_the_setting_off_they_go_straight_to_the_requester(self, story, review):
        story.configure(recovery={"answer_questions_first": False})
        card = story.confirmed()
        assert (story.overview().stop_kind, story.turns(review[1])) == ("business", [])
        story.say(card, "运营也要")
        assert "运营也要" in story.turns(review[1])[0].brief
        assert story.drafts()


class TestRequestsOfARunningAgent:
    def asking(self, story, kind):
        story.script["build"] += [Act(held=True)]
        card = story.confirmed()
        story.turns("build")[0].ask(AgentRequest("p1", kind, "rm -rf build"))
        story.wait()
        return card, story.turns("build")[0]

    def test_the_requesters_yes_to_a_permission_request_pings_nobody_again(self, story):
        card, _ = self.asking(story, "permission")
        assert story.last(card).pinged == ["lin", "kai"]
        story.say(card, "好的")
        assert "要由 lin、kai 来定" in story.last(card).text
        assert not story.last(card).pinged

    def test_permission_is_for_staff_and_stops_the_clock(self, story):
        card, turn = self.asking(story, "permission")
        story.say(card, "@reqbot 可以")
        story.wait(20 * HOUR)
        story.restart()
        assert (story.overview().stop_kind, turn.answers) == ("permission", [])

        story.say(card, "@reqbot 可以", LIN)
        story.wait(3 * HOUR)
        assert [allow for allow, _ in turn.answers] == [True]
        assert (story.overview().stop_kind, story.overview().recoveries) == (None, ["reattach"])

    def test_feedback_denies_with_its_words(self, story):
        card, turn = self.asking(story, "permission")
        story.say(card, "别删，换个目录", KAI)
        assert turn.answers == [(False, "别删，换个目录")]

    def test_its_own_question_goes_to_the_requester_and_back(self, story):
        card, turn = self.asking(story, "question")
        assert story.last(card).pinged == ["mei"]
        story.say(card, "用蓝色")
        assert turn.answers == [(True, "用蓝色")]

    def test_an_answer_in_the_runtimes_own_app_closes_the_ask(self, story):
        _, turn = self.asking(story, "permission")
        turn.ask(None)
        story.wait()
        assert story.overview().stop_kind is None


def test_a_start_is_booked_and_can_be_changed(story):
    story.script["clarify"] += [answers(start_at="2027-03-03T09:00:00+08:00"), answers(start_at="2027-03-02T05:00")]
    card = story.confirmed()
    story.wait(HOUR)
    assert "3 月 3 日 01:00" in story.status(card)

    story.say(card, "改成今天五点")
    story.restart()
    story.wait(HOUR)
    assert story.steps() == []
    story.wait(HOUR + MINUTE)
    assert story.drafts()


def test_a_wait_gets_one_reminder_and_then_approvers_get_one_list(story):
    first, second = story.open(), story.open()
    story.wait(2 * DAY)
    assert [len(story.posts(card)) for card in (first, second)] == [2, 2]
    story.wait(5 * DAY)

    [listing] = [post.text for post in story.chat.posts if post.card.recipient == "lin"]
    assert all(id in listing for id in ("R1", "R2"))
    story.say(first, "好的")
    assert story.drafts()


def test_every_stop_and_recovery_is_counted(story):
    story.script["build"] += [CRASH, Act(), CRASH, CRASH]
    story.confirmed()
    card = story.confirmed()
    story.wait(10 * MINUTE)
    story.say(card, "*retry")

    stats = summarise(story.run(queries.figures(story.store)), story.now())
    assert (stats["delivered"], stats["only_three_decisions_share"]) == (2, 0.5)
    assert {each["kind"]: each["count"] for each in stats["stops"]} == {
        "requirement": 2,
        "acceptance": 2,
        "agent_error": 1,
    }
    assert (stats["recoveries"], stats["healed_share"]) == ([{"kind": "redo", "count": 2}], 0.5)
    assert (stats["usage"]["turns"], stats["recovery_usage"]["turns"]) == (9, 2)
    # One waited that long for its retry, and the other still waits to be accepted.
    assert stats["seconds"]["people"] == pytest.approx(2 * 10 * MINUTE, abs=1)


def test_list_and_the_stop_name_each_thing_once(begin):
    story = begin(agents=WITH_FALLBACK)
    story.script["build"] += [CRASH, CRASH, *[VANISHES] * 4]
    card = story.confirmed()
    assert ("备用" in story.last(card).text, "重做" in story.last(card).text) == (True, False)
    story.say(card, "*retry")
    assert ("备用" in story.last(card).text, "新会话" in story.last(card).text) == (False, True)
    assert story.overview().stops == ["requirement", "agent_error", "process_exit"]


def test_the_status_line_says_until_when_a_slow_agent_has(begin):
    story = begin(recovery={"step_timeout": {"build": "1h"}})
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    story.wait(HOUR - MINUTE)
    story.wait(2 * MINUTE)
    assert "04:00" in story.status(card)


@pytest.mark.parametrize(("takes", "stops"), [(60, []), (DAY, ["timeout"])])
def test_a_limit_that_passed_while_the_bot_was_down_counts_only_if_the_agent_still_works(begin, takes, stops):
    story = begin(recovery={"self_heal": False})
    story.script["build"] += [Act(takes=takes)]
    story.confirmed()
    story.kill()
    story.wait(5 * HOUR)
    story.start()
    story.wait(10)
    assert [stop for stop in story.overview().stops if stop not in NEEDED_STOPS] == stops


def test_partial_work_with_no_commit_is_not_delivered(story):
    story.script["build"] += [Act(result={"status": "partial"}, commits=False)] * 3
    story.confirmed()
    assert (story.overview().stop_kind, story.steps()) == ("agent_error", ["build"] * 3)
