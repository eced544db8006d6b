"""The forms that Control Tower's orders take in real folders."""

import pytest

from bot.model.limits import FILE_BYTES
from bot.text.orders.document import Document, OrderFormatError
from bot.text.orders.folder import highest_number, id_of_file
from bot.text.orders.reading import read_order

META = "# 工單 T0007-export\n\n## 元資料\n- **工單編號**：T0007\n- **狀態**：IN_PROGRESS\n\n## 任務指令\n加一個按鈕。\n"


def read(text, name="T0007-export.md"):
    return read_order(Document.decode(text.encode()), name)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("- **狀態**：DONE", "DONE"),
        ("- **狀態**:🔧 fixed（was BLOCKED, not DONE）", "FIXED"),
        ("- **狀態：** ⚠️ Partial", "PARTIAL"),
        ("* 狀態: `IN PROGRESS`", "IN_PROGRESS"),
        ("**狀態**：**PAUSED** <!-- DONE -->", "PAUSED"),
        ("- **狀態**：~~BLOCKED~~ → DONE", "DONE"),
        ("| 欄位 | 內容 |\n|---|---|\n| **狀態** | 🔄 IN_PROGRESS |", "IN_PROGRESS"),
        ("| 狀態 | 說明 |\n|---|---|\n| DONE | 完成 |\n\n|狀態|URGENT|", "URGENT"),
        ("- **統籌狀態**：DONE\n- **狀態**：📋 TODO", "PENDING"),
        ("- **狀態**：ready", "PENDING"),
        ("- **狀態**：🔀 MERGED（併入 T0009）", "MERGED"),
        ("```\n- **狀態**：DONE\n```\n- **狀態**：FAILED", "FAILED"),
        ("status: interrupted", "INTERRUPTED"),
        ("- **狀態**：", "UNKNOWN"),
    ],
)
def test_the_status_is_the_first_word_of_the_metadata(line, status):
    assert read(f"# T0007\n## 元資料\n{line}\n\n## 回報區\n- **狀態**：ABANDONED\n").status == status


def test_frontmatter_outranks_its_mirror_and_the_difference_is_reported():
    order = read(f'---\nid: CP-T0007\ntitle: "匯出: CSV"\nstatus: PAUSED # 等熱修\nrenew_count: 2\n---\n{META}')
    assert (order.id, order.title, order.status, order.renew_count) == ("CP-T0007", "匯出: CSV", "PAUSED", 2)
    assert order.mirrored_status == "IN_PROGRESS"


def test_old_frontmatter_is_read_though_it_is_no_valid_yaml():
    order = read("---\nid: T0007\ntitle: fix: `a` [b\nnote: @x\nstatus: done\ncreated: 2026-04-11 22:15 (UTC+8)\n---\n")
    assert (order.title, order.status) == ("fix: `a` [b", "DONE")


@pytest.mark.parametrize("written", ["T0033-A", "T0032.5", "T0017-α", "T0022-prep", "CP-T0113", "T184"])
@pytest.mark.parametrize("form", ["- **工單編號**：{}", "- **編號**:`{}`（補開）", "| **工單編號** | {} |"])
def test_the_id_is_as_the_metadata_writes_it(form, written):
    assert read(f"## 元資料\n{form.format(written)}\n").id == written


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("T0007-a-button.md", "T0007"),
        ("CP-T0113-sync.md", "CP-T0113"),
        ("T0033-A-trace.md", "T0033-A"),
        ("T0032.5-probe.md", "T0032.5"),
        ("T0017-α-voice.md", "T0017-α"),
        ("T0007.md", "T0007"),
        ("T0007-a.md.bak", None),
        ("_report-T0007.md", None),
        ("BUG-T0007-x.md", None),
        ("PLAN-012-quit.md", None),
        ("TODO.md", None),
    ],
)
def test_a_file_name_tells_an_order_from_other_records(name, wanted):
    assert id_of_file(name) == wanted


def test_id_and_title_fall_back_to_the_name_and_the_heading():
    order = read("# T0007 — 匯出對帳單\n\n**狀態**：DONE\n")
    assert (order.id, order.title, order.status) == ("T0007", "匯出對帳單", "DONE")


def test_numbering_counts_prefixed_and_suffixed_ids():
    assert highest_number(["T0009", "CP-T0113", "T0032.5", "BUG-T0900"]) == 113


@pytest.mark.parametrize(
    ("sections", "count"),
    [
        ("## 塔台補充（Renew #1）\n## 塔台補充(Renew #2 — 改方向)", 2),
        ("## 塔台補充（Renew #N）\n### 塔台補充(Renew)\n## 塔台補充（執行中 #1）", 0),
        ("````md\n```\n## 塔台補充（Renew #1）\n```\n````\n> ## 塔台補充（Renew #2）", 0),
        ("<!--\n## 塔台補充（Renew #1）\n-->", 0),
    ],
)
def test_only_real_renew_sections_count(sections, count):
    assert read(f"{META}{sections}\n").renew_count == count


HEADINGS = ["回報區", "回報區（Worker 填寫）", "工單回報區", "📝 回報區(Sub-session 填寫)", "執行回報", "執行紀錄"]
TEMPLATES = [
    "> 這一段留給 Worker\n\n### 完成狀態\n（DONE / FAILED / BLOCKED / PARTIAL）\n### 回寫\n不適用",
    "### 完成狀態\nDONE / PARTIAL / FAILED\n### Renew 歷程\n無\n### 摘要\n_（待填（含 commit））_",
    "<!-- 寫在\n這裡 -->\n---\n（列出檔案，\n以及原因）",
    "- **開始**：____\n- **Commit**:\n- 結果：`[ PASS / FAIL ]`\n**修改檔案**\n- \n1. ...",
    "| 項目 | 結果 |\n|---|---|\n| 匯出 | |\n| 下載 | ✅ / ❌ |\n- [ ] 已提交\n```\n（貼上輸出）\n```",
    "Worker 完成後請在此填寫。\n待填\nTBD",
    "（待填）\n\n## 提醒區\n- 不要動別的檔案\n\n## 塔台收尾補記\n改由下一張處理。",
]
WRITING = [
    "DONE",
    "**✅ DONE**",
    "後端已完成（前端未動）",
    "- **Commit**：`1a2b3c4`",
    "- [x] 已提交",
    "| 項目 | 結果 | 備註 |\n|---|---|---|\n| 匯出 | ✅ | |",
    "```\n3 passed\n```",
    "2026-04-13 11:25 (UTC+8)",
    "> 改了兩個檔案",
]


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("template", TEMPLATES)
def test_a_report_with_only_the_template_is_empty(heading, template):
    assert read(f"{META}### 回報區要求\n列出檔案。\n\n## {heading}\n\n{template}\n").report == ""


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("words", WRITING)
def test_one_line_of_the_workers_fills_the_report(heading, words):
    assert words in read(f"{META}## {heading}\n\n{TEMPLATES[0]}\n\n{words}\n").report


def test_a_section_that_the_worker_adds_belongs_to_the_report():
    assert "Backend done" in read(f"{META}## 回報區\n（待填）\n\n## Progress\nBackend done\n").report


@pytest.mark.parametrize(
    "fences",
    [
        "```md\n## 回報區\n範例\n```",
        "```md\n```sh\nls\n```\n## 回報區\n範例\n```",
        "~~~\n```\n## 回報區\n範例\n~~~",
        "```sh\nls",
    ],
)
def test_fences_hide_decoys_but_never_the_real_report(fences):
    assert read(f"{META}{fences}\n\n## 回報區\n（待填）\n").report == ""
    assert read(f"{META}{fences}\n\n## 回報區\n做完了\n").report == "做完了"


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_endings_change_nothing(ending):
    text = f"---\nstatus: DONE\n---\n{META}## 塔台補充（Renew #1）\n## 回報區\n### 完成狀態\nDONE\n"
    assert read("\ufeff" + text.replace("\n", ending)) == read(text)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(META.encode("big5"), "line 1 is not UTF-8"), (b"a\0b\0", "UTF-16"), (b"x" * (FILE_BYTES + 1), "1 MB")],
    ids=["big5", "utf-16", "large"],
)
def test_an_unreadable_file_names_its_cause(data, cause):
    with pytest.raises(OrderFormatError, match=cause):
        Document.decode(data)
