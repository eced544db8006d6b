from bot.model.cards import Attachment, CardRef
from bot.model.checkouts import CheckResult
from bot.model.durations import DAY
from bot.model.limits import ATTACHMENT_BYTES
from tests.fakes.agents import Act, answers
from tests.stories.story import LIN, repo

STANDARD_UI = answers(profile="standard", ui_change=True)
REVISE = answers(verdict="revise", summary="FINDING")


def test_one_yes_leads_to_one_draft(story):
    card = story.open()
    assert "SUMMARY-1" in story.last(card).text
    assert story.steps() == []

    story.say(card, "好的")

    [draft] = story.drafts()
    assert story.steps() == ["build", "review"]
    assert draft.url in story.last(card).text
    assert all(part in draft.description for part in ("SUMMARY-1", "mei", "好的", "https://chat.example/"))
    assert story.overview().stop_kind == "acceptance"


def test_a_plan_is_put_to_the_requester_only_when_the_interface_changes(story):
    story.script["clarify"] += [STANDARD_UI, answers(profile="standard")]
    card = story.confirmed()
    assert story.steps() == ["plan", "plan_review"]
    assert "PLAN-NOTES" in story.last(card).text
    story.say(card, "没问题")
    assert len(story.drafts()) == 1

    story.confirmed("@reqbot 加个索引")
    assert len(story.drafts()) == 2


def test_the_draft_opens_when_rounds_run_out_and_leads_with_what_is_unresolved(story):
    story.script["clarify"] += [answers(profile="standard")]
    story.script["plan_review"] += [answers(verdict="revise", summary="DOUBT")] * 3
    story.script["review"] += [REVISE] * 4

    card = story.confirmed()

    assert (
        story.steps()
        == ["plan", "plan_review", *["plan_revise", "plan_review"] * 2, "build", "review"]
        + [
            "fix",
            "review",
        ]
        * 3
    )
    description, post = story.drafts()[0].description, story.last(card).text
    assert description.index("FINDING") < description.index("SUMMARY-1")
    assert all("DOUBT" in text for text in (story.turns("build")[0].brief, description, post))
    assert post.index("FINDING") < post.index(story.drafts()[0].url)


def test_a_failed_check_goes_straight_to_a_fix_unless_the_target_fails_too(begin):
    story = begin(repos=[repo("shop", check=["make", "test"])])
    story.vcs.next["check"] += [CheckResult("failed", "BOOM"), None, CheckResult("target_fails_too", "OLD")]

    story.confirmed()
    assert story.steps() == ["build", "fix", "review"]
    assert "BOOM" in story.turns("fix")[0].brief

    story.confirmed()
    assert story.steps()[3:] == ["build", "review"]


def test_the_queue_holds_builds_and_never_an_answer(begin):
    story = begin(max_running=1)
    story.script["build"] += [Act(held=True)]
    story.confirmed()
    second = story.confirmed()
    assert "排队" in story.status(second)

    story.say(second, "大概要改哪些页面")
    assert "REPLY" in story.last(second).text

    story.turns("build")[0].end()
    story.wait()
    assert [draft.requirement for draft in story.drafts()] == ["R1", "R2"]


def test_a_restart_finds_the_worker_again(story):
    story.script["build"] += [Act(held=True)]
    story.confirmed()

    story.restart()
    story.turns("build")[0].end()
    story.wait()

    assert story.steps() == ["build", "review"]
    assert story.overview().recoveries == ["reattach"]


def test_a_post_whose_answer_was_lost_is_not_repeated(story):
    story.chat.faults += ["lose the answer", "refuse", "lose the answer"]
    card = story.open()
    story.wait(10)
    assert sum("SUMMARY-1" in post.text for post in story.posts(card)) == 1


def test_files_reach_the_agents_and_a_lost_one_is_named(story):
    story.chat.files["one"] = b"PNG"
    card = story.open(attachments=[Attachment("../页面.png", "one"), Attachment("gone.png", "two")])
    story.say(card, "好的")

    [saved] = (story.folder / "attachments" / "R1").glob("[!.]*")
    assert saved.read_bytes() == b"PNG"
    assert all(str(saved) in turn.prompt for turn in story.turns())
    assert sum("gone.png" in post.text for post in story.posts(card)) == 1


def test_a_file_above_the_limit_is_refused_once_with_the_reason_and_the_work_goes_on(story):
    story.chat.files["big"] = bytes(ATTACHMENT_BYTES + 1)
    story.say(card := story.open(attachments=[Attachment("录屏.mov", "big")]), "好的")
    [refusal] = [post.text for post in story.posts(card) if "录屏.mov" in post.text]
    assert "20 MB" in refusal
    assert (len(story.drafts()), list((story.folder / "attachments" / "R1").glob("[!.]*"))) == (1, [])


def test_a_card_that_only_asks_is_answered_and_nothing_is_awaited(story):
    story.script["clarify"] += [Act(raw='{"reply": "在设置页里。"}')]
    card = story.open("@reqbot 导出在哪里")
    story.say(card, "好的")
    story.wait(5 * DAY)

    assert [post.text for post in story.posts(card)] == ["在设置页里。"]
    assert (story.overview().phase, story.overview().stop_kind) == ("answered", None)
    assert story.agents.released == {story.turns()[0].ref.agent_id}
    assert story.run(story.bot.open_cards("chat")) == []


def test_cancel_stops_the_worker(story):
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()

    story.say(card, "*cancel", LIN)

    assert not story.turns("build")[0].running
    assert story.overview().phase == "cancelled"
    assert story.drafts() == []


def test_a_group_hears_once_that_the_draft_is_ready(begin):
    team = {"name": "team", "kind": "chat", "channel": "TEAM", "events": ["draft_ready"]}
    story = begin(notifiers=[team], repos=[repo("shop", reviewers=["lin"])])
    story.confirmed()
    assert len(story.posts(CardRef("chat", "TEAM"))) == 1
