"""Who an account is, and how far Feishu vouches for it."""

from contextlib import suppress

from adapters.feishu.api import Api
from adapters.feishu.directory import members
from adapters.feishu.errors import FeishuGone, FeishuRefused
from adapters.feishu.messages import Account
from adapters.feishu.settings import SERVICE
from bot.model.cards import Person, Standing
from bot.ports.plugin import Host
from bot.support.directory import as_seen_in, one_word
from bot.support.lookups import Lookups


class People:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._members: Lookups[Account | None] = Lookups(self._member)

    async def named(self, account: Account) -> Person:
        """As seen from no chat in particular: being mentioned in one makes nobody its member."""
        standing: Standing = "bot"
        if not account.is_bot:
            standing = "colleague" if account.tenant == (await self._api.tenant())["tenant_key"] else "outsider"
        return Person(SERVICE, account.id, one_word(account.name) or account.id, standing)

    async def acting(self, account: Account, chat: str) -> Person:
        if account.is_bot:
            return await self.named(account)
        listed = await self._members.get(f"{chat} {account.id}") or account
        tenant = account.tenant or listed.tenant or await self._only_tenant(chat)
        person = await self.named(Account(account.id, tenant, listed.name))
        return await as_seen_in(self._host.settings, person, chat, self._is_private)

    async def _is_private(self, chat: str) -> bool:
        return (await self._api.chat(chat)).get("chat_type") == "private"

    async def _only_tenant(self, chat: str) -> str:
        is_internal = (await self._api.chat(chat)).get("external") is False
        return str((await self._api.tenant())["tenant_key"]) if is_internal else ""

    async def _member(self, key: str) -> Account | None:
        """Names come from the chat, so that the app needs no access to the organisation's contacts."""
        chat, id = key.split(" ")
        with suppress(FeishuRefused, FeishuGone):
            async for member in members(self._api, chat):
                if member.id == id:
                    return member
        return None
