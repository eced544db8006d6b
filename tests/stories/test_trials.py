"""Only evidence clears a login or a quota, and one outage is one alert."""

from bot.model.cards import CardRef
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.problem import Problem
from tests.fakes.agents import Act
from tests.stories.story import agent

LOGGED_OUT = Act(error="Invalid API key · Please run /login")
OUT_OF_CREDIT = Act(error="Credit balance is too low")
AGENTS = {"builder": agent("one"), "reviewer": agent("two"), "fallback": agent("three")}


def lights(story):
    return "".join(letter for text in story.alerts() for letter in text if letter in "🔴🟠🟡🟢")


def trials(story):
    return [turn for turn in story.agents.turns.values() if turn.ref.requirement == "trial"]


def refuse(story, act):
    story.agents.improvise = lambda ref: act if act and ref.agent.key == "fake:one" else Act()


def test_a_login_alert_ends_with_the_login_though_the_fallback_did_the_work(begin):
    story = begin(agents=AGENTS)
    refuse(story, LOGGED_OUT)
    story.confirmed()
    story.wait(12 * MINUTE)
    assert story.drafts() and (lights(story), len(trials(story))) == ("🔴", 2)
    refuse(story, None)
    story.restart()
    story.wait(DAY)
    assert (lights(story), len(trials(story))) == ("🔴🟢", 3)


def test_a_quota_is_not_said_to_be_back_until_a_turn_gets_through(begin):
    story = begin(agents=AGENTS)
    refuse(story, OUT_OF_CREDIT)
    story.confirmed()
    story.wait(2 * HOUR + MINUTE)
    assert (lights(story), len(trials(story))) == ("🔴", 4)
    refuse(story, None)
    story.wait(HOUR)
    assert lights(story) == "🔴🟢"


def test_a_quota_that_only_a_probe_saw_is_tried_at_its_reset_and_not_just_called_back(story):
    spent = Problem("quota", "one (fake)", "The weekly quota is spent", "fake:one", until=story.now() + HOUR)
    story.run(story.bot.report("windows", spent))
    refuse(story, OUT_OF_CREDIT)
    story.wait(HOUR)
    story.run(story.bot.report("windows"))
    story.wait(MINUTE)
    assert "🟢" not in lights(story) and len(trials(story)) == 1
    refuse(story, None)
    story.wait(HOUR)
    assert lights(story).endswith("🟢")


def test_a_quota_that_a_probe_sees_return_early_needs_no_trial(story):
    spent = Problem("quota", "one (fake)", "The weekly quota is spent", "fake:one", until=story.now() + HOUR)
    story.run(story.bot.report("windows", spent))
    story.wait(MINUTE)
    story.run(story.bot.report("windows"))
    story.wait(MINUTE)
    assert lights(story) == "🔴🟢" and not trials(story)


def test_a_logout_that_a_probe_forgets_in_a_restart_is_not_called_cured(story):
    story.run(story.bot.report("logins", Problem("login", "one (fake)", "not logged in", "fake:one")))
    refuse(story, LOGGED_OUT)
    story.wait(MINUTE)
    story.restart()
    story.run(story.bot.report("logins"))
    story.wait(MINUTE)
    assert "🟢" not in lights(story)
    refuse(story, None)
    story.wait(HOUR)
    assert lights(story).endswith("🟢")


def test_no_trial_is_made_where_waiting_work_gives_the_evidence(story):
    story.script["build"] = [OUT_OF_CREDIT, Act(takes=MINUTE)]
    story.confirmed()
    story.wait(HOUR)
    assert story.drafts() and lights(story) == "🔴🟢" and not trials(story)


def test_a_long_build_does_not_keep_the_alert_open(story):
    story.script["build"] = [OUT_OF_CREDIT, Act(takes=3 * HOUR)]
    story.confirmed()
    story.wait(HOUR)
    assert lights(story) == "🔴🟢" and len(trials(story)) == 1


def test_a_trial_that_fails_for_another_reason_proves_nothing(begin):
    story = begin(agents=AGENTS)
    refuse(story, LOGGED_OUT)
    story.open()
    refuse(story, Act(error="529 overloaded"))
    story.wait(HOUR)
    assert lights(story) == "🔴" and 5 < len(trials(story)) <= 12


def test_replacing_the_agent_is_not_called_a_recovery(begin):
    story = begin(agents=AGENTS, language="en")
    refuse(story, LOGGED_OUT)
    story.open()
    story.wait(5)
    story.configure(agents={"builder": agent("two")})
    story.wait(5)
    assert "no longer in the settings" in story.alerts()[-1] and "back to normal" not in story.alerts()[-1]


def test_a_quota_wakes_nobody_at_night_and_a_login_does(begin):
    for act, woken in ((OUT_OF_CREDIT, False), (LOGGED_OUT, True)):
        story = begin()
        story.script["build"] = [act]
        story.confirmed()
        story.wait(DAY)
        assert lights(story) == "🔴🟢" and bool(story.posts(CardRef.direct("chat", "kai"))) == woken


def test_a_running_build_whose_runtime_is_away_is_counted_and_told(begin):
    story = begin(language="en")
    story.script["build"] = [Act(held=True)]
    card = story.confirmed()
    story.run(story.bot.report("fake", Problem("runtime", "fake", "connection refused", "runtime:fake")))
    story.wait(5)
    assert "1 requirement is waiting" in story.alerts()[0] and "Building" not in story.status(card)
    story.run(story.bot.report("fake"))
    story.wait(5)
    assert "Building" in story.status(card)
    story.turns("build")[0].end()
    story.wait(5)
    assert story.drafts() and story.steps() == ["build", "review"]


def test_an_alert_about_a_repository_counts_those_that_wait_for_it(begin):
    story = begin(language="en")
    held = [Problem("setup", "shop", "npm ci failed", requirements=(id,)) for id in ("R1", "R2", "R1")]
    story.run(story.bot.report("outbox", *held))
    story.wait(5)
    assert "2 requirements are waiting" in story.alerts()[0]
