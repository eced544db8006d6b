"""A store that an older release wrote opens whole, or stays as it was."""

import asyncio
import json
from pathlib import Path

import msgspec
import pytest

from bot.app import export_file, machine, plugins, queries, stores
from bot.app.errors import Mistake
from bot.model.dump import Entry, LogRow, OutboxJob, SeenKey, StoredNote, StoredRecord
from bot.model.requirement import Requirement
from bot.model.settings import Settings
from bot.ports.store import FORMAT, Batch, Fenced, StoreError
from bot.support.rendering import render
from bot.upgrades import Converter
from tests.fakes.redis_server import RedisServer
from tests.upgrades.checks import faults
from tests.upgrades.old_stores import SAMPLE, write_redis, write_sqlite

ENTRIES = Path(__file__).with_name("format-1-entries.jsonl")
"""Taken from the stories of the release that wrote format 1, so that every field has a value somewhere."""


def settings_for(folder, **more):
    return Settings.model_validate({"data_dir": folder, "machine": "box", **more})


@pytest.fixture(params=["sqlite", "redis"])
async def old_store(request, tmp_path):
    """Writes entries in format 1, and returns the settings that name the store."""

    async def in_sqlite(entries):
        write_sqlite(tmp_path, entries)
        return settings_for(tmp_path)

    async def in_redis(entries):
        await (await write_redis(server.url, server.folder, entries)).close()
        return settings_for(tmp_path, store=server.url)

    if request.param == "sqlite":
        yield in_sqlite
    else:
        with RedisServer(tmp_path / "redis") as server:
            yield in_redis


def in_order(entries):
    return sorted(map(repr, entries))


@pytest.mark.parametrize("language", ["zh-CN", "zh-TW", "en"])
def test_no_field_is_lost_and_no_stored_message_needs_a_template(tmp_path, language):
    old = msgspec.json.Decoder(Entry).decode_lines(ENTRIES.read_bytes())

    new = Converter(1, settings_for(tmp_path, language=language)).convert([*old, *map(msgspec.structs.replace, SAMPLE)])

    assert {fault for entry in new for fault in faults(entry)} == set()


@pytest.mark.parametrize(
    ("key", "value", "new_key", "new_value"),
    [
        ("slack/channel/C1", '{"first":1.5,"since":2.5}', "chat/cursor/slack/C1", 2.5),
        ("slack/thread/C1:1.0", "7.25", "chat/cursor/slack/C1:1.0", 7.25),
        ("feishu/threads", "oc_1/om_1 oc_1/om_2", "chat/recent/feishu/threads", ["oc_1/om_1", "oc_1/om_2"]),
        ("feishu/chat/om_1", "oc_1", "feishu/chat/om_1", "oc_1"),
        ("tracker:alm:card:7:text:2", '"words"', "tracker:alm:card:7:text:2", "words"),
        ("gitlab/cursor/7", "9.5", "gitlab/cursor/7", 9.5),
        ("problems:box", "{}", "problems/box", {}),
    ],
)
def test_cursors_are_carried_over(tmp_path, key, value, new_key, new_value):
    [note] = Converter(1, settings_for(tmp_path)).convert([StoredNote(key, value, 99.0)])

    assert (note.key, json.loads(note.value), note.expires_at) == (new_key, new_value, 99)


def test_only_work_that_is_as_it_was_delivered_counts_as_unchanged_and_checked(tmp_path):
    new = Converter(1, settings_for(tmp_path)).convert(msgspec.json.Decoder(Entry).decode_lines(ENTRIES.read_bytes()))
    records = [each for each in new if isinstance(each, StoredRecord) and each.key.startswith("requirement/")]
    requirements = [msgspec.json.decode(each.body, type=Requirement) for each in records]

    unchanged = [r for r in requirements if r.delivery.change == "none"]

    assert {r.phase for r in unchanged} == {"acceptance", "fix"}
    assert all(r.delivery.checked == r.revision and not r.delivery.unpushed for r in unchanged)
    assert not [r for r in requirements if r.phase in ("check", "review", "push") and r.delivery.checked]


def test_a_reaction_that_was_judged_is_not_taken_for_a_new_one(tmp_path):
    link = StoredRecord("link/slack:C1/1.5", 1, '{"to":"requirement/R1"}', None, {}, "", "")
    reacted = SeenKey("reacted:slack:C1/1.5:U1:+1::skin-tone-2", 7)

    _, link = Converter(1, settings_for(tmp_path)).convert([link, reacted])

    assert json.loads(link.body)["reactions"] == {"U1 +1::skin-tone-2": {"at": 7, "is_given": True}}


async def test_a_store_is_upgraded_once_and_its_backup_holds_what_was_there(old_store):
    settings = await old_store([*SAMPLE, OutboxJob("box", "{")])

    for _ in range(2):
        store = await stores.open_store(settings)
        listed, thread = await queries.overviews(store), await queries.thread(store, "R1")
        r1 = await queries.requirement(store, "R1")
        waiting, jobs = await store.inbox(9), await store.outbox("box", None)
        await store.close()

    assert store.format == FORMAT
    assert [(each.id, each.phase) for each in listed] == [("R1", "acceptance"), ("R2", "build"), ("R3", "clarify")]
    assert "The summary of R1" in render(settings, thread[1].message)
    assert (thread[r1.ask.line].message.key, r1.ask.line > 1) == ("ask.post", True)
    assert (len(waiting), [body for _, body in jobs]) == (1, [b"{"])
    [backup] = settings.data_dir.glob("store/backup-format-1-*.jsonl")
    format, saved = export_file.read(backup.read_bytes().splitlines())
    assert (format, in_order(saved)) == (1, in_order([*SAMPLE, OutboxJob("box", "{")]))
    assert b'"number"' not in backup.read_bytes().replace(b'\\"number', b""), "the old release refuses a new field"
    assert backup.stat().st_mode & 0o077 == 0


async def test_a_command_that_meets_an_upgrade_waits_for_it(old_store):
    settings = await old_store(SAMPLE)

    both = await asyncio.gather(stores.open_store(settings, to_serve=True), stores.open_store(settings))

    assert [len(await queries.overviews(store)) for store in both] == [3, 3]
    assert len(list(settings.data_dir.glob("store/backup-*"))) == 1
    for store in both:
        await store.close()


async def test_an_upgrade_that_fails_changes_nothing(old_store):
    entries = [*SAMPLE, StoredRecord("requirement/R9", 1, '{"id": 9}', None, {}, "", "")]
    settings = await old_store(entries)

    with pytest.raises(StoreError, match=r"requirement/R9 cannot be upgraded.*Nothing was changed"):
        await stores.open_store(settings)

    store = await plugins.open_store(settings.store, settings.data_dir)
    assert store.format == 1
    assert in_order([entry async for each in store.dump() for entry in each]) == in_order(entries)
    assert await store.lease("leader", "old", 60)
    await store.close()
    assert not list(settings.data_dir.glob("store/*backup*"))


async def test_a_line_that_its_own_release_could_not_render_keeps_its_words(old_store):
    line = {"at": 1, "message": {"key": "no.such.template", "values": {"id": "R1", "reply": {"text": "在对账单页"}}}}
    settings = await old_store([LogRow("thread/R1", json.dumps(line))])

    store = await stores.open_store(settings)
    [line] = await queries.thread(store, "R1")
    await store.close()

    assert "在对账单页" in render(settings, line.message)


async def test_the_store_is_not_upgraded_under_a_serve_on_this_machine(old_store):
    settings = await old_store(SAMPLE)

    with machine.serving(settings.data_dir), pytest.raises(Mistake, match="restart `reqbot serve`"):
        await stores.open_store(settings, to_serve=True)


async def test_on_redis_only_serve_upgrades_under_old_machines_which_then_cannot_write(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        old = await write_redis(server.url, server.folder, SAMPLE)
        number = await old.lease("leader", "old", 60)
        machines = [settings_for(tmp_path / name, store=server.url) for name in ("one", "two")]
        with pytest.raises(Mistake, match="restart `reqbot serve`"):
            await stores.open_store(machines[0])

        new = await asyncio.gather(*(stores.open_store(each, to_serve=True) for each in machines))

        assert len(list(tmp_path.glob("*/store/backup-*"))) == 1
        with pytest.raises(Fenced):
            await old.commit(Batch(fences={"leader": number}, seen=["late"]))
        assert await old.lease("leader", "old", 60) is None
        for write in (old.enqueue(b"{}"), old.lease("machine other", "old", 60)):
            with pytest.raises(StoreError):
                await write
        assert await old.read("requirement/R1") is None
        assert [len(await queries.overviews(each)) for each in new] == [3, 3]
        assert await new[0].lease("leader", "new", 60)
        for each in (old, *new):
            await each.close()
