import random
import re

import pytest

from adapters.slack.incoming import extras_of, plain
from adapters.slack.mrkdwn import parts, render
from bot.ports.cards import mention


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("one\ntwo\n\nthree", "one\ntwo\n\nthree"),
        ("# Title **x**\n**b** *i* ~~s~~ `c`.", "*Title x*\n\n*b* _i_ ~s~ `c`."),
        ("导出**按钮**在这，回`*retry`。", "导出 *按钮* 在这，回 `*retry` 。"),
        ("**目标：**财务能下载", "*目标：* 财务能下载"),
        ("**one\ntwo**", "*one*\n*two*"),
        ("- a\n  - b\n- c\n\n3. d\n4. e", "• a\n    • b\n• c\n\n3. d\n4. e"),
        ("> a\n> b", "> a\n> b"),
        ("```py\nif a < b && c:\n```", "```\nif a &lt; b &amp;&amp; c:\n```"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "*a* | *b*\n1 | 2"),
        ("[the **draft**](https://x.test/?a=1&b=2)", "<https://x.test/?a=1&amp;b=2|the draft>"),
        ("见 https://x.test/a/-/1。(https://x.test/b).", "见 <https://x.test/a/-/1>。(<https://x.test/b>)."),
        ("[app.py](src/app.py)", "app.py (src/app.py)"),
        ("[1]: https://x.test/a", "[1]: <https://x.test/a>"),
        (r"a\_b \*status", "a_b *status"),
        (f"{mention('U1')} 好了 <@U2>", "<@U1> 好了 &lt;@U2&gt;"),
        ("", "…"),
    ],
)
def test_markdown_is_rendered_for_slack(markdown, expected):
    assert render(markdown) == expected


@pytest.mark.parametrize("seed", range(5))
def test_outside_text_pings_nobody(seed):
    pieces = ["<!channel>", "<@U1>", "[x](!here)", "[<!here>](https://x.test)", "![x](@U1)", "&lt;!here&gt;", "<", ">"]
    pieces += ["&#xE000;U1&#57345;", "<https://x.test/%EE%80%80U1%EE%80%81>", "https://x.test/", "!here", "@U1", "|"]
    pieces += ["`", "```\n", "**", "\n", " ", "\\", "> ", "- ", "[", "](", ")"]
    chance = random.Random(seed)
    for _ in range(100):
        text = render("".join(chance.choices(pieces, k=6)))
        assert not re.search(r"<(?!https?://|mailto:)", text), text


async def test_parts_are_measured_after_escaping():
    found = await parts("<😀" * 2000)
    assert all(len(part.encode("utf-16-le")) <= 6000 for part in found)
    assert "".join(found) == "&lt;😀" * 2000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("&lt;@U1&gt; &amp;lt; &copy;", "<@U1> &lt; &copy;"),
        ("<@U1|old>, <#C1|shop> <!here> <!subteam^S1|@ops>", "@mei, #shop @here @ops"),
        ("<https://x.test?a&amp;b> <https://x.test|spec>", "https://x.test?a&b spec (https://x.test)"),
        ("<http://app.py|app.py> <mailto:a@x.test|a@x.test>", "app.py a@x.test"),
        ("~好的~\n&gt; 好的 :+1:", "~好的~\n> 好的 :+1:"),
    ],
)
def test_slacks_markup_is_read_as_plain_text(text, expected):
    assert plain(text, {"U1": "mei"}) == expected


def test_a_forwarded_message_is_a_quotation_and_a_preview_is_nothing():
    message = {"attachments": [{"is_share": True, "text": "a\nb"}, {"text": "preview"}]}
    assert plain(extras_of(message), {}) == "> a\n> b"
