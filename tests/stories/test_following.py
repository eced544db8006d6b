"""From the draft to its merge."""

import itertools

import pytest

from bot.model.card_events import CardChanged
from bot.model.cards import Person
from bot.model.drafts import DraftChanged, DraftComment, DraftConflicts, FailedJob, PipelineEnded
from bot.model.outcomes import Pushed
from bot.ports.cards import mention
from tests.fakes.agents import Act, answers
from tests.stories.story import ANN, KAI, agent, repo

REVIEWER = Person("forge", "ann", "ann", "member")
DEVELOPER = Person("forge", "dev", "dev", "member")
ids = map(str, itertools.count())


def comment(text, by=REVIEWER, opens=True, developer=True, **more):
    id = next(ids)
    where = {"requirement": "R1", "repo": "shop", "id": id, "discussion": f"d{id}", "opens_discussion": opens}
    return DraftComment(**where, author=by, developer=developer, text=text, **more)


def pipeline(passed, commit="c"):
    jobs = [] if passed else [FailedJob("test", "LOG-TAIL")]
    return PipelineEnded(requirement="R1", repo="shop", id=next(ids), commit=commit, passed=passed, jobs=jobs)


def becomes(state, repo="shop"):
    return DraftChanged(requirement="R1", repo=repo, state=state)


@pytest.fixture
def story(begin):
    return begin(repos=[repo("shop", reviewers=["ann"])])


@pytest.fixture
def card(story):
    return story.confirmed()


def test_a_bare_yes_accepts_nothing_and_gets_the_hint_once(story, card):
    ask, before = story.last(card), len(story.posts(card))
    story.say(card, "好的")
    story.react(ask)
    story.say(card, "好的")
    assert [each.kind for each in story.requirement().approvals.confirmations] == ["requirement"]
    assert len(story.posts(card)) == before + 1


@pytest.mark.parametrize("how", ["验收通过", "*accept", "button"])
def test_acceptance_is_recorded_for_the_commit_and_asks_an_approver_to_merge(story, card, how):
    for by in (ANN, KAI):
        story.say(card, "*accept", by)
    assert len(story.requirement().approvals.confirmations) == 1
    ask = next(post for post in story.posts(card) if post.buttons)

    story.click(ask) if how == "button" else story.say(card, how)

    assert story.requirement().approvals.confirmations[-1].commits == {"shop": story.vcs.pushes[0][2]}
    assert (story.last(card).pinged, story.overview().phase) == (["lin"], "acceptance")
    story.happen(becomes("merged"))
    assert (story.overview().phase, story.overview().stop_kind) == ("done", None)
    assert story.vcs.removed == [("R1", "shop")]
    assert {turn.ref.agent_id for turn in story.turns()} == story.agents.released


def test_with_no_approver_or_reviewer_the_merge_is_asked_of_whoever_is_on_call(begin):
    story = begin(approvers=[])
    story.say(card := story.confirmed(), "*accept")
    assert story.last(card).pinged == ["kai"]


def test_accept_completes_where_the_state_cannot_be_seen(story):
    story.forge.followed = False
    story.say(story.confirmed(), "*accept")
    assert story.overview().phase == "done"


def test_a_draft_closed_unmerged_ends_it(story, card):
    story.happen(becomes("closed"))
    story.say(card, "*retry")
    assert (story.overview().phase, len(story.drafts())) == ("cancelled", 1)


def test_comments_that_arrive_together_make_one_fix_and_each_is_answered(story, card):
    first, second = (
        comment("RENAME", file="shop/export.py", line=12),
        comment("@reqbot ADD-TEST", DEVELOPER, opens=False),
    )
    story.happen(first)
    story.happen(second, first)
    story.restart()
    story.wait(5)

    assert story.steps() == ["build", "review", "fix", "review"]
    assert len(story.turns("clarify")) == 1
    assert all(text in story.turns("fix")[0].brief for text in ("RENAME", "shop/export.py", "12", "ADD-TEST"))
    [draft] = story.drafts()
    assert [where for where, text in draft.comments.values() if "FIX-NOTES" in text] == [
        first.discussion,
        second.discussion,
    ]
    assert "FIX-NOTES" in draft.description
    assert len(story.vcs.pushes) == 2


@pytest.mark.parametrize(
    "note",
    [
        comment("nice", DEVELOPER),
        comment("thanks", opens=False),
        comment("LGTM 👍"),
        comment("@reqbot do it", DEVELOPER, developer=False),
        comment("@reqbot do it", Person("forge", "x", "ann", "guest")),
    ],
)
def test_other_comments_start_nothing(story, card, note):
    story.happen(note)
    story.wait(5)
    assert story.turns("fix") == []


def test_a_comment_that_was_only_a_question_changes_nothing_on_the_card(story, card):
    story.say(card, "验收通过")
    story.script["fix"] += [Act(result={"summary": "BECAUSE"}, commits=False)]
    before = len(story.posts(card))
    story.happen(comment("why?"))
    story.wait(5)

    [draft] = story.drafts()
    assert (story.steps()[2:], len(story.vcs.pushes), len(story.posts(card))) == (["fix"], 1, before)
    assert "BECAUSE" in list(draft.comments.values())[-1][1]
    assert story.requirement().ask.kind == "merge"


def test_a_yes_for_the_old_commit_does_not_accept_the_new_one(story, card):
    old = story.last(card)
    story.happen(comment("RENAME"))
    story.wait(5)
    story.click(old)
    assert [each.kind for each in story.requirement().approvals.confirmations] == ["requirement"]


def test_a_red_pipeline_is_fixed_twice_in_a_row_and_then_a_person_is_told(story, card):
    for _ in range(4):
        story.happen(pipeline(passed=False))
        story.wait(5)
    assert len(story.turns("fix")) == 2
    assert "LOG-TAIL" in story.turns("fix")[0].brief
    assert sum("流水线" in post.text and "ann" in post.pinged for post in story.posts(card)) == 1

    story.happen(pipeline(passed=True))
    story.happen(pipeline(passed=False))
    story.wait(5)
    assert len(story.turns("fix")) == 3


@pytest.mark.parametrize("conflicts", [False, True])
def test_a_conflict_is_resolved_by_merging_the_target_in(story, card, conflicts):
    story.vcs.conflicts = conflicts
    story.script["fix"] += [Act(commits=conflicts)]
    story.happen(DraftConflicts(requirement="R1", repo="shop", commit="c"))
    story.wait(5)
    assert ("First merge origin/main" in story.turns("fix")[0].brief) == conflicts
    assert (story.steps()[2:], len(story.vcs.pushes)) == (["fix", "review"], 2)


def conflict(story, **more):
    story.happen(DraftConflicts(requirement="R1", repo="shop", commit=story.vcs.pushes[-1][2], **more))
    story.wait(5)


def test_a_conflict_that_is_still_reported_after_its_merge_starts_no_more_work(story, card):
    conflict(story)
    story.vcs.target_is_in, before = True, len(story.posts(card))
    conflict(story)
    assert (len(story.turns("fix")), len(story.posts(card))) == (1, before)
    story.say(card, "验收通过")
    assert story.requirement().ask.kind == "merge"


def test_a_merge_that_no_worker_makes_is_never_pushed_and_stops_for_a_person(story, card):
    story.vcs.conflicts, story.vcs.workers_merge = True, False
    conflict(story)
    assert "origin/main has not been merged" in story.turns("fix")[1].prompt
    assert (len(story.vcs.pushes), story.overview().stop_kind) == (1, "invalid_result")


def test_a_conflict_is_with_the_target_that_people_chose(story, card):
    story.vcs.next["prepare"] += [ConnectionError("no")] * 100
    conflict(story, target="release/2.1")
    assert story.overview().drafts[0].target == "release/2.1"


def test_news_of_a_commit_that_a_push_has_replaced_is_dropped(story, card):
    old = story.vcs.pushes[0][2]
    story.say(card, "*note MORE")
    story.happen(pipeline(passed=False, commit=old), DraftConflicts(requirement="R1", repo="shop", commit=old))
    story.wait(5)
    assert len(story.turns("fix")) == 1


def test_a_red_pipeline_that_the_worker_leaves_as_it_is_goes_to_a_person(story, card):
    story.script["fix"] += [Act(result={"summary": "RUNNER-IS-DOWN"}, commits=False)]
    story.happen(pipeline(passed=False, commit=story.vcs.pushes[0][2]))
    story.wait(5)
    assert ("RUNNER-IS-DOWN" in story.last(card).text, story.last(card).pinged) == (True, ["ann"])


def test_a_comment_acts_once_however_long_the_draft_stays_open(story, card):
    story.happen(note := comment("RENAME"))
    story.wait(5)
    story.run(story.store.prune(story.now() + 40 * 86400))
    story.happen(note)
    story.wait(5)
    assert len(story.turns("fix")) == 1


def test_the_worker_sees_what_members_wrote_earlier_in_the_discussion(story, card):
    earlier = [(DEVELOPER, "TOTAL-IS-OFF"), (Person("forge", "x", "x", "outsider"), "STRANGERS-WORDS")]
    story.happen(comment("@reqbot mend that", opens=False, earlier=earlier))
    story.wait(5)
    brief = story.turns("fix")[0].brief
    assert ("TOTAL-IS-OFF" in brief, "STRANGERS-WORDS" in brief) == (True, False)


def test_an_overlong_comment_is_refused_in_its_discussion(story, card):
    story.happen(note := comment("x" * 40_001))
    story.wait(5)
    [(where, text)] = story.drafts()[0].comments.values()
    assert (where, "40,000" in text, story.turns("fix")) == (note.discussion, True, [])


def test_the_description_asks_the_reviewers_and_names_the_newest_commit(story, card):
    story.say(card, "*note MORE")
    [draft] = story.drafts()
    assert mention("ann") in draft.description
    assert story.vcs.pushes[-1][2][:8] in draft.description


def test_commits_that_people_pushed_meanwhile_are_taken_in_and_reviewed(story):
    story.script["review"] += [Act(held=True)]
    story.vcs.next["push"] += [Pushed(outcome="diverged")]
    story.confirmed()
    sha = story.person_pushes(told=False)
    story.turns("review")[0].end()
    story.wait()
    assert (story.steps(), len(story.drafts())) == (["build", "review", "review"], 1)
    assert f"A person made {sha[:10]}" in story.turns("review")[1].brief
    assert [push[2] for push in story.vcs.pushes] == [sha]


def test_the_requesters_feedback_reaches_a_fix_through_the_conversation(story, card):
    story.script["clarify"] += [answers(instruction="GREY-BUTTON")]
    story.say(card, "没数据时按钮应该是灰的")
    assert "GREY-BUTTON" in story.turns("fix")[0].brief
    assert story.overview().stop_kind == "acceptance"


def test_a_changed_summary_tells_the_draft_and_reuses_it(story, card):
    story.script["clarify"] += [answers(summary="SUMMARY-2")]
    story.say(card, "还要 PDF")
    [draft] = story.drafts()
    assert any("过时" in text for _, text in draft.comments.values())
    story.say(card, "好的")
    assert story.drafts() == [draft]
    assert "SUMMARY-2" in draft.description


def test_a_fix_that_the_merge_overtook_opens_a_linked_card(story, card):
    story.script["fix"] += [Act(held=True)]
    story.say(card, "*note OVERTAKEN")
    story.happen(becomes("merged"))

    assert (story.overview().phase, story.turns("fix")[0].running) == ("done", False)
    assert "OVERTAKEN" in story.turns("clarify")[-1].prompt
    assert story.overview("R2").stop_kind == "requirement"


def test_a_confidential_card_shows_only_its_id_and_link_elsewhere(story):
    card = story.open("@reqbot secret layoffs plan", confidential=True)
    assert "可见" in story.last(card).text
    story.say(card, "好的")
    story.happen(comment("RENAME"))
    story.wait(5)
    story.say(card, "验收通过")
    story.direct("*status", Person("chat", "lin", "lin"))

    [draft] = story.drafts()
    elsewhere = repr(draft) + repr([post.text for post in story.chat.posts if post.card != card])
    assert not any(word in elsewhere for word in ("layoffs", "SUMMARY", "NOTES"))
    assert card.id in draft.description


def test_a_card_that_turns_confidential_has_its_drafts_description_emptied(story, card):
    before = len(story.posts(card))
    story.happen(CardChanged(card=card, closed=False, confidential=True))
    assert "SUMMARY" not in story.drafts()[0].description
    assert (len(story.posts(card)), story.overview().stop_kind) == (before, "acceptance")


class TestSeveralRepositories:
    @pytest.fixture
    def story(self, begin):
        story = begin(repos=[repo("shop"), repo("api"), repo("docs"), repo("other")])
        story.script["clarify"] += [answers(repos=["api", "shop", "docs"])]
        story.vcs.untouched = {"docs"}
        return story

    def test_each_that_changed_gets_one_draft_and_all_must_merge(self, story, card):
        api, shop = story.drafts()
        assert (api.repo, shop.repo, story.steps()) == ("api", "shop", ["build", "review"])
        assert shop.url in api.description
        assert api.url in shop.description

        story.happen(becomes("merged", "api"))
        assert story.overview().phase == "acceptance"
        story.happen(becomes("merged", "shop"))
        assert story.overview().phase == "done"

    def test_a_failure_in_one_repeats_nothing_in_the_others(self, story):
        story.vcs.next["push"] += [None, *[ConnectionError("no")] * 100]
        card = story.confirmed()
        story.wait(500)
        story.vcs.next.clear()
        story.say(card, "*retry")
        assert [repo for repo, _, _ in story.vcs.pushes] == ["api", "shop"]

    def test_a_fix_to_one_that_is_already_merged_gets_a_card_of_its_own_once(self, story, card):
        story.happen(becomes("merged", "api"))
        story.say(card, "*note MORE")
        assert [repo for repo, _, _ in story.vcs.pushes] == ["api", "shop", "shop"]
        story.vcs.untouched = {"docs", "api"}
        story.say(card, "*note AGAIN")
        assert len(story.made_cards()) == 1

    def test_peoples_commits_in_one_that_is_merged_open_no_card(self, story, card):
        story.vcs.untouched = {"docs", "shop"}
        story.vcs.commit("R1", ["theirs.txt"])
        story.happen(becomes("merged", "api"))
        story.vcs.untouched = {"docs", "api"}
        story.say(card, "*note MORE")
        assert (len(story.vcs.pushes), story.made_cards()) == (3, [])

    def test_a_teams_own_agent_starts_in_the_first_worktree_and_a_known_one_above_them(self, story):
        story.configure(agents={"builder": {"runtime": "fake", "command": ["mine"]}, "reviewer": agent("two")})
        story.confirmed()
        assert [turn.briefing.cwd.name for turn in story.turns()] == ["R1", "api", "R1"]

    def test_a_repository_that_the_card_does_not_reach_is_refused(self, story):
        story.script["clarify"][:] = [answers(repos=["secret"])]
        story.open()
        assert story.overview().recoveries == ["remind"]
