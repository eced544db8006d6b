"""`*urgent`, and commands that name a requirement by its id."""

import random

import pytest

from bot.app import queries
from bot.model.card_events import CardChanged
from bot.model.cards import CardRef
from bot.model.durations import HOUR
from bot.model.problem import Problem
from tests.fakes.agents import Act
from tests.stories.story import ANN, BOB, KAI, LIN, MEI, repo


def running(story):
    return [turn.ref.requirement for turn in story.turns() if turn.running]


def busy(begin, cards, slots=1):
    """Builds last an hour."""
    story = begin(max_running=slots, language="en")
    story.script["build"] = [Act(takes=HOUR) for _ in range(cards + 3)]
    return story, [story.confirmed() for _ in range(cards)]


def test_a_requesters_urgent_goes_first_in_line_and_pauses_nobody(begin):
    story, cards = busy(begin, 3)
    story.say(cards[2], "*urgent")
    assert running(story) == ["R1"]
    story.wait(HOUR)
    assert running(story) == ["R3"]


@pytest.mark.parametrize("by", [LIN, KAI])
def test_staffs_urgent_pauses_the_latest_work_which_resumes_ahead_of_the_queue(begin, by):
    story, cards = busy(begin, 4, slots=2)
    story.say(cards[3], "*urgent", by)
    assert running(story) == ["R1", "R4"]
    assert story.overview("R2").stop_kind == "paused" and "R4" in story.last(cards[1]).text
    story.restart()
    story.say(cards[0], "*cancel")
    assert running(story) == ["R4", "R2"]
    story.wait(3 * HOUR)
    assert len(story.drafts()) == 3 and not story.run(queries.schedule(story.store)).entries


def test_urgent_before_the_yes_pauses_nothing_until_there_is_work(begin):
    story, _ = busy(begin, 1)
    story.say(card := story.open(), "*urgent", LIN)
    assert running(story) == ["R1"]
    story.say(card, "@reqbot 好的")
    assert running(story) == ["R2"]


def test_urgent_work_is_never_paused_for_other_urgent_work(begin):
    story, cards = busy(begin, 2)
    for card in cards:
        story.say(card, "*urgent", LIN)
    assert running(story) == ["R1"]


@pytest.mark.parametrize(("command", "after"), [("*pause", "R3"), ("*cancel", "R3"), ("*resume", "R1")])
def test_what_a_person_does_to_preempted_work_stands_and_wastes_no_slot(begin, command, after):
    story, cards = busy(begin, 3)
    story.say(cards[1], "*urgent", LIN)
    story.say(cards[0], command)
    assert running(story) == ["R2"]
    story.wait(HOUR)
    story.wait(5)
    assert running(story) == [after]


def test_an_id_after_a_command_means_that_requirement_wherever_it_is_written(begin):
    story, cards = busy(begin, 2, slots=2)
    story.say(cards[0], "*pause R2")
    assert running(story) == ["R1"] and not story.made_cards() and "R2" in story.last(cards[0]).text
    story.direct("resume ｒ２")
    assert running(story) == ["R1", "R2"]
    story.open("*pause R1")
    story.say(cards[1], "*pause R2")
    assert running(story) == [] and not story.made_cards()


def test_an_id_gives_no_right_and_an_unknown_one_is_said(story):
    story.open()
    assert "R1" in story.direct("*cancel R1", ANN)[-1].text and story.overview().phase == "clarify"
    assert "R7" in story.direct("*cancel R7")[-1].text


def test_a_status_by_id_is_shown_only_where_the_card_could_be_read(begin):
    story = begin(repos=[repo("shop", places={"chat": ["C1", "C2"]})], language="en")
    story.open(), story.open(confidential=True)
    near, far = story.open(by=ANN), story.open(by=ANN, place="C2")
    for card, id, shown in ((near, "R1", True), (near, "R2", False), (far, "R1", False)):
        story.say(card, f"*status {id}", LIN)
        assert ("Summary to confirm" in story.last(card).text) == shown
    for by, shown in ((MEI, True), (KAI, True), (ANN, False)):
        assert ("Summary to confirm" in story.direct("*status R2", by)[-1].text) == shown


def test_accept_by_id_answers_only_a_delivery_that_was_there_when_it_was_written(story):
    other = story.open()
    early = story.write(other, "*accept R2")
    story.wait(5)
    story.confirmed()
    story.happen(early)
    assert story.requirement("R2").ask.kind == "acceptance"
    story.wait(5)
    story.say(other, "*accept R2")
    assert story.requirement("R2").ask.kind == "merge"


def test_disallow_undoes_allow(story):
    card = story.open()
    story.say(card, "*allow @bob", LIN, mentions=[BOB])
    story.open(by=BOB)
    story.say(card, "*disallow @bob", MEI, mentions=[BOB])
    story.open(by=BOB)
    story.say(card, "*disallow @bob @ann", LIN, mentions=[BOB, ANN])
    assert "[people]" in story.last(card).text
    story.open(by=BOB)
    assert len(story.run(queries.overviews(story.store))) == 3


def test_the_queue_forgets_a_title_that_has_become_confidential(begin):
    story, cards = busy(begin, 2)
    story.happen(CardChanged(card=cards[0], closed=False, confidential=True))
    story.say(cards[1], "*queue")
    assert story.last(cards[1]).text.count("对账单") == 1


def test_an_id_works_in_an_alerts_thread(begin):
    story, _ = busy(begin, 1)
    story.run(story.bot.report("probe", Problem("service", "gitlab", "502")))
    story.wait(5)
    story.say(CardRef("chat", "ALERTS", story.last(CardRef("chat", "ALERTS")).id), "*pause R1", KAI)
    assert running(story) == []


@pytest.mark.parametrize("seed", range(6))
def test_whatever_people_do_no_slot_is_doubled_or_lost_and_all_work_ends(begin, seed):
    rng, story = random.Random(seed), begin(max_running=2)
    story.agents.improvise = lambda ref: Act(takes=0 if ref.step == "clarify" else rng.choice([60, 600]))
    cards, held = [story.confirmed() for _ in range(6)], set()
    for _ in range(25):
        card, command = rng.choice(cards), rng.choice(["*urgent", "*urgent", "*pause", "*resume", "wait", "restart"])
        if command == "wait":
            story.wait(rng.choice([1, 100]))
        elif command == "restart":
            story.restart()
        else:
            story.say(card, command, rng.choice([MEI, LIN]))
            held = held | {card} if command == "*pause" else held - {card} if command == "*resume" else held
        assert len(running(story)) <= 2
    for card in held:
        story.say(card, "*resume")
    for _ in range(12):
        story.wait(HOUR / 4)
    assert len(story.drafts()) == 6 and not story.run(queries.schedule(story.store)).entries
