"""Commands that only read: `show`, `status`, `queue`, `digest`, `stats` and `help`."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import click
import msgspec

from bot.app import queries
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.app.stats import first_day, report
from bot.cli.common import config_path, id_argument, json_option, opened_store, print_json, say, synchronous
from bot.cli.listing import row
from bot.cli.printing import answer, plain, print_line, status_of
from bot.engine.digest import gather
from bot.model import tags
from bot.model.cards import message
from bot.model.durations import DAY, parse_duration
from bot.model.requirement import Line, Requirement
from bot.model.settings import Settings
from bot.rules.digest import public, words
from bot.rules.global_commands import help_message
from bot.rules.requirement.thread.status import overview
from bot.support.secrets import mask, mask_json


@click.command()
@id_argument()
@json_option
@synchronous
async def show(id: str, as_json: bool) -> None:
    """Show requirement ID with its thread and its journal."""
    settings = load(config_path())
    async with opened_store() as store:
        r = await queries.requirement(store, id)
        thread, journal = await queries.thread(store, r.id), await queries.journal(store, r.id)
        if as_json:
            print_json(_public(settings, r, thread) | {"journal": journal})
            return
        say(mask(f"{r.id} {r.title}  {r.url}").strip(), bold=True)
        say(await status_of(settings, store, r))
        say(plain(settings, message("amount.text", it=r.spending.total.public)) + "\n")
        for line in thread:
            await print_line(settings, store, r.id, line)
    for entry in journal:
        moment = datetime.fromtimestamp(entry.at, settings.zone)
        say(f"{moment:%m-%d %H:%M:%S} {entry.kind:<13} {' '.join(_pairs(entry.detail))}")


@click.command()
@id_argument(required=False)
@synchronous
async def status(id: str | None) -> None:
    """Say how requirement ID stands; without one, list all that waits for a person."""
    settings = load(config_path())
    async with opened_store() as store:
        if id:
            say(await answer(settings, store, "status", id))
            return
        waits = await queries.overviews(store, tags.WAITING)
    rows = [{"id": each.id, "title": each.title, "url": each.url, "stop": each.stop_kind} for each in waits]
    say(plain(settings, message("outside.waiting", waits=rows, more=0)))


@click.command()
@synchronous
async def queue() -> None:
    """Show what runs, what waits for a slot, and who was interrupted by whom."""
    async with opened_store() as store:
        say(await answer(load(config_path()), store, "queue"))


@click.command()
@json_option
@synchronous
async def digest(as_json: bool) -> None:
    """Show what was delivered and merged today, what waits or has stopped, and what was spent."""
    settings, now = load(config_path()), time.time()
    async with opened_store() as store:
        found = await gather(store, settings, settings.day_of(now), now)
    if as_json:
        print_json(public(found))
    else:
        say(plain(settings, words(found)))


@click.command("help")
def help_() -> None:
    """List the commands that work in a thread."""
    say(plain(load(config_path()), help_message(staff=True)))


@click.command()
@click.option("--since", default="30d", show_default=True, help="A date such as 2026-11-01, or an age such as 7d.")
@json_option
@synchronous
async def stats(since: str, as_json: bool) -> None:
    """Show how often people were needed, and what was spent, since a day."""
    settings = load(config_path())
    async with opened_store() as store:
        summary = await report(store, settings, time.time(), _day(settings, since))
    if as_json:
        print_json(summary)
    else:
        say(plain(settings, message("stats.report", **summary)))


def _public(settings: Settings, r: Requirement, thread: list[Line]) -> dict[str, object]:
    return row(overview(r)) | {
        "requester": r.requester,
        "summary": r.summary,
        "confirmations": r.approvals.confirmations,
        "plan": r.work.plan.text,
        "evidence": [each.public for each in r.delivery.evidence],
        "orders": [{key: getattr(order, key) for key in ("id", "file", "step", "status")} for order in r.work.orders],
        "branches": [
            {key: getattr(each, key) for key in ("repo", "branch", "target", "pushed")} for each in r.checkouts
        ],
        "thread": [
            {"at": line.at, "author": line.author, "text": plain(settings, line.message) if line.message else line.text}
            for line in thread
        ],
    }


def _day(settings: Settings, since: str) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return first_day(settings, time.time(), max(1, math.ceil(parse_duration(since) / DAY)))
    with suppress(ValueError):
        return date.fromisoformat(since[:10]).isoformat()
    raise Mistake(f"--since {since!r} is neither a date such as 2026-11-01 nor an age such as 7d")


def _pairs(detail: dict[str, Any]) -> Iterator[str]:
    for key, value in detail.items():
        if isinstance(value, dict) and "name" not in value:
            yield from _pairs(value)
        elif value and key != "at":
            value = value["name"] if isinstance(value, dict) else value
            masked = mask(value) if isinstance(value, str) else mask_json(msgspec.json.encode(value).decode())
            text = " ".join(masked.split())
            yield f"{key}={text[:300]}{'…' if text[300:] else ''}"
