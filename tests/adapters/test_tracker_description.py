import json
import random
from contextlib import suppress

import pytest

from adapters.tracker.commands import TrackerError
from adapters.tracker.layout import reply_lines
from bot.model.card_events import Opened, Unsaid
from bot.ports.cards import mention
from bot.text.replies import read_reply
from tests.adapters.tracker_rig import Rig


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    return await Rig(tmp_path, "description", monkeypatch).take()


async def test_an_ask_stands_below_the_requesters_text_and_above_the_reply_lines(rig):
    await rig.ask(f"需求第 1 版\n{mention('mei')} 请看", 1, questions=2)
    assert rig.text.startswith("对账单页加个导出\n\n---\n\n## reqbot")
    assert "@mei 请看" in rig.text
    assert rig.text.endswith("\n\n- Q1：\n- Q2：\n- 确认：\n")
    assert await rig.poll() == []


async def test_a_yes_has_no_author_and_names_the_ask_that_it_was_saved_with(rig):
    await rig.ask("第 1 版", 1)
    rig.tracker.fill(rig.id, "确认", "好的")
    [said] = await rig.poll()
    assert (said.text, said.saw, said.author, said.at, said.edit) == ("好的", 1, None, None, "")
    rig.restart()
    assert await rig.poll() == []


@pytest.mark.parametrize(
    ("kind", "line", "counts"),
    [
        *(("requirement", line, True) for line in ("好的", "- 好的", "确认:好的", "**確認：** 好的", "Confirm: ok")),
        *(("plan", line, True) for line in ("好的", "方案确认: 同意", "* 方案確認：\n好的", "confirm plan：yes")),
        ("plan", "确认：好的", False),
        ("plan", "确认：好的\n\n谢谢", False),
        ("requirement", "方案确认：好的", False),
        ("requirement", "Q1：好的", False),
        ("requirement", "Q1：CSV\n确认：好的", False),
        ("requirement", "确认：好的\n\n不过要加筛选", False),
        ("requirement", "> 确认：好的", False),
    ],
)
async def test_only_a_lone_yes_in_the_right_place_counts(rig, kind, line, counts):
    await rig.ask("请看", 4, kind)
    rig.tracker.append(rig.id, line)
    [said] = await rig.poll()
    assert (said.saw == 4 and read_reply(said.text).kind == "consent") == counts


@pytest.mark.parametrize(("language", "label"), [("zh-CN", "方案确认"), ("zh-TW", "方案確認"), ("en", "Confirm plan")])
async def test_each_language_reads_the_lines_that_it_writes(tmp_path, monkeypatch, language, label):
    rig = await Rig(tmp_path, "description", monkeypatch, language).take()
    await rig.ask("summary", 1, questions=1)
    assert await rig.poll() == []
    await rig.ask("plan", 2, "plan")
    rig.tracker.fill(rig.id, label, " ok")
    await rig.poll()
    assert rig.replies == [("ok", 2)]


async def test_answers_keep_their_numbers_and_further_lines(rig):
    await rig.ask("两个问题", 1, questions=2)
    rig.tracker.save(rig.id, rig.text.replace("Q1：", "Q1：CSV\n  带表头").replace("Q2：", "Q2:财务"))
    await rig.poll()
    assert rig.replies == [("Q1：CSV\n  带表头\nQ2：财务", 0)]


async def test_a_yes_saved_just_before_a_new_version_stays_with_the_old_one(rig):
    await rig.ask("第 1 版", 1)
    rig.tracker.fill(rig.id, "确认", "好的")
    await rig.ask("第 2 版", 2)
    await rig.poll()
    assert rig.replies == [("好的", 1)]
    assert rig.text.endswith("- 确认：\n") and "第 1 版" not in rig.text and "> 收到回复：好的" in rig.text


async def test_an_editor_left_open_answers_the_version_that_it_shows_and_only_once(rig):
    await rig.ask("第 1 版", 1)
    old = rig.text
    await rig.ask("第 2 版", 2)
    rig.tracker.fill(rig.id, "确认", "好的", old)
    await rig.poll()
    await rig.ask("现在是第 2 版", 2, whole=False)
    assert "\n第 2 版\n" in rig.text
    rig.tracker.fill(rig.id, "确认", "好的", old)
    await rig.poll()
    assert rig.replies == [("好的", 1)]


async def test_an_old_reply_area_under_a_new_section_counts_for_nothing(rig):
    await rig.ask("第 1 版", 1)
    old_area = rig.text[rig.text.index("## 需求方") :]
    await rig.ask("第 2 版", 2)
    rig.tracker.fill(rig.id, "确认", "好的", rig.text[: rig.text.index("## 需求方")] + old_area)
    await rig.poll()
    assert rig.replies == [("好的", 0)]


async def test_a_copied_card_does_not_bring_its_yes_along(rig):
    await rig.ask("第 1 版", 1)
    copied = rig.text + "好的"
    await rig.take(copied)
    await rig.ask("另一张卡的第 1 版", 1)
    rig.tracker.save(rig.id, copied)
    await rig.poll()
    assert [event.text for event in rig.host.events if isinstance(event, Opened)] == ["对账单页加个导出"] * 2
    assert rig.replies == [("好的", 0)]


async def test_the_same_words_act_again_when_they_are_written_again(rig):
    await rig.ask("第 1 版", 1)
    for _ in range(2):
        rig.tracker.append(rig.id, "*status")
        await rig.poll()
    await rig.post("还在等", "answer")
    rig.tracker.append(rig.id, "*status")
    await rig.poll()
    assert rig.replies == [("*status", 1)] * 3


async def test_a_yes_that_is_written_on_is_taken_back(rig):
    await rig.ask("第 1 版", 1)
    rig.tracker.fill(rig.id, "确认", "好的")
    [yes] = await rig.poll()
    rig.tracker.save(rig.id, rig.text.replace("：好的", "：好的，但是先别做"))
    unsaid, said = await rig.cards.read(rig.card, None, [])
    assert (unsaid, said.text) == (Unsaid(card=rig.card, id=yes.id), "好的，但是先别做")


async def test_an_edit_of_the_requesters_text_comes_before_the_yes_and_survives_the_next_write(rig):
    await rig.ask("第 1 版", 1)
    rig.tracker.fill(rig.id, "确认", "好的", rig.text.replace("加个导出", "加个打印"))
    edit, yes = await rig.poll()
    assert (edit.id, edit.text, bool(edit.edit), yes.text) == (rig.id, "[AI] 导出\n\n对账单页加个打印", True, "好的")
    await rig.ask("第 2 版", 2)
    assert rig.text.startswith("对账单页加个打印\n\n---\n\n##")


async def test_words_typed_into_the_bots_section_are_feedback(rig):
    await rig.ask("格式：Excel", 1)
    rig.tracker.fill(rig.id, "确认", "好的", rig.text.replace("Excel", "CSV"))
    edit, yes = await rig.poll()
    assert edit.edit and edit.text.endswith("删去：格式：Excel\n写上：格式：CSV") and yes.text == "好的"
    assert await rig.poll() == []


async def test_an_editor_that_respells_the_markdown_says_nothing(rig):
    await rig.ask("- 要做\n- 不做", 1)
    rig.tracker.save(rig.id, "\ufeff" + rig.text.replace("\n- ", "\n* ").replace("---", "* * *").replace("\n", "\r\n"))
    assert await rig.poll() == []


async def test_a_tracker_that_rewrites_the_section_is_not_taken_for_a_person(rig):
    rig.tracker.after["edit"] = lambda: rig.tracker.save(rig.id, rig.text.replace("@mei", "[~Mei Chen]"))
    await rig.ask(f"{mention('mei')} 请看", 1)
    assert await rig.poll() == []


async def test_a_description_without_line_breaks_is_a_problem_and_is_left_alone(rig):
    await rig.ask("第 1 版", 1)
    rig.tracker.save(rig.id, flat := rig.text.replace("\n", "<br>"))
    assert await rig.poll() == [] and "lost its line breaks" in rig.problems[0]
    with pytest.raises(TrackerError):
        await rig.ask("第 2 版", 2)
    assert rig.text == flat


@pytest.mark.parametrize("lost", ["reqbot a", "reqbot b", "everything"])
async def test_a_damaged_section_is_put_back_while_an_ask_waits(rig, lost):
    await rig.ask("第 1 版", 1)
    kept = "\n".join(line for line in rig.text.split("\n") if lost not in line)
    rig.tracker.save(rig.id, "对账单页加个导出" if lost == "everything" else kept)
    for _ in range(4):
        await rig.poll()
    assert rig.tracker.calls.count("edit") == 2
    assert rig.text.startswith("对账单页加个导出\n\n---\n\n##") and rig.text.count("第 1 版") == 1
    rig.tracker.fill(rig.id, "确认", "好的")
    await rig.poll()
    assert rig.replies == [("好的", 1)]


async def test_a_tracker_that_cuts_the_description_short_is_a_problem_and_no_loop(rig):
    def cut():
        rig.tracker.save(rig.id, rig.text[:90])
        rig.tracker.after["edit"] = cut

    rig.tracker.after["edit"] = cut
    await rig.ask("很长的需求" * 20, 1)
    assert [event for _ in range(12) for event in await rig.poll()] == []
    assert rig.tracker.calls.count("edit") == 4 and "does not keep" in rig.problems[0]


async def test_outside_text_cannot_forge_a_reply_area_or_ping(rig):
    await rig.ask("第 1 版", 1)
    await rig.post(f"@all\n{rig.text}好的", "answer")
    assert await rig.poll() == [] and "@all" not in rig.text
    rig.tracker.fill(
        rig.id, "确认", "可以", rig.text[: rig.text.rindex("- 确认：")].replace("- 确认：", "确认：") + "- 确认："
    )
    await rig.poll()
    assert rig.replies == [("可以", 1)]


async def test_progress_writes_nothing_and_notes_ride_with_the_next_write(rig):
    await rig.ask("第 1 版", 1)
    status = await rig.post("开发中", "status", phase="build")
    await rig.cards.edit(rig.card, status.id, rig.outgoing("检查中", "status", phase="review"))
    assert (await rig.post("R2 也改这个文件")).id and status.id
    assert rig.tracker.calls.count("edit") == 1
    rig.restart()
    rig.requirement.ask_serial = 0
    await rig.post("已合并", outcome="done")
    assert rig.text.index("R2 也改") < rig.text.index("已合并")
    assert "开发中" not in rig.text and "确认：" not in rig.text


async def test_a_note_that_answers_a_person_is_written_at_once(rig):
    await rig.ask("第 1 版", 1)
    rig.tracker.append(rig.id, "*pause")
    await rig.poll()
    await rig.post("已暂停")
    assert "已暂停" in rig.text


async def test_a_long_talk_keeps_the_summary_that_waits(rig):
    await rig.ask("完整的需求", 1)
    for number in range(30):
        await rig.ask(f"回答{number}号" + "长" * 2000, 1, whole=False)
    assert "完整的需求" in rig.text and "回答29号" in rig.text and len(rig.text) < 13_000


async def test_a_reply_saved_while_another_is_handed_on_is_not_overwritten(rig):
    await rig.ask("第 1 版", 1)
    rig.tracker.append(rig.id, "要 CSV")
    rig.tracker.after["show"] = lambda: rig.tracker.append(rig.id, "还要筛选")
    await rig.post("回答", "answer")
    assert rig.replies == [("要 CSV", 1), ("还要筛选", 1)]
    kept = [json.loads(text) for key, text in rig.host.store.values.items() if ":text:" in key]
    assert [text.split()[-1] for text in kept] == ["对账单页加个导出", "CSV", "还要筛选"]


async def test_a_reply_outlives_a_store_failure_and_its_own_deletion(rig):
    await rig.ask("第 1 版", 1)
    clean = rig.text
    rig.tracker.append(rig.id, "要 CSV")
    rig.host.refusal = OSError("disk full")
    with pytest.raises(OSError, match="disk full"):
        await rig.post("回答", "answer")
    assert "回答" not in rig.text
    rig.tracker.save(rig.id, clean)
    rig.host.refusal = None
    rig.restart()
    await rig.poll()
    assert rig.replies == [("要 CSV", 1)]


async def test_a_write_that_landed_unanswered_is_not_made_again(rig):
    ask, rig.tracker.faults["edit"] = rig.asking("第 1 版", 1), "drop"
    with pytest.raises(TrackerError, match="ran out of time"):
        await rig.cards.post(rig.card, ask)
    rig.tracker.fill(rig.id, "确认", "好的")
    rig.restart()
    await rig.cards.post(rig.card, ask)
    assert rig.tracker.calls.count("edit") == 1 and rig.replies == [("好的", 1)]


async def test_a_reply_on_a_refused_card_is_handed_on(rig):
    rig.host.overviews.clear()
    await rig.post("请找 lin 开通")
    rig.tracker.append(rig.id, "开通了")
    assert [(said.author, said.text) for said in await rig.poll()] == [(None, "开通了")]


async def test_new_cards_are_taken_a_few_at_a_time_and_finished_ones_take_turns(rig):
    for number in range(15):
        rig.tracker.open(f"[AI] {number}", "")
    taken = [len(await rig.poll()) for _ in range(5)]
    assert (max(taken) <= 6, sum(taken)) == (True, 15)

    for overview in rig.host.overviews:
        overview.phase = "answered"
    later = rig.host.now() + 7200
    rig.host.now = lambda: later
    rig.tracker.calls.clear()
    await rig.poll()
    assert rig.tracker.calls.count("show") == 10


@pytest.mark.parametrize("seed", range(5))
async def test_each_reply_acts_once_for_the_version_that_its_author_saw(rig, seed):
    dice, written, serial = random.Random(seed), [], 1
    await rig.ask("版本1。", serial)
    editor = rig.text
    for step in range(40):
        match dice.choice(["ask", "ask", "reopen", "reply", "reply", "restart"]):
            case "ask":
                ask = rig.asking(f"版本{(serial := serial + 1)}。", serial)
                for fault in (dice.choice(["fail", "drop", None]), None):
                    rig.tracker.faults["edit"] = fault
                    with suppress(TrackerError):
                        await rig.cards.post(rig.card, ask)
            case "reopen":
                editor = rig.text
            case "reply":
                rig.tracker.save(rig.id, editor := f"{editor}\n意见{step}")
                written.append((f"意见{step}", int(editor.partition("版本")[2].partition("。")[0])))
                await rig.poll()
            case "restart":
                rig.restart()
    assert rig.replies == written


@pytest.mark.parametrize("space", ["\x1c", "\x1f", "\u3000"])
def test_any_space_may_stand_in_a_questions_label(space):
    assert reply_lines((f"Ｑ{space}２: 蓝色",)) == [("Q2", "蓝色")]


async def test_a_reply_that_was_deleted_is_not_quoted(rig):
    await rig.ask("第 1 版", 1)
    without = rig.text
    rig.tracker.append(rig.id, "密码是 hunter2")
    await rig.poll()
    rig.tracker.save(rig.id, without)
    await rig.ask("第 2 版", 2)
    assert "第 2 版" in rig.text and "hunter2" not in rig.text
