import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.ports.cards import mention
from bot.support import forge_text

JOINER = "\u2060"
FORGE = MarkdownIt("commonmark")


def pings(text):
    """The names that a forge finds in the rendered text outside code and links."""
    prose = re.sub(r"(?s)<(code|a)\b.*?</\1>", " ", FORGE.render(text))
    return re.findall(r"(?<!\w)@(\w+)", prose, re.ASCII)


@pytest.mark.parametrize("text", ["/close", "\n /close", "a\n\r/close", "```\n/merge\n```\n/ready", "a\n/assign me"])
def test_no_line_can_run_an_action_even_after_a_strip(text):
    assert not re.search(r"(?m)^/", forge_text.sanitized(text).strip())


def test_a_path_inside_a_line_stays():
    assert forge_text.sanitized("type /close or open /api/v1") == "type /close or open /api/v1"


@pytest.mark.parametrize(
    "text",
    [
        "@all",
        "请@all看",
        "_@team_",
        "**a**@team",
        "&#64;all",
        "&commat;team",
        "\\`@team`",
        "`a\nb` @team `c`",
        "@@team",
    ],
)
def test_outside_mentions_ping_nobody(text):
    assert pings(text)
    assert pings(forge_text.sanitized(text)) == []


def test_code_addresses_and_links_still_work():
    text = "`npm i @types/node` or mei@example.com\n\n```python\n@cache\ndef f() -> List<int>: ...\n```"
    assert forge_text.sanitized(text) == text
    assert forge_text.sanitized("https://example.com/@types/node") == "https://example.com/%40types/node"
    assert "@all" not in forge_text.sanitized("`@all`")


def test_the_bots_own_mentions_ping():
    text = f"请{mention('mei')}确认, cc{mention('lin')}s {mention('all')}"
    assert pings(forge_text.sanitized(text)) == ["mei", "lin"]


def test_html_is_shown_and_hides_nothing():
    shown = FORGE.render(forge_text.sanitized("List<String> <!-- secret\n\nrest <https://example.com/a>"))
    assert "List&lt;String&gt; &lt;!-- secret" in shown
    assert '<a href="https://example.com/a">' in shown


def test_single_newlines_break_lines_but_not_in_code():
    shown = FORGE.render(forge_text.sanitized("目标：导出\n要做：按钮\n\n```\na\nb\n```"))
    assert "导出<br />\n要做" in shown
    assert "<code>a\nb\n</code>" in shown


@pytest.mark.parametrize(
    "text",
    [
        "Closes #12",
        "fixes: team/app#3",
        "Resolving issue #1",
        "这会Implements https://x.example/-/issues/2",
        "fix AB-7",
    ],
)
def test_closing_words_close_nothing_and_read_the_same(text):
    for result in (forge_text.description(text), forge_text.title(text)):
        assert not re.search(r"(?i)clos|fix|resolv|implement", result)
        assert result.replace(JOINER, "") == text


def test_other_uses_of_those_words_stay():
    assert forge_text.description("Fix the prefix #3 and close the file") == "Fix the prefix #3 and close the file"


def test_a_title_is_one_short_line_that_is_no_option():
    assert forge_text.title("Draft: [draft] 导出\n对账单") == "导出 对账单"
    assert len("Draft: " + forge_text.title("长" * 300)) == 255
    assert forge_text.title("--version")[0] == forge_text.title("@/etc/passwd")[0] == JOINER


def test_a_marker_cannot_be_forged_or_shown():
    assert forge_text.marker_of(forge_text.sanitized("```\n<!-- reqbot:other -->")) == ""
    note = forge_text.marked("````\nleft open <!-- reqbot:other -->", "mine")
    assert forge_text.marker_of(note) == "mine"
    assert FORGE.render(note).endswith("</code></pre>\n<!-- reqbot:mine -->")


PIECES = [
    "@",
    "all",
    "bob",
    "`",
    "```",
    "\n",
    "\r",
    " ",
    "    ",
    "/close",
    "\\",
    "<",
    "b>",
    "> ",
    "- ",
    "*",
    "&#64;",
    "_",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_comes_out_harmless(text):
    note = forge_text.marked(text, "m1")
    assert pings(note) == []
    assert not re.search(r"(?m)^/", note.strip())
    assert forge_text.marker_of(note) == "m1"


@pytest.mark.parametrize("text", ["单价*数量*折扣", "1*2*3", "(a+b)*(c+d)*e", "2**3**4", "__init__", "a/*/b/*/c"])
def test_signs_in_a_formula_or_a_name_are_shown(text):
    assert FORGE.render(forge_text.sanitized(f"{text} `{text}` **bold** *light*")) == (
        f"<p>{text} <code>{text}</code> <strong>bold</strong> <em>light</em></p>\n"
    )
