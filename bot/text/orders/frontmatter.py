"""Frontmatter, one key at a time: real files have keys that are no valid YAML, and those must not hide the others."""

import re
from collections.abc import Sequence
from functools import lru_cache

from bot.text.orders.document import Document
from bot.text.orders.quoting import scalar

_LONGEST_VALUE = 65536  # the YAML parser needs seconds for a megabyte


def text(document: Document, key: str) -> str | None:
    value = _value(document, key)
    return value.strip() or None if isinstance(value, str) else None


def items(document: Document, key: str) -> list[str]:
    value = _value(document, key)
    return [item for item in (value if isinstance(value, list) else [value]) if item and isinstance(item, str)]


def mapping(document: Document, key: str) -> dict[str, str]:
    value = _value(document, key)
    return {name: item for name, item in value.items() if isinstance(item, str)} if isinstance(value, dict) else {}


def put(document: Document, key: str, value: str | int) -> Document:
    return _write(document, key, [f"{key}: {scalar(value)}"])


def put_word(document: Document, key: str, word: str) -> Document:
    """Without quotes, as the format wants for its own words, such as a status."""
    return _write(document, key, [f"{key}: {word}"])


def put_items(document: Document, key: str, values: Sequence[str]) -> Document:
    """No values means no key."""
    if list(values) == items(document, key):
        return document
    return _write(document, key, [f"{key}:", *(f"  - {scalar(value)}" for value in values)] if values else [])


def put_first_child(document: Document, key: str, child: str, value: str) -> Document:
    block = next(iter(_blocks(document, key)), range(0))
    if len(block) < 2:  # absent, or in flow style
        children = {child: value} | mapping(document, key) | {child: value}
        return _write(document, key, [f"{key}:", *(f"  {name}: {scalar(item)}" for name, item in children.items())])
    indent = next((line.removesuffix(line.lstrip()) for line in (document.lines[n] for n in block[1:]) if line), "  ")
    line = f"{indent}{child}: {scalar(value)}"
    old = next((n for n in block if document.lines[n].startswith(f"{indent}{child}:")), None)
    return document.insert(block[1], [line]) if old is None else document.splice(old, old + 1, [line])


def remove(document: Document, key: str) -> Document:
    return _write(document, key, [])


def _write(document: Document, key: str, lines: list[str]) -> Document:
    """A file without frontmatter gets none. Repeats of the key go, since they make viewers reject the whole block."""
    if not document.frontmatter:
        return document
    end = document.frontmatter.stop
    first, *repeats = _blocks(document, key) or [range(end, end)]
    for repeat in reversed(repeats):
        document = document.splice(repeat.start, repeat.stop, [])
    return document.splice(first.start, first.stop, lines)


def _blocks(document: Document, key: str) -> list[range]:
    """The lines of each entry for this key."""
    blocks: list[range] = []
    inside = False
    for n in document.frontmatter or ():
        line = document.lines[n]
        if re.match(rf"{key} *:", line):
            blocks.append(range(n, n + 1))
            inside = True
        elif not line.strip() or line.startswith("#"):
            continue
        elif inside := inside and line[0] in " \t-]":
            blocks[-1] = range(blocks[-1].start, n + 1)
    return blocks


def _value(document: Document, key: str) -> object:
    if not (blocks := _blocks(document, key)):
        return None
    return _parsed(document.text(blocks[0])[:_LONGEST_VALUE], key)


@lru_cache(maxsize=256)
def _parsed(source: str, key: str) -> object:
    """Most entries are the same from file to file and from edit to edit, and the parser takes a millisecond each."""
    from ruamel.yaml import YAML  # imported late: a bot that has read no order yet does without
    from ruamel.yaml.error import YAMLError

    try:
        entry = YAML(typ="base", pure=True).load(source)  # every scalar stays a string, as written
    except (YAMLError, RecursionError, ValueError, TypeError):
        entry = None
    return entry.get(key) if isinstance(entry, dict) else source.partition(":")[2].partition("\n")[0]
