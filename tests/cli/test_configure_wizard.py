"""Each story gives its answers by the question that they are for; all other questions get Enter."""

import asyncio

import pytest

from bot.app.configuring import wizard
from bot.app.configuring.dialog import Dialog
from tests.app.desk import desk_fixture  # noqa: F401
from tests.fakes import gitlab, slack
from tests.fakes.repos import Repository, git


class Lead(Dialog):
    def __init__(self, answers):
        self.answers = {key: [each] if isinstance(each, str) else each for key, each in answers.items()}
        self.screen, self.questions = "", 0

    def say(self, text):
        self.screen += f"{text}\n"

    heading = say

    def ask(self, question, default="", *, hidden=False):
        self.say(f"{question} [{default}]")
        self.questions += 1
        assert self.screen.count(question) < 6, self.screen
        return next((left.pop(0) for key, left in self.answers.items() if key in question and left), default)

    def confirm(self, question, default):
        return self.ask(question, "y" if default else "n") == "y"


@pytest.fixture
def shop(desk):
    desk.log_in("claude", "codex")
    files = {"package.json": '{"scripts": {"test": "jest"}}', "package-lock.json": "", "CODEOWNERS": "* @lin @team/qa"}
    repo = Repository(desk.root, files=files)
    (repo.clone / ".env").write_text("KEY=1")
    return repo


async def configure(desk, shop, answers, at_most=100):
    lead = Lead(answers)
    await asyncio.to_thread(wizard.configure, desk.config, shop.clone, lead)
    assert not any(lead.answers.values()), lead.screen
    assert lead.questions <= at_most, lead.screen
    return lead.screen


async def test_slack_and_gitlab_are_set_up_by_name_and_doctor_agrees(desk, shop, monkeypatch):
    async with slack.FakeSlack() as workspace, gitlab.FakeGitLab() as lab:
        workspace.add_channel("C2", "shop-dev", is_private=True)
        desk.write(f'[slack]\napi_url = "{workspace.api_url}"')
        answers = {
            "SLACK_BOT_TOKEN": ["xoxb-mistyped", slack.SECRETS["SLACK_BOT_TOKEN"]],
            "SLACK_APP_TOKEN": [slack.SECRETS["SLACK_APP_TOKEN"]] * 2,
            "take cards": ["#nowhere", "sho"],
            "Which one": ["7", "2"],
            "for alerts": "#alerts",
            "Services": "Slack, gitlab",
            "Change any": "y",
            "front page": ["gitlab.example.test", lab.url],
            "GITLAB_TOKEN": gitlab.TOKEN,
            "The project": gitlab.PROJECT,
            "Approvers": "林",
            "林 in Slack": ["me", "@lin"],
            "林 in GitLab": ["lni", "lin"],
            "Others": "mei",
        }
        screen = await configure(desk, shop, answers)
        table = desk.table
        assert table["repos"][0] == shop.settings(
            setup=["npm", "ci"],
            check=["npm", "run", "test"],
            copy=[".env"],
            slack_channels=["C2"],
            gitlab_project=gitlab.PROJECT,
            reviewers=["林"],
        )
        assert table["people"] == {"林": {"slack": "ULIN", "gitlab": "lin"}, "mei": {"slack": "UMEI", "gitlab": "mei"}}
        assert (table["approvers"], table["alerts"]) == (["林"], {"slack_channel": "C9", "on_call": ["林"]})
        assert "manifest_json" in screen and "export SLACK_BOT_TOKEN=… SLACK_APP_TOKEN=…" in screen
        assert "xoxb" not in desk.config.read_text() and gitlab.TOKEN not in desk.config.read_text()

        assert "needed no change" in await configure(desk, shop, {})
        await configure(desk, shop, {"Change any": "y", "setup,": "-", "check,": "test -f .env && true"})
        result = await desk.run("doctor")
    assert desk.table["repos"][0]["check"] == ["sh", "-c", "test -f .env && true"]
    assert "the bot is in #shop-dev" in result.output and "may read issues" in result.output
    assert result.exit_code == 0 or "bubblewrap" in result.output, result.output


async def test_slack_and_gitlab_take_at_most_eight_questions(desk, shop):
    async with slack.FakeSlack() as workspace, gitlab.FakeGitLab() as lab:
        desk.write(f'[slack]\napi_url = "{workspace.api_url}"')
        git(shop.clone, "remote", "set-url", "origin", f"{lab.url}/{gitlab.PROJECT}.git")
        answers = {"Services": "slack gitlab", "take cards": "#alerts", "front page": lab.url, "Approvers": "lin"}
        screen = await configure(desk, shop, answers | slack.SECRETS | {"GITLAB_TOKEN": gitlab.TOKEN}, at_most=8)
    table = desk.table
    assert (table["repos"][0]["gitlab_project"], table["repos"][0]["reviewers"]) == (gitlab.PROJECT, ["lin"])
    assert (table["people"], table["alerts"]) == ({"lin": {"slack": "ULIN", "gitlab": "lin"}}, {"on_call": ["lin"]})
    assert "check: npm run test" in screen and "lin in GitLab" in screen


async def test_with_no_agent_installed_a_command_of_ones_own_is_taken(desk):
    await configure(desk, Repository(desk.root), {"The command": "my-agent --yes"})
    assert desk.table["agents"] == {"builder": {"runtime": "command", "command": ["my-agent", "--yes"]}}


async def test_feishu_chats_and_people_are_picked_by_their_chinese_names(desk, shop, monkeypatch):
    pytest.importorskip("lark_channel")
    from tests.fakes import feishu

    for name, value in feishu.SECRETS.items():
        monkeypatch.setenv(name, value)
    async with feishu.FakeFeishu() as fake:
        answers = {
            "Services": ["lark", "feishu"],
            "Its address": fake.url,
            "take cards": "商城，全员群",
            "Approvers": "小美",
        }
        screen = await configure(desk, shop, answers)
        result = await desk.run("doctor")
    assert desk.table["repos"][0]["feishu_chats"] == ["oc_shop", "oc_open"]
    assert desk.table["people"] == {"小美": {"feishu": "ou_mei"}}
    assert "card.action.trigger" in screen and "the bot is in 商城需求" in result.output


async def test_without_tokens_ids_are_typed(desk, shop):
    answers = {"Services": "slack", "take cards": "C1, C2", "Approvers": "lin", "lin in Slack": "U02"}
    await configure(
        desk, shop, answers | {"Change any": "y", "The builder": ["-", "2"], "language": ["cn", "en"], "Reviewers": "-"}
    )
    table = desk.table
    assert (table["slack"], table["repos"][0]["slack_channels"]) == ({}, ["C1", "C2"])
    assert (table["people"], table["language"]) == ({"lin": {"slack": "U02"}}, "en")
    assert table["agents"]["builder"]["provider"] == "codex"


async def test_enter_alone_gives_a_working_file_and_leaving_early_writes_nothing(desk, shop, monkeypatch):
    monkeypatch.chdir(shop.clone)
    left = await desk.run("configure", input="\n")
    assert left.exit_code == 1 and "nothing was written" in left.output and "agents" not in desk.table
    assert (await desk.run("configure", input="\n" * 2)).exit_code == 0
    assert desk.table["agents"]["reviewer"]["provider"] == "codex" and desk.table["repos"][0]["name"] == "shop"
