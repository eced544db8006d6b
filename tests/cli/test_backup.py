"""`reqbot export` and `reqbot import`, with the real `serve` before and after."""

import asyncio
import json
import os
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.ports.store import FORMAT
from tests.process import invariants
from tests.process.harness import World, until
from tests.process.sample import SAMPLES, plain_machine, stops_at

SAMPLE = SAMPLES / "format-1.jsonl"


def entries(export):
    """Logs and outboxes keep their order, and nothing else has one."""
    items = [item | {"expires_at": None} for item in map(json.loads, export.splitlines())]
    return sorted(items, key=lambda item: (item["type"], item.get("key") or item.get("log") or item.get("runner", "")))


async def test_a_running_bots_store_moves_to_redis_and_back_and_its_work_goes_on(tmp_path):
    async with World(tmp_path, "redis") as world:
        world.agent.hold("build")
        bot = await world.machine(store="sqlite").start()
        card = world.card()
        await world.ask_on(card)
        world.slack.fail("chat.postMessage", 500, times=1000)
        world.reply(card, "好的")
        await until(lambda: world.agent.turns("build"))
        await bot.cli("export", "--output", "backup")
        await bot.kill()
        backup = bot.folder / "backup"
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600

        bot.settings["store"] = world.redis.url
        bot.save()
        await bot.cli("import", "backup")
        assert entries((await bot.cli("export")).stdout) == entries(backup.read_text())
        world.slack.mend()
        await bot.start()
        await world.said(card, "原话")
        from_redis = (await bot.cli("export")).stdout
        await bot.kill()

        shutil.rmtree(bot.data_dir / "store")
        bot.settings["store"] = "sqlite"
        bot.save()
        await bot.cli("import", stdin=from_redis)
        world.agent.release("build")
        await bot.start()
        await world.draft_on(card)
        assert len(world.agent.turns("build")) == 1
        invariants.assert_nothing_is_doubled(world)


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.jsonl")), ids=lambda path: path.stem)
async def test_requirements_in_a_stored_sample_are_carried_on_by_a_new_machine(tmp_path, sample):
    async with World(tmp_path) as world:
        bot = plain_machine(world)
        await bot.cli("import", str(sample))
        await bot.start()

        _, _, shown = await asyncio.gather(bot.cli("accept", "R1"), bot.cli("retry", "R2"), bot.cli("show", "R1"))
        await stops_at(bot, "R2", "acceptance")
        await stops_at(bot, "R3", "acceptance")

        assert "加个导出" in shown.stdout
        assert (await bot.row("R1"))["phase"] == "done"
        assert sorted(world.repo.branches()) == ["main", "req/R2", "req/R3"]
        assert not (await invariants.stored_logs(bot))["set-aside"]


@pytest.fixture
def reqbot(tmp_path):
    (tmp_path / "reqbot.toml").write_text('data_dir = "data"')

    def run(*arguments, input=None):
        return CliRunner().invoke(main, ["--config", str(tmp_path / "reqbot.toml"), *arguments], input=input)

    return run


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: data.replace(b'"format": 1', b'"format": 999', 1), "upgrade reqbot"),
        (lambda data: data[: len(data) // 2], "not a JSON object"),
        (lambda data: b"".join(data.splitlines(True)[:-1]), "cut short"),
        (lambda data: b"", "not an export"),
        (lambda data: data.partition(b"\n")[2], "not an export"),
        (lambda data: data.replace(b'"key": "', b'"key": "\\ud800', 1), "not a JSON object"),
        (lambda data: data.replace(b'"version": ', b'"version": 99999999999999999999', 1), "damaged"),
        (lambda data: data + data, "cut short"),
        (lambda data: b"".join(data.splitlines(True)[n] for n in (0, 1, 1)), "repeats"),
        (lambda data: data.replace(b'"log": ', b'"lug": ', 1), "damaged"),
        (lambda data: b"\x1f\x8b\x08\xff" + data, "not a JSON object"),
    ],
)
def test_a_newer_or_damaged_export_is_refused_in_one_line_and_a_good_one_still_goes_in(reqbot, damage, said):
    refused = reqbot("import", input=damage(SAMPLE.read_bytes()))

    assert refused.exit_code and said in refused.stderr
    assert len(refused.stderr.splitlines()) == 1
    assert not reqbot("import", input=b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n")).exit_code
    assert "already holds data" in reqbot("import", str(SAMPLE)).stderr


def test_a_store_of_a_newer_format_is_refused_untouched(reqbot, tmp_path):
    reqbot("import", str(SAMPLE))
    file = tmp_path / "data/store/reqbot.db"
    with closing(sqlite3.connect(file)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = file.read_bytes()

    for command in (["export"], ["import", str(SAMPLE)], ["list"]):
        refused = reqbot(*command)
        assert refused.exit_code and "upgrade reqbot" in refused.stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize(("name", "said"), [("absent/backup", "cannot be written"), ("pipe", "no plain file")])
def test_an_export_that_has_nowhere_to_go_says_why(reqbot, tmp_path, name, said):
    os.mkfifo(tmp_path / "pipe")

    failed = reqbot("export", str(tmp_path / name))

    assert failed.exit_code and said in failed.stderr
    assert (tmp_path / "pipe").is_fifo()
