"""Hears Acme Chat, and offers it to the bot as a service."""

import asyncio

from bot.model.problem import Problem
from bot.ports.plugin import Adapter, Host, Probe
from reqbot_acme.chat import SERVICE, Chat, events_of

_CURSOR = "acme:cursor"


class Acme(Adapter):
    def __init__(self, host: Host) -> None:
        self._host, self._chat = host, Chat(host)
        super().__init__(cards={SERVICE: self._chat})

    async def poll(self) -> None:
        """If it raises, the bot starts it again. At the very first start it passes over the history."""
        store = self._host.store
        if await store.recall(_CURSOR) is None:
            await store.remember(_CURSOR, (await self._chat.call("GET", "me"))["last_message"].encode())
        while True:
            after = (await store.recall(_CURSOR) or b"").decode()
            for message in await self._chat.call("GET", "messages", params={"after": after}):
                for event in events_of(message):
                    if event.card.recipient or self._host.settings.repos_for(event.card):
                        await self._host.submit(event)
                # Only now: after a crash the message comes again, and the bot knows it by its id.
                await store.remember(_CURSOR, message["id"].encode())
            await asyncio.sleep(self._host.settings.sections["acme"].poll)

    def probes(self) -> list[Probe]:
        return [Probe(SERVICE, self._probe)]

    async def close(self) -> None:
        await self._chat.http.close()

    async def _probe(self) -> list[Problem]:
        await self._chat.call("GET", "me")
        return []
