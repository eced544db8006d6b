import pytest
from markdown_it import MarkdownIt, helpers
from markdown_it.tree import SyntaxTreeNode

from bot.support.markdown import leaves, tree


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
