import pytest
from markdown_it import MarkdownIt, helpers
from markdown_it.tree import SyntaxTreeNode

from bot.support.markdown import Writer, leaves, tree


@pytest.mark.parametrize(
    "text",
    [
        "see [the draft](https://a.example/1) and ![a shot](https://a.example/2.png)!",
        "[[AI] export [v[2]]](https://a.example) [x] [[y](https://b.example)",
        "[a \\] b\nc](https://a.example) [![badge](https://a.example/b.svg)](https://a.example)",
        "`[` ![ [ ] ]( !",
    ],
)
def test_links_and_brackets_read_as_in_commonmark(text):
    wanted = SyntaxTreeNode(MarkdownIt("js-default").parse(text))
    assert tree(text).pretty(show_text=True) == wanted.pretty(show_text=True)


@pytest.mark.parametrize("text", ["[" * 2000, "![" * 1000, "[a " * 700 + "b", "[[[[]" * 400])
def test_no_link_is_looked_for_in_a_run_of_brackets_and_all_of_it_stays(text, monkeypatch):
    monkeypatch.setattr(helpers, "parseLinkLabel", lambda *_: pytest.fail("a link was looked for"))
    assert "".join(leaves(tree(text))) == text


def test_a_links_definition_stays_in_the_text():
    assert "https://a.example" in "".join(leaves(tree("[1]: https://a.example")))


class Tags(Writer):
    markers = {"strong": "B", "em": "I"}


@pytest.mark.parametrize(
    "text",
    [
        *("单价*数量*折扣", "1*2*3", "(a+b)*c*(d)", "a[i]*b[j]*c", "长*宽*", "2**3**4", "a * b * c"),
        *("src/*.py 和 lib/*.js", "*.py,*.js", "a/**/b c/**/d", "__init__.py"),
        *("*retry 或*cancel 都行", "金额=*单价*数量", "138****1234 或 139****5678"),
    ],
)
def test_signs_in_formulas_and_paths_stay(text):
    assert Tags().write(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("*one* and *two words*.", "IoneI and Itwo wordsI."),
        ("**目标：**财务，导出**“按钮”**在这", "B目标：B财务，导出B“按钮”B在这"),
        ("(**a**) **b**: **单价*数量**", "(BaB) BbB: B单价*数量B"),
    ],
)
def test_emphasis_is_read_in_chinese_too(text, shown):
    assert Tags().write(text) == shown


def test_words_on_a_fences_first_line_stay():
    assert Writer().write("~~~导出 Excel\n再发邮件") == "导出 Excel\n再发邮件"
