import random

import pytest

from bot.ports.cards import mention
from bot.support.splitting import split


def within(limit):
    return lambda text: len(text.encode()) <= limit


def squeezed(text):
    return "".join(text.split())


def test_what_fits_is_left_alone():
    assert split(" short\n", within(10)) == [" short\n"]


def test_a_cut_prefers_a_paragraph_to_a_line():
    assert split("one two three four\n\nfive\nsix seven eight", within(30)) == [
        "one two three four",
        "five\nsix seven eight",
    ]


def test_chinese_is_cut_after_a_sentence():
    assert split("第一句话在这里。第二句话在这里。", within(36)) == ["第一句话在这里。", "第二句话在这里。"]


@pytest.mark.parametrize("seed", range(20))
def test_nothing_is_dropped_and_links_and_mentions_stay_whole(seed):
    chance = random.Random(seed)
    whole = ["[the draft, here](https://x.test/a_(b))", mention("U 1"), "👩‍👩‍👧", "https://x.test/1?a=b。", "&amp;"]
    text = "".join(chance.choices([*whole, "导出", "word ", "\n", "\n\n", "。"], k=200))
    limit = chance.randint(60, 300)
    parts = split(text, within(limit))
    assert all(part.strip() and within(limit)(part) for part in parts)
    assert squeezed("".join(parts)) == squeezed(text)
    for piece in whole:
        assert sum(part.count(piece.rstrip("。")) for part in parts) == text.count(piece.rstrip("。"))


@pytest.mark.parametrize("limit", range(30, 60))
def test_a_fence_is_closed_and_opened_again(limit):
    code = [f"  line {n}" for n in range(12)]
    parts = split("\n".join(["Before", "````py", *code, "```", "````", "After"]), within(limit))
    assert all(within(limit)(part) and part.count("````py") * 2 == part.count("````") for part in parts)
    kept = [line for part in parts for line in part.splitlines() if not line.startswith("````")]
    assert kept == ["Before", *code, "```", "After"]
    assert not any("````py\n````" in part for part in parts)


def test_a_fence_in_a_list_goes_on_without_the_list():
    parts = split("10. Run\n    ```\n    first line\n    second line\n    ```\nDone", within(42))
    assert parts == ["10. Run\n    ```\n    first line\n    ```", "```\nsecond line\n```\nDone"]


def test_a_link_longer_than_a_part_is_cut_rather_than_lost():
    text = "https://x.test/" + "a" * 100
    assert "".join(split(text, within(40))) == text


def test_it_ends_even_when_nothing_fits():
    assert split(f"a{mention('U1')}b", lambda text: False) == ["a", mention("U1"), "b"]
