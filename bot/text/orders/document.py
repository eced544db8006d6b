"""A Markdown file as its exact lines, so that whatever is not edited is written back byte for byte."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from bot.model.limits import FILE_BYTES

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)([^`]*)")
_HEADING = re.compile(r" {0,3}(#{1,6})\s(.*)")
_TITLE_PREFIX = re.compile(r"^[\W_]*(?:(?:\d+|[一二三四五六七八九十]+)[.、]\s*)?")


class OrderFormatError(ValueError):
    """A file that cannot be read, or an edit that it cannot take. The message names cause and cure."""


@dataclass(frozen=True)
class Section:
    level: int
    title: str  # with half-width punctuation, and no leading emoji or number
    start: int  # the heading's line
    stop: int  # the next heading of this level or above

    @property
    def body(self) -> range:
        return range(self.start + 1, self.stop)


@dataclass(frozen=True)
class Document:
    raw_lines: tuple[str, ...]  # each with its own ending
    bom: str = ""

    @classmethod
    def parse(cls, text: str) -> "Document":
        return cls(tuple(_LINE.findall(text.removeprefix(_BOM))), _BOM if text.startswith(_BOM) else "")

    @classmethod
    def decode(cls, data: bytes) -> "Document":
        if len(data) > FILE_BYTES:
            raise OrderFormatError("it is larger than 1 MB; move logs and other long text to a file of their own")
        try:
            text = data.decode("utf-8")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise OrderFormatError(f"line {line} is not UTF-8; save the file as UTF-8") from None
        if "\0" in text[:2]:  # one further on may come from a pasted log
            raise OrderFormatError("it looks like UTF-16; save the file as UTF-8")
        return cls.parse(text)

    def encode(self) -> bytes:
        data = (self.bom + "".join(self.raw_lines)).encode("utf-8", "replace")
        if len(data) > FILE_BYTES:
            raise OrderFormatError("it would grow beyond 1 MB; shorten the text or start a new order")
        return data

    @cached_property
    def lines(self) -> tuple[str, ...]:
        return tuple(line.rstrip("\r\n") for line in self.raw_lines)

    @cached_property
    def frontmatter(self) -> range | None:
        """The lines between the two rules at the top."""
        first = next((n for n, line in enumerate(self.lines) if line.strip()), None)
        if first is None or self.lines[first].rstrip() != "---":
            return None
        last = next((n for n in range(first + 1, len(self.lines)) if self.lines[n].rstrip() == "---"), first)
        inside = range(first + 1, last)
        return inside if any(re.match(r"\w+ *:", self.lines[n], re.ASCII) for n in inside) else None

    @property
    def body(self) -> range:
        return range(self.frontmatter.stop + 1 if self.frontmatter else 0, len(self.lines))

    def unfenced(self, numbers: Iterable[int]) -> list[int]:
        """Those of the lines that are in no code fence or comment, and so can be a heading or a field."""
        return [n for n in numbers if n not in self._in_fence_or_comment]

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        sections: list[Section] = []
        stops = dict.fromkeys(range(1, 7), len(self.lines))
        for n in reversed(self.unfenced(self.body)):
            if heading := _HEADING.match(self.lines[n]):
                level = len(heading[1])
                title = _TITLE_PREFIX.sub("", unicodedata.normalize("NFKC", heading[2])).strip(" *#")
                sections.append(Section(level, title, n, stops[level]))
                stops.update(dict.fromkeys(range(level, 7), n))
        return tuple(reversed(sections))

    def section(self, title: str) -> Section | None:
        """The first section whose title starts with this pattern."""
        return next((each for each in self.sections if each.level > 1 and re.match(title, each.title)), None)

    def text(self, numbers: Iterable[int]) -> str:
        return "\n".join(self.lines[n] for n in numbers)

    def end_of_text(self, numbers: range) -> int:
        """Where text can be added to these lines: before the blank lines and rules that close them."""
        return next((n + 1 for n in reversed(numbers) if self.lines[n].strip() not in ("", "---")), numbers.start)

    def splice(self, start: int, stop: int, lines: Iterable[str]) -> "Document":
        """Replace lines, or with `start == stop` insert them. New lines end as their neighbour does."""
        neighbours = reversed(self.raw_lines[: start + 1])
        ending = next(filter(None, (line[len(line.rstrip("\r\n")) :] for line in neighbours)), "\n")
        before, new = list(self.raw_lines[:start]), [line + ending for line in lines]
        if new and before and not before[-1].endswith(("\r", "\n")):
            before[-1] += ending
        return replace(self, raw_lines=(*before, *new, *self.raw_lines[stop:]))

    def insert(self, at: int, lines: Iterable[str]) -> "Document":
        return self.splice(at, at, lines)

    @cached_property
    def _in_fence_or_comment(self) -> frozenset[int]:
        """Writers nest fences of one length and forget to close them, so fences pair up like brackets."""
        spans: list[range] = []
        fences: list[tuple[str, int]] = []
        comment = None
        for n in self.body:
            line = self.lines[n]
            if comment is not None and "-->" in line:
                spans.append(range(comment, n + 1))
                comment = None
            elif not fences and line.lstrip().startswith("<!--"):
                comment = None if "-->" in line else n
            elif (fence := _FENCE.fullmatch(line)) and (not fences or fence[1].startswith(fences[-1][0])):
                if not fences or fence[2].strip():
                    fences.append((fence[1], n))
                    continue
                opened = fences.pop()[1]
                while spans and spans[-1].start > opened:
                    spans.pop()
                spans.append(range(opened, n + 1))
        return frozenset(n for span in spans for n in span)
