import os
import subprocess
import sys

import pytest

from bot.app.config_edit import Edit
from bot.app.configuring import auto
from bot.support import sandbox
from tests.app.desk import desk_fixture  # noqa: F401
from tests.fakes import agent_clis
from tests.fakes.paseo import FakePaseo, provider
from tests.fakes.repos import Repository, git


def chosen(desk):
    return {role: f"{agent['runtime']}:{agent['provider']}" for role, agent in desk.table["agents"].items()}


def clone_of(desk, monkeypatch, remote=""):
    repo = Repository(desk.root / "代码 code", files={"src/app.py": ""})
    if remote:
        git(repo.clone, "remote", "set-url", "origin", remote)
    monkeypatch.chdir(repo.clone / "src")
    return repo


async def test_paseo_comes_first_with_three_vendors_each_unattended(desk):
    desk.log_in("codex")
    async with FakePaseo() as paseo:
        desk.write("# Ours.\nmax_running = 2", paseo.url)
        before = desk.config.read_text()
        result = await desk.run("configure", "--auto")
    assert result.exit_code == 0
    assert desk.table["agents"] == {
        "builder": {"runtime": "paseo", "provider": "claude", "mode": "bypassPermissions"},
        "reviewer": {"runtime": "paseo", "provider": "codex", "mode": "full-access"},
        "fallback": {"runtime": "paseo", "provider": "opencode"},
    }
    assert 'language = "en"' in result.output
    assert "another vendor" in result.output and "No repository yet" in result.output
    assert desk.config.read_text().startswith(before) and "web" in desk.table
    assert desk.config.with_name("reqbot.toml.1.bak").read_text() == before
    assert not desk.data.exists() and not paseo.agents


async def test_path_serves_where_paseo_does_not_answer_and_a_logged_out_cli_is_passed_over(desk):
    agent_clis.install(desk.bin)
    desk.log_in("codex", "opencode")
    result = await desk.run("configure", "--auto")
    assert list(chosen(desk).values()) == ["command:codex", "command:opencode", "command:opencode"]
    assert "paseo was passed over" in result.output and "claude auth login" in result.output


async def test_a_provider_that_asks_for_permission_is_not_picked_and_one_vendor_does_both(desk):
    desk.log_in("claude")
    async with FakePaseo() as paseo:
        paseo.providers = {"pi": provider("ask")}
        desk.write(paseo_url=paseo.url)
        result = await desk.run("configure", "--auto")
    assert chosen(desk) == {"builder": "command:claude", "reviewer": "command:claude"}
    assert "no unattended mode" in result.output and "only vendor" in result.output


async def test_with_no_agent_it_says_what_to_install_and_writes_nothing(desk):
    before = desk.config.read_bytes()
    result = await desk.run("configure", "--auto")
    assert result.exit_code == 1 and "npm install" in result.output
    assert desk.config.read_bytes() == before and len(list(desk.config.parent.iterdir())) == 1


async def test_a_second_run_changes_nothing_and_a_chosen_model_stays(desk, monkeypatch):
    desk.log_in("claude")
    clone_of(desk, monkeypatch)
    desk.write('[agents]\nbuilder = { runtime = "command", provider = "claude", model = "opus" }\nreviewer = 5')
    await desk.run("configure", "--auto")
    once = desk.config.read_bytes()
    assert "needed no change" in (await desk.run("configure", "--auto")).output
    assert desk.config.read_bytes() == once and desk.table["agents"]["builder"]["model"] == "opus"


async def test_gitlab_is_turned_on_only_once_its_token_is_there(desk, monkeypatch):
    desk.log_in("claude")
    repo = clone_of(desk, monkeypatch, "https://lin:hunter22@gitlab.example.test:8443/team/apps/shop.git")
    first = await desk.run("configure", "--auto")
    assert desk.table["repos"] == [{"name": "shop", "path": str(repo.clone), "gitlab_project": "team/apps/shop"}]
    assert "gitlab" not in desk.table and "set GITLAB_TOKEN" in first.output
    monkeypatch.setenv("GITLAB_TOKEN", "a-token-of-the-test")
    second = await desk.run("configure", "--auto")
    assert desk.table["gitlab"] == {"url": "https://gitlab.example.test:8443"} and len(desk.table["repos"]) == 1
    assert "hunter22" not in first.output + second.output + desk.config.read_text()


async def test_a_host_that_may_be_no_gitlab_gives_its_project_and_is_not_given_the_token(desk, monkeypatch):
    desk.log_in("claude")
    clone_of(desk, monkeypatch, "git@git.example.test:team/shop.git")
    monkeypatch.setenv("GITLAB_TOKEN", "a-token-of-the-test")
    await desk.run("configure", "--auto")
    assert desk.table["repos"][0]["gitlab_project"] == "team/shop" and "gitlab" not in desk.table


async def test_a_github_remote_is_recognised(desk, monkeypatch):
    desk.log_in("claude")
    clone_of(desk, monkeypatch, "git@github.com:team/shop.git")
    assert "set GITHUB_TOKEN" in (await desk.run("configure", "--auto")).output
    monkeypatch.setenv("GITHUB_TOKEN", "a-token-of-the-test")
    assert "drafts open in team/shop on GitHub" in (await desk.run("configure", "--auto")).output
    assert (desk.table["repos"][0]["github_repo"], desk.table["github"]) == ("team/shop", {})


async def test_commands_are_proposed_but_a_key_that_was_emptied_stays_empty(desk, monkeypatch):
    desk.log_in("claude")
    package = '{"scripts": {"test": "vitest", "dev": "vite"}, "devDependencies": {"vite": "5"}}'
    repo = Repository(desk.root, files={"package.json": package, "package-lock.json": ""})
    (repo.clone / ".env").touch()
    desk.write(f'[[repos]]\nname = "shop"\npath = "{repo.clone}"\nsetup = []')
    monkeypatch.chdir(repo.clone)
    await desk.run("configure", "--auto")
    [entry] = desk.table["repos"]
    assert (entry["setup"], entry["check"], entry["copy"]) == ([], ["npm", "run", "test"], [".env"])
    assert list(entry["app"]) == ["command"]


@pytest.mark.parametrize(
    ("locale", "language"),
    [("en_GB.UTF-8", "en"), ("zh_HK", "zh-TW"), ("zh_CN", "zh-CN"), ("C", None), ("de_DE", None)],
)
async def test_the_first_run_writes_the_language_that_the_locale_names(desk, monkeypatch, locale, language):
    desk.log_in("claude")
    for each in (locale, "en_US"):
        monkeypatch.setenv("LC_ALL", each)
        await desk.run("configure", "--auto")
    assert desk.table.get("language") == language


def test_a_new_file_takes_the_locales_language_too(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "en_US.UTF-8")
    auto.choose_language(edit := Edit(tmp_path / "reqbot.toml"), print)
    assert edit.table == {"language": "en"}


async def test_a_missing_sandbox_is_told_and_is_no_failure(desk, monkeypatch):
    desk.log_in("claude")
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    result = await desk.run("configure", "--auto")
    assert result.exit_code == 0 and "sandbox = false" in result.output and "sandbox" not in desk.table


async def test_a_fault_elsewhere_in_the_file_stops_it(desk):
    desk.log_in("claude")
    desk.write("max_runing = 2")
    result = await desk.run("configure", "--auto")
    assert result.exit_code == 1 and "max_running" in result.output and "agents" not in desk.table


@pytest.mark.parametrize("line", ["configure", "configure --auto", "api set-agents --builder command:claude"])
async def test_an_agent_may_not_change_the_settings(desk, monkeypatch, line):
    desk.log_in("claude")
    monkeypatch.setenv("REQBOT_STEP", "build")
    result = await desk.run(*line.split())
    assert result.exit_code == 1 and "an agent may not" in result.output and "agents" not in desk.table


async def test_new_reaches_a_pushed_branch_straight_after_it_with_no_gitlab_token(desk, monkeypatch):
    if reason := sandbox.unavailable():
        pytest.skip(reason)
    desk.log_in("claude", "codex")
    remote = "git@gitlab.example.test:team/shop.git"
    repo = clone_of(desk, monkeypatch, remote)
    git(repo.clone, "config", f"url.{repo.origin}.insteadOf", remote)
    await desk.run("configure", "--auto")
    assert desk.table["repos"][0]["gitlab_project"] == "team/shop"
    command = [sys.executable, "-Pc", "from bot.cli.main import main; main()", "--config", desk.config, "new", "加导出"]
    done = subprocess.run(command, input="好的\n", capture_output=True, text=True, timeout=90, env=os.environ)
    assert done.returncode == 0, done.stderr
    assert [name for name in repo.branches() if name.startswith("req/")], done.stdout
