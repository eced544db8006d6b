"""The files in deploy/, checked by the programs that will read them."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bot.app import plugins

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"


def run(program, *arguments, cwd=None):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True, timeout=60)


def composed(folder, env="REDIS_PASSWORD=only-for-this-test\n"):
    shutil.copy(DEPLOY / "compose.yaml", folder)
    (folder / ".env").write_text(env)
    return run("docker-compose", "config", "--format", "json", cwd=folder)


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = (DEPLOY / "reqbot.service").read_text()
    (tmp_path / "reqbot.service").write_text(unit.replace("/opt/reqbot/bin/reqbot", sys.executable))
    verified = run("systemd-analyze", "verify", "--man=no", tmp_path / "reqbot.service")
    assert verified.returncode == 0, verified.stderr
    assert "reqbot" not in verified.stderr  # an unknown key is only a warning


def test_the_unit_spares_workers_and_leaves_room_for_the_sandbox():
    keys = dict(re.findall(r"(?m)^(\w+)=(.*)", (DEPLOY / "reqbot.service").read_text()))
    assert keys["KillMode"] == "process"
    assert not keys.keys() & {"PrivateTmp", "RestrictNamespaces", "SystemCallFilter", "ProtectKernelTunables"}


def test_compose_refuses_to_start_redis_without_a_password(tmp_path):
    done = composed(tmp_path, env="")
    assert done.returncode != 0 and "put REDIS_PASSWORD" in done.stderr


async def test_the_bot_accepts_redis_as_compose_starts_it(tmp_path):
    done = composed(tmp_path)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    assert services["redis"]["user"] == "redis" and "ports" not in services["redis"]
    password = services["reqbot"]["environment"]["REDIS_PASSWORD"]
    run("redis-server", "--version")
    with socket.create_server(("127.0.0.1", 0)) as trial:
        port = str(trial.getsockname()[1])
    command = [*services["redis"]["command"], "--bind", "127.0.0.1", "--port", port]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            while "NOAUTH" not in run("redis-cli", "-p", port, "ping").stdout:
                assert server.poll() is None
                time.sleep(0.02)
            open_store = plugins.resolve_name(plugins.manifests()["redis"].store)
            store = await open_store(f"redis://127.0.0.1:{port}/0", tmp_path, lambda _: password)
            await store.enqueue(b"kept")
            assert [event for _, event in await store.inbox(1)] == [b"kept"]
            await store.close()
        finally:
            server.kill()


def test_the_image_gets_all_that_the_wheel_holds_and_drops_root():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    copied = {source for line in re.findall(r"(?m)^COPY (.*) \S+$", dockerfile) for source in line.split()}
    packages = json.loads(re.search(r"wheel\]\npackages = (.*)", (ROOT / "pyproject.toml").read_text())[1])
    assert copied == {"pyproject.toml", "README.md", *packages}
    assert int(re.findall(r"(?m)^USER (\d+)", dockerfile)[-1]) > 0


def test_the_rules_name_metrics_that_the_bot_has():
    used = set(re.findall(r"reqbot_\w+", (DEPLOY / "prometheus-rules.yaml").read_text()))
    assert used and used <= set(re.findall(r"reqbot_\w+", (ROOT / "adapters/web/metrics.py").read_text()))


@pytest.mark.parametrize(
    ("up", "age", "firing"),
    [
        ("1x30", "0x30", None),
        ("1x27 0 1 1", "0+60x10 0x19", None),  # a restart, and a slow clone
        ("1x10 0x20", "0x10", 'alertname="ReqbotDown",instance="a",job="reqbot",severity="critical"'),
        ("1x30", "0+60x30", 'alertname="ReqbotOutboxStuck",severity="warning"'),
        ("1", "0", 'alertname="ReqbotNotScraped",job="reqbot",severity="critical"'),
    ],
)
def test_prometheus_fires_only_when_something_is_wrong(tmp_path, up, age, firing):
    series = {"up": up, "reqbot_outbox_age_seconds": age}
    expected = [{"labels": f'ALERTS{{alertstate="firing",{firing}}}', "value": 1}] if firing else []
    test = {
        "interval": "1m",
        "input_series": [{"series": f'{name}{{job="reqbot",instance="a"}}', "values": series[name]} for name in series],
        "promql_expr_test": [{"expr": 'ALERTS{alertstate="firing"}', "eval_time": "29m", "exp_samples": expected}],
    }
    file = tmp_path / "test.yaml"
    file.write_text(json.dumps({"rule_files": [str(DEPLOY / "prometheus-rules.yaml")], "tests": [test]}))
    done = run("promtool", "test", "rules", file)
    assert done.returncode == 0, done.stdout + done.stderr
