import pytest

from bot.model.commands import COMMANDS
from bot.text.commands import Command, command_text, nearest_command, read_command, read_direct_command


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("prefix", ["*", "＊", "!", "！", "@reqbot *"])
def test_every_command_takes_every_prefix(prefix, name):
    assert read_command(prefix + name) == Command(name)


@pytest.mark.parametrize(
    ("text", "name", "argument"),
    [
        ("@reqbot status", "status", ""),
        ("＠reqbot status", "status", ""),
        ("@reqbot：Retry please", "retry", ""),
        ("\ufeff *STATUS。\r\n", "status", ""),
        ("＊ｓｔａｔｕｓ", "status", ""),
        ("*cancel吧", "cancel", ""),
        ("*retry @reqbot", "retry", ""),
        ("*pause 先修线上问题", "pause", "先修线上问题"),
        ("*note：第一行\n第二行。", "note", "第一行\n第二行。"),
        ("*note match src/*.py", "note", "match src/*.py"),
        ("*note keep it *small*", "note", "keep it *small*"),
        ("*done T0007 partial", "done", "T0007 partial"),
        ("@reqbot handover @lin", "handover", "@lin"),
        ("*allow@mei", "allow", "@mei"),
        ("重读工单", "renew", ""),
    ],
)
def test_a_command_is_read_as_people_type_it(text, name, argument):
    assert read_command(text) == Command(name, argument)


@pytest.mark.parametrize(
    "text",
    [
        *[
            "status",
            "*status*",
            "**cancel**",
            "*note this* is bold",
            "* cancel",
            "> *cancel",
            "`*cancel`",
            "say *cancel",
        ],
        *["*cancel the old orders too", "*cancelled", "*statuses", "@lin *cancel", "@reqbot2 cancel", "*", ""],
        *["@reqbot cancel button should be red", "@reqbot note that it is slow", "@reqbot help me word this"],
    ],
)
def test_bold_text_prose_and_quotations_are_no_command(text):
    assert read_command(text) is None


@pytest.mark.parametrize(
    ("text", "name"),
    [("*stauts", "status"), ("!cancle", "cancel"), ("*handovr @lin", "handover")]
    + [(text, None) for text in ("*status", "stauts", "*stauts*", "*banana", "*no", "@reqbot stauts")],
)
def test_a_slip_names_the_command_that_was_meant(text, name):
    assert nearest_command(text) == name


@pytest.mark.parametrize(
    "text", ["login", "*login", "Console", "*console", "@reqbot console", "控制台", "登录。", "登入"]
)
def test_a_direct_message_asks_for_the_console_by_any_of_its_names(text):
    assert read_direct_command(text) == Command("login")
    assert read_direct_command(f"我的{text}打不开") is None


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("*status R12", Command("status", "", "R12")),
        ("*cancel #r5。", Command("cancel", "", "R5")),
        ("＊urgent Ｒ１２", Command("urgent", "", "R12")),
        ("@reqbot retry R5", Command("retry", "", "R5")),
        ("*pause R5 先修登录", Command("pause", "先修登录", "R5")),
        ("*note R5：金额保留两位", Command("note", "金额保留两位", "R5")),
        ("*handover R5@lin", Command("handover", "@lin", "R5")),
        ("*done R5 T0007 partial", Command("done", "T0007 partial", "R5")),
        ("*note R2D2 is the mascot", Command("note", "R2D2 is the mascot")),
        ("*pause R1.2 is broken", Command("pause", "R1.2 is broken")),
        ("*silence R5 2h", Command("silence", "R5 2h")),
        ("@reqbot cancel R5 的按钮要改成红色", None),
    ],
)
def test_an_id_after_a_command_names_a_requirement(text, command):
    assert read_command(text) == command


@pytest.mark.parametrize("words", ["R2 is the bucket", "a *bold* word", "2*3*", "plain"])
def test_words_given_for_one_requirement_reach_it_whole(words):
    command = read_command(command_text("note", words, "R1"))
    assert (command.name, command.argument, command.target or "R1") == ("note", words, "R1")
