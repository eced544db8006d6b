"""Finds the cards that a conversation should know of, at a cost that does not grow with what is stored."""

from functools import lru_cache

from bot.engine.codec import decode
from bot.engine.host import Bot
from bot.model import tags
from bot.model.cards import CardRef
from bot.model.durations import DAY
from bot.model.overview import Overview
from bot.text.search import query_terms

_NEWEST_OPEN = 300
_LATEST_SETTLED = 50
_SETTLED_WITHIN = 30 * DAY

_terms_of_title = lru_cache(maxsize=2048)(query_terms)


async def most_alike(bot: Bot, card: CardRef, text: str, limit: int = 20) -> list[Overview]:
    """The open and lately settled cards in the same channel or project, other than this one and confidential ones."""
    from rapidfuzz import fuzz, process

    store, since = bot.store, bot.now() - _SETTLED_WITHIN
    running = await store.find(tags.running_in(card.service, card.place), limit=_NEWEST_OPEN, descending=True)
    settled = await store.find(tags.settled_in(card.service, card.place), limit=_LATEST_SETTLED, descending=True)
    found = [decode(brief, Overview) for brief in running]
    found += [each for brief in settled if (each := decode(brief, Overview)).active_at > since]
    found = [each for each in found if each.card.id != card.id]
    titles = [_terms_of_title(each.title) for each in found]
    ranked = process.extract(query_terms(text), titles, scorer=fuzz.token_set_ratio, limit=limit)
    return [found[index] for _, _, index in ranked]
