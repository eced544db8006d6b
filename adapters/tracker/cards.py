"""The Cards port for one tracker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from adapters.tracker.commands import Commands, TrackerError
from adapters.tracker.comments import CommentSync
from adapters.tracker.description import DescriptionSync
from adapters.tracker.state import CARD_STATE, CardState
from adapters.tracker.sync import CardSync
from bot.model.card_events import CardEvent
from bot.model.cards import Attachment, CardRef
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone
from bot.ports.plugin import Host


class TrackerCards:
    def __init__(self, host: Host, name: str) -> None:
        self._host, self.commands = host, Commands(host, name)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def sync(self, card: CardRef) -> AsyncIterator[CardSync]:
        """One at a time for a card, or a slow read could be taken for a change back to an older text."""
        if not card.id:
            raise Gone("a tracker has no direct messages, and no posts outside a card")
        async with self._locks.setdefault(card.id, asyncio.Lock()):
            kind = CommentSync if self.commands.settings.comment else DescriptionSync
            state = await CARD_STATE.get(self._host.store, f"{self.commands.name}/{card.id}") or CardState()
            yield kind(self._host, self.commands, card, state)

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        if post.purpose == "status":
            # The asks behind it must not wait for a status. The poll tries again, and reports.
            with suppress(TrackerError):
                await self.edit(card, "", post)
            return Posted(id=f"{card.id}/status")
        async with self.sync(card) as sync:
            return await sync.post(post)

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> None:
        """Only the status can change. A tracker's posts cannot be edited."""
        if post.purpose == "status" and (status := self.commands.settings.statuses.get(post.hints.get("phase", ""))):
            async with self.sync(card) as sync:
                sync.state.wanted_status = status
                await sync.save()
                await sync.set_status()

    async def receipt(self, card: CardRef, id: str) -> None:
        """A tracker has no reactions."""

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        """`since` is not needed: the card's state knows what earlier reads have submitted."""
        async with self.sync(card) as sync:
            await sync.refresh()
            return sync.submitted

    async def link(self, card: CardRef) -> str:
        return (await self.commands.read(card.id)).url if self.commands.settings.fields.url else ""

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> None:
        return None

    async def download(self, attachment: Attachment, to: Path) -> None:
        raise Gone("a tracker's cards have no attachments")
