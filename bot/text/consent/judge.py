"""A reply is consent if each of its words belongs to a phrase that agrees or is harmless. Otherwise, says why not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from bot.text.consent.grammar import Chart, Grammar, load
from bot.text.consent.tokens import BREAK, tokenize

if TYPE_CHECKING:
    from bot.model.settings import Words

LONGEST = 400

_FIRM = frozenset({"agreement", "go_ahead", "deference"})
_AGREEING = _FIRM | {"bare_ok"}
_PHRASES = (*_FIRM, "acceptance", "release", "harmless")
_DOUBTS = {
    "asking": "asks a question",
    "negation": "has a negation",
    "condition": "has a condition or a reservation",
    "delay": "puts the answer off",
}
_MARKS = {
    "asks a question": re.compile("[?？¿❓❔⁉⁇⁈]"),
    "is struck through": re.compile(r"~~[^~\s][^~]*~~|(?<![^\W_])(?<!~)~+[^~\s][^~]*~|^\s*~|\u0336"),
    "quotes something": re.compile(r'^\s*[>＞]|["“”「」『』`]', re.MULTILINE),
    # Two dots are mostly a typo.
    "trails off": re.compile(r"[.。．,，、]{3}|[…⋯]|\. \.|^(?i:right|fine)\.\."),
    "may be a programmer's no": re.compile(r"^![a-zA-Z]"),
    "pulls a face": re.compile(r"[-.;]_+[-.;]|- -"),
}


@dataclass(frozen=True, slots=True)
class TeamWords:
    """The `[words]` settings, for callers that do not load pydantic."""

    consent: tuple[str, ...] = ()
    deference: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: str
    phrases: frozenset[str] = frozenset()
    """The kinds of phrase that make up the reply; none unless they make up all of it."""

    @property
    def agrees(self) -> bool:
        return bool(self.phrases & _AGREEING) and "release" not in self.phrases

    @property
    def accepts(self) -> bool:
        return bool(self.phrases & {"acceptance", "release"})


def judge(text: str, team: "TeamWords | Words") -> Verdict:
    if len(text) > LONGEST:
        return Verdict("is too long to be only agreement")
    for reason, mark in _MARKS.items():
        if mark.search(text):
            return Verdict(reason)
    grammar, own = load(), _own_phrases(team)
    own_words = {word for _, phrase in own for word in phrase}
    tokens = [word for token in tokenize(text) for word in ([token] if token in own_words else grammar.correct(token))]
    chart = Chart(tokens, grammar.classes["lead"])

    def phrases_at(start: int) -> Iterator[tuple[str, int]]:
        if tokens[start] == BREAK:
            yield "harmless", start + 1
            return
        yield from (
            (kind, start + len(phrase)) for kind, phrase in own if tokens[start : start + len(phrase)] == phrase
        )
        for kind in ("remark", "weak_yes"):
            if ends := chart.ends(grammar.classes[kind], start):
                yield from ((kind, end) for end in ends)
                return
        bare = chart.ends(grammar.classes["bare_ok"], start)
        for kind in _PHRASES:
            for end in chart.ends(grammar.classes[kind], start):
                yield "bare_ok" if kind == "agreement" and end in bare else kind, end

    reached: dict[int, frozenset[str]] = {0: frozenset()}
    for start in range(len(tokens)):
        if start in reached:
            for kind, end in phrases_at(start):
                reached[end] = reached.get(end, frozenset()) | reached[start] | {kind}
    if len(tokens) not in reached:
        return Verdict(_obstacle(grammar, chart, tokens, max(reached)))
    is_teams_own = any(tokens == phrase for _, phrase in own)
    if not is_teams_own and (veto := _first(grammar, "veto", chart, tokens, 0)):
        return Verdict(f"may be irony, a question or a condition: {veto}")
    phrases = reached[len(tokens)]
    if "remark" in phrases and not phrases & _FIRM:
        phrases -= {"bare_ok"}
    return Verdict(_meaning(phrases), phrases)


def _meaning(phrases: frozenset[str]) -> str:
    if "release" in phrases:
        return "accepts finished work"
    if "deference" in phrases:
        return "takes the recommendations and says nothing else"
    if phrases & _AGREEING:
        return "agreement and nothing else"
    return "accepts finished work" if "acceptance" in phrases else "has no word of agreement"


def _obstacle(grammar: Grammar, chart: Chart, tokens: list[str], start: int) -> str:
    for name, reason in _DOUBTS.items():
        if words := _first(grammar, name, chart, tokens, start):
            return f"{reason}: {words}"
    return f"says more than agreement: {_spell(tokens[start : start + 12])}"


def _first(grammar: Grammar, name: str, chart: Chart, tokens: list[str], start: int) -> str | None:
    """The words of the class's first match from start on."""
    root = grammar.classes[name]
    for at in range(start, len(tokens)):
        if tokens[at] in root.first_words and (ends := chart.ends(root, at)):
            return _spell(tokens[at : max(ends)])
    return None


def _spell(tokens: list[str]) -> str:
    printable = " ".join(token for token in tokens if token.isprintable())
    return re.sub(r"(?<=[^ -~]) | (?=[^ -~]|,)", "", printable).strip(", ")


@lru_cache(maxsize=4)
def _own_phrases(team: "TeamWords | Words") -> list[tuple[str, list[str]]]:
    # A team's word may mean "go on", so it must not pass for a yes to "really cancel?".
    kinds = {"go_ahead": team.consent, "deference": team.deference, "harmless": team.harmless}
    return [(kind, tokens) for kind, entries in kinds.items() for entry in entries if (tokens := tokenize(entry))]
