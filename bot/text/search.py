"""Turns titles and names into the terms of the search index, and what someone types into terms to look up."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
"""Chinese and Japanese have no spaces between words, and Korean adds endings, so these are indexed by character."""
_RUNS = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_VARIANTS = str.maketrans("帐著", "账着")
"""Taiwan writes the first where the mainland writes the second."""
_LONGEST_PREFIX = 12
_MOST_CHARACTERS = 200
_STEM = 5


@lru_cache(maxsize=2048)
def index_terms(text: str, whole_words: str = "") -> str:
    """A word is found by its beginning, and Chinese by any part. Of `whole_words`, such as an id, no part is found."""
    terms = whole_words.lower().split()
    for characters, word in _runs(text):
        terms += [*characters, *_pairs(characters), *(word[: end + 1] for end in range(len(word[:_LONGEST_PREFIX])))]
    return " ".join(dict.fromkeys(terms))


def query_terms(text: str) -> str:
    """All of these have to match."""
    terms: list[str] = []
    for characters, word in _runs(text):
        terms += _pairs(characters) or [characters or word[:_LONGEST_PREFIX]]
    return " ".join(dict.fromkeys(terms))


def features(text: str) -> tuple[str, ...]:
    """Its characters, their pairs and its words' stems, sorted, so that comparing two counts what they share."""
    found: set[str] = set()
    for characters, word in _RUNS.findall(_folded(text)):
        mainland = "".join(map(_simplified, characters))
        if mainland != characters:  # Taiwan also has words of its own, such as 搜尋 for 搜索
            mainland = "".join(map(_simplified, _opencc("tw2sp")(characters)))
        found.update(mainland, _pairs(mainland), [word[:_STEM]] if word else [])
    return tuple(sorted(found))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold()


def _runs(text: str) -> list[tuple[str, str]]:
    """Case, full-width forms and Traditional characters make no difference."""
    return [("".join(map(_simplified, characters)), word) for characters, word in _RUNS.findall(_folded(text))]


def _pairs(characters: str) -> list[str]:
    return [characters[at : at + 2] for at in range(len(characters) - 1)]


@cache
def _simplified(character: str) -> str:
    """One at a time, since a phrase may convert otherwise than the part of it that someone searches for."""
    return simplifier()(character).translate(_VARIANTS)


def simplifier() -> Callable[[str], str]:
    """From Traditional to Simplified characters. It takes nothing else: OpenCC stops at a NUL."""
    # Not tw2s, which takes the 么 of Simplified text for a Taiwanese 幺.
    return _opencc("t2s")


@cache
def _opencc(conversion: str) -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC(conversion).convert
    return convert
