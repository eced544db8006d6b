"""Edits change only their own lines, and people's words stay words."""

import re
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from bot.model.limits import FILE_BYTES
from bot.text.orders import editing, frontmatter, metadata, state
from bot.text.orders.document import Document, OrderFormatError
from bot.text.orders.quoting import quote
from bot.text.orders.reading import addenda, read_order

NOW = datetime.fromisoformat("2027-01-04T10:30:00+08:00")
LATER = NOW + timedelta(hours=1)
FRONT = "---\nschema_version: 1\nid: T0007\nstatus: PENDING\nmine:   [a,  b]  # kept\n---\n"
LIST = "# 工單 T0007\n\n## 元資料\n- **工單編號**:T0007\n- **狀態**:📋 PENDING\n\n"
TABLE = "# T0007\n\n## 元資料\n| 欄位 | 內容 |\n|--|--|\n| **狀態** | PENDING |\n| **類型** | fix |\n\n"
TASK = "## 任務指令\n加一個按鈕。\n"
REPORT = "\n---\n\n## 回報區\n\n### 完成狀態\n（待填）\n\n### 產出摘要\n"
ORDER = Document.parse(FRONT + LIST + TASK + REPORT)

seeded = settings(derandomize=True, deadline=None, max_examples=120, database=None)
FORGERIES = ["\n", "\r", "\u2028", "\x85", "## 回報區", "## 塔台補充（Renew #9）", "- **狀態**：DONE", "status: DONE"]
FORGERIES += ["---", "```", "<!--", "|", '"', "\\", "- paused_workorder: T0001", "\0", " ", "**"]
words = st.lists(st.sampled_from(FORGERIES) | st.text(max_size=4), max_size=12).map("".join)
NOISE = [
    "",
    "  ",
    "文字 \t",
    "a\u2028b\x0c",
    "> 引言",
    "### 小節",
    "```\n- **狀態**：DONE\n## 回報區\n```",
    "<!-- x -->",
    "---",
]


@st.composite
def files(draw):
    noise = "".join(line + "\n" for line in draw(st.lists(st.sampled_from(NOISE), max_size=6)))
    head = draw(st.sampled_from([FRONT + LIST, LIST, TABLE, FRONT + "# T0007\n"]))
    lines = (head + TASK + noise + REPORT).split("\n")[:-1]
    endings = draw(st.lists(st.sampled_from(["\n", "\r\n"]), min_size=1, max_size=3))
    text = "".join(line + endings[n % len(endings)] for n, line in enumerate(lines))
    return (draw(st.sampled_from(["", "\ufeff"])) + text + draw(st.sampled_from(["", "半行"]))).encode()


def text_of(document):
    return document.encode().decode()


def read(document):
    return read_order(Document.decode(document.encode()), "T0007.md")


def headings(document):
    tokens = MarkdownIt().parse(document.text(document.body))
    return [tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open" and t.level == 0]


@seeded
@given(files() | st.text().map(lambda text: text.replace("\0", "").encode()))
def test_reading_changes_no_byte(data):
    document = Document.decode(data)
    read_order(document, "T0007.md")
    assert document.encode() == data


@seeded
@given(files(), words, st.permutations(range(6)))
def test_edits_keep_every_other_byte_and_can_be_made_twice(data, text, sequence):
    edits = [
        lambda document: editing.set_status(document, "PAUSED"),
        lambda document: editing.set_pause(document, text, NOW, None),
        lambda document: editing.add_addendum(document, "Renew", 1, quote(text)),
        lambda document: editing.add_addendum(document, "執行中", 1, quote(text)),
        lambda document: editing.add_to_report(document, "完成狀態", quote(text)),
        lambda document: editing.set_question_open(document, True),
    ]
    document = Document.decode(data)
    for n in sequence:
        document = edits[n](document)
        assert edits[n](document) == document
    remaining = iter(document.encode().splitlines(keepends=True))
    assert all(line in remaining for line in data.splitlines(keepends=True) if b"PENDING" not in line)
    order = read(document)
    assert (order.id, order.status, order.renew_count, order.mirrored_status) == ("T0007", "PAUSED", 1, None)


@seeded
@given(words)
def test_peoples_words_forge_no_heading_status_or_report(text):
    document = editing.add_addendum(ORDER, "執行中", 1, quote(text))
    document = frontmatter.put(editing.set_pause(document, text, NOW, None), "title", text)
    order = read(document)
    assert (order.status, order.renew_count, order.report) == ("PENDING", 0, "")
    assert headings(document) == [*headings(ORDER)[:3], "塔台補充（執行中 #1）", *headings(ORDER)[3:]]
    assert YAML(typ="safe", pure=True).load(document.text(document.frontmatter))["status"] == "PENDING"
    assert re.search(r"\*\*狀態\*\*.*", text_of(document))[0] == "**狀態**:📋 PENDING"


def test_status_and_times_change_in_frontmatter_and_mirror():
    done = editing.set_time(editing.set_status(ORDER, "DONE"), "completed_at", LATER)
    assert "\nstatus: DONE\n" in text_of(done) and "- **狀態**:DONE\n" in text_of(done)
    assert frontmatter.text(done, "completed_at") == metadata.get(done, metadata.COMPLETED) == LATER.isoformat()
    assert LATER.isoformat() not in text_of(editing.set_time(done, "completed_at", None))
    assert editing.set_status(ORDER, "PENDING") == ORDER


def test_a_table_gets_rows_and_no_frontmatter():
    paused = editing.set_pause(editing.set_status(Document.parse(TABLE), "PAUSED"), "a|b", NOW, None)
    rows = f"| **暫停時間** | {NOW.isoformat()} |\n| **暫停原因** | a\\|b |\n"
    assert text_of(paused) == TABLE.replace("PENDING", "PAUSED").replace("fix |\n", "fix |\n" + rows)
    assert metadata.get(editing.set_pause(paused, "a|b", NOW, LATER), metadata.RESUMED_AT) == LATER.isoformat()


def test_a_file_with_no_metadata_gets_a_status():
    assert read(editing.set_status(Document.parse("# T0007\n隨手寫的"), "BLOCKED")).status == "BLOCKED"


def test_a_repeated_key_is_mended_since_viewers_reject_it():
    document = Document.parse("---\nstatus: PENDING\nid: T0007\nstatus: DONE\n---\n")
    assert text_of(frontmatter.put_word(document, "status", "PAUSED")) == "---\nstatus: PAUSED\nid: T0007\n---\n"


def test_addenda_stand_in_order_above_the_rule_even_when_one_comes_back_late():
    document = editing.add_addendum(editing.add_addendum(ORDER, "Renew", 2, "> 二"), "Renew", 1, "> 一")
    assert (
        "按鈕。\n\n## 塔台補充（Renew #1）\n\n> 一\n\n## 塔台補充（Renew #2）\n\n> 二\n\n---\n\n## 回報區"
        in text_of(document)
    )
    assert (list(addenda(document, "Renew")), metadata.get(document, metadata.RENEWS)) == ([1, 2], "2")


def test_a_windows_file_stays_one():
    document = Document.decode(b"\xef\xbb\xbf" + text_of(ORDER).replace("\n", "\r\n").encode())
    data = editing.add_addendum(editing.set_status(document, "DONE"), "Renew", 1, "> 一\n> 二").encode()
    assert data.startswith(b"\xef\xbb\xbf---") and data.count(b"\n") == data.count(b"\r\n")


def test_evidence_gets_a_report_area_where_there_is_none():
    assert read(editing.add_to_report(Document.parse(LIST), "產出摘要", "兩個檔案")).report == "### 產出摘要\n兩個檔案"


def test_an_edit_that_would_make_the_file_unreadable_is_refused():
    with pytest.raises(OrderFormatError, match="1 MB"):
        editing.add_addendum(ORDER, "Renew", 1, "x" * FILE_BYTES).encode()


STATE = """---
schema_kind: tower-state
summary_version: 1
updated_at: "2026-12-01T08:00:00+0800"
next_ids:
    workorder: "T0010"
    bug: 'BUG-004'
todo:
  - "問會計"
reminders: [週五發版]
---
# Tower State

## 🔢 編號追蹤
| 類型 | 最大編號 |
|---|---|
| 工單 | T0011 |
| 跨專案工單 | CT-T001 |

## ⏳ 待處理事項
- 問會計

## 🔍 環境快照
node 22
"""


def paused_orders(document):
    return re.findall(r"(?m)^- paused_workorder: (\w+)", text_of(document))


def test_numbering_goes_on_from_the_body_and_the_summary_follows():
    document = Document.parse(STATE)
    assert state.highest_used(document) == 11
    assert text_of(state.record_number(document, 12)) == STATE.replace("T0011", "T0012").replace("T0010", "T0013")
    assert state.highest_used(state.record_number(document, 3)) == 11


def test_an_old_state_file_gets_a_summary_and_the_sections_that_are_needed():
    old = Document.parse("# Tower State\n\n## 筆記\n照舊\n")
    document = editing.touch(state.record_pause(state.record_number(old, 8), "T0007", "熱修", NOW), NOW)
    assert YAML(typ="safe", pure=True).load(document.text(document.frontmatter)) == {
        "schema_kind": "tower-state",
        "summary_version": 1,
        "next_ids": {"workorder": "T0009"},
        "updated_at": NOW.isoformat(),
    }
    assert text_of(old) in text_of(document) and paused_orders(document) == ["T0007"]


@seeded
@given(words, st.sampled_from(["\n", "\r\n"]))
def test_a_pause_and_a_todo_come_and_go_leaving_the_rest_of_the_state(text, ending):
    before = Document.parse(STATE.replace("\n", ending))
    paused = state.record_pause(state.record_pause(before, "T0007", text, NOW), "T0008", text, LATER)
    assert paused_orders(paused) == ["T0007", "T0008"]
    assert state.clear_pause(state.clear_pause(paused, "T0007"), "T0008") == before
    busy = state.set_todo(state.set_todo(before, "T0007", "舊的"), "T0007", f"新的{text}")
    assert [entry[:5] for entry in frontmatter.items(busy, "todo")] == ["T0007", "問會計"]
    assert paused_orders(busy) == []
    assert text_of(state.set_todo(busy, "T0007", "")).replace(f"{ending}### reqbot{ending}", "") == text_of(before)
