"""Gathers the digest from the store. It reads a bounded number of rows, however many requirements there are."""

from bot.engine.attempt import Attempt
from bot.engine.codec import decode, read_record
from bot.model import addresses, tags
from bot.model.aggregates import LISTED_IDS, Tally
from bot.model.cards import CardRef
from bot.model.digest import Digest, DigestList, DigestRead, ReadDigest
from bot.model.events import Event
from bot.model.overview import Overview
from bot.model.requirement import Requirement
from bot.model.settings import Settings
from bot.ports.store import Store
from bot.rules import digest
from bot.rules.requirement.thread import status

_READ = 2 * LISTED_IDS
"""Twice what the digest shows, since the stopped ones are taken out of the waiting ones."""


async def read(attempt: Attempt, effect: ReadDigest) -> list[Event]:
    bot = attempt.bot
    found = await gather(bot.store, bot.settings, effect.day, bot.now(), effect.card)
    return [DigestRead(digest=found, card=effect.card)]


async def gather(store: Store, settings: Settings, day: str, now: float, asked_in: CardRef | None = None) -> Digest:
    def listed(count: int, overviews: list[Overview]) -> DigestList:
        return DigestList(count, [digest.row(each, settings, asked_in) for each in overviews[:LISTED_IDS]])

    async def by_id(ids: list[str]) -> list[Overview]:
        records = [await read_record(store, addresses.requirement(id), Requirement) for id in ids]
        return [status.overview(record) for record in records if record]

    async def first_of(tag: str) -> list[Overview]:
        return [decode(brief, Overview) for brief in await store.find(tag, limit=_READ)]

    today = (await read_record(store, addresses.tally(day), Tally) or Tally()).activity
    delivered = listed(today.delivered, await by_id(today.delivered_ids))
    merged = listed(today.merged, await by_id(today.merged_ids))
    waits, stops, queued = await store.count([tags.WAITING, tags.STOPPED, tags.QUEUED])
    stopped = await first_of(tags.STOPPED)
    stopped_ids = {each.id for each in stopped}
    waiting = [each for each in await first_of(tags.WAITING) if each.id not in stopped_ids]
    return Digest(
        day, now, delivered, merged, listed(waits - stops, waiting), listed(stops, stopped), today.spent, queued
    )
