"""For setting up: the app's manifest, and a workspace's channels and people by name."""

import asyncio
import json
from importlib.resources import files
from typing import Any, Self
from urllib.parse import urlencode

from ruamel.yaml import YAML

from adapters.slack.api import Api, Json
from adapters.slack.people import person_of
from adapters.slack.settings import API_URL
from bot.support.directory import Channel, Colleague

_LIST_SHARE = 20


def manifest() -> Json:
    return dict(YAML(typ="safe").load(files("adapters.slack").joinpath("manifest.yaml").read_text("utf-8")))


def scopes() -> list[str]:
    return list(manifest()["oauth_config"]["scopes"]["bot"])


def create_app_link() -> str:
    """Opens Slack's form for a new app, filled in."""
    query = urlencode({"new_app": 1, "manifest_json": json.dumps(manifest(), separators=(",", ":"))})
    return f"https://api.slack.com/apps?{query}"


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
