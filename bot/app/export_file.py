"""The file that `export` writes and `import` reads. JSON lines: a head, the entries, and their count."""

import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from bot.app.errors import Mistake
from bot.model.dump import Entry, SeenKey, StoredNote, StoredRecord
from bot.ports.store import FORMAT


class _End(msgspec.Struct, tag="end"):
    entries: int


class Writer:
    def __init__(self, file: BinaryIO, format: int) -> None:
        self._file, self._encode, self.entries = file, msgspec.json.Encoder().encode_lines, 0
        file.write(self._encode([{"type": "reqbot", "format": format}]))

    def write(self, entries: list[Entry]) -> None:
        self._file.write(self._encode(entries))
        self.entries += len(entries)

    def finish(self) -> None:
        self._file.write(self._encode([_End(self.entries)]))


@contextmanager
def saving(path: Path, format: int) -> Iterator[Writer]:
    """The file appears only once it is whole and on disk, and only its owner can read it."""
    part = path.with_name(f".{path.name}.part")
    try:
        with open(part, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield (writer := Writer(file, format))
            writer.finish()
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    except OSError as error:
        raise Mistake(f"{path} cannot be written: {error.strerror}") from None
    finally:
        part.unlink(missing_ok=True)


def read(file: Iterable[bytes]) -> tuple[int, Iterator[Entry]]:
    """Its format and its entries. A fault may show as late as at the end, so keep nothing before then."""
    lines = _objects(file)
    match next(lines, None):
        case _, {"type": "reqbot", "format": int(format)} if format > FORMAT:
            raise Mistake(f"the export has format {format}, and this reqbot knows {FORMAT}; upgrade reqbot")
        case _, {"type": "reqbot", "format": int(format)} if format > 0:
            return format, _entries(lines)
    raise Mistake("this is not an export of reqbot's; give a file that `reqbot export` wrote")


def _objects(file: Iterable[bytes]) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(file, 1):
        try:
            if line.strip():
                yield number, msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Mistake(f"line {number} is not a JSON object; give a file that `reqbot export` wrote") from None


def _entries(lines: Iterator[tuple[int, object]]) -> Iterator[Entry]:
    keys = set()
    for count, (number, line) in enumerate(lines):
        try:
            entry = msgspec.convert(line, Entry | _End)
        except msgspec.ValidationError as error:
            raise Mistake(f"line {number} of the export is damaged ({error}); export again") from None
        if isinstance(entry, StoredRecord | SeenKey | StoredNote):
            if (type(entry), entry.key) in keys:
                raise Mistake(f"line {number} of the export repeats {entry.key}; export again")
            keys.add((type(entry), entry.key))
        if not isinstance(entry, _End):
            yield entry
        elif entry.entries == count and next(lines, None) is None:
            return
        else:
            break
    raise Mistake("the export is cut short, or lines were added or lost; export again")
