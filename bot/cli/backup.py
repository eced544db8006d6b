"""`reqbot export` and `reqbot import`."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from bot.app import config_file, export_file, hardening, machine
from bot.app.errors import Mistake
from bot.cli.common import config_path, opened_store, say, synchronous
from bot.ports.store import FORMAT, Store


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
            await _dump(store, writer := export_file.Writer(sys.stdout.buffer, FORMAT))
            writer.finish()
            return
        if file.exists() and not file.is_file():
            raise Mistake(f"{file} is no plain file; leave it out to write to standard output")
        with export_file.saving(file, FORMAT) as writer:
            await _dump(store, writer)
    say(f"Wrote {writer.entries:,} entries to {file}.", err=True)


@click.command("import")
@click.argument("file", type=click.File("rb"), default="-")
@synchronous
async def import_(file: BinaryIO) -> None:
    """Fill the configured store, which must be empty, from an export. It may come from the other kind of store."""
    hardening.refuse_agents()
    format, entries = export_file.read(file)
    if format < FORMAT:
        from bot.app.settings import load
        from bot.upgrades import Converter

        entries = Converter(format, load(config_path())).convert(entries)
    async with opened_store() as store:
        with machine.serving(config_file.store_of(config_path())[1]):
            await store.load(entries)
    say("Imported.", err=True)


async def _dump(store: Store, writer: export_file.Writer) -> None:
    async for entries in store.dump():
        writer.write(entries)
