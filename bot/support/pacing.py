"""How adapters wait between looks at a service, and which old cards they leave alone."""

import asyncio
from contextlib import suppress

from bot.model.durations import DAY, HOUR, MINUTE
from bot.ports.store import Store

NEW_CARDS_A_POLL = 3
OVERLAP = 30
"""Seconds of a chat that are read twice, since a message may show in its history a little after its time."""


async def woken(event: asyncio.Event, seconds: float) -> None:
    """Waits for the event, at most that long. Not `wait_for`, which can swallow a cancellation on Python 3.11."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def between_reads(quiet: float, shortest: float = MINUTE, longest: float = HOUR) -> float:
    """The longer a card has been quiet, the more seldom it is read."""
    return max(shortest, min(quiet / 10, longest))


async def backlog_before(store: Store, key: str, now: float) -> float:
    """The time a day before a place was first watched, which is stored under `key`. A card older than that is taken
    only when someone mentions the bot on it."""
    if not (stored := await store.recall(key)):
        await store.remember(key, stored := str(now).encode())
    return float(stored) - DAY
