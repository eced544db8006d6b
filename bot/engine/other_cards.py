"""Finds the cards that a conversation should know of, at a cost that does not grow with what is stored."""

from functools import lru_cache
from heapq import nlargest

from bot.engine.codec import decode
from bot.engine.host import Bot
from bot.model import tags
from bot.model.cards import CardRef
from bot.model.durations import DAY
from bot.model.overview import Overview
from bot.text.search import features

_NEWEST_OPEN = 300
_LATEST_SETTLED = 50
_SETTLED_WITHIN = 30 * DAY


async def most_alike(bot: Bot, card: CardRef, text: str, limit: int = 20) -> list[Overview]:
    """The open and lately settled cards in the same channel or project, other than this one and confidential ones."""
    store, since = bot.store, bot.now() - _SETTLED_WITHIN
    running = await store.find(tags.running_in(card.service, card.place), limit=_NEWEST_OPEN, descending=True)
    settled = await store.find(tags.settled_in(card.service, card.place), limit=_LATEST_SETTLED, descending=True)
    found = [*map(_read, running), *(each for each in map(_read, settled) if each[0].active_at > since)]
    found = [each for each in found if each[0].card.id != card.id and not each[0].same_as]
    wanted = set(features(text))

    def likeness(title: tuple[str, ...]) -> float:
        return len(wanted.intersection(title)) / (len(wanted) + len(title) or 1)

    return [other for other, _ in nlargest(limit, found, key=lambda each: likeness(each[1]))]


@lru_cache(maxsize=1024)
def _read(brief: bytes) -> tuple[Overview, tuple[str, ...]]:
    """Every reply needs these, and few of them change between two replies."""
    card = decode(brief, Overview)
    return card, features(card.title)
