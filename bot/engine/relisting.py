"""Keeps each person's lists right when `[people]` changes, since they are filed under that person's name there."""

from bot.engine.codec import decode
from bot.engine.host import Bot
from bot.model import addresses, tags
from bot.model.events import Tick
from bot.model.overview import Overview
from bot.support.notes import Note

_LISTED_NAMES = Note("people", dict[str, str])
"""The name under which each account's requirements are listed."""
_AT_ONCE = 100


async def follow_people(bot: Bot) -> None:
    people = bot.settings.people
    now = {f"{service}:{account}": name for name, accounts in people.items() for service, account in accounts.items()}
    before = await _LISTED_NAMES.get(bot.store) or {}
    if now == before:
        return
    identities = {before.get(account, account) for account, _ in now.items() ^ before.items()}
    lists = [tags.WAITING, *(tags.of_person(identity, tags.ALL) for identity in identities)]
    ids = sorted({decode(brief, Overview).id for tag in lists for brief in await bot.store.find(tag)})
    for start in range(0, len(ids), _AT_ONCE):
        # A Tick lists its record afresh.
        await bot.loop.submit([(addresses.requirement(id), Tick()) for id in ids[start : start + _AT_ONCE]])
    await _LISTED_NAMES.set(bot.store, now)
