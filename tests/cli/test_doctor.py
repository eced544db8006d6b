import socket

import pytest

from bot.app import doctor, machine, plugins
from bot.support import sandbox
from tests.app.desk import desk_fixture  # noqa: F401
from tests.fakes import agent_clis, gitlab
from tests.fakes.paseo import FakePaseo
from tests.fakes.redis_server import RedisServer
from tests.fakes.repos import Repository

OWN_AGENT = 'agents.builder = { runtime = "command", command = ["true"] }'


def entry(repo, more=""):
    return f'\n[[repos]]\nname = "{repo.name}"\npath = "{repo.clone}"\n{more}\n'


def faults(result):
    return [line for line in result.stdout.replace("\n       ", " ").splitlines() if line.startswith("FAULT")]


def files_under(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def test_a_sound_setup_passes_and_nothing_is_changed(desk):
    if reason := sandbox.unavailable():
        pytest.skip(reason)
    desk.log_in("claude")
    commands = 'setup = ["sh", "-c", "echo > built"]\ncheck = ["test", "-f", "built"]'
    desk.write('agents.builder = { runtime = "command", provider = "claude" }' + entry(Repository(desk.root), commands))
    before = files_under(desk.root)
    result = await desk.run("doctor")
    assert result.exit_code == 0 and "`check` passes" in result.output, result.output
    assert files_under(desk.root) == before


async def test_every_fault_is_told_in_one_run_each_with_its_cure(desk):
    agent_clis.install(desk.bin)
    (desk.root / "a file").touch()
    top = f"""
        langauge = "en"
        max_running = 0
        approvers = ["lni"]
        sandbox = false
        data_dir = "{desk.root}/a file/data"
        people.lin.slack = "U1"
        slack = {{}}
        gitlab.url = "gitlab.example.test"
        health.checks = [{{ name = "alm", command = ["sh", "-c", "echo VPN is down; exit 1"] }}]
        agents.builder = {{ runtime = "command", provider = "codex" }}
        agents.reviewer = {{ runtime = "paseo", provider = "claude" }}
    """
    desk.write(top + entry(Repository(desk.root), 'chek = ["make"]\ncheck = ["false"]'))
    result = await desk.run("doctor")
    causes = ["langauge", "max_running", "did you mean lin", "chek", "gitlab.url", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"]
    causes += ["change data_dir", "VPN is down", "codex login", "start Paseo", "`check` fails"]
    found = faults(result)
    assert [cause for cause in causes if not any(cause in fault for fault in found)] == []
    assert result.exit_code == 1 and len(found) == len(causes) and all("cure: " in fault for fault in found)
    assert "gitlab: it was not checked" in result.output


@pytest.mark.parametrize(("text", "cause"), [(None, "configure --auto"), ("a = “b”", "ASCII"), ("", "no builder")])
async def test_a_missing_unreadable_or_empty_file_is_a_fault(desk, text, cause):
    desk.config.unlink() if text is None else desk.write(text)
    result = await desk.run("doctor")
    assert result.exit_code == 1 and cause in faults(result)[0]


@pytest.mark.parametrize(
    ("redis_conf", "cure"),
    [({"appendonly": "no"}, "appendonly yes"), ({"maxmemory_policy": "allkeys-lru"}, "noeviction")],
)
async def test_a_redis_that_could_lose_data_is_one_fault_among_the_rest(desk, redis_conf, cure):
    with RedisServer(desk.root / "redis", **redis_conf) as redis:
        desk.write(f'store = "{redis.url}"\n{OWN_AGENT}' + entry(Repository(desk.root)))
        result = await desk.run("doctor")
    [fault] = faults(result)
    assert cure in fault and "trial push" in result.output and not desk.data.exists()


async def test_a_store_that_is_down_or_damaged_is_a_fault(desk):
    repo = entry(Repository(desk.root))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        desk.write(f'store = "redis://127.0.0.1:{closed.getsockname()[1]}/0"\n{OWN_AGENT}{repo}')
        assert "cannot reach Redis" in faults(await desk.run("doctor"))[0]
    desk.write(OWN_AGENT + repo)
    (desk.data / "store").mkdir(parents=True)
    (desk.data / "store/reqbot.db").write_text("not a database " * 100)
    assert "import a backup" in faults(await desk.run("doctor"))[0]


async def test_what_adapters_learn_is_not_stored_and_an_expiring_token_only_warns(desk, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", gitlab.TOKEN)
    await (await plugins.open_store("sqlite", desk.data)).close()
    before = files_under(desk.data)
    async with gitlab.FakeGitLab() as lab, FakePaseo() as paseo:
        lab.token["expires_at"] = lab.stamp(3 * 86400)[:10]
        top = f'gitlab.url = "{lab.url}"\nagents.builder = {{ runtime = "paseo", provider = "claude" }}'
        desk.write(top + entry(Repository(desk.root / "team/apps"), f'gitlab_project = "{gitlab.PROJECT}"'), paseo.url)
        result = await desk.run("doctor")
    assert result.exit_code == 0 and "warn   GitLab: expires" in result.output, result.output
    assert files_under(desk.data) == before and not paseo.agents


async def test_a_slow_part_is_named_while_it_runs_and_a_tracker_is_tried(desk, monkeypatch):
    monkeypatch.setattr(doctor, "_PROGRESS_SECONDS", 0.001)
    tracker = """[[trackers]]
        name = "alm"
        repo = "shop"
        list = ["sh", "-c", "echo session expired; exit 3"]
        read = ["true", "{id}"]
        describe = ["true", "{id}", "{text}"]
        editors_confirm = true
        fields = { ids = "a", title = "b", description = "c", author = "d" }
    """
    desk.write(OWN_AGENT + entry(Repository(desk.root)) + tracker)
    result = await desk.run("doctor")
    assert "still checking git" in result.stderr and "session expired" in faults(result)[0]


async def test_the_consoles_port_has_to_be_free_unless_the_bot_itself_has_it(desk):
    data = desk.root / "own data"
    with socket.create_server(("127.0.0.1", 0)) as other:
        listen = f"127.0.0.1:{other.getsockname()[1]}"
        desk.write(f'{OWN_AGENT}\ndata_dir = "{data}"\nweb.listen = "{listen}"' + entry(Repository(desk.root)))
        [fault] = faults(await desk.run("doctor"))
        assert listen in fault and "web.listen" in fault and not data.exists()
        data.mkdir()
        with machine.serving(data):
            assert not faults(await desk.run("doctor"))
    assert not faults(await desk.run("doctor"))


async def test_a_cap_that_cannot_hold_and_a_digest_for_nobody_are_warnings(desk):
    desk.write(f'{OWN_AGENT}\nbudget.daily_usd = 5\ndigest_at = "18:00"' + entry(Repository(desk.root)))
    result = await desk.run("doctor")
    warned = ["budget.daily_tokens", "digest: it reaches nobody", "no user.name", "no `check`"]
    assert ([each for each in warned if each not in result.output], result.exit_code) == ([], 0)
