import asyncio
import json

import pytest
from pydantic import ValidationError

from adapters.tracker.commands import TrackerError
from bot.model.card_events import CardChanged
from bot.model.cards import CardRef
from bot.ports.errors import Gone, Refused
from tests.adapters.tracker_rig import Rig, load
from tests.fakes.host import until
from tests.fakes.tracker import FileTracker

CARD = {"title": "[AI] 导出", "body": "正文", "creator": "mei"}
ONE_CARD = ["echo", '{"items": [{"id": 1}]}']


def printing(tmp_path, data):
    (tmp_path / "1").write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return ["cat", f"{tmp_path}/{{id}}"]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"editors_confirm": False}, "set editors_confirm = true"),
        ({"read": ["alm", "{card}"]}, "unknown placeholder {card}"),
        ({"list": ["alm", "{text}"]}, "unknown placeholder {text}"),
        ({"read": "alm show {id}"}, "a list of arguments"),
        ({"read": ["{id}"]}, "program's name"),
        ({"describe": ["alm", "{id}"]}, "{text_file} or {text}"),
        ({"describe": []}, "give either"),
        ({"status": ["alm", "{id}", "{status}"]}, "go together"),
        ({"status": ["alm", "{id}", "{status}"], "statuses": {"building": "x"}}, "'plan_review'"),
        ({"fields": {"ids": "[", "title": "标题", "description": "b", "author": "a"}}, "double quotes"),
        ({"name": "local"}, "neither local"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, changes, complaint):
    with pytest.raises(ValidationError) as refusal:
        load(FileTracker(tmp_path).section("description", **changes))
    assert complaint in str(refusal.value)


async def test_a_tracker_needs_a_name_of_its_own_and_a_repository(tmp_path):
    with pytest.raises(ValidationError, match="same name"):
        load(*[FileTracker(tmp_path).section("comments")] * 2)
    with pytest.raises(Refused, match="no repository shpo"):
        await Rig(tmp_path, "comments", repo="shpo").adapter.start()


@pytest.mark.parametrize("text", ["--help", "@/notes.txt", "$(touch x); {id} `y`"])
async def test_outside_text_in_an_argument_stays_text(tmp_path, text):
    program = FileTracker(tmp_path / "cards").program
    rig = Rig(tmp_path, "description", list=ONE_CARD, describe=[*program, "edit", "{id}", "--text", "{text}"])
    await rig.take(text)
    await rig.ask("第 1 版", 1)
    assert rig.text[0] not in "-@" and rig.text.lstrip().startswith(f"{text}\n\n---")
    assert await rig.poll() == []


async def test_an_id_that_looks_like_an_option_is_never_passed(tmp_path):
    rig = Rig(tmp_path, "description", list=["echo", '{"items": [{"id": "--all"}]}'])
    await rig.poll()
    assert "would be read as an option" in rig.problems[0]


@pytest.mark.parametrize(
    ("changes", "content"),
    [
        ({"list": ["sh", "-c", "echo please log in >&2; exit 3"]}, "`list` failed: please log in"),
        ({"list": ["sh", "-c", "exec sleep 60"], "timeout": "50ms"}, "ran out of time"),
        ({"list": ["no-such-tracker"]}, "cannot run no-such-tracker"),
        ({"list": ["echo", "<html>Sign in"]}, "It printed: <html>Sign in"),
        ({"list": ["echo", '{"error": "expired"}']}, 'finds no list. It printed: {"error": "expired"}'),
    ],
)
async def test_a_command_that_fails_hangs_or_prints_nonsense_is_a_problem(tmp_path, changes, content):
    rig = Rig(tmp_path, "description", **changes)
    await rig.poll()
    assert content in rig.problems[0]


@pytest.mark.parametrize(
    ("output", "content"),
    [
        (json.dumps(CARD, ensure_ascii=False).encode("gbk"), "not UTF-8"),
        ({"title": "[AI] 导出", "text": "正文", "creator": "mei"}, "fields.description (body) finds no text"),
        (CARD | {"body": {"type": "doc"}}, "fields.description (body) finds no text"),
        (CARD | {"creator": None}, "has no author"),
    ],
)
async def test_a_card_that_cannot_be_read_is_never_overwritten(tmp_path, output, content):
    rig = Rig(tmp_path, "description", list=ONE_CARD, read=printing(tmp_path, output))
    assert await rig.poll() == [] and content in rig.problems[0]
    with pytest.raises(TrackerError, match=r"`read`|author"):
        await rig.cards.post(CardRef("files", "shop", "1"), rig.outgoing("回答", "answer"))


async def test_a_null_description_and_a_byte_order_mark_read_like_any_other(tmp_path):
    output = json.dumps(CARD | {"body": None}).encode("utf-8-sig")
    [opened] = await Rig(tmp_path, "description", list=ONE_CARD, read=printing(tmp_path, output)).poll()
    assert (opened.title, opened.text, opened.card) == ("[AI] 导出", "", CardRef("files", "shop", "1"))


async def test_every_page_is_read_and_other_cards_take_turns(tmp_path, monkeypatch):
    rig = Rig(tmp_path, "comments", monkeypatch)
    for number in range(55):
        rig.tracker.open(f"别的事 {number}", "")
    rig.tracker.open("【AI】导出", "")
    assert [(event.card.id, event.url[:5]) for event in await rig.poll()] == [("56", "file:")]
    rig.tracker.change("7", title="[AI] 现在交给机器人")
    rig.tracker.calls.clear()
    assert [event.card.id for _ in range(6) for event in await rig.poll()] == ["7"]
    assert rig.tracker.calls.count("show") <= 6 * 11


async def test_closing_reopening_and_deleting_are_handed_on(tmp_path, monkeypatch):
    rig = await Rig(tmp_path, "description", monkeypatch).take()
    for status in ("closed", "open"):
        rig.tracker.change(rig.id, status=status)
        assert await rig.poll() == [CardChanged(card=rig.card, closed=status == "closed")]
        rig.requirement.closed = status == "closed"
        assert await rig.poll() == []
    (rig.tracker.folder / "1.json").unlink()
    assert await rig.poll() == [CardChanged(card=rig.card, closed=True)] and not rig.problems
    with pytest.raises(Gone):
        await rig.post("回答", "answer")


async def test_replies_are_heard_while_the_list_fails_and_another_card_hangs(tmp_path, monkeypatch):
    rig = Rig(tmp_path, "comments", monkeypatch, poll="10ms")
    while len(rig.host.overviews) < 2:
        await rig.take()
    rig.tracker.faults = {"list": "fail", "show 1": asyncio.Event()}
    polling = asyncio.create_task(rig.adapter.poll())
    try:
        await until(lambda: rig.problems == ["`list` failed: session expired"])
        rig.tracker.comment("2", "还在吗")
        await until(lambda: rig.replies)
        del rig.tracker.faults["list"]
        await until(lambda: not rig.problems)
    finally:
        polling.cancel()
        await asyncio.wait([polling])


async def test_doctor_reads_a_card_and_writes_nothing(tmp_path, monkeypatch):
    rig = Rig(tmp_path, "description", monkeypatch, describe=["no-such-tracker", "{id}", "{text}"])
    rig.tracker.open("别的事", "")
    assert [(finding.ok, finding.warning, finding.text) for finding in await rig.adapter.examine()] == [
        (False, False, "`describe` cannot run no-such-tracker"),
        (True, False, "cards listed: 1; 1 is '别的事' by mei"),
        (True, True, "whoever may edit a card confirms for its author"),
    ]
    assert set(rig.tracker.calls) == {"list", "show"} and not rig.host.store.values
