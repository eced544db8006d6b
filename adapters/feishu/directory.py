"""For setting up: what the app needs, and the bot's chats and their people by name."""

from collections.abc import Sequence
from typing import Self

from adapters.feishu.api import Api
from adapters.feishu.messages import Account
from adapters.feishu.scopes import SCOPES
from adapters.feishu.settings import FEISHU
from bot.support.directory import Channel, Colleague, channels_named, one_word, people_named

__all__ = ["Channel", "Colleague", "Directory", "channels_named", "create_app_link", "people_named", "scopes"]


def scopes() -> list[str]:
    return list(SCOPES)


def create_app_link(domain: str = FEISHU) -> str:
    return f"{domain}/app"


def scopes_link(app_id: str, domain: str = FEISHU, wanted: Sequence[str] = SCOPES) -> str:
    """Opens the form that asks for these scopes, filled in."""
    return f"{domain}/app/{app_id}/auth?q={','.join(wanted)}&token_type=tenant"


async def members(api: Api, chat: str) -> list[Account]:
    """Bots are not among them."""
    listed = api.items(f"im/v1/chats/{chat}/members", member_id_type="open_id")
    return [Account(each["member_id"], each["tenant_key"], each["name"]) async for each in listed]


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
            for account in await members(self._api, chat)
            if account.tenant == tenant
        }
        return sorted(found, key=lambda colleague: (colleague.name.casefold(), colleague.id))

    async def _chat_ids(self) -> list[str]:
        listed = self._api.items("im/v1/chats")
        return [chat["chat_id"] async for chat in listed if chat.get("chat_status", "normal") == "normal"]
