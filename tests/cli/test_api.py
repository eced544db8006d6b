import json
from unittest.mock import AsyncMock

import pytest

from tests.app.desk import desk_fixture  # noqa: F401
from tests.fakes.paseo import FakePaseo


async def test_models_lists_both_runtimes_and_names_no_account(desk):
    desk.log_in("codex")
    async with FakePaseo() as paseo:
        desk.write(paseo_url=paseo.url)
        data = (await desk.api("models"))["data"]
    listed = {f"{each['runtime']}:{each['name']}": each for each in data["providers"]}
    assert list(listed) == ["paseo:claude", "paseo:codex", "paseo:opencode", "command:codex"]
    assert listed["paseo:claude"]["models"] == ["large", "small"]
    assert data["suggested"]["reviewer"]["provider"] == "codex" and "@" not in json.dumps(data)


async def test_a_team_that_chose_other_agents_never_calls_paseos_default_address(desk, monkeypatch):
    monkeypatch.setattr("adapters.paseo.connection.Connection.open", connect := AsyncMock(side_effect=OSError))
    desk.log_in("codex")
    desk.config.write_text('[agents]\nbuilder = { runtime = "command", provider = "codex" }\n')
    data = (await desk.api("models"))["data"]
    assert (len(data["providers"]), data["unreachable"], connect.called) == (1, {}, False)


async def test_agents_are_set_by_options_or_json_and_other_roles_stay(desk):
    desk.log_in("opencode")
    first = await desk.api("set-agents", "--builder", "command:opencode:ollama/qwen:7b", "--fallback", "paseo:codex")
    assert desk.table["agents"]["builder"]["model"] == "ollama/qwen:7b"
    assert "was not checked" in first["data"]["warnings"][0]
    given = {"reviewer": {"runtime": "command", "command": ["my-agent", "--key=hunter22"]}, "fallback": None}
    second = await desk.api("set-agents", input="\ufeff" + json.dumps(given))
    assert list(desk.table["agents"]) == ["builder", "reviewer"] and "hunter22" not in str(second)


@pytest.mark.parametrize(
    ("line", "input", "cause"),
    [
        ("set-agents --builder claude", "", "RUNTIME:PROVIDER"),
        ("set-agents --builder pasoe:claude", "", "did you mean paseo"),
        ("set-agents --builder command:cluade", "", "there is no command:cluade"),
        ("set-agents --builder none", "", "without a builder"),
        ("set-agents --bilder x", "", "--bilder"),
        ("set-agents", "", "no agent was given"),
        ("set-agents", "{builder", "not JSON"),
        ("set-agents", '{"tester": "paseo:claude"}', "no role tester"),
        ("set-agents", '{"builder": {"runtime": "paseo", "provder": "x"}}', "provider"),
        ("set-agents", '{"builder": [1]}', "must be a table"),
        ("modles", "", "modles"),
    ],
)
async def test_a_mistake_is_one_line_of_json_and_changes_nothing(desk, line, input, cause):
    before = desk.config.read_bytes()
    assert cause in (await desk.api(*line.split(), input=input))["error"]
    assert desk.config.read_bytes() == before


async def test_config_shows_no_secret_and_no_account(desk, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "hidden-token")
    desk.write("""
        store = "redis://hidden-user:hidden/pass@127.0.0.1:1/0?password=hidden"
        approvers = ["林"]
        people = { "林" = { slack = "UHIDDEN", gitlab = "hidden.lin" } }
        slack = { api_url = "https://hidden@proxy.example.test/api?key=hidden" }
        health.checks = [{ name = "alm", command = ["alm", "-p", "hidden"] }]
        notifiers = [{ name = "robot", kind = "wecom", url_env = "https://robot.example.test/hidden" }]
        presets.claude.sandbox_environment = { KEY = "hidden" }
        [[repos]]
        name = "shop"
        path = "shop"
        instructions = "Use hidden-token"
        reviewers = ["林", "hidden.mei"]
        slack_channels = ["C1"]
        merge_request.create = ["mr --token hidden"]
        [[trackers]]
        name = "alm"
        repo = "shop"
        account = "hidden"
        list = ["alm", "hidden"]
        read = ["alm", "hidden", "{id}"]
        describe = ["alm", "hidden", "{id}", "{text}"]
        editors_confirm = true
        fields = { ids = "a", title = "b", description = "c", author = "d" }
    """)
    data = (await desk.api("config"))["data"]
    assert "hidden" not in json.dumps(data).lower()
    assert (data["store"], data["people"]) == ("redis://127.0.0.1:1/0", {"林": ["gitlab", "slack"]})
    assert data["repos"][0]["slack_channels"] == ["C1"] and data["trackers"][0]["poll"] == "1m"
    assert data["health"]["checks"][0]["command"] == ["alm", "…"]


async def test_config_without_a_file_is_an_error_that_names_the_cure(desk):
    desk.config.unlink()
    assert "configure --auto" in (await desk.api("config"))["error"]
