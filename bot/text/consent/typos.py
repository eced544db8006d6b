"""Mend a slip in one English word. Chinese slips are listed with their words: there one character is a meaning."""

import re

from bot.text.consent.grammar import Grammar

# "goood" and "okkk" are keen; "suuure" and "fiiine" are not.
_RUN = re.compile(r"(o)o+|(.)\2+$")
_SHORTEST_FOR_ANY_SLIP = 5


def mend(word: str, grammar: Grammar) -> str:
    """The one mendable word that this is a slip for, or else the word itself."""
    if word in grammar.vocabulary or not (word.isascii() and word.isalpha()):
        return word
    meant = [each for each in grammar.classes["mendable"].words if each[0] == word[0] and _is_slip(word, each)]
    # The shorter of "confirm" and "confirmed" claims less.
    return min(meant, key=len, default=word)


def _is_slip(typed: str, word: str) -> bool:
    if len(typed) > len(word) and _RUN.sub(r"\1\2", typed) == _RUN.sub(r"\1\2", word):
        return True
    if abs(len(typed) - len(word)) > 1:
        return False
    # Most neighbours of a short word are other words, so there only two swapped letters count.
    if len(word) < _SHORTEST_FOR_ANY_SLIP and sorted(typed) != sorted(word):
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(typed, word) == 1
