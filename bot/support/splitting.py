"""Cuts long Markdown into parts that a service accepts."""

import re
from collections.abc import Callable

from bot.ports.cards import MENTION

_FENCE = re.compile(r"^(?P<indent> *(?:(?:[-+*]|\d{1,9}[.)]) +)?)(?P<bar>`{3,}(?=[^`\n]*$)|~{3,})(?P<info>.*)$", re.M)
_WHOLE = re.compile(
    "|".join(
        [
            r"\\.",
            r"`[^`\n]{1,200}`",
            r"!?\[(?:[^\[\]\\]|\\.|\[[^\[\]]*\]){0,1000}\]\((?:[^()\n]|\([^()\n]*\)){0,4000}\)",
            r"<?https?://[!-~]+",
            r"&#?\w{1,30};",
            r"`{3,}|~{3,}",
            MENTION.pattern,
            # One picture made of several code points.
            r".(?:[\u0300-\u036f\ufe0f\U0001f3fb-\U0001f3ff]|\u200d.)+",
        ]
    )
)
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[。！？；]|[.!?;] ", r"[ \t，、]")]
_LONGEST_SPAN = 5000
_FIRST_GUESS = 1024
_CLOSE_ENOUGH = 32
"""`fits` may be costly, and the cut moves back to a break anyway, so the search ends within one part in this many."""


def split(markdown: str, fits: Callable[[str], bool]) -> list[str]:
    """Parts that each fit, in order, cut between paragraphs, lines, sentences or words where possible.

    Only white space at a cut is dropped. A code fence is closed at a cut and opened again after it. A mention is never
    cut, and a link only if it does not fit even alone. `fits` must hold for the beginnings of whatever it holds for.
    """
    if fits(markdown):
        return [markdown]
    parts: list[str] = []
    opener, rest = "", markdown
    while rest.strip():
        most = _most_that_fits(opener, rest, fits)
        cut = most if most == len(rest) else _best_cut(opener, rest, most, fits)
        head, rest = opener + rest[:cut], rest[cut:]
        if head.strip():
            parts.append(_closed(head))
        opener, rest = _reopened(head, rest)
    return parts or [""]


def _most_that_fits(opener: str, text: str, fits: Callable[[str], bool]) -> int:
    """Searched from below, so that the work for one part does not grow with the text after it."""
    low, high = 0, min(_FIRST_GUESS, len(text))
    while fits(_closed(opener + text[:high])):
        if high == len(text):
            return high
        low, high = high, min(2 * high, len(text))
    while high - low > max(1, low // _CLOSE_ENOUGH):
        middle = (low + high) // 2
        low, high = (middle, high) if fits(_closed(opener + text[:middle])) else (low, middle)
    return low


def _best_cut(opener: str, text: str, most: int, fits: Callable[[str], bool]) -> int:
    window = text[: most + _LONGEST_SPAN]
    spans = [match.span() for match in _WHOLE.finditer(window)]
    # A cut on a fence's own line would leave an empty block, or half a delimiter.
    spans += [(match.start(), match.end() + 2) for match in _FENCE.finditer(window) if _opens(opener, match)]
    inside = {position for start, end in spans for position in range(start + 1, min(end, most + 1))}
    cuts = [
        match.end() for pattern in _BREAKS for match in reversed(list(pattern.finditer(text, most // 2, most)))
    ] + list(range(most, 0, -1))
    # Markup can make a shorter text the larger one, so the cut is measured again.
    for cut in cuts:
        if cut not in inside and fits(_closed(opener + text[:cut])):
            return cut
    for match in MENTION.finditer(window):
        if match.start() < max(most, 1) < match.end():
            return match.start() or match.end()
    return max(most, 1)


def _opens(opener: str, line: re.Match[str]) -> bool:
    return not _open_fence(opener + line.string[: line.start()])


def _open_fence(text: str) -> re.Match[str] | None:
    opened = None
    for line in _FENCE.finditer(text):
        if not opened:
            opened = line
        elif _closes(line, opened):
            opened = None
    return opened


def _closes(line: re.Match[str], opened: re.Match[str]) -> bool:
    return line["bar"].startswith(opened["bar"]) and not (line["info"] + line["indent"]).strip()


def _closed(text: str) -> str:
    if not (fence := _open_fence(text)):
        return text.rstrip()
    return text.removesuffix("\n") + f"\n{' ' * len(fence['indent'])}{fence['bar']}"


def _reopened(head: str, rest: str) -> tuple[str, str]:
    """The line that opens the fence that was cut, if any, and the text that follows it."""
    if not (fence := _open_fence(head)):
        return "", rest.lstrip("\r\n")
    closer = next((line for line in _FENCE.finditer(rest) if _closes(line, fence)), None)
    if closer and not rest[: closer.start()].strip():
        return "", rest[closer.end() :].lstrip("\r\n")
    # The list item that indented the block stays behind in the earlier part.
    end = closer.end() if closer else len(rest)
    code = re.sub(rf"(?m)^ {{0,{len(fence['indent'])}}}", "", rest[:end])
    return f"{fence['bar']}{fence['info'][:20].rstrip()}\n", code + rest[end:]
