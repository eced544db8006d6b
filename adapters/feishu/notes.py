"""What is kept in the store, for whichever machine leads: how far each place was read, and where the bot has been."""

import asyncio

from adapters.feishu.api import Api
from adapters.feishu.settings import SERVICE
from bot.model.cards import CardRef
from bot.model.durations import HOUR
from bot.ports.plugin import Host
from bot.support.pacing import OVERLAP

_KEPT = 400 * 24 * HOUR
_MOST_RECENT = 30


class Notes:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._listing = asyncio.Lock()

    def now(self) -> float:
        """By Feishu's clock, as all times here are."""
        return self._api.feishu_time(self._host.now())

    async def chat(self, id: str) -> float:
        """What was written after this may have been missed. Asking about a new chat begins to listen there."""
        if not (since := await self._recall(f"read/{id}")):
            await self._remember(f"read/{id}", since := repr(self.now()))
        return float(since)

    async def thread(self, root: str) -> float:
        return float(await self._recall(f"read/{root}") or 0)

    async def was_read(self, id: str, since: float, began: float) -> None:
        await self._remember(f"read/{id}", repr(max(since, began - OVERLAP)))

    async def chat_of(self, id: str) -> str:
        """That of an ask, or the direct conversation with an account. Empty if it is not known."""
        return await self._recall(f"chat/{id}")

    async def note_ask(self, post: str, chat: str) -> None:
        """An app that hears only mentions cannot look up even its own post."""
        await self._remember(f"chat/{post}", chat)

    async def directs(self) -> list[str]:
        """The direct conversations that were used last. Feishu lists none."""
        return (await self._recall("directs")).split()

    async def note_direct(self, chat: str, account: str) -> None:
        if not await self.chat_of(account):
            await self.chat(chat)
            await self._remember(f"chat/{account}", chat)
        await self._put_first("directs", chat)

    async def threads(self) -> list[CardRef]:
        """Where the bot posted last. A chat's history does not show which of its threads have moved."""
        return [CardRef(SERVICE, *each.split("/")) for each in (await self._recall("threads")).split()]

    async def note_thread(self, card: CardRef) -> None:
        await self._put_first("threads", f"{card.place}/{card.id}")

    async def _put_first(self, name: str, entry: str) -> None:
        async with self._listing:
            entries = (await self._recall(name)).split()
            # Near the front is as good, and saves a write for most posts.
            if entry not in entries[: _MOST_RECENT // 3]:
                await self._remember(name, " ".join(list(dict.fromkeys([entry, *entries]))[:_MOST_RECENT]))

    async def _recall(self, key: str) -> str:
        return (await self._host.store.recall(f"{SERVICE}/{key}") or b"").decode()

    async def _remember(self, key: str, value: str) -> None:
        await self._host.store.remember(f"{SERVICE}/{key}", value.encode(), _KEPT)
