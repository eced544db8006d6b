"""For setting up: a workspace's channels and people by name."""

import asyncio
from typing import Any, Self

from adapters.slack.api import Api, Json
from adapters.slack.people import person_of
from adapters.slack.settings import API_URL
from bot.support.directory import Channel, Colleague

_LIST_SHARE = 20


class Directory:
    """Use it with `async with`. A wrong token raises Refused, and an unreachable Slack ConnectionError."""

    def __init__(self, bot_token: str, api_url: str = API_URL) -> None:
        self._api = Api(api_url, bot_token)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._api.close()

    async def workspace(self) -> str:
        return (await self._api.me()).workspace

    async def channels(self) -> list[Channel]:
        """Public channels, and the private ones that the bot was invited to."""
        rooms = await self._list("conversations.list", "channels", types="public_channel,private_channel")
        found = [
            Channel(room["id"], room["name"], room["is_private"], room["is_member"])
            for room in rooms
            if not room.get("is_archived")
        ]
        return sorted(found, key=lambda channel: channel.name)

    async def people(self) -> list[Colleague]:
        """Full members of the workspace."""
        me, users = await asyncio.gather(self._api.me(), self._list("users.list", "members"))
        found = [
            Colleague(person.account, person.name, user["profile"].get("real_name", ""))
            for user in users
            if (person := person_of(user, me.team)).standing == "colleague"
        ]
        return sorted(found, key=lambda colleague: colleague.name.casefold())

    async def _list(self, method: str, key: str, **arguments: Any) -> list[Json]:
        return await self._api.every(method, key, _LIST_SHARE, **arguments)
