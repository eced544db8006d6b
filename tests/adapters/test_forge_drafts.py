import asyncio
from dataclasses import replace

import pytest

from bot.model.drafts import DraftChanged, DraftConflicts, DraftDeployed, DraftPushed, PipelineEnded
from bot.model.durations import HOUR
from bot.ports.cards import mention
from bot.ports.forge import Draft
from bot.support.forge_text import tokens_in
from bot.support.forges.client import ForgeError
from tests.adapters.forge_world import on_each_forge, world
from tests.fakes.host import until

DRAFT = Draft("R1", "shop", "req/R1", "main")
LINE = {"new_path": "a.py", "new_line": 7}

pytestmark = on_each_forge


@pytest.fixture
async def w(tmp_path, service):
    async with world(tmp_path, service, reviewers=["lin", "chat_only"]) as made:
        made.open_draft()
        yield made


async def test_a_request_is_found_in_any_state_and_with_any_target_but_not_in_a_fork(w):
    w.lab.open_request("stranger", DRAFT.branch, source_project_id=1)
    w.lab.edit("lin", w.request, state="closed", target_branch="release")
    found = await w.forge.find(replace(DRAFT, pushed="a" * 40))
    assert (found.url, found.state, found.followed) == (w.request["web_url"], "closed", True)
    assert await w.forge.find(replace(DRAFT, branch="req/R2")) is None
    assert w.forge.serves("shop") and not w.forge.serves("other")


async def test_describing_keeps_the_title_and_the_reviewers_that_people_chose(w):
    await w.forge.describe(replace(DRAFT, title="New", description="/ready\nCloses #1 @all"))
    assert [user["username"] for user in w.request["reviewers"]] == ["lin"]
    assert (w.lab.actions, w.lab.pings, "Closes #1" in w.request["description"]) == ([], [], False)
    w.lab.edit("lin", w.request, title="Export", reviewers=[w.lab.users["mei"]])
    await w.forge.describe(replace(DRAFT, title="New", description="second"))
    assert (w.request["title"], w.request["description"]) == ("Export", "second")
    assert w.request["reviewers"] == [w.lab.users["mei"]]


async def test_an_answer_goes_once_into_its_discussion_or_beside_a_deleted_one(w):
    question = w.lab.say("lin", w.request, "why?", position=LINE)
    [comment] = await w.poll()
    w.lab.fail("POST", "/(notes|comments)", "dropped")
    with pytest.raises(ForgeError):
        await w.forge.comment(DRAFT, "because", comment.discussion, "m1", False)
    await w.forge.comment(DRAFT, "because", comment.discussion, "m1", True)
    for note in w.request["_notes"]:
        w.lab.delete(note)
    await w.forge.comment(DRAFT, "changed", comment.discussion, "m2", False)
    assert [note["_thread"] == question["_thread"] for note in w.lab.bot_notes(w.request)] == [True, False]


async def test_peoples_comments_come_with_their_place_and_rights(w):
    first = w.lab.say("lin", w.request, "rename", position=LINE)
    w.lab.say("mei", w.request, f"@{w.lab.bot} agreed", reply_to=first)
    w.lab.say("ci", w.request, "coverage fell")
    w.lab.say(w.lab.bot, w.request, "done")
    w.lab.say("lin", w.request, "approved this merge request", system=True)
    assert [(c.text, c.opens_discussion, c.developer, c.file, c.line) for c in await w.poll()] == [
        ("rename", True, True, "a.py", 7),
        ("@reqbot agreed", False, False, "a.py", 7),
    ]
    await w.restart()
    assert await w.poll() == []


async def test_a_red_pipeline_brings_the_tails_of_the_jobs_that_count(w):
    w.lab.run_pipeline(w.request, "running")
    await w.poll()
    w.now += HOUR
    await w.poll(2)
    log = "noise\n" * 50_000 + "\r\x1b[0K\x1b[31mAssertionError\x1b[0m"
    w.lab.run_pipeline(w.request, "failed", {"test": log, "optional audit": "ignored"})
    [ended] = await w.poll(8)
    [job] = ended.jobs
    assert (ended.passed, ended.commit, job.name) == (False, "a" * 40, "test")
    assert (
        "noise\nAssertionError" in job.log_tail[-80:] and "cleanup" not in job.log_tail and len(job.log_tail) < 20_000
    )


async def test_a_reply_brings_its_discussion_along_and_a_resolved_one_is_left_alone(w):
    first = w.lab.say("mei", w.request, "the total is off", position=LINE)
    await w.poll()
    w.lab.resolve(w.lab.say("lin", w.request, "never mind", position=LINE))
    w.lab.say("lin", w.request, f"@{w.lab.bot} mend that", reply_to=first)
    [comment] = await w.poll()
    assert [(person.account, text) for person, text in comment.earlier] == [("mei", "the total is off")]


async def test_a_conflict_is_reported_once_the_forge_is_sure(w):
    w.request |= {"has_conflicts": True, "detailed_merge_status": "checking"}
    assert await w.poll() == []
    w.request["detailed_merge_status"] = "conflict"
    assert await w.poll(2) == [DraftConflicts(requirement="R1", repo="shop", commit="a" * 40, target="main")]


@pytest.mark.parametrize("state", ["merged", "closed"])
async def test_the_end_of_a_quiet_draft_is_seen_within_one_poll(w, state):
    await w.poll(6)
    w.now += HOUR
    w.lab.edit("lin", w.request, state="locked")
    assert await w.poll() == []
    w.lab.edit("lin", w.request, state=state)
    assert await w.poll() == [DraftChanged(requirement="R1", repo="shop", state=state)]


async def test_a_draft_out_of_sight_is_not_taken_for_closed(w):
    await w.poll()
    w.lab.projects[w.lab.project]["_members"].pop(w.lab.bot)
    assert await w.poll(2) == []


async def test_a_pipelines_webhook_is_followed_at_once(w):
    listening = asyncio.create_task(w.adapter.listen())
    w.lab.run_pipeline(w.request, "success")
    w.now += 40
    await w.hook()
    [ended] = await until(lambda: w.host.events)
    listening.cancel()
    assert ended.passed


@pytest.mark.parametrize(
    ("description", "state", "commit", "is_own"),
    [
        ("<!-- reqbot:mine -->\n\nAdded by another bot", "merged", "b", True),
        ("<!-- reqbot:other -->", "opened", "a", False),
        ("<!-- reqbot:other -->", "merged", "a", False),
        ("From before drafts had tokens", "merged", "b", False),
        ("Opened by hand", "opened", "b", True),
        ("Opened by hand", "merged", "a", True),
    ],
)
async def test_a_requirement_knows_its_own_draft_and_no_other(w, description, state, commit, is_own):
    w.request |= {"description": description, "state": state, "sha": commit * 40}
    assert bool(await w.forge.find(replace(DRAFT, token="mine", pushed="a" * 40))) == is_own


async def test_after_a_restore_only_the_token_shows_an_open_draft_to_be_its_own(w):
    draft = replace(DRAFT, token="mine", description="```\n<!-- reqbot:forged -->")
    assert not await w.forge.is_own(draft)
    await w.forge.describe(draft)
    assert tokens_in(w.request["description"]) == ["mine"]
    assert await w.forge.is_own(draft) and not await w.forge.is_own(replace(draft, token="other"))


@pytest.mark.parametrize("prefix", ["Draft: ", ""])
async def test_a_confidential_cards_draft_loses_its_title_and_keeps_its_state(w, prefix):
    w.request["title"] = f"{prefix}[R1] Lay off the night shift"
    await w.forge.describe(replace(DRAFT, title="[R1]", description="confidential", confidential=True))
    assert w.request["title"] == f"{prefix}[R1]"


@pytest.mark.parametrize("description", ["Nobody is named", f"{mention('mei')} is named"])
async def test_a_reviewer_whom_the_forge_does_not_assign_is_mentioned_once(w, description):
    w.host.settings.repos[0].reviewers[:] = ["lin", "mei"]
    for _ in range(2):
        w.request["reviewers"] = []
        await w.forge.describe(replace(DRAFT, description=description))
    assert ([user["username"] for user in w.request["reviewers"]], w.lab.pings) == (["lin"], ["mei"])


async def test_a_persons_push_is_reported_once(w):
    assert await w.poll() == []
    w.lab.edit("lin", w.request, sha="b" * 40)
    assert await w.poll(3) == [
        DraftPushed(requirement="R1", repo="shop", commit="b" * 40, known="a" * 40, goes_back=True)
    ]


async def test_a_draft_is_read_without_waiting_for_a_poll(w):
    w.lab.say("lin", w.request, f"@mei @{w.lab.bot} wait")
    await w.forge.read(replace(DRAFT, url=w.request["web_url"], pushed="a" * 40))
    [comment] = w.host.events
    assert (comment.text, [person.account for person in comment.mentions]) == ("@mei @reqbot wait", ["mei"])


async def test_a_comment_says_that_its_authors_role_is_hidden(w):
    w.lab.projects[w.lab.project]["_hidden"].add("lin")
    w.lab.say("lin", w.request, f"@{w.lab.bot} rename it")
    [comment] = await w.poll()
    assert (comment.author.standing, comment.developer, comment.role_hidden) == ("colleague", False, True)


async def test_a_draft_is_followed_after_its_repository_was_renamed_in_the_settings(w):
    w.host.drafts[0].repo = "old-name"
    w.lab.edit("lin", w.request, state="merged")
    assert await w.poll() == [DraftChanged(requirement="R1", repo="old-name", state="merged")]


async def test_a_draft_that_was_deleted_while_the_bot_was_down_is_closed(w):
    w.lab.delete(w.request)
    assert await w.poll() == [DraftChanged(requirement="R1", repo="shop", state="closed")]


async def test_only_a_web_address_of_the_newest_commits_deployment_is_a_preview(w):
    w.request["sha"] = "0" * 40
    w.lab.deploy(w.request, "https://old.example")
    w.request["sha"] = "a" * 40
    w.lab.run_pipeline(w.request, "running")
    w.lab.deploy(w.request, "javascript:alert(1)")
    assert await w.poll() == []
    w.lab.deploy(w.request, "https://r1.example/")
    assert await w.poll(3) == [DraftDeployed(requirement="R1", repo="shop", commit="a" * 40, url="https://r1.example/")]


async def test_a_log_that_cannot_be_read_holds_up_no_comment(w):
    w.lab.run_pipeline(w.request, "failed", {"test": "1 failed"})
    w.now += 40
    w.lab.fail("GET", "/(trace|logs)$", 500)
    w.lab.say("lin", w.request, "*pause")
    assert [comment.text for comment in await w.poll()] == ["*pause"]
    assert [ended.passed for ended in await w.poll()] == [False]


async def test_an_edited_comment_counts_again_only_if_it_mentions_the_bot(w):
    note = w.lab.say("mei", w.request, "the totl is off")
    await w.poll()
    w.lab.reword(note, "the total is off")
    assert await w.poll() == []
    w.lab.reword(note, f"@{w.lab.bot} the total is off")
    assert [comment.text for comment in await w.poll(2)] == ["@reqbot the total is off"]
    await w.restart()
    assert await w.poll() == []


async def test_a_resolved_comment_stays_unreported_when_the_draft_is_read_afresh(w):
    w.lab.resolve(w.lab.say("lin", w.request, "never mind", position=LINE))
    assert await w.poll() == []
    await w.forge.read(replace(DRAFT, url=w.request["web_url"], pushed="a" * 40))
    assert w.host.events == []


async def test_a_deployment_that_cannot_be_read_holds_up_no_pipeline_and_no_conflict(w):
    w.lab.run_pipeline(w.request, "failed", {"test": "1 failed"})
    w.request |= {"has_conflicts": True, "detailed_merge_status": "conflict"}
    w.now += 40
    w.lab.fail("GET", "/deployments$", 500)
    assert [type(event) for event in await w.poll()] == [PipelineEnded, DraftConflicts]
