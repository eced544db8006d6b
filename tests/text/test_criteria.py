import pytest

from bot.text.criteria import criteria


@pytest.mark.parametrize(
    ("summary", "found"),
    [
        ("目标：导出\n1. 加按钮\n\n怎样算做好：\n1. 有按钮\n2. 能下载", ["有按钮", "能下载"]),
        ("怎样算做好：① 点“导出”能下载 ② 条数一致③ 按钮是灰的", ["点“导出”能下载", "条数一致", "按钮是灰的"]),
        ("**验收标准**\n\n1、有按钮\n2、3 秒内下载\n\n不做：手机端", ["有按钮", "3 秒内下载"]),
        ("## 三、驗收條件\r\n（1）甲\r\n（2）乙\r\n## 其他\r\n1. 丙", ["甲", "乙"]),
        (
            "**Done when:**\n1. A list\n   - sorted\n   1. by day\n\n2. **Bold** text",
            ["A list - sorted 1. by day", "**Bold** text"],
        ),
        ("Acceptance criteria\n- [ ] one\n- two\n  wrapped", ["one", "two wrapped"]),
        ("Done when: the heading is spelt correctly.\n\nNot done: phones", ["the heading is spelt correctly."]),
        ("怎样算做好：1. 甲\n2. 乙", ["甲", "乙"]),
        ("怎样算做好：\n① 甲\n② 同①一样", ["甲", "同①一样"]),
        ("怎样算做好：\n1.5 秒内打开", ["1.5 秒内打开"]),
        ("怎样算做好：\n1.甲\n2.30天内的订单", ["甲", "30天内的订单"]),
        ("Done when the user is ready, we start.\n1. a step", ["a step"]),
        ("要做：\n1. 加按钮\n\n验收：\n1. 甲\n2. 乙", ["甲", "乙"]),
        ("Correct the heading.", []),
        ("怎样算做好：", []),
    ],
)
def test_criteria_are_the_items_under_their_label(summary, found):
    assert criteria(summary) == found
