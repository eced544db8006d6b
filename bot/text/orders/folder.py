"""Which files of a folder are orders, and their bytes."""

from pathlib import Path

from bot.model.limits import FILE_BYTES
from bot.text.orders.document import Document, OrderFormatError
from bot.text.orders.names import highest_number, id_of_file

ARCHIVE = Path("_archive", "workorders")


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
