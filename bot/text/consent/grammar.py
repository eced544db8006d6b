"""Load the word classes in data/ and find where each of them matches. data/phrases.txt explains the notation."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from bot.text.consent.tokens import BREAK, WORD

_SYMBOL = re.compile(rf"<\w+>|:[\w+-]+:|{WORD.pattern}|\S")
_CLASS = re.compile(r"^(\w+) =", re.MULTILINE)
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)
# "goood" and "okkk" are keen, so those letters may repeat. "suuure" and "fiiine" are sarcastic.
_RUN = re.compile(r"(o)o+|(.)\2+$")
_SHORTEST_FOR_ANY_TYPO = 5


class Node:
    """A place in a class's tree of alternatives: what may come next, and whether the class may end here."""

    def __init__(self, is_end: bool = False) -> None:
        self.words: dict[str, Node] = {}
        self.classes: dict[Node, Node] = {}
        self.is_end = is_end

    def add(self, steps: Sequence["str | Node"]) -> None:
        """One more alternative, as its words and classes in order."""
        if not steps:
            self.is_end = True
            return
        first, *rest = steps
        branches: dict[Any, Node] = self.words if isinstance(first, str) else self.classes
        if not rest and branches.setdefault(first, _LEAF) is _LEAF:
            return
        if branches.get(first, _LEAF) is _LEAF:
            branches[first] = Node(is_end=first in branches)
        branches[first].add(rest)

    @cached_property
    def may_be_empty(self) -> bool:
        return self.is_end or any(part.may_be_empty and rest.may_be_empty for part, rest in self.classes.items())

    @cached_property
    def first_words(self) -> dict[str, "Node"]:
        """Only the keys count. A set of the same words would take several times the memory."""
        found = self.words
        for part, rest in self.classes.items():
            found = found | part.first_words | (rest.first_words if part.may_be_empty else {})
        return found


CLAUSE_START, CLAUSE_END = Node(is_end=True), Node(is_end=True)
_LEAF = Node(is_end=True)
"""Half of all nodes have nothing after them. They are this one, which saves megabytes."""


class Grammar:
    def __init__(self, source: str) -> None:
        self.classes: dict[str, Node] = defaultdict(Node)
        self.vocabulary: set[str] = set()
        _, *sections = _CLASS.split(_COMMENT.sub("", source))
        for name, body in zip(sections[::2], sections[1::2], strict=True):
            for line in filter(str.strip, body.splitlines()):
                self._add(self.classes[name], map(sys.intern, _SYMBOL.findall(line)))
        if undefined := self.classes.keys() - sections[::2]:
            raise ValueError(f"the grammar uses classes that it does not define: {sorted(undefined)}")
        self.classes = dict(self.classes)

    def correct(self, word: str) -> list[str]:
        """The English word that this is a typo of, the two that it runs together, or else the word itself. Chinese
        typos are listed in the grammar instead, since there one character can turn the meaning."""
        if word in self.vocabulary or not (word.isascii() and word.isalpha()):
            return [word]
        correctable = self.classes["correctable"].words
        if meant := [each for each in correctable if each[0] == word[0] and _is_typo(word, each)]:
            # The shorter of "confirm" and "confirmed" claims less.
            return [min(meant, key=len)]
        pairs = ([each, word[len(each) :]] for each in correctable if word.startswith(each))
        return next((pair for pair in pairs if len(pair[1]) > 2 and pair[1] in self.vocabulary), [word])

    def _add(self, root: Node, symbols: Iterator[str]) -> Node:
        """Add alternatives to root, up to the end of the line or of the bracket."""
        steps: list[str | Node] = []
        for symbol in symbols:
            if symbol in ")]":
                break
            if symbol == "|":
                root.add(steps)
                steps = []
            elif part := self._part(symbol, symbols):
                steps.append(part)
            else:
                self.vocabulary.add(symbol)
                steps.append(symbol)
        root.add(steps)
        return root

    def _part(self, symbol: str, symbols: Iterator[str]) -> Node | None:
        if symbol in "([":
            group = self._add(Node(), symbols)
            group.is_end |= symbol == "["
            return group
        if symbol[0] == "<":
            return self.classes[symbol[1:-1]]
        return CLAUSE_START if symbol == "^" else CLAUSE_END if symbol == "$" else None


class Chart:
    """One reply's matches. Each class is tried once a position and none repeats, so the work is linear."""

    def __init__(self, tokens: Sequence[str], lead: Node) -> None:
        self._tokens = [*tokens, ""]
        self._found: dict[tuple[Node, int], set[int]] = {}
        for at, token in enumerate(self._tokens):
            self._found[CLAUSE_END, at] = {at} if token in (BREAK, "") else set()
        starts = {0} | {at + 1 for at, token in enumerate(tokens) if token == BREAK}
        for at in range(len(self._tokens)):
            self._found[CLAUSE_START, at] = starts & {at}
            if at in starts:
                starts |= self.ends(lead, at)

    def ends(self, root: Node, start: int) -> set[int]:
        """Every position at which a match of the class that begins at start can end."""
        found = self._found.get((root, start))
        if found is None:
            found = self._found[root, start] = set()
            self._walk(root, start, found)
        return found

    def _walk(self, node: Node, at: int, found: set[int]) -> None:
        token = self._tokens[at]
        if node.is_end:
            found.add(at)
        if token in node.words:
            self._walk(node.words[token], at + 1, found)
        for part, rest in node.classes.items():
            if token in part.first_words or (part.may_be_empty and (token in rest.first_words or rest.may_be_empty)):
                for end in self.ends(part, at):
                    self._walk(rest, end, found)


@cache
def load() -> Grammar:
    files = sorted(Path(__file__).with_name("data").glob("*.txt"))
    return Grammar("\n".join(file.read_text(encoding="utf-8") for file in files))


def _is_typo(typed: str, word: str) -> bool:
    if len(typed) > len(word) and _RUN.sub(r"\1\2", typed) == _RUN.sub(r"\1\2", word):
        return True
    if abs(len(typed) - len(word)) > 1:
        return False
    # Most neighbours of a short word are other words, so there only two swapped letters count.
    if len(word) < _SHORTEST_FOR_ANY_TYPO and sorted(typed) != sorted(word):
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(typed, word) == 1
