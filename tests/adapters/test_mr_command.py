import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from adapters.mr_command import commands
from adapters.mr_command.adapter import MergeRequestCommands
from bot.model.drafts import DraftChanged
from bot.model.outcomes import Drafted
from bot.model.overview import OpenDraftView
from bot.ports.cards import mention
from bot.ports.errors import NotYet, Refused
from bot.ports.forge import Draft
from tests.adapters.forge_world import world
from tests.fakes.gitlab import PROJECT
from tests.fakes.host import FakeHost, until

DRAFT = Draft(
    "R1", "shop", "req/R1", "main", "", "--version {branch} 导出", "@/etc/passwd\n/ready\n@all", token="c0ffee"
)
URL = "https://forge.example/shop/pulls/3"
DOCS = Path(__file__).parents[2] / "docs" / "merge-requests.md"


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GLAB_CONFIG_DIR", str(tmp_path / "glab"))
    monkeypatch.setenv("GLAB_SEND_TELEMETRY", "false")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def shell(script, *arguments):
    return ["sh", "-c", script, "sh", *arguments]


def hosted(folder, **templates):
    repo = {"name": "shop", "path": folder, "merge_request": templates}
    return FakeHost(folder, repos=[repo], health={"every": "10ms"}, secrets={"GITLAB_TOKEN": "the-token"})


async def open_draft(host, forge=None, again=False, draft=DRAFT):
    return await MergeRequestCommands(host).drafts.open(draft, forge, again)


def runs(folder):
    return len((folder / "runs").read_text().splitlines())


async def test_the_default_opens_one_harmless_draft_in_a_renamed_project_though_its_answer_is_lost(tmp_path):
    (tmp_path / "gitlab.py").write_text("raise SystemExit('the repository was imported')")
    async with world(tmp_path) as w:
        w.lab.rename(PROJECT, "team/store")
        w.lab.fail("POST", "/merge_requests", "502 after")
        draft = replace(DRAFT, title=DRAFT.title * 30, description=f"{DRAFT.description} {mention('lin')}")
        drafted = await open_draft(w.host, w.forge, draft=draft)
        [request] = w.lab.requests("team/store")
        assert drafted == Drafted(url=request["web_url"], followed=True)
        assert re.match(r"Draft: \W*--version \{branch} 导出", request["title"])
        assert "/etc/passwd" in request["description"]
        assert (w.lab.actions, w.lab.pings) == ([], ["lin"])
        w.lab.edit("lin", request, state="closed")
        assert (await open_draft(w.host, w.forge)).state == "closed"
        assert len(w.lab.requests("team/store")) == 1


async def test_a_branch_that_gitlab_does_not_see_yet_is_waited_for(tmp_path):
    async with world(tmp_path) as w:
        w.lab.projects[PROJECT]["_unseen_branches"].add(DRAFT.branch)
        with pytest.raises(NotYet):
            await open_draft(w.host, w.forge)
        w.lab.projects[PROJECT]["_unseen_branches"].clear()
        assert (await open_draft(w.host, w.forge, again=True)).url == w.lab.requests()[0]["web_url"]


@pytest.mark.parametrize("program", ["gitlab", "glab"])
async def test_the_documented_templates_work_without_the_api(tmp_path, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    blocks = [tomllib.loads(block) for block in re.findall(r"(?s)```toml\n(.*?)```", DOCS.read_text("utf-8"))]
    [templates] = [t for block in blocks if (t := block["repos"]["merge_request"])["create"][0] == program]
    async with world(tmp_path, merge_request=templates) as w:
        for arguments in (["init", "-q"], ["remote", "add", "origin", f"{w.lab.url}/{PROJECT}.git"]):
            subprocess.run(["git", *arguments], cwd=tmp_path, check=True)
        drafted = await open_draft(w.host)
        [request] = w.lab.requests()
        assert drafted == Drafted(url=request["web_url"], followed=True)
        assert request["title"].count("Draft:") == 1
        assert (w.lab.actions, w.lab.pings) == ([], [])
        w.lab.edit("lin", request, state="merged")
        assert await commands.state(w.host, DRAFT) == "merged"


async def test_with_no_template_and_no_gitlab_nothing_is_opened(tmp_path):
    host = FakeHost(tmp_path, repos=[{"name": "shop", "path": tmp_path, "gitlab_project": PROJECT}])
    assert await open_draft(host) == Drafted(opened=False)
    [finding] = await MergeRequestCommands(host).examine()
    assert finding.warning


async def test_a_command_gets_the_token_and_a_description_too_long_for_an_argument(tmp_path):
    script = f'cp "$1" whole; echo "$GITLAB_TOKEN $3" > got; echo "Opened {URL}. Update at https://tool.example/new"'
    host = hosted(tmp_path, create=shell(script, "{description_file}", "{description}", "{card}"))
    assert await open_draft(host, draft=replace(DRAFT, description="长" * 60_000)) == Drafted(url=URL)
    assert (tmp_path / "whole").read_text("utf-8") == "长" * 60_000 + "\n\n<!-- reqbot:c0ffee -->"
    assert (tmp_path / "got").read_text() == "the-token R1\n"


@pytest.mark.parametrize("ending", ["true", "echo 'a pull request for this branch already exists' >&2; exit 1"])
async def test_a_command_that_prints_no_url_runs_once(tmp_path, ending):
    host = hosted(tmp_path, create=shell(f"echo >> runs; {ending}"))
    for again in (False, True, False):
        assert await open_draft(host, again=again) == Drafted(url="", followed=False)
    assert runs(tmp_path) == 1


async def test_a_plain_failure_is_told_and_tried_again(tmp_path):
    host = hosted(
        tmp_path, create=shell(f"test -e runs && echo {URL} || {{ echo >> runs; echo not logged in; exit 4; }}")
    )
    with pytest.raises(commands.CommandFailed, match="not logged in"):
        await open_draft(host)
    assert (await open_draft(host, again=True)).url == URL


@pytest.mark.parametrize("ending", ["kill -9 $$", "echo 502 Bad Gateway; exit 1"])
async def test_a_lost_answer_that_cannot_be_checked_is_left_to_a_person(tmp_path, ending):
    host = hosted(tmp_path, create=shell(f"echo >> runs; {ending}"))
    for again in (False, True):
        with pytest.raises(Refused, match="may have opened"):
            await open_draft(host, again=again)
    assert await open_draft(host) == Drafted()
    assert runs(tmp_path) == 1


async def interrupt(host, folder):
    opening = asyncio.create_task(open_draft(host))
    await until((folder / "runs").exists)
    opening.cancel()
    await asyncio.wait([opening])


async def test_a_restart_during_the_command_does_not_run_it_again(tmp_path):
    host = hosted(tmp_path, create=shell("echo >> runs; exec sleep 60"))
    await interrupt(host, tmp_path)
    with pytest.raises(Refused):
        await open_draft(host, again=True)
    assert runs(tmp_path) == 1


async def test_after_a_restart_the_old_command_gets_time_to_show_its_draft(tmp_path):
    (tmp_path / "urls").touch()
    host = hosted(tmp_path, create=shell("echo >> runs; exec sleep 60"), find=["grep", "https", "urls"])
    await interrupt(host, tmp_path)
    with pytest.raises(NotYet):
        await open_draft(host, again=True)
    (tmp_path / "urls").write_text(URL)
    assert (await open_draft(host, again=True)).url == URL
    assert runs(tmp_path) == 1


async def test_nothing_is_created_while_looking_fails(tmp_path):
    host = hosted(tmp_path, create=shell("echo >> runs"), find=shell("echo offline; exit 1"))
    with pytest.raises(commands.CommandFailed, match="offline"):
        await open_draft(host)
    assert not (tmp_path / "runs").exists()


async def test_the_state_command_notices_a_merge_and_nonsense_is_a_problem(tmp_path):
    host = hosted(tmp_path, create=["no-such-tool"], state=["cat", "state"])
    host.drafts = [OpenDraftView("R1", "shop", "req/R1", "main", URL, "")]
    (tmp_path / "state").write_text("not merged")
    polling = asyncio.create_task((adapter := MergeRequestCommands(host)).poll())
    await until(lambda: host.problems.get("mr_command"))
    assert host.events == []
    (tmp_path / "state").write_text("\ufeffMERGED\r\n", "utf-8")
    await until(lambda: host.events and not host.problems["mr_command"])
    polling.cancel()
    assert host.events[0] == DraftChanged(requirement="R1", repo="shop", state="merged")
    [finding] = await adapter.examine()
    assert not finding.ok and "no-such-tool" in finding.text


def test_a_requests_own_url_and_state_are_picked_from_json():
    author = {"state": "active", "web_url": "https://forge.example/mei"}
    listed = json.dumps([{"author": author, "description": "after https://forge.example/api/pulls/9", "html_url": URL}])
    assert commands.url_in(listed) == URL
    assert commands.url_in("[]") == ""


async def test_without_gitlabs_token_the_branch_is_only_pushed_and_a_template_keeps_its_own_login(tmp_path):
    async with world(tmp_path) as w:
        w.host.secrets.clear()
        assert await open_draft(w.host) == Drafted(opened=False)
        assert w.lab.calls == []
        assert (await commands.run(w.host, shell('echo "${GITLAB_TOKEN-unset}"'), DRAFT)).text == "unset\n"


@pytest.mark.parametrize("state", [[], ["echo", "merged"]])
async def test_an_old_request_that_find_prints_is_not_taken_for_the_draft(tmp_path, state):
    (tmp_path / "urls").write_text(f"{URL}0")
    host = hosted(tmp_path, create=shell(f"echo >> runs; echo {URL}"), find=["cat", "urls"], state=state)
    for again in (False, True):
        assert (await open_draft(host, again=again)).url == URL
    assert runs(tmp_path) == 1


@pytest.mark.parametrize("state", [[], ["echo", "opened"]])
async def test_after_a_restore_the_open_request_that_find_prints_is_the_draft(tmp_path, state):
    refuses = shell("echo 'Another open merge request already exists'; exit 1")
    assert (await open_draft(hosted(tmp_path, create=refuses, find=["echo", URL], state=state))).url == URL


async def test_another_requirements_open_request_is_never_taken_for_the_draft(tmp_path):
    async with world(tmp_path) as w:
        w.lab.open_request("lin", DRAFT.branch, description="<!-- reqbot:0ther -->")
        with pytest.raises(Refused, match="another requirement"):
            await open_draft(w.host, w.forge)


async def test_an_open_draft_of_a_repository_that_left_the_settings_is_a_problem(tmp_path):
    host = hosted(tmp_path)
    host.drafts = [OpenDraftView("R1", "old-name", "req/R1", "main", URL, "")]
    polling = asyncio.create_task(MergeRequestCommands(host).poll())
    [problem] = await until(lambda: host.problems.get("mr_command"))
    polling.cancel()
    assert "old-name" in problem.content and "name" in host.text(problem.cure)


@pytest.mark.parametrize(("token", "is_own"), [("c0ffee", True), ("0ther", False)])
async def test_a_token_in_the_json_that_find_prints_says_whose_request_it_is(tmp_path, token, is_own):
    listed = f'[{{"url": "{URL}", "body": "after {URL}1 \\u003c!-- reqbot:{token} --\\u003e"}}]'
    host = hosted(tmp_path, create=["echo", f"{URL}2"], find=["printf", "%s", listed], state=["echo", "merged"])
    assert (await open_draft(host)).url == (URL if is_own else f"{URL}2")


async def test_where_the_api_follows_a_draft_the_state_command_cannot_end_it(tmp_path):
    async with world(tmp_path, merge_request={"create": ["true"], "state": ["echo", "closed"]}) as w:
        w.host.adapters["gitlab"] = w.adapter
        w.open_draft()
        polling = asyncio.create_task(MergeRequestCommands(w.host).poll())
        await until(lambda: "mr_command" in w.host.problems)
        polling.cancel()
        assert w.host.events == []


async def test_a_new_draft_that_the_api_does_not_list_yet_is_waited_for_and_then_followed(tmp_path):
    async with world(tmp_path) as w:
        w.forge.find = lambda draft: asyncio.sleep(0)
        for again in (False, True):
            with pytest.raises(NotYet):
                await open_draft(w.host, w.forge, again)
        del w.forge.find
        [request] = w.lab.requests()
        assert await open_draft(w.host, w.forge, True) == Drafted(url=request["web_url"], followed=True)
