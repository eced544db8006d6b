"""The Orders port: finds or makes an order's file, and keeps it and the state file up to date."""

import asyncio
import hashlib
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from adapters.order_files import disk
from adapters.order_files.updates import Wording, fill_brief, update_order, update_state
from bot.model.agents import Question
from bot.model.order import Order, OrderFile
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Host
from bot.support import layout
from bot.support.files import locked
from bot.support.secrets import mask
from bot.text.orders import editing, frontmatter, state
from bot.text.orders.document import Document, OrderFormatError
from bot.text.orders.folder import ARCHIVE, number_of, order_id, order_paths
from bot.text.orders.reading import open_questions, read_order, reported_status

_RESTORED_CHARACTERS = 100_000
"""How much of a report is copied into a file that is written anew. One that outgrew the old file must leave room."""
_NO_HASH = str.maketrans("0123456789abcdef", "ghjklmnpqrstvwxz")
"""Turns hex into other letters, so that nobody takes the tag in a file's name for a commit."""


class OrderFiles(Adapter):
    def __init__(self, host: Host) -> None:
        super().__init__(orders=self)
        self._host = host

    async def sync(self, order: Order, brief: str) -> OrderFile:
        settings = self._host.settings
        folder = layout.orders(settings, order.repo)
        try:
            return await asyncio.to_thread(_sync, folder, order, brief, Wording(settings), self._host.now())
        except OrderFormatError as error:
            raise Refused(f"the work order of {order.requirement} cannot be filed in {folder}: {error}") from None

    async def read(self, order: Order) -> OrderFile:
        return await asyncio.to_thread(_read, layout.orders(self._host.settings, order.repo), order)


def _sync(folder: Path, order: Order, brief: str, words: Wording, now: float) -> OrderFile:
    # The bot's other threads and processes share the numbering and the state file.
    with locked(folder):
        order = _find_file(folder, order) or _with_next_number(folder, order)
        document = disk.revise(_path(folder, order), partial(_revised_order, order, brief, words, now))
        disk.revise(folder / state.FILE_NAME, partial(_revised_state, order, words, now))
    return _as_order_file(order, document)


def _read(folder: Path, order: Order) -> OrderFile:
    found = _find_file(folder, order)
    document = disk.load(_path(folder, found)) if found else None
    order = found or order
    if document and (_is_order(document) or read_order(document, order.file).report):
        return _as_order_file(order, document)
    return OrderFile(order.id, order.file, order.report)


def _as_order_file(order: Order, document: Document) -> OrderFile:
    report = mask(read_order(document, order.file).report)
    questions = [Question(mask(text)) for text in open_questions(document)]
    return OrderFile(order.id, order.file, report, reported_status(document), questions)


def _slug(order: Order) -> str:
    """The key is in the name, where a worker that rewrites the file cannot lose it."""
    words = re.findall("[a-z0-9]+", f"{order.requirement} {order.step}".lower())
    return "-".join([*words, hashlib.sha256(order.key.encode()).hexdigest()[:8].translate(_NO_HASH)])


def _find_file(folder: Path, order: Order) -> Order | None:
    if order.file:
        return order
    ending = f"-{_slug(order)}.md"
    name = next((path.name for path in order_paths(folder) if path.name.endswith(ending)), None)
    return replace(order, id=name.removesuffix(ending), file=name) if name else None


def _with_next_number(folder: Path, order: Order) -> Order:
    tower = disk.load(folder / state.FILE_NAME)
    highest = max([state.highest_used(tower) if tower else 0, *map(number_of, order_paths(folder))])
    id = order_id(highest + 1)
    return replace(order, id=id, file=f"{id}-{_slug(order)}.md")


def _path(folder: Path, order: Order) -> Path:
    current, archived = folder / order.file, folder / ARCHIVE / order.file
    is_archived = archived.is_file() and archived.resolve() == folder.resolve() / ARCHIVE / order.file
    return archived if is_archived and not os.path.lexists(current) else current


def _is_order(document: Document) -> bool:
    """False once a worker has written its report over the whole file."""
    return frontmatter.text(document, "schema_kind") == "workorder"


def _revised_order(order: Order, brief: str, words: Wording, now: float, found: Document | None) -> disk.Revision:
    if found and _is_order(found):
        with suppress(OrderFormatError):  # A file that has no room for the bot's lines is written anew.
            revision = _revision(found, update_order(fill_brief(found, brief, words), order, words, now), words, now)
            revision.document.encode()
            return revision
    report = (found and read_order(found, order.file).report) or order.report
    waiting = words.part("brief_to_come")
    fresh = words.new_file("order", order=order, brief=brief, waiting=waiting, report=report[:_RESTORED_CHARACTERS])
    return _revision(None, update_order(fresh, order, words, now), words, now)


def _revised_state(order: Order, words: Wording, now: float, found: Document | None) -> disk.Revision:
    return _revision(found, update_state(found or words.new_file("state"), order, words), words, now)


def _revision(base: Document | None, edited: Document, words: Wording, now: float) -> disk.Revision:
    return disk.Revision(
        edited if edited == base else editing.touch(edited, words.local_time(now)), is_fresh=base is None
    )
