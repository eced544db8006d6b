"""Prints one Markdown table. Each figure stands beside a baseline from the same run."""

import asyncio
import gc

import click

from benchmarks import commands, delivery, growth, replies, upgrade, walkthroughs
from benchmarks.bench import QUICK, Sizes

PARTS = {
    "latency": replies.with_many_open,
    "rate": replies.beside_bolt,
    "growth": growth.with_many_finished,
    "delivery": delivery.card_to_draft,
    "start": delivery.yes_to_worker,
    "disk": growth.disk_use,
    "verify": walkthroughs.before_and_after,
    "upgrade": upgrade.from_format_1,
    "commands": commands.command_line,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--store", "stores", multiple=True, type=click.Choice(["sqlite", "redis"]), help="Default: both.")
@click.option("--quick", is_flag=True, help="Small sizes, to see that it runs; the figures mean little.")
def main(parts: tuple[str, ...], stores: tuple[str, ...], quick: bool) -> None:
    """Measure the PARTS named, or all of them."""
    print("| What | Store | Figure | Beside |\n|---|---|---|---|")
    for part in parts or PARTS:
        for store in stores or ("sqlite", "redis"):
            gc.disable()  # a collection in the fakes would be charged to the bot
            asyncio.run(PARTS[part](store, QUICK if quick else Sizes()))
            gc.collect()


main()
