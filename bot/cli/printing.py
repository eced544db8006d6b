"""A card's messages in a terminal."""

import re
import time
from contextlib import suppress

from bot.app import plugins, queries
from bot.cli.common import say
from bot.engine.digest import gather
from bot.model.cards import Message, message
from bot.model.requirement import Line, Requirement
from bot.model.settings import Settings
from bot.ports.store import Store
from bot.rules import digest, global_commands, scheduler
from bot.rules.requirement.thread import status
from bot.support.pictures import as_files
from bot.support.rendering import render
from bot.support.secrets import mask

_MARKS = re.compile(
    r"(?P<code>^(?P<fence>`{3,}).*\n(?s:.*?)^(?P=fence)$|`[^`\n]+`)"
    r"|\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|\*\*(?P<bold>\S.*?)\*\*"
    r"|<(?P<link>https?://[^\s>]+)>",
    re.MULTILINE,
)


def plain(settings: Settings, words: Message) -> str:
    return unmarked(render(settings, words))


def unmarked(markdown: str) -> str:
    """Markdown reads well enough as it is, without its escapes and bold marks. Code stays as it was written."""
    return _MARKS.sub(lambda it: it["code"] or it["escaped"] or it["link"] or unmarked(it["bold"]), markdown)


async def print_line(settings: Settings, store: Store, id: str, line: Line) -> None:
    say(line.author.name if line.author else "reqbot", fg="green" if line.author else "cyan", bold=True)
    say(plain(settings, line.message) if line.message else mask(line.text))
    for picture, path in await as_files(settings, store, id, line.pictures):
        say(f"{mask(picture.caption)}: {path}")
    say()


async def status_of(settings: Settings, store: Store, r: Requirement) -> str:
    """A running worker's progress is in its order's file, which is newer than the store."""
    if (order := r.work.order) and order.file and r.work.step and r.work.step.turn:
        from bot.engine.host import Bot  # slow to import

        if orders := plugins.build(plugins.manifests()["order_files"], Bot(settings, store)).orders:
            with suppress(OSError, LookupError):
                order.report = (await orders.read(order)).report
    return plain(settings, status.report(r, time.time()))


async def answer(settings: Settings, store: Store, command: str, id: str = "") -> str:
    """The answer to a read-only command. It is not kept in the thread."""
    if command == "status":
        return await status_of(settings, store, await queries.requirement(store, id))
    if command == "digest":
        return plain(settings, digest.words(await gather(store, settings, settings.day_of(time.time()), time.time())))
    if command == "queue":
        return plain(settings, message("queue.list", **scheduler.view(await queries.schedule(store))))
    return plain(settings, global_commands.help_message(staff=True))
