"""The reader against a model-labelled table, and against every kind of thing that spoils a yes."""

import random
from pathlib import Path

import pytest

from bot.text.consent.grammar import CLAUSE_END, CLAUSE_START, Grammar, load
from bot.text.consent.tokens import tokenize
from bot.text.replies import read_reply

_, *LINES = (Path(__file__).parent / "data" / "replies.tsv").read_text(encoding="utf-8").splitlines()
ROWS = [line.replace("\\n", "\n").split("\t") for line in LINES]
LANGUAGES = ["zh-Hans", "zh-Hant", "en", "mixed"]

SPOILERS = {
    "negation": ["不", "别", "不要", "不是", "並非", "未", "唔", "not", "don't", "never", "nope", "👎", "❌"],
    "question": ["?", "？", "吗", "嗎", "是不是", "为什么", "要多久", "how long", "is it really", "are you sure", "❓"],
    "condition": ["如果", "的话", "但是", "不過", "除非", "前提是", "if", "but", "unless", "only", "once QA agrees"],
    "delay": ["等等", "稍等", "明天", "再说", "我先看看", "later", "wait", "tomorrow", "let me look first"],
    "request": ["加个导出", "改成蓝色", "記得寫測試", "删掉", "add a filter", "make it blue", "rename it", "tell Lin"],
}


def is_consent(text):
    return read_reply(text).kind == "consent"


def say(node, rng):
    """The words of a random member of a class."""
    if node in (CLAUSE_START, CLAUSE_END):
        return []
    choice = rng.choice([*node.words, *node.classes, *[None] * node.is_end])
    if choice is None:
        return []
    if isinstance(choice, str):
        return [choice, *say(node.words[choice], rng)]
    return say(choice, rng) + say(node.classes[choice], rng)


def spell(words):
    return "".join(f" {word} " if word.isascii() else word for word in words)


@pytest.fixture(scope="module")
def consents():
    """As lists of words: the table's, and a thousand that the grammar itself makes up."""
    rng, classes = random.Random(4), load().classes
    kinds = ["en_agreement", "zh_agreement", "go_ahead", "deference"]
    made_up = [say(classes[rng.choice(kinds)], rng) for _ in range(1000)]
    written = [tokenize(text) for label, _, text in ROWS if label == "consent"]
    found = [words for words in made_up + written if is_consent(spell(words))]
    assert len(found) > 1200
    return found


@pytest.mark.parametrize("language", LANGUAGES)
def test_nothing_else_is_taken_for_consent(language):
    assert [text for label, lang, text in ROWS if (label, lang) == ("other", language) and is_consent(text)] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_nearly_every_consent_is_recognised(language):
    texts = [text for label, lang, text in ROWS if (label, lang) == ("consent", language)]
    missed = [text for text in texts if not is_consent(text)]
    assert len(missed) <= len(texts) * 0.03, missed


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_spoiler_anywhere_in_any_consent_makes_it_feedback(consents, kind):
    rng = random.Random(kind)
    spoiled = []
    for words in consents:
        at = rng.choice([0, len(words), rng.randrange(len(words))])
        gap = rng.choice([[], [","]])
        spoiled.append(spell([*words[:at], *gap, rng.choice(SPOILERS[kind]), *gap, *words[at:]]))
    assert list(filter(is_consent, spoiled)) == []


@pytest.mark.parametrize(
    "shape", ["~{}~", "~~{}~~", "_~{}~_", "ok ~{}~", "> {}", '"{}"', "“{}”", "「{}」", "`{}`", "{}..."]
)
def test_consent_that_is_quoted_struck_or_trails_off_is_feedback(consents, shape):
    assert [text for words in consents if is_consent(text := shape.format(spell(words).strip()))] == []


@pytest.mark.parametrize("text", ["aprroved", "confrim", "lgmt", "okkkk", "sounds graet", "procced", "没问提", "确人"])
def test_a_typo_is_corrected(text):
    assert is_consent(text)


@pytest.mark.parametrize(
    "text",
    ["approver", "unsure", "incorrect", "find", "looks food", "smart", "stars", "有问题", "统一", "不可以", "否认"],
)
def test_a_neighbour_with_another_meaning_is_not_a_typo(text):
    assert not is_consent(text)


def test_every_word_of_the_grammar_can_be_typed():
    typed = {word: f"[{word[1:-1]}]" if word[0] == ":" and not word.isascii() else word for word in load().vocabulary}
    assert [word for word, text in typed.items() if tokenize(text) != [word]] == [","]


def test_a_misspelt_class_name_is_refused():
    with pytest.raises(ValueError, match="graet"):
        Grammar("agreement =\n  looks <graet>")
