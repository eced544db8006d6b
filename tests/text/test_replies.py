import subprocess
import sys

import pytest

from bot.text.commands import Command
from bot.text.replies import TeamWords, consent_emoji, ends_in_question, read_reply


@pytest.mark.parametrize(
    ("text", "kind", "mentions_bot"),
    [
        ("*status", "command", False),
        ("@reqbot retry", "command", True),
        ("*approved*", "consent", False),
        ("@reqbot 好的", "consent", True),
        ("好的，＠ReqBot。", "consent", True),
        ("\ufeffok\r\n", "consent", False),
        ("@lin 好的", "aside", False),
        (" ＠小王 你看下", "aside", False),
        ("@reqbot-staging ok", "aside", False),
        ("@lin @reqbot ok", "feedback", True),
        ("ok @lin", "feedback", False),
        ("@reqbot", "feedback", True),
        ("", "feedback", False),
        ("好的-_-", "feedback", False),
        ("好的\0不行", "feedback", False),
        ("好的\ud83d", "feedback", False),
    ],
)
def test_each_reply_has_one_kind(text, kind, mentions_bot):
    reading = read_reply(text)
    assert (reading.kind, reading.mentions_bot) == (kind, mentions_bot)


def test_a_command_comes_with_its_argument():
    assert read_reply("*note 用蓝色").command == Command("note", "用蓝色")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("没问题吗", "asks a question: 吗"),
        ("不太好", "has a negation: 不"),
        ("ok, but smaller", "has a condition or a reservation: but"),
        ("好的，稍等", "puts the answer off: 稍"),
        ("好的，加个导出", "says more than agreement: 加个导出"),
        ("没问题就开始", "may be irony, a question or a condition: 没问题就开始"),
        ("~ok~", "is struck through"),
        ("收到", "has no word of agreement"),
        ("好的，" * 13_000, "is too long to be only agreement"),
    ],
    ids=lambda text: text[:12],
)
def test_feedback_says_what_stood_in_the_way(text, reason):
    assert read_reply(text).reason == reason


@pytest.mark.parametrize(
    "text", ["按你说的来", "好的，都聽你的", "就按推荐的做吧", "your call", "OK, go with your recommendation. Thanks!"]
)
def test_deference_takes_the_recommendations(text):
    reading = read_reply(text)
    assert (reading.kind, reading.deference) == ("consent", True)


@pytest.mark.parametrize(
    "text",
    ["好的", "按这个来", "你说得对", "go ahead", "别按你说的来", "按我说的来", "your call?", "按你说的来，但要快"],
)
def test_other_replies_take_no_recommendation(text):
    assert not read_reply(text).deference


@pytest.mark.parametrize(
    "text",
    [
        "验收通过",
        "驗收通過，辛苦了 🎉",
        "@reqbot 测过了，验收没问题",
        "验收通过，可以合并了",
        "Accepted, thanks",
        "UAT passed",
    ],
)
def test_words_that_say_so_accept_finished_work(text):
    assert read_reply(text).acceptance


@pytest.mark.parametrize(
    "text",
    [
        *["可以了，上线吧", "测过了没问题", "看过了，可以合并", "同意上线", "LGTM, merge it", "沒問題，可以上線了"],
        *["可以了上线吧", "上线吧", "试了下，可以", "没问题，我测过了", "好的，合并吧，谢谢", "測試通過 👍"],
        *["Tested, looks good", "I tried it and it works", "good to merge", "looks good, please deploy"],
    ],
)
def test_plain_acceptance_accepts_finished_work_and_confirms_no_summary(text):
    reading = read_reply(text)
    assert (reading.acceptance, reading.kind) == (True, "feedback")


def test_ship_it_is_a_yes_to_a_summary_and_to_a_delivery():
    reading = read_reply("LGTM, ship it")
    assert (reading.acceptance, reading.kind) == (True, "consent")


@pytest.mark.parametrize(
    "text",
    [
        *[
            "好的",
            "通过",
            "lgtm",
            "验收",
            "验收不通过",
            "验收未通过",
            "验收通过了吗",
            "验收通过就合并",
            "验收通过后上线",
        ],
        *["没问题", "看过了", "测过了", "好的，我测一下", "测过了有问题", "测过了没问题就上线", "没问题就上线吧"],
        *["可以上线吗", "先别上线", "已经上线了", "上线", "明天上线吧", "不同意上线", "@lin 可以合并", "发吧"],
        *["可以合并到一列", "把两列合并吧", "合并一下这两个按钮", "测试没通过", "试了下不行", "改完可以上线"],
        *["merge the two columns", "don't merge it", "merge it after QA", "merged", "tested", "tested, not good"],
        *["验收通过，但字太小", "~验收通过~", "@lin 验收通过", "not accepted", "accepted?", "accepted if CI passes"],
    ],
)
def test_nothing_else_accepts_finished_work(text):
    assert not read_reply(text).acceptance


@pytest.mark.parametrize("text", ["开始吧", "继续", "好的，繼續做", "按你说的做", "go ahead", "yes, carry on", "ok go"])
def test_a_word_to_go_on_is_marked(text):
    assert read_reply(text).goes_ahead


@pytest.mark.parametrize("text", ["是的", "确认", "好的，谢谢", "yes", "ok", "👍"])
def test_a_plain_yes_is_not_a_word_to_go_on(text):
    reading = read_reply(text)
    assert (reading.kind, reading.goes_ahead) == ("consent", False)


def test_a_team_adds_its_own_words():
    team = TeamWords(consent=("發車", "Make It Rain", "好好好", " "), deference=("你是专家",), harmless=(":parrot:",))
    for text in ("发车！", "好的，make it rain :parrot:", "好好好"):
        assert (read_reply(text).kind, read_reply(text, team).kind) == ("feedback", "consent")
    assert read_reply("你是專家，谢谢", team).deference
    for text in ("不发车", "发车吗", "发车，加个导出", ":parrot:", ""):
        assert read_reply(text, team).kind == "feedback"


def test_a_command_or_a_plain_yes_loads_no_heavy_library():
    script = (
        "import sys; from bot.text.replies import read_reply; read_reply('*note 好的'); read_reply('looks good');"
        "print(sorted({'opencc', 'rapidfuzz', 'emoji'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60) == "[]\n"


@pytest.mark.parametrize(
    "markdown",
    [
        *[
            "要导出吗？",
            "要导出吗",
            "那手機版呢。",
            "这样行不行",
            "**Which one?**\n",
            "Blue? 🙂",
            "Blue? :thinking_face:",
        ],
        *["（要一起改吗？）", "Shall I? (I suggest yes.)", "Is it https://example.com/a?"],
    ],
)
def test_a_reply_that_ends_by_asking_is_a_question(markdown):
    assert ends_in_question(markdown)


@pytest.mark.parametrize(
    "markdown", ["", "改好了。", "Why? It was slow.", "你问能导出吗？能。", "See https://example.com/?a=1"]
)
def test_a_question_earlier_in_a_reply_is_not_its_end(markdown):
    assert not ends_in_question(markdown)


@pytest.mark.parametrize(
    "name",
    [
        *[
            "👍",
            "👍🏿",
            "✅",
            "👌🏼",
            "+1",
            "+1::skin-tone-3",
            ":thumbsup:",
            "thumbsup_tone2",
            "white_check_mark",
            "ok_hand",
        ],
        *["THUMBSUP", "OK", "DONE", "CheckMark", "thumbs_up_medium-light_skin_tone"],
    ],
)
def test_a_thumb_a_tick_or_an_ok_is_consent(name):
    assert consent_emoji(name)


@pytest.mark.parametrize(
    "name", ["", "👎", "-1", "-1::skin-tone-2", "thumbsdown", "eyes", "x", "CrossMark", "Get", "tada"]
)
def test_other_reactions_are_not(name):
    assert not consent_emoji(name)
