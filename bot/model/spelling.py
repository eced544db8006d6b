"""Suggestions for a misspelt key, name or command."""

from collections.abc import Iterable


def nearest(word: str, known: Iterable[str], least_score: int = 60) -> str | None:
    """The known word that is most alike, if it scores enough out of 100."""
    from rapidfuzz import fuzz, process  # imported late, so that only a mistake pays for it

    found = process.extractOne(word, list(known), scorer=fuzz.ratio, score_cutoff=least_score)
    return found[0] if found else None
