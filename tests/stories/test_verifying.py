"""Checks, walkthroughs and mock-ups, and what the requester is shown of them."""

import pytest

from bot.model.checkouts import CheckResult
from bot.model.drafts import DraftDeployed
from bot.model.outcomes import Pushed
from tests.fakes.agents import Act, answers
from tests.stories.story import repo
from tests.stories.test_following import comment

SUMMARY = "SUMMARY-1\n\n怎样算做好：\n" + "\n".join(f"{number}. POINT-{number}" for number in range(1, 7))
STEPS = [{"goto": "/"}, {"expect": {"text": "导出"}}]


def walks(*numbers, **more):
    return answers(walkthroughs=[{"criterion": number, "steps": STEPS} for number in numbers], **more)


@pytest.fixture
def story(begin):
    story = begin(repos=[repo("shop", check=["make"], reviewers=["ann"])])
    story.script["clarify"] += [answers(summary=SUMMARY)]
    return story


def verdicts(story):
    return [row.verdict for row in story.requirement().delivery.evidence]


def test_each_criterion_gets_a_line_and_the_thread_at_most_four_pictures(story):
    story.script["build"] += [walks(1, 2, 3, 4, 5, pictures=[{"file": "own.png"}])]
    card = story.confirmed()

    post = story.last(card)
    assert verdicts(story) == ["passed"] * 5 + ["not_checked"]
    assert [line[0] for line in post.text.splitlines() if "POINT-" in line] == ["✅"] * 5 + ["➖"]
    assert len(post.pictures) == 4
    assert "passed on the commit" in story.turns("review")[0].brief
    assert {row.commit for row in story.requirement().delivery.evidence} == {story.vcs.pushes[-1][2]}


def test_a_failure_goes_to_the_worker_twice_at_most_and_then_leads_the_delivery(story):
    story.script["build"] += [walks(1, 2)]
    story.vcs.next["check"] += [CheckResult("failed", "BOOM")]
    story.browser.failing += [[2]] * 3
    story.script["review"] += [answers(verdict="revise")]

    card = story.confirmed()

    assert story.steps() == ["build", "fix", "fix", "review", "fix", "review"]
    assert all(word in story.turns("fix")[1].brief for word in ("NO-SUCH-BUTTON", "PAGE-SNAPSHOT"))
    assert "第 2 条" in story.last(card).text.splitlines()[0]
    assert story.drafts()[0].description.startswith("## 还没解决")


def test_a_walkthrough_for_a_criterion_that_does_not_exist_is_an_invalid_result(story):
    story.script["build"] += [walks(7), walks(1)]
    story.confirmed()
    assert (story.overview().recoveries, verdicts(story)[0]) == (["remind"], "passed")


def test_walkthroughs_belong_to_one_version_of_the_summary(story):
    story.script["build"] += [walks(1)]
    story.script["clarify"] += [answers(summary=SUMMARY.replace("POINT-1", "OTHER"))]
    story.say(card := story.confirmed(), "改一下")
    story.say(card, "好的")
    assert set(verdicts(story)) == {"not_checked"}
    assert "OTHER" in story.last(card).text


def test_a_signed_commit_keeps_the_results_of_its_files(story):
    story.script["build"] += [walks(1)]
    story.vcs.next["push"] += [Pushed(outcome="pushed", commit="5" * 40)]
    story.confirmed()
    assert story.steps() == ["build", "review"]
    assert story.requirement().delivery.evidence[0].commit == story.requirement().checkouts[0].pushed == "5" * 40


def test_a_refactoring_edits_the_delivery_and_her_button_still_works(story):
    story.script["build"] += [walks(1)]
    story.script["fix"] += [answers(ui_change=False)]
    card = story.confirmed()
    posts = story.posts(card)

    story.happen(comment("抽个函数"))
    story.wait(3)

    assert (story.steps()[2:], story.posts(card)) == (["fix", "review"], posts)
    assert story.last(card).buttons and story.last(card).pictures
    story.click(story.last(card))
    assert story.requirement().approvals.confirmations[-1].commits == {"shop": story.vcs.pushes[-1][2]}


def test_an_acceptance_from_before_a_refactoring_that_arrives_after_it_is_asked_for_again(story):
    story.script["fix"] += [answers(ui_change=False)]
    card = story.confirmed()
    late = story.write(card, "验收通过")
    story.wait(60)
    story.happen(comment("抽个函数"))
    story.wait(3)

    story.happen(late)

    assert story.requirement().ask.kind == "acceptance" and "没算" in story.last(card).text
    story.say(card, "验收通过")
    assert story.requirement().approvals.confirmations[-1].commits == {"shop": story.vcs.pushes[-1][2]}


@pytest.mark.parametrize("why", ["a verdict changed", "it was accepted", "the interface changed"])
def test_a_refactoring_is_posted_when_she_has_something_to_decide(story, why):
    story.script["build"] += [walks(1, 2)]
    story.script["fix"] += [answers(ui_change=why == "the interface changed", summary="NEWS")] * 3
    card = story.confirmed()
    story.browser.failing += [[2]] * 3 if why == "a verdict changed" else []
    if why == "it was accepted":
        story.say(card, "验收通过")

    story.happen(comment("抽个函数"))
    story.wait(3)

    text = story.last(card).text
    assert "NEWS" in text and "BUILD-NOTES" not in text and "POINT-1" not in text
    assert ("POINT-2" in text) == (why == "a verdict changed")
    assert ("重新验收" in text) == (why == "it was accepted")
    shown = [picture for post in story.posts(card) for picture in post.pictures]
    assert len(shown) == len(set(shown))


def test_mock_ups_come_with_the_plan_and_a_change_brings_new_ones(begin):
    story = begin()
    story.script["clarify"] += [answers(profile="standard", ui_change=True), answers(instruction="放左边")]
    story.script["plan"] += [answers(mockups=[{"html": "<p>right</p>"}])]
    story.script["plan_revise"] += [answers(mockups=[{"html": "<p>left</p>"}], changes="CHANGE-LINE", summary="PLAN-2")]
    card = story.confirmed()
    [first] = story.last(card).pictures

    story.say(card, "按钮放左边")

    [second] = story.last(card).pictures
    assert second != first and "CHANGE-LINE" in story.last(card).text.splitlines()[0]
    story.say(card, "好的")
    assert second in story.turns("build")[0].prompt
    assert [post.pictures for post in story.posts(card) if post.pictures] == [[first], [second]]


def test_a_change_asked_for_while_mock_ups_are_drawn_revises_the_plan_first(begin):
    story = begin()
    story.browser.takes = 30
    story.script["clarify"] += [answers(profile="standard", ui_change=True), answers(instruction="LEFT")]
    story.script["plan"] += [answers(mockups=[{"html": "<p>right</p>"}])]
    story.say(card := story.confirmed(), "按钮放左边")
    story.wait(60)
    assert "PLAN_REVISE-NOTES" in story.last(card).text
    assert not any(post.pictures for post in story.posts(card))


def test_a_confidential_cards_pictures_stay_off_the_card_and_the_draft(story):
    story.script["build"] += [walks(1)]
    story.say(card := story.open(confidential=True), "好的")
    assert not any(post.pictures for post in story.posts(card))
    assert "POINT" not in story.drafts()[0].description


def test_a_picture_that_cannot_be_shown_holds_nothing_up(story):
    story.script["build"] += [Act(result={"pictures": [{"file": "notes.txt"}]})]
    story.confirmed()
    assert story.overview().stop_kind == "acceptance"
    assert story.journal("pictures_refused") == [{"reasons": ["notes.txt: it is no picture"]}]


def test_a_preview_link_comes_from_the_settings(begin):
    story = begin(repos=[repo("shop", preview_url="https://{branch}.review.example.com")])
    assert "https://req-r1.review.example.com" in story.last(story.confirmed()).text


def test_a_deployment_of_the_pushed_commit_is_edited_into_the_delivery(story):
    card = story.confirmed()
    posts, where = len(story.posts(card)), {"requirement": "R1", "repo": "shop"}
    story.happen(DraftDeployed(**where, commit="other", url="https://old.example"))
    assert "old.example" not in story.last(card).text
    story.happen(DraftDeployed(**where, commit=story.vcs.pushes[-1][2], url="https://new.example"))
    assert "new.example" in story.last(card).text and story.last(card).buttons and len(story.posts(card)) == posts
