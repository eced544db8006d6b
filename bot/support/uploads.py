"""Uploads the pictures of a post or a draft, without keeping its words waiting."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import structlog

from bot.model.durations import DAY
from bot.model.pictures import Picture
from bot.ports.cards import Uploaded
from bot.ports.errors import Gone, RateLimited, Refused, words_of
from bot.ports.store import Store
from bot.support.backoff import Backoff
from bot.support.notes import Note

UPLOAD_SECONDS = 15
"""This leaves time to post the words within 20 s."""
_HANDLE = Note("pictures/handle", str, expires=90 * DAY)
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Uploads:
    done: list[Uploaded]
    """In the order given. Those that failed, took too long or were pruned are left out."""
    refusal: str = ""
    """Why the service does not let the bot upload, if it said so."""


async def upload_all(
    store: Store,
    place: str,
    pictures: Sequence[Picture],
    upload: Callable[[Picture, bytes], Awaitable[str]],
    seconds: float = UPLOAD_SECONDS,
) -> Uploads:
    """Never raises. `place` names where the handles are valid; there, a later attempt or an edit uses them again."""
    handles: dict[str, str] = {}
    refusals: list[str] = []

    async def upload_one(picture: Picture) -> None:
        key, backoff = f"{place}/{picture.id}", Backoff(0.3, 3)
        while True:
            try:
                if known := await _HANDLE.get(store, key):
                    handles[picture.id] = known
                elif data := await store.get_blob(picture.id):
                    handles[picture.id] = await upload(picture, data)
                    await _HANDLE.set(store, handles[picture.id], key)
                return
            except Gone:
                return
            except Refused as error:
                refusals.append(words_of(error))
                return
            except Exception as error:
                log.warning("a picture was not uploaded", place=place, error=words_of(error))
                await asyncio.sleep(error.seconds if isinstance(error, RateLimited) else backoff.next())

    distinct = {picture.id: picture for picture in pictures}
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.gather(*map(upload_one, distinct.values()))
    done = [Uploaded(handles[each.id], each.caption) for each in pictures if each.id in handles]
    return Uploads(done, refusals[0] if refusals else "")
