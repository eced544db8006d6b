"""Order ids and file names, which files of a folder are orders, and their bytes."""

import re
from collections.abc import Iterable
from pathlib import Path

from bot.model.limits import FILE_BYTES
from bot.text.orders.document import Document, OrderFormatError

_NUMBERED = r"(?!(?:BUG|PLAN|EXP)-)(?:[A-Z]{2,4}-)?T(?P<number>[0-9]{1,9})"
_WRITTEN = re.compile(rf"(?<![A-Za-z-]){_NUMBERED}[A-Za-z]?(?:[.-][A-Za-z0-9α-ω]+)*")
# In a file name a suffix can be told from the slug only when it is no lower-case word.
_IN_FILE_NAME = re.compile(rf"{_NUMBERED}(?:\.[0-9]+|[A-Za-z]|-(?:[A-Z][A-Za-z0-9]{{0,3}}|[α-ω]))?(?![A-Za-z0-9])")
ARCHIVE = Path("_archive", "workorders")


def id_in_text(text: str) -> str | None:
    found = _WRITTEN.search(text)
    return found[0] if found else None


def id_of_file(name: str) -> str | None:
    """None for anything but an order: the Tower's own files, bugs, plans and experiments."""
    found = _IN_FILE_NAME.match(name)
    return found[0] if found and name.lower().endswith(".md") else None


def highest_number(texts: Iterable[str]) -> int:
    """Among the ids in these texts, whatever their prefix or suffix."""
    return max((int(found["number"]) for text in texts for found in _WRITTEN.finditer(text)), default=0)


def order_id(number: int) -> str:
    return f"T{number:04d}"


def order_paths(folder: Path) -> list[Path]:
    """Current orders, then archived ones, each by number."""
    return [
        path
        for place in (folder, folder / ARCHIVE)
        if place.is_dir()
        for path in sorted(place.iterdir(), key=lambda path: (number_of(path), path.name))
        if id_of_file(path.name)
    ]


def number_of(path: Path) -> int:
    return highest_number([id_of_file(path.name) or ""])


def load(path: Path) -> Document:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise OrderFormatError("it is not a regular file; move it out of the folder")
    with path.open("rb") as file:
        return Document.decode(file.read(FILE_BYTES + 1))
