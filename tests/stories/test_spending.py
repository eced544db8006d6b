"""Budgets, the digest and the figures. Each turn of the fake agents uses 110 tokens and a cent."""

import pytest

from bot.app import stats
from bot.model.agents import Usage
from bot.model.card_events import CardChanged
from bot.model.cards import CardRef
from bot.model.drafts import DraftChanged
from bot.model.durations import DAY, HOUR
from bot.model.spending import Amount
from tests.fakes.agents import Act
from tests.stories.story import ANN, KAI, LIN, MEI, repo


def report(story):
    return story.run(stats.report(story.store, story.bot.settings, story.now(), "2027-01-01"))


def merge(story, id="R1"):
    story.happen(DraftChanged(requirement=id, repo="shop", state="merged"))


@pytest.mark.parametrize("cap", [{"requirement_usd": 0.02}, {"requirement_tokens": 200}])
def test_at_its_cap_a_requirement_starts_no_worker_until_an_approver_grants_more(begin, cap):
    story = begin(budget=cap, language="en")
    card = story.confirmed()
    assert (story.steps(), story.overview().stop_kind) == (["build"], "budget")
    assert (story.overview().cost_usd, story.overview().tokens) == (0.02, 220)
    ask = story.last(card)
    assert "$0.02, 220 tokens" in ask.text and "@lin" in ask.text
    story.say(card, "what is it waiting for")
    assert len(story.turns("clarify")) == 2
    for words, by in (("*retry", MEI), ("*retry", KAI), ("OK", LIN)):
        story.say(card, words, by)
        assert story.steps() == ["build"]
    story.restart()
    story.say(card, "*retry", LIN)
    assert (story.steps(), story.overview().stop_kind) == (["build", "review"], "acceptance")


def test_a_grant_is_as_much_again_and_no_more(begin):
    story = begin(budget={"requirement_tokens": 100})
    card = story.confirmed()
    assert story.steps() == []
    story.click(story.last(card), LIN)
    assert (story.steps(), story.overview().stop_kind) == (["build"], "budget")


def test_a_requirement_at_its_cap_frees_its_slot_and_can_be_cancelled(begin):
    story = begin(budget={"requirement_tokens": 200}, max_running=1)
    first, _ = story.confirmed(), story.confirmed()
    assert story.steps() == ["build", "build"]
    story.say(first, "*cancel")
    assert (story.overview().phase, story.overview().stop_kind) == ("cancelled", None)


def test_the_days_cap_holds_workers_until_midnight_with_one_alert(begin):
    story = begin(budget={"daily_tokens": 300}, timezone="Asia/Shanghai", language="en")
    story.script["build"] = [Act(takes=60)]
    story.confirmed(), story.confirmed()
    story.wait(HOUR)
    card = story.confirmed()
    assert story.steps() == ["build", "build"] and len(story.turns("clarify")) == 3
    assert not story.turns("build")[0].exit.error, "a running turn is never cut off"
    assert "midnight" in story.status(card)
    story.restart()
    story.configure(budget={"daily_tokens": 500})
    story.wait(12 * HOUR)
    assert story.steps() == ["build", "build"]
    assert len([text for text in story.alerts() if "🔴" in text]) == 1
    story.wait(HOUR)
    assert len(story.drafts()) == 3


def test_raising_the_days_cap_ends_the_wait(begin):
    story = begin(budget={"daily_usd": 0.01})
    story.confirmed()
    assert story.steps() == []
    story.configure(budget={"daily_usd": 5})
    assert story.drafts()


def test_a_cost_with_no_price_is_unknown_and_never_nothing():
    unpriced, priced = Amount.of_turn(Usage(5, 1)), Amount.of_turn(Usage(5, 1, 0.5))
    assert Amount().cost_usd == Amount.of_turn(Usage(1, 1, 0)).cost_usd == 0
    assert unpriced.cost_usd is Amount.of_turn(None).cost_usd is None
    assert (unpriced + priced).public == {"turns": 2, "tokens": 12, "unpriced_turns": 1, "cost_usd": 0.5}


def digests(story):
    return [text for text in story.alerts() if "Digest" in text]


def test_the_digest_is_sent_once_a_day_and_not_on_an_empty_one(begin):
    story = begin(digest_at="18:00", timezone="Asia/Shanghai", language="en")
    story.confirmed("@reqbot SHIPPED")
    merge(story)
    story.script["build"] = [Act(error="boom")] * 2
    stopped, waiting = story.confirmed("@reqbot BROKEN"), story.open("@reqbot WAITING")
    secret = story.open("@reqbot SECRET", confidential=True)
    story.wait(8 * HOUR - 60)
    assert not digests(story)
    story.wait(120)
    story.restart()
    story.wait(5 * HOUR)
    [text] = digests(story)
    stops, waits, delivered, merged, spent = text.split("\n\n")[1:]
    assert "R2 BROKEN: agent_error · lin, kai" in stops and "R3 WAITING: the summary needs confirming · mei · " in waits
    assert waits.endswith("- R4") and "SECRET" not in text and "@mei" not in text
    assert "R1 SHIPPED" in delivered and "R1 SHIPPED" in merged and spent == "Spent: $0.08, 880 tokens"
    for card in (stopped, waiting, secret):
        story.say(card, "*cancel")
    story.wait(2 * DAY)
    assert len(digests(story)) == 1


def test_work_that_is_only_held_is_in_the_digest_too(begin):
    story = begin(digest_at="18:00", language="en")
    story.direct("*pause all", LIN)
    story.confirmed()
    story.wait(2 * DAY)
    assert ["Queued or held: 1" in text for text in digests(story)] == [True, True]


def test_a_digest_that_fell_due_while_the_bot_was_down_is_sent_that_day_only(begin):
    story = begin(digest_at="03:00", language="en")
    story.open()
    for down, sent in ((3 * HOUR, 1), (44 * HOUR, 1)):
        story.kill()
        story.wait(down)
        story.start()
        assert len(digests(story)) == sent


def test_the_digest_is_for_staff_and_shows_no_title_from_another_channel(begin):
    story = begin(repos=[repo("shop", places={"chat": ["C1", "C2"]})], language="en")
    here, _ = story.open("@reqbot HERE"), story.open("@reqbot THERE", place="C2")
    story.say(here, "*digest", ANN)
    assert "Digest" not in story.last(here).text
    story.say(here, "*digest", KAI)
    assert "R1 HERE" in story.last(here).text and "THERE" not in story.last(here).text
    assert "R2 THERE" in story.direct("digest", LIN)[-1].text
    assert not story.posts(CardRef("chat", "ALERTS"))


def test_interruptions_count_once_each_by_how_they_ended_and_restarts_not_at_all(story):
    for crashes in (1, 1, 2, 2):
        story.script["build"] = [Act(error="boom")] * crashes
        card = story.confirmed()
    story.script["build"] = [Act(error="boom"), Act(takes=HOUR)]
    story.say(card, "*retry", LIN)
    for _ in range(3):
        story.restart()
    story.wait(HOUR)
    assert len(story.drafts()) == 3
    figures = report(story)
    assert (figures["interruptions"], figures["healed_share"]) == ({"healed": 2, "needed_a_person": 2}, 0.5)


def test_a_wait_counts_while_it_is_open_and_only_once_after(story):
    cards = [story.open() for _ in range(4)]
    story.wait(20 * DAY)
    assert report(story)["seconds"]["people"] == pytest.approx(80 * DAY, abs=5)
    story.say(cards[0], "*cancel")
    story.happen(CardChanged(card=cards[1], closed=True))
    story.wait(DAY)
    assert report(story)["seconds"]["people"] == pytest.approx(82 * DAY, abs=5)


def test_maintenance_is_no_outage_and_the_time_to_the_merge_is_known(story):
    story.direct("*pause all", LIN)
    story.confirmed()
    story.wait(HOUR)
    story.direct("*resume all", LIN)
    story.wait(DAY)
    merge(story)
    figures = report(story)
    assert (round(figures["seconds"]["maintenance"] / HOUR), figures["seconds"]["outage"]) == (1, 0)
    assert figures["mean_seconds_to_merge"] == pytest.approx(25 * HOUR, abs=5)


def test_cost_is_given_for_the_day_when_it_was_spent_and_for_each_requirement(begin):
    story = begin(budget={"requirement_usd": 5})
    card, _ = story.open(), story.open()
    story.wait(DAY)
    story.say(card, "好的")
    figures = report(story)
    assert [(day["day"], day["cost_usd"]) for day in figures["cost_by_day"]] == [
        ("2027-03-02", 0.02),
        ("2027-03-03", 0.02),
    ]
    assert [(each["id"], each["cost_usd"], each["cap_usd"]) for each in figures["costliest"]] == [
        ("R1", 0.03, 5),
        ("R2", 0.01, 5),
    ]
