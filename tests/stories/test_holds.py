"""While a problem stands, work is held, nothing is lost, and all of it resumes unasked."""

import pytest

from bot.model.cards import CardRef
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.problem import ALL_TURNS, Problem, runtime_scope
from bot.model.schedule import MachineDown
from tests.fakes.agents import Act
from tests.stories.story import KAI, MEI

BROKEN_CHECK = Problem("check", "alm", "token expired", ALL_TURNS)


def report(story, *problems):
    story.run(story.bot.report("test", *problems))
    story.wait(5)


@pytest.mark.parametrize(
    ("reset_in", "said", "goes_on"), [(2 * HOUR, "12:00（UTC）恢复", "12:05"), (None, "不知道何时恢复", "10:30")]
)
def test_on_call_and_the_card_get_the_same_time_for_a_quota_and_no_button(begin, reset_in, said, goes_on):
    story = begin(timezone="UTC")
    story.wait(8 * HOUR)
    story.script["build"] += [Act(error="You've hit your usage limit", reset_at=reset_in and story.now() + reset_in)]
    card = story.confirmed()
    story.wait(5)
    [alert] = story.posts(CardRef("chat", "ALERTS"))
    assert said in alert.text and f"{goes_on}（UTC）自动" in alert.text and goes_on in story.status(card)
    assert not alert.buttons


def test_on_call_who_asks_how_things_stand_is_shown_the_alerts(story):
    assert len(story.direct("*status", KAI)) == 1
    report(story, BROKEN_CHECK)
    before = len(story.posts(CardRef.direct("chat", "kai")))
    assert sum("token expired" in post.text for post in story.direct("status", KAI)[before:]) == 1
    assert not any("token expired" in post.text for post in story.direct("*status", MEI))


def test_cards_and_replies_are_kept_commands_answer_and_all_resumes_in_order(begin):
    story = begin(max_running=1)
    confirmed = story.open()
    report(story, BROKEN_CHECK)
    story.say(confirmed, "好的")
    cards = [story.open(f"@reqbot 需求 {number}") for number in range(3)]
    story.say(cards[0], "KEPT")
    story.say(cards[1], "*status")
    story.restart()
    report(story, BROKEN_CHECK)
    story.wait(HOUR)

    assert len(story.turns()) == 1
    assert "先存下了" in story.last(cards[1]).text
    assert all("先存下了" in story.status(card) for card in (confirmed, *cards))

    report(story)
    assert [turn.ref.requirement for turn in story.turns("clarify")] == ["R1", "R2", "R3", "R4"]
    assert "KEPT" in story.turns("clarify")[1].prompt
    assert story.drafts()
    assert len(story.alerts()) == 2
    assert "4" in story.alerts()[1]


def test_a_running_turn_is_left_alone(story):
    story.script["build"] += [Act(held=True)]
    story.confirmed()
    report(story, Problem("runtime", "fake", "connection refused", runtime_scope("fake")))
    assert story.turns("build")[0].running


def test_a_login_that_looks_fine_does_not_clear_a_turns_refusal(story):
    story.script["build"] += [Act(error="Not logged in · Please run /login")] * 2
    story.confirmed()
    report(story, Problem("login", "one (fake)", "not logged in", "fake:one"))
    story.wait(HOUR)
    assert len(story.turns("build")) == 1

    report(story)
    assert len(story.turns("build")) == 2
    assert not any("🟢" in alert for alert in story.alerts())
    story.wait(6 * MINUTE)
    assert "🟢" in story.alerts()[-1]


def test_an_effect_that_keeps_failing_is_a_problem_and_blocks_no_other_card(story):
    story.vcs.next["prepare_talk"] += [ConnectionError("no route to the remote")]
    story.open()
    assert "SUMMARY-1" in story.last(story.open()).text

    story.agents.down = True
    story.open()
    story.wait(25)
    assert story.alerts() == []
    story.wait(30)
    assert "connection refused" in story.alerts()[0]
    story.agents.down = False
    story.wait(30)
    assert (len(story.alerts()), story.overview("R3").stop_kind) == (2, "requirement")


def test_a_confirmed_requirement_that_has_not_moved_is_a_problem(story):
    card = story.open()
    story.vcs.next["prepare"] += [TimeoutError("fetch")] * 100
    story.say(card, "好的")
    story.wait(31 * MINUTE)
    assert any("R1" in alert for alert in story.alerts())
    story.wait(HOUR)
    assert story.run(story.bot.store.read("scheduler"))[1].count(b"stalled") == 0


def test_only_staff_acknowledge_from_a_card(story):
    card = story.open()
    report(story, BROKEN_CHECK)
    story.say(card, "*ack", MEI)
    assert "认领了" not in story.last(card).text
    story.say(card, "*ack", KAI)
    assert "认领了" in story.last(card).text


@pytest.mark.parametrize("how", ["reply", "reaction", "reply to the direct message", None])
@pytest.mark.parametrize("up", [MINUTE, 14 * MINUTE + 45])
def test_an_answer_to_an_alert_while_the_bot_is_down_stops_the_escalation(begin, how, up):
    story = begin(alerts={"channels": {"chat": "ALERTS"}, "on_call": ["kai", "lin"]})
    report(story, BROKEN_CHECK)
    post = story.last(CardRef.direct("chat", "kai") if how and "direct" in how else CardRef("chat", "ALERTS"))
    story.wait(up)
    story.kill()
    if how == "reaction":
        story.react(post, KAI, "eyes")
    elif how:
        story.write(CardRef("chat", post.card.place, post.id), "我来看", KAI)
    story.wait(HOUR)
    story.start()
    story.wait(MINUTE)
    assert len(story.posts(CardRef.direct("chat", "lin"))) == (0 if how else 1)


def test_a_dead_machine_is_retired_a_day_after_the_last_work_stopped_waiting_for_it(story):
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    story.happen(MachineDown(id="box-id"))
    story.wait(2 * DAY)
    story.say(card, "*cancel")
    story.wait(DAY - MINUTE)
    assert len(story.alerts()) == 1
    story.wait(2 * MINUTE)
    assert "已下线" in story.alerts()[1]
    assert "已恢复" not in story.alerts()[1]

    story.restart()
    story.confirmed()
    assert (len(story.drafts()), len(story.alerts())) == (1, 2)
