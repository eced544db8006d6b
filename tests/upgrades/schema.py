"""Lists the shape of all stored data: python -m tests.upgrades.schema

That command records additions in the current format's snapshot. It refuses a change that could not read what is stored.
"""

import sys
from importlib import import_module
from pathlib import Path

from msgspec import inspect

from bot.engine import codec
from bot.model.effects import Effect
from bot.model.events import Event
from bot.model.requirement import Entry, Line
from bot.ports.store import FORMAT
from bot.rules import dispatch
from bot.support.notes import Note

ROOT = Path(__file__).parents[2]
SNAPSHOT = Path(__file__).with_name(f"schema-{FORMAT}.txt")


def notes():
    files = [file for package in ("bot", "adapters") for file in (ROOT / package).rglob("*.py")]
    names = [".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files if "= Note" in file.read_text()]
    return {each for name in names for each in vars(import_module(name)).values() if isinstance(each, Note)}


def current():
    shapes = {f"record {name}": kind.state for name, kind in dispatch.KINDS.items()}
    shapes |= {"thread": Line, "journal": Entry, "job": codec.Job, "inbox": codec.InboxEntry}
    shapes |= {f"note {note.key()}": note.shape for note in notes()}
    for base in (Event, Effect):
        shapes |= {f"{base.__name__.lower()} {each.__struct_config__.tag}": each for each in codec.kinds_of(base)}
    return described(shapes)


def described(shapes):
    return {line for name, shape in shapes.items() for line in _lines(name, inspect.type_info(shape), ())}


def _lines(path, shape, outer):
    """One for each value that a place may hold. A class's own name is left out, since it is not stored."""
    match shape:
        case inspect.Metadata():
            yield from _lines(path, shape.type, outer)
        case inspect.UnionType():
            yield from (line for each in shape.types for line in _lines(path, each, outer))
        case inspect.LiteralType():
            yield f"{path}: one of {' '.join(sorted(map(str, shape.values)))}"
        case inspect.StructType() | inspect.DataclassType() | inspect.TypedDictType():
            tag = getattr(shape, "tag", None)
            yield f"{path}: {tag or 'object'}"
            if shape.cls not in outer and not (outer and issubclass(shape.cls, Event)):
                for field in shape.fields:
                    name = f"{path}.{field.encode_name}{'!' * field.required}"
                    yield from _lines(name, field.type, (*outer, shape.cls))
        case inspect.NamedTupleType():
            yield from (
                line for n, each in enumerate(shape.fields) for line in _lines(f"{path}[{n}]", each.type, outer)
            )
        case inspect.TupleType():
            yield from (line for n, each in enumerate(shape.item_types) for line in _lines(f"{path}[{n}]", each, outer))
        case inspect.DictType():
            yield from _lines(f"{path}{{}}", shape.value_type, outer)
        case inspect.CollectionType():
            yield from _lines(f"{path}[]", shape.item_type, outer)
        case _:
            yield f"{path}: {type(shape).__name__.removesuffix('Type').lower()}"


def incompatible(before, now):
    """What was stored and would be lost or refused, and what is now required (`!`) and was never stored."""

    def values(lines):
        for path, _, kind in (line.replace("!", "").partition(": ") for line in lines):
            yield from ((path, each) for each in kind.removeprefix("one of ").split())

    old, new = set(values(before)), set(values(now))
    old_paths, old_required = {path for path, _ in old}, {line.partition(": ")[0] for line in before}
    required = {path for path in (line.partition(": ")[0] for line in now) if path.endswith("!")}
    was_required = {path.replace("!", "") for path in old_required if path.endswith("!")}
    added = {path.replace("!", "") for path in required} - was_required
    return sorted(
        [f"{path} can no longer be {kind}" for path, kind in old - new]
        + [f"{path} is now required" for path in added if path.rpartition(".")[0] in old_paths]
    )


def recorded():
    return set(SNAPSHOT.read_text().splitlines()) if SNAPSHOT.exists() else set()


if __name__ == "__main__":
    if faults := incompatible(recorded(), current()):
        sys.exit("\n".join([*faults, "Raise FORMAT in bot/ports/store.py, and add a step to bot/upgrades."]))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(current())))
