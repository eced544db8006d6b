"""Reading a card or a draft, for a poll or for a webhook's hint: one read of a card at a time, and few new cards."""

import asyncio
from weakref import WeakValueDictionary

from adapters.gitlab import issues
from adapters.gitlab.api import Api, Json
from adapters.gitlab.cards import gone_if_deleted
from adapters.gitlab.following import Follower, Following
from adapters.gitlab.issues import Issue
from adapters.gitlab.reading import Reader
from bot.model.card_events import CardChanged
from bot.model.overview import OpenDraftView
from bot.ports.errors import Gone
from bot.ports.plugin import Host
from bot.support.pacing import NEW_CARDS_A_POLL

LONGEST_TURN = 5
"""Seconds until the next few may be taken, however long `poll` is."""


class Visits:
    def __init__(self, host: Host, api: Api, reader: Reader, follower: Follower) -> None:
        self._host, self._api, self._reader, self._follower = host, api, reader, follower
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._openings: list[float] = []

    async def card(self, issue: Issue, body: Json | None) -> bool:
        """False if it is new and has to wait for its turn."""
        if body and issues.is_marked(body) and not await self._host.requirement_of(issue.card):
            async with self._lock("new cards"):
                now, turn = self._host.now(), min(self._api.settings.poll / 2, LONGEST_TURN)
                self._openings = [at for at in self._openings if now - at < turn]
                if len(self._openings) >= NEW_CARDS_A_POLL:
                    return False
                if await self._catch_up(issue, body):
                    self._openings.append(now)
        else:
            await self._catch_up(issue, body)
        return True

    async def draft(self, view: OpenDraftView, known: Following) -> None:
        await self._follower.catch_up(view, known)

    async def _catch_up(self, issue: Issue, body: Json | None) -> bool:
        try:
            async with self._lock(issue.card.id), gone_if_deleted(self._api, issue):
                return await self._reader.catch_up(issue, body)
        except Gone:
            overview = await self._host.requirement_of(issue.card)
            if overview and not overview.closed and not await self._api.get_if_there(issue.path):
                await self._host.submit(CardChanged(card=issue.card, closed=True, confidential=overview.confidential))
            return False

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())
