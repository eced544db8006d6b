"""`reqbot export` and `reqbot import`."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import click

from bot.app import config_file, hardening, machine
from bot.app.errors import Mistake
from bot.cli.common import config_path, opened_store, say, synchronous
from bot.ports.store import Store


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The same as FILE.")
@synchronous
async def export(file: Path | None, output: Path | None) -> None:
    """Write the whole store to FILE, or to standard output, one JSON object a line. `serve` may keep running."""
    hardening.refuse_agents()
    if file and output:
        raise Mistake("two files are named; give either FILE or --output")
    file = file or output
    async with opened_store() as store:
        if not file or file.name == "-":
            await _dump(store, sys.stdout.buffer)
            return
        if file.exists() and not file.is_file():
            raise Mistake(f"{file} is no plain file; leave it out to write to standard output")
        part = file.with_name(f".{file.name}.part")
        try:
            with open(part, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
                count = await _dump(store, out)
                out.flush()
                os.fsync(out.fileno())
            part.replace(file)
        except OSError as error:
            raise Mistake(f"{file} cannot be written: {error.strerror}") from None
        finally:
            part.unlink(missing_ok=True)
    say(f"Wrote {count:,} lines to {file}.", err=True)


@click.command("import")
@click.argument("file", type=click.File("rb"), default="-")
@synchronous
async def import_(file: BinaryIO) -> None:
    """Fill the configured store, which must be empty, from an export. It may come from the other kind of store."""
    hardening.refuse_agents()
    async with opened_store() as store:
        with machine.serving(config_file.store_of(config_path())[1]):
            await store.load(_items(file))
    say("Imported.", err=True)


async def _dump(store: Store, out: BinaryIO) -> int:
    count = 0
    async for item in store.dump():
        out.write(json.dumps(item).encode() + b"\n")
        count += 1
    return count


def _items(file: BinaryIO) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(file, 1):
        try:
            if line.strip():
                yield dict(json.loads(line))
        except (ValueError, TypeError):
            raise Mistake(f"line {number} is not a JSON object; give a file that `reqbot export` wrote") from None
