"""What is particular to GitLab. The test_forge files have what holds on every forge."""

import re

import pytest
from markdown_it import MarkdownIt
from pydantic import ValidationError

from adapters.gitlab.settings import GitLabSettings
from bot.model.card_events import CardChanged
from bot.model.drafts import DraftPushed
from bot.model.limits import ATTACHMENT_BYTES
from bot.model.pictures import Picture
from bot.ports.cards import Outgoing, Uploaded
from bot.ports.errors import Gone, Refused
from tests.adapters.forge_world import world
from tests.fakes.forge import GUEST, REPORTER
from tests.fakes.gitlab import BOT_NAME, PROJECT


@pytest.fixture
async def w(tmp_path):
    async with world(tmp_path) as made:
        yield made


async def test_only_open_marked_issues_are_cards(w):
    w.lab.open_issue("mei", "【AI】导出", f"@{BOT_NAME} 看图 {w.lab.upload('截图.png', b'png')}", confidential=True)
    w.lab.open_issue("mei", "Labelled", labels=["AI"])
    w.lab.open_issue("mei", "About [AI]")
    w.lab.open_issue("mei", "[AI] closed", state="closed")
    w.lab.open_issue("mei", "[AI] a task", issue_type="task")
    w.lab.open_issue(BOT_NAME, "[AI] the bot's own")
    tagged, labelled = sorted(await w.poll(3), key=lambda event: event.card.id)
    assert (tagged.title, tagged.confidential, tagged.sponsor) == ("导出", True, None)
    assert "@reqbot 看图" in tagged.text
    assert [attachment.name for attachment in tagged.attachments] == ["截图.png"]
    assert (labelled.title, labelled.author.account, labelled.card.place) == ("Labelled", "mei", PROJECT)


async def test_each_person_comes_with_their_standing_and_hidden_notes_never(w):
    issue = await w.card()
    for name in ("mei", "pat", "guest", "stranger", "ci", BOT_NAME):
        w.lab.say(name, issue, "hello")
    w.lab.say("lin", issue, "internal", internal=True)
    w.lab.say("lin", issue, "mentioned in !3", system=True)
    assert [said.author.standing for said in await w.poll()] == ["member", "colleague", "guest", "outsider", "bot"]


async def test_people_makes_a_colleague_of_someone_outside_the_project_but_never_of_a_guest(w):
    issue = await w.card()
    w.lab.projects[PROJECT]["_members"].pop("lin")
    w.lab.say("lin", issue, "hello")
    assert [said.author.standing for said in await w.poll()] == ["colleague"]
    w.lab.projects[PROJECT]["_members"]["lin"] = GUEST
    await w.poll(5)
    w.lab.say("lin", issue, "hello")
    assert [said.author.standing for said in await w.poll()] == ["guest"]


async def test_a_note_edited_before_it_was_seen_never_passes_for_new(w):
    issue = await w.card()
    edited, liked = w.lab.say("mei", issue, "不行"), w.lab.say("mei", issue, "可以")
    w.now += 5
    w.lab.reword(edited, "好的")
    w.lab.react("lin", liked)
    read = await w.cards.read(w.ref(issue), None, [])
    assert [(said.text, bool(said.edit)) for said in read] == [("可以", False), ("好的", True)]
    await w.host.submit(*read)
    w.now += 5
    await w.cards.receipt(w.ref(issue), read[1].id)
    assert await w.poll() == read


async def test_closing_reopening_hiding_and_deleting(w):
    issue = await w.card()
    seen = []
    for changes in ({"state": "closed"}, {"state": "opened"}, {"confidential": True}):
        w.lab.edit("mei", issue, **changes)
        seen += await w.poll(6)
    w.lab.delete(issue)
    seen += await w.poll(6)
    assert all(isinstance(event, CardChanged) for event in seen)
    assert [(e.closed, e.confidential) for e in seen] == [(True, False), (False, False), (False, True), (True, True)]


@pytest.mark.parametrize(("poll", "settling"), [(15, 0), (5, 36)])
async def test_200_open_cards_cost_under_100_calls_a_minute_and_the_active_one_is_not_kept_waiting(w, poll, settling):
    w.configure(poll=poll)
    issues = [w.lab.open_issue("mei", f"[AI] {number}") for number in range(200)]
    for issue in issues:
        w.host.take(w.ref(issue))
    await w.poll(1 + settling)
    for _ in range(3):
        w.lab.calls.clear()
        await w.poll(60 // poll)
        assert len(w.lab.calls) < 100
    await w.ask(issues[77])
    await w.poll()
    w.lab.say("mei", issues[77], "好的")
    assert [said.text for said in await w.poll()] == ["好的"]


async def test_a_renamed_project_goes_on_even_when_its_old_path_is_taken(w):
    issue = await w.card()
    w.lab.rename(PROJECT, "team/store", redirect=False)
    w.lab.add_project(PROJECT)
    await w.restart()
    await w.ask(issue)
    w.lab.say("mei", issue, "好的")
    assert [said.card for said in await w.poll()] == [w.ref(issue)]


@pytest.mark.parametrize("touch", ["resolved", "replied to"])
@pytest.mark.parametrize("edited_since", [False, True])
async def test_a_yes_that_was_resolved_or_replied_to_before_the_poll_is_no_edit(w, touch, edited_since):
    issue = await w.card()
    yes = w.lab.say("mei", issue, "好的")
    w.now += 4
    w.lab.resolve(yes) if touch == "resolved" else w.lab.say("lin", issue, "收到", reply_to=yes)
    if edited_since:
        w.now += 4
        w.lab.reword(yes, "好的")
    assert [bool(said.edit) for said in await w.poll() if said.text == "好的"] == [edited_since]


async def test_whoever_writes_in_a_private_project_is_a_colleague_though_their_role_is_hidden(w):
    w.lab.projects[PROJECT] |= {"visibility": "private", "_hidden": {"pat"}}
    w.lab.say("pat", await w.card(), "hello")
    assert [said.author.standing for said in await w.poll()] == ["colleague"]


async def test_a_child_pipelines_log_is_read_but_not_another_projects(w):
    w.open_draft()
    child = w.lab.run_pipeline(w.request, "failed", {"unit": "CHILD-LOG"})
    foreign = w.lab.run_pipeline(w.request, "failed", {"deploy": "FOREIGN-LOG"}, project_id=1)
    parent = w.lab.run_pipeline(w.request, "failed")
    w.lab.trigger(w.request, parent, child, "tests")
    w.lab.trigger(w.request, parent, foreign, "staging")
    [ended] = await w.poll()
    assert {job.name: job.log_tail for job in ended.jobs} == {"unit": "CHILD-LOG", "staging": ""}


async def test_only_the_newest_commits_pipeline_counts_whoever_pushed_it(w):
    w.open_draft()
    w.lab.run_pipeline(w.request, "failed", {"test": "old"})
    w.lab.edit("lin", w.request, sha="b" * 40)
    assert await w.poll() == [DraftPushed(requirement="R1", repo="shop", commit="b" * 40, known="a" * 40)]
    w.lab.projects[PROJECT]["_parents"]["c" * 40] = ["0" * 40, "b" * 40]
    w.lab.run_pipeline(w.request, "success", sha="c" * 40, ref="refs/merge-requests/1/merge")
    [ended] = await w.poll()
    assert (ended.passed, ended.commit) == (True, "b" * 40)


@pytest.mark.parametrize("status", ["manual", "scheduled"])
async def test_a_failed_job_is_noticed_while_another_holds_the_pipeline(w, status):
    w.open_draft()
    w.lab.run_pipeline(w.request, status, {"optional audit": "ignored"})
    assert await w.poll() == []
    w.lab.run_pipeline(w.request, status, {"test": "section_start:1:step\r1 failed"})
    [ended] = await w.poll()
    assert (ended.passed, [job.log_tail for job in ended.jobs]) == (False, ["1 failed"])


async def test_uploads_are_downloaded_within_the_limit(w, tmp_path):
    links = [w.lab.upload("页 面.png", b"png"), w.lab.upload("big.zip", bytes(ATTACHMENT_BYTES + 1))]
    links += [f"![](/uploads/{'0' * 32}/lost.png)", f"![](/-/project/1/uploads/{'1' * 32}/theirs.png)"]
    w.lab.say("mei", await w.card(), " ".join([*links, f"![](/uploads/{'2' * 32}/%2E%2E)"]))
    [said] = await w.poll()
    picture, big, lost = said.attachments
    await w.cards.download(picture, tmp_path / "new" / picture.name)
    assert (tmp_path / "new" / "页 面.png").read_bytes() == b"png"
    with pytest.raises(Refused, match="20 MB"):
        await w.cards.download(big, tmp_path / "big")
    with pytest.raises(Gone):
        await w.cards.download(lost, tmp_path / "lost")


async def test_doctor_names_what_is_missing(tmp_path):
    async with world(tmp_path, reviewers=["lin", "nobody"]) as w:
        assert [(f.ok, "nobody" in f.text) for f in await w.adapter.examine() if f.cure] == [(True, True)]
        w.lab.token["scopes"], w.lab.version = ["read_api"], "16.11.2-ee"
        w.lab.projects[PROJECT]["_members"][BOT_NAME] = REPORTER
        await w.restart()
        token, version, project = await w.adapter.examine()
        assert (token.ok, version.warning, project.ok) == (False, True, False)
        assert "Developer" in project.cure


def test_the_address_must_be_given_in_full():
    assert GitLabSettings(url="https://example.com/gitlab/api/v4/").url == "https://example.com/gitlab"
    for section in ({}, {"url": "gitlab.example.com"}, {"url": "https://me:token@example.com"}):
        with pytest.raises(ValidationError):
            GitLabSettings(**section)


async def test_a_picture_is_shown_under_its_caption_which_stays_text(w):
    issue, picture = await w.card(), Picture("ab" * 32 + ".png", "after")
    handle = await w.cards.upload(w.ref(issue), picture, b"png")
    post = Outgoing("```\nleft open", "m1", pictures=[Uploaded(handle, "/close @lin ![x](https://evil.example)")])
    await w.cards.post(w.ref(issue), post)
    [note] = w.lab.bot_notes(issue)
    assert re.findall(r'<img src="(.*?)"', MarkdownIt().render(note["body"])) == [handle]
    assert (list(w.lab.uploads.values()), w.lab.actions, w.lab.pings) == ([b"png"], [], [])
    w.lab.fail("POST", "/uploads", 403)
    with pytest.raises(Refused):
        await w.forge.upload("shop", picture, b"png")
