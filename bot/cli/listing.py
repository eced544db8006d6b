"""`reqbot list`."""

import click

from bot.app import queries
from bot.cli.common import json_option, opened_store, print_json, say, synchronous
from bot.model.overview import Overview
from bot.support.secrets import mask

_SHOWN = 50


@click.command("list")
@json_option
@click.option("--all", "everything", is_flag=True, help=f"Not only the newest {_SHOWN}. JSON always has all.")
@click.option("--search", default="", metavar="TEXT", help="Only those whose id, title or requester holds this.")
@synchronous
async def list_(as_json: bool, everything: bool, search: str) -> None:
    """List the requirements, oldest first."""
    async with opened_store() as store:
        limit = None if as_json or everything else _SHOWN
        found = (await queries.overviews(store, search=search, limit=limit, newest=True))[::-1]
    if as_json:
        print_json([row(each) for each in found])
        return
    for each in found:
        waits = f"waits: {each.stop_kind}" if each.stop_kind else each.hold
        say(mask(f"{each.id:<6} {each.phase:<14} {waits:<22} {each.title}  {' '.join(each.merge_requests)}").rstrip())
    if not found:
        say("Nothing matches." if search else 'No requirements. Open one with: reqbot new "…"', err=True)


def row(overview: Overview) -> dict[str, object]:
    keys = ("id", "title", "phase", "stop_kind", "stops", "recoveries", "merge_requests", "hold", "machine", "url")
    return {key: getattr(overview, key) for key in (*keys, "cost_usd", "tokens", "parent", "after")}
