"""What people and agents are told about walkthroughs."""

import re

import msgspec
import pytest

from bot.model.app import App
from bot.model.browser_steps import ACTIONS
from bot.model.cards import message
from bot.model.pictures import Picture
from bot.model.settings import Settings
from bot.model.walkthroughs import Failure, Reason, Replay, Walkthrough, Walkthroughs, evidence
from bot.support.rendering import render

ROW = {"role": "row", "text": "Acme"}
STEPS = [
    *(
        {"goto": "/"},
        {"click": {"role": "link", "name": "编辑", "within": ROW}},
        {"fill": {"label": "客户"}, "value": "*a*"},
    ),
    *({"select": {"label": "格式"}, "value": "CSV"}, {"check": {"label": "含税"}}, {"press": "Enter"}),
    *({"expect": {"role": "button", "name": "导出", "disabled": True}}, {"expect_no": {"text": "出错"}}),
    *({"expect_download": {"text": "导出"}, "contains": "合计"}, {"picture": None}),
]
in_each_language = pytest.mark.parametrize("language", ["zh-CN", "zh-TW", "en"])


def replay(number, verdict, before="failed", run=False, **more):
    written = {"criterion": number} | ({"run": ["pytest"]} if run else {"steps": STEPS})
    return Replay(msgspec.convert(written, Walkthrough), verdict, before, **more)


def words(key, language="zh-CN", **values):
    return render(Settings(data_dir="/data", language=language), message(f"walkthroughs/{key}.md", **values))


FAILURE = Failure("nothing visible matches", 2, "/orders", '- link "Edit"', "GET / 200")
REPLAYS = [
    replay(1, "passed", pictures=[Picture("ab.png", "after")], failed_requests=["GET /a.css: HTTP 404"]),
    replay(2, "passed", "passed", withheld=True),
    replay(3, "passed", run=True),
    replay(4, "failed", failure=FAILURE),
    replay(5, "failed", run=True, failure=Failure("the command exited with status 1", output="1 failed")),
    replay(6, "not_checked", "not_checked", reason="no_start"),
]
EVIDENCE = evidence(list("甲乙丙丁戊己庚"), REPLAYS, "abc")


def test_the_delivery_says_of_each_criterion_only_what_was_seen():
    assert words("evidence", evidence=EVIDENCE).splitlines() == [
        "我在浏览器里自动试过，还没有人试：",
        "✅ 甲",
        "✅ 乙（改之前就是这样）",
        "➖ 丙：没在页面上试，AI 写的测试通过了",
        "❌ 丁：试了，没走通",
        "❌ 戊：AI 写的测试没通过",
        "➖ 己：没试，应用没启动起来",
        "➖ 庚：没试",
    ]


def test_with_nothing_tried_on_screen_the_delivery_says_so_once():
    rows = evidence(["甲", "乙"], [replay(2, "passed", run=True)], "abc")
    assert words("evidence", evidence=rows) == "没在页面上试过：\n➖ 甲\n➖ 乙：AI 写的测试通过了"


def test_the_draft_has_the_steps_in_plain_words():
    assert words("steps", evidence=EVIDENCE[3:4]).splitlines() == [
        *("**第 4 条** 丁", "", "1. 打开 /", "2. 点“Acme”那一行里的“编辑”链接 ❌", r"3. 在“客户”里填“\*a\*”"),
        *("4. 在“格式”里选“CSV”", "5. 勾选“含税”", "6. 按 Enter 键", "7. 看到不能点的“导出”按钮", "8. 看不到“出错”"),
        *(
            "9. 点“导出”，下载到含有“合计”的文件",
            "10. 截图",
            "",
            "这次提交：没通过。改之前：通不过。",
            "nothing visible matches",
        ),
    ]


@in_each_language
def test_every_step_and_reason_has_words(language):
    unchecked = [replay(1, "not_checked", "not_checked", reason=reason) for reason in Reason.__args__ if reason]
    for rows in (EVIDENCE, evidence([], unchecked, "abc")):
        for key in ("evidence", "steps"):
            assert not re.search(r"None|\{|\n\n\n|not_checked", words(key, language, evidence=rows))


def test_a_worker_is_given_the_step_the_error_and_the_page():
    text = words("replays", replays=REPLAYS)
    for part in (
        "It failed at step 2",
        '{"click": {"role": "link", "name": "编辑"',
        '- link "Edit"',
        "/a.css",
        "ab.png",
    ):
        assert part in text


@pytest.mark.parametrize("step", ["plan", "build", "fix"])
def test_the_prompt_names_every_step_and_its_example_is_valid(step):
    apps = [{"repo": "shop", **App(command=["serve"], seed=["fill"], login=[{"goto": "/in"}]).model_dump()}]
    values = {"step": step, "can_draw": True, "repos": ["shop"], "replay": "/r/replay", "pictures": ""}
    text = words("prompt", apps=apps, **values)
    assert all(f'{{"{action}": ' in text for action in ACTIONS) and '"/in"' in text
    assert '"goto"' not in words("prompt", apps=[], **values)
    if step != "plan":
        example = re.search(r"```json\n(.*?)```", text, re.DOTALL)[1]
        assert len(msgspec.json.decode(example, type=dict[str, Walkthroughs])["walkthroughs"]) == 2
