"""The bot's chats and their people."""

from collections.abc import AsyncIterator
from typing import Self

from adapters.feishu.api import Api
from adapters.feishu.messages import Account
from adapters.feishu.settings import FEISHU
from bot.support.directory import Channel, Colleague, one_word


async def members(api: Api, chat: str) -> AsyncIterator[Account]:
    """Bots are not among them."""
    async for each in api.items(f"im/v1/chats/{chat}/members", member_id_type="open_id"):
        yield Account(each["member_id"], each["tenant_key"], each["name"])


class Directory:
    """Use it with `async with`. Wrong credentials raise Refused, and an unreachable Feishu ConnectionError."""

    def __init__(self, app_id: str, app_secret: str, domain: str = FEISHU) -> None:
        self._api = Api(domain, app_id, app_secret)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._api.close()

    async def workspace(self) -> str:
        return str((await self._api.tenant())["name"])

    async def channels(self) -> list[Channel]:
        """The chats that the bot was added to."""
        chats = {id: await self._api.chat(id) for id in await self._chat_ids()}
        found = [Channel(id, chat["name"], chat.get("chat_type") == "private", True) for id, chat in chats.items()]
        return sorted(found, key=lambda channel: channel.name)

    async def people(self) -> list[Colleague]:
        """Those of the organisation who share a chat with the bot."""
        tenant = (await self._api.tenant())["tenant_key"]
        found = {
            Colleague(account.id, one_word(account.name) or account.id, account.name)
            for chat in await self._chat_ids()
            async for account in members(self._api, chat)
            if account.tenant == tenant
        }
        return sorted(found, key=lambda colleague: (colleague.name.casefold(), colleague.id))

    async def _chat_ids(self) -> list[str]:
        listed = self._api.items("im/v1/chats")
        return [chat["chat_id"] async for chat in listed if chat.get("chat_status", "normal") == "normal"]
