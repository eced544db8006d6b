"""Remotes that have rules, and reviewers who want a hand on the branch."""

import pytest

from bot.model import tags
from bot.model.durations import HOUR
from bot.model.outcomes import Pushed
from bot.ports.errors import Refused
from bot.text.handback import hands_back
from tests.fakes.agents import Act, answers
from tests.stories.story import ANN, LIN, repo
from tests.stories.test_following import DEVELOPER, becomes, comment, pipeline


@pytest.fixture
def story(begin):
    return begin(repos=[repo("shop", reviewers=["ann"])])


def said_on_draft(story, to=None):
    return [text for discussion, text in story.drafts()[0].comments.values() if not to or discussion == to.discussion]


def fixing(story, **act):
    """A delivered requirement whose worker is on a reviewer's comment."""
    story.script["fix"] += [Act(held=True, **act)]
    card = story.confirmed()
    story.happen(comment("处理空列表"))
    story.wait(3)
    return card


def test_a_refusal_that_a_worker_can_cure_asks_nobody_and_needs_no_new_review(story):
    story.vcs.next["push"] += [Pushed(outcome="refused", reason="RULE-1", curable=True)] * 2
    story.script["fix"] += [Act(commits=False)] * 2
    card = story.confirmed()
    assert story.steps() == ["build", "review", "fix", "fix"]
    assert "RULE-1" in story.turns("fix")[0].brief
    assert (story.overview().stops, "FIX-NOTES" in story.last(card).text) == (["requirement", "acceptance"], False)


def test_an_unknown_refusal_gets_one_fix_and_the_second_stops(story):
    story.vcs.next["push"] += [Pushed(outcome="refused", reason="WHO-KNOWS")] * 2
    card = story.confirmed()
    assert (story.steps().count("fix"), story.overview().stop_kind) == (1, "push")
    assert "WHO-KNOWS" in story.last(card).text


@pytest.mark.parametrize(
    ("cure", "port", "call"), [({"branch": "feature/{id}"}, "vcs", "push"), ({"target": "develop"}, "forge", "open")]
)
def test_retry_takes_corrected_settings(story, cure, port, call):
    getattr(story, port).next[call] += [Refused("not there")]
    card = story.confirmed()
    story.configure(repos=[repo("shop", **cure)])
    story.say(card, "*retry")
    [draft] = story.drafts()
    assert (draft.branch, draft.target) == (cure.get("branch", "req/R1").format(id="R1"), cure.get("target", "main"))


def test_retry_takes_a_corrected_target_while_the_worktree_cannot_be_made(begin):
    story = begin(repos=[repo("shop", target="gone")])
    story.vcs.next["prepare"] += [Refused("no branch gone")] * 3
    card = story.confirmed()
    story.configure(repos=[repo("shop")])
    story.vcs.next.clear()
    story.say(card, "*retry")
    story.wait(150)
    assert story.drafts()[0].target == "main"


@pytest.mark.parametrize(("port", "call", "stop"), [("vcs", "push", "push"), ("forge", "open", "merge_request")])
def test_a_remote_that_was_away_ends_its_stop_by_itself(story, port, call, stop):
    faults = getattr(story, port).next[call]
    faults += [ConnectionError("connection refused")] * 10_000
    card = story.confirmed()
    story.wait(HOUR)
    assert story.overview().stop_kind == stop and not story.requirement().placement.slots

    faults.clear()
    story.wait(30)

    assert (story.overview().stop_kind, len(story.drafts())) == ("acceptance", 1)
    assert sum("停在" in post.text for post in story.posts(card)) == 1


def test_a_paused_push_does_not_go_out_when_the_remote_is_back(story):
    story.vcs.next["push"] += [ConnectionError("connection refused")] * 3
    story.say(card := story.confirmed(), "*pause")
    story.wait(60)
    assert story.vcs.pushes == []
    story.say(card, "*resume")
    story.wait(10)
    assert len(story.drafts()) == 1


def test_the_worktree_is_prepared_while_the_summary_waits_and_goes_if_it_is_never_used(story):
    card = story.open()
    assert len(story.vcs.prepared_early) == 1
    story.say(card, "*cancel")
    assert story.vcs.removed == [("R1", "shop")]


def test_each_discussion_gets_its_own_answer_and_the_draft_the_details(story):
    story.script["build"] += [answers(details="DETAILS-1")]
    story.script["fix"] += [answers(answers=[{"comment": 2, "text": "SECOND"}, {"comment": 1, "text": "FIRST"}])]
    card = story.confirmed()
    story.happen(one := comment("一"), two := comment("二"), three := comment("三"))
    story.wait(3)
    assert [said_on_draft(story, each)[0].split()[0] for each in (one, two, three)] == ["FIRST", "SECOND", "FIX-NOTES"]
    assert "DETAILS-1" in story.drafts()[0].description
    assert not any("DETAILS-1" in post.text for post in story.posts(card))
    story.say(card, "审查的人说了什么")
    assert "SECOND" in story.turns("clarify")[-1].prompt


def test_a_comment_for_a_colleague_is_left_to_them(story):
    story.confirmed()
    story.happen(comment("@lin 这个周四一起发吧"))
    story.wait(3)
    assert (story.steps()[2:], said_on_draft(story)) == ([], [])


@pytest.mark.parametrize("text", ["*takeover", "@reqbot 改一下"])
def test_a_member_who_may_not_is_told_so(story, text):
    story.confirmed()
    story.happen(said := comment(text, by=DEVELOPER, developer=text.startswith("*")))
    story.wait(3)
    assert (story.steps()[2:], story.overview().stop_kind) == ([], "acceptance")
    assert "没有处理" in said_on_draft(story, said)[0]


def test_a_reviewers_pause_on_the_draft_stops_the_worker_until_their_resume(story):
    fixing(story)
    story.happen(pause := comment("*pause"))
    assert not story.turns("fix")[0].running and "暂停" in said_on_draft(story, pause)[0]
    story.happen(comment("*resume"))
    assert len(story.vcs.pushes) == 2


def test_no_push_overtakes_a_comment_that_only_the_read_before_it_finds(story):
    fixing(story)
    story.script["fix"] += [Act(result={"action": "takeover"}, commits=False)]
    unread = comment("@reqbot 停一下，这个分支我本地接手")

    async def read(draft):
        await story.bot.submit(unread)

    story.forge.read = read
    story.turns("fix")[0].end()
    story.wait(3)

    assert "本地接手" in story.turns("fix")[1].brief
    assert story.overview().stop_kind == "taken_over"
    assert "git switch req/R1" in said_on_draft(story, unread)[0]


def test_a_takeover_pushes_what_is_committed_unchecked_and_then_keeps_off(story):
    card = fixing(story)
    story.turns("fix")[0].commit("half.py")
    story.vcs.trees["R1"]["shop"].uncommitted = ["scratch.py"]

    story.happen(takeover := comment("*takeover"))

    [answer] = said_on_draft(story, takeover)
    assert all(words in answer for words in ("git switch req/R1", "scratch.py", "没有经过"))
    assert len(story.vcs.pushes) == 2 and "没有经过" in story.drafts()[0].description
    assert not any("scratch.py" in post.text for post in story.posts(card))
    steps = story.steps()
    sha = story.person_pushes()
    story.happen(comment("@reqbot 改个名字"), pipeline(False, sha), comment("*resume"))
    story.say(card, "*resume")
    story.wait(HOUR)
    assert (story.steps(), len(story.vcs.pushes), story.overview().stop_kind) == (steps, 2, "taken_over")

    story.happen(comment("改完了，还给你", opens=False))
    story.wait(3)

    assert story.overview().stop_kind == "acceptance" and "没有经过" not in story.drafts()[0].description
    assert any("改个名字" in turn.brief for turn in story.turns("fix"))
    assert sha[:10] in story.turns("review")[-1].brief


def test_a_takeover_during_the_build_opens_the_draft_and_its_merge_is_still_seen(story):
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    story.turns("build")[0].commit()
    story.say(card, "*takeover")
    assert story.turns("build")[0].running

    story.say(card, "*takeover", ANN)
    assert "git switch" in story.last(card).text and "没有经过" in story.drafts()[0].description
    story.happen(becomes("merged"))

    assert (story.overview().phase, story.made_cards()) == ("done", [])


def test_a_branch_that_was_taken_over_is_listed_as_waiting_for_whoever_has_it(story):
    fixing(story)
    story.happen(comment("*takeover"))

    lists = {name: story.run(story.store.find(tags.waiting_for(name))) for name in ("ann", "mei")}

    assert {name: len(found) for name, found in lists.items()} == {"ann": 1, "mei": 0}


def test_a_takeover_goes_through_the_guard(story):
    story.script["build"] += [Act(held=True)]
    story.vcs.next["push"] += [Pushed(outcome="guarded", files=[".env"])]
    card = story.confirmed()
    story.turns("build")[0].commit()
    story.say(card, "*takeover", LIN)
    assert story.vcs.pushes == [] and ".env" in story.last(card).text
    story.say(card, "可以", LIN)
    assert len(story.vcs.pushes) == 1 and story.overview().stop_kind == "taken_over"


@pytest.mark.parametrize("pushes", [False, True])
def test_delivered_work_that_is_handed_back_is_reviewed_again_only_if_it_changed(story, pushes):
    story.script["clarify"] += [Act(), answers(action="takeover"), answers(action="handback")]
    card = story.confirmed()
    story.say(card, "我本地接手", LIN)
    assert story.overview().stop_kind == "taken_over"
    if pushes:
        story.person_pushes()
    story.say(card, "交还", LIN)
    assert sum("mei" in post.pinged for post in story.posts(card)) == 2 + pushes
    assert (story.steps()[2:], story.overview().stop_kind) == (["review"] * pushes, "acceptance")
    story.say(card, "@reqbot 验收通过")
    assert story.requirement().ask.kind == "merge"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, True) for text in ("改完了，还给你", "@reqbot 你继续吧", "Done, handing it back", "over to you")],
        *[(text, False) for text in ("先别还给你", "明天还给你", "I'll hand it back later", "你继续吗？", "改好了")],
    ],
)
def test_plain_words_hand_a_branch_back_only_when_they_mean_now(text, expected):
    assert hands_back(text) == expected
