import asyncio
import json
from dataclasses import replace

import pytest

from bot.model.drafts import DraftChanged, DraftConflicts, DraftPushed
from bot.model.durations import HOUR
from bot.model.overview import OpenDraftView
from bot.ports.forge import Draft
from bot.support.forges.client import ForgeError
from tests.adapters.gitlab_world import HOOK_SECRET, world
from tests.fakes.gitlab import BOT_NAME, PROJECT
from tests.fakes.host import until

DRAFT = Draft("R1", "shop", "req/R1", "main")


@pytest.fixture
async def w(tmp_path):
    async with world(tmp_path, reviewers=["lin", "chat_only"]) as made:
        made.request = made.lab.open_request(BOT_NAME, DRAFT.branch)
        made.host.drafts = [OpenDraftView("R1", "shop", DRAFT.branch, "main", made.request["web_url"], "a" * 40)]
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
    question = w.lab.say("lin", w.request, "why?")
    w.lab.fail("POST", "/notes", "dropped")
    with pytest.raises(ForgeError):
        await w.forge.comment(DRAFT, "because", question["_thread"], "m1", False)
    await w.forge.comment(DRAFT, "because", question["_thread"], "m1", True)
    await w.forge.comment(DRAFT, "changed", "deleted", "m2", False)
    assert [note["_thread"] == question["_thread"] for note in w.lab.bot_notes(w.request)] == [True, False]


async def test_peoples_comments_come_with_their_place_and_rights(w):
    first = w.lab.say("lin", w.request, "rename", position={"new_path": "a.py", "new_line": 7})
    w.lab.say("mei", w.request, f"@{BOT_NAME} agreed", reply_to=first)
    w.lab.say("ci", w.request, "coverage fell")
    w.lab.say(BOT_NAME, w.request, "done")
    w.lab.say("lin", w.request, "private", internal=True)
    w.lab.say("lin", w.request, "approved this merge request", system=True)
    assert [(c.text, c.opens_discussion, c.developer, c.file, c.line, c.discussion) for c in await w.poll()] == [
        ("rename", True, True, "a.py", 7, first["_thread"]),
        ("@reqbot agreed", False, False, "a.py", 7, first["_thread"]),
    ]
    await w.restart()
    assert await w.poll() == []


async def test_a_red_pipeline_brings_the_tails_of_the_jobs_that_count(w):
    w.lab.run_pipeline(w.request, "running")
    await w.poll()
    w.now += HOUR
    await w.poll(2)
    log = "noise\n" * 50_000 + "section_end:1:step\r\x1b[0K\x1b[31mAssertionError\x1b[0m"
    w.lab.run_pipeline(w.request, "failed", {"test": log, "optional audit": "ignored"})
    [ended] = await w.poll(4)
    [job] = ended.jobs
    assert (ended.passed, ended.commit, job.name) == (False, "a" * 40, "test")
    assert job.log_tail.endswith("noise\nAssertionError") and len(job.log_tail) < 20_000


async def test_a_child_pipelines_log_is_read_but_not_another_projects(w):
    child = w.lab.run_pipeline(w.request, "failed", {"unit": "CHILD-LOG"})
    foreign = w.lab.run_pipeline(w.request, "failed", {"deploy": "FOREIGN-LOG"}, project_id=1)
    parent = w.lab.run_pipeline(w.request, "failed")
    w.lab.trigger(w.request, parent, child, "tests")
    w.lab.trigger(w.request, parent, foreign, "staging")
    [ended] = await w.poll()
    assert {job.name: job.log_tail for job in ended.jobs} == {"unit": "CHILD-LOG", "staging": ""}


async def test_a_reply_brings_its_discussion_along_and_a_resolved_one_is_left_alone(w):
    first = w.lab.say("mei", w.request, "the total is off")
    await w.poll()
    w.lab.say("lin", w.request, "never mind", resolved=True)
    w.lab.say("lin", w.request, f"@{BOT_NAME} mend that", reply_to=first)
    [comment] = await w.poll()
    assert [(person.account, text) for person, text in comment.earlier] == [("mei", "the total is off")]


async def test_only_the_newest_commits_pipeline_counts_whoever_pushed_it(w):
    w.lab.run_pipeline(w.request, "failed", {"test": "old"})
    w.lab.edit("lin", w.request, sha="b" * 40)
    assert await w.poll() == [DraftPushed(requirement="R1", repo="shop", commit="b" * 40, known="a" * 40)]
    w.lab.projects[PROJECT]["_parents"]["c" * 40] = ["0" * 40, "b" * 40]
    w.lab.run_pipeline(w.request, "success", sha="c" * 40, ref="refs/merge-requests/1/merge")
    [ended] = await w.poll()
    assert (ended.passed, ended.commit) == (True, "b" * 40)


async def test_a_conflict_is_reported_once_gitlab_is_sure(w):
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
    w.lab.projects[PROJECT]["_members"].pop(BOT_NAME)
    assert await w.poll(2) == []


async def test_a_pipelines_webhook_is_followed_at_once(w):
    listening = asyncio.create_task(w.adapter.listen())
    w.lab.run_pipeline(w.request, "success")
    await w.adapter.hook({"X-Gitlab-Token": HOOK_SECRET}, json.dumps(w.lab.hooks[-1]).encode())
    [ended] = await until(lambda: w.host.events)
    listening.cancel()
    assert ended.passed


@pytest.mark.parametrize("status", ["manual", "scheduled"])
async def test_a_failed_job_is_noticed_while_another_holds_the_pipeline(w, status):
    w.lab.run_pipeline(w.request, status, {"optional audit": "ignored"})
    assert await w.poll() == []
    w.lab.run_pipeline(w.request, status, {"test": "1 failed"})
    [ended] = await w.poll()
    assert (ended.passed, [job.log_tail for job in ended.jobs]) == (False, ["1 failed"])
