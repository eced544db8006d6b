"""Slack's part of `reqbot configure`: the app that a team makes, and its workspace's channels and people."""

import json
from contextlib import aclosing
from importlib.resources import files
from urllib.parse import urlencode

from ruamel.yaml import YAML

from adapters.slack.api import Api
from adapters.slack.events import person_of
from bot.ports.plugin import Host
from bot.support.directory import Channel, Colleague
from bot.support.guide import Guide, Listing
from bot.support.http import Json

_LISTS_A_MINUTE = 20


def manifest() -> Json:
    return dict(YAML(typ="safe").load(files("adapters.slack").joinpath("manifest.yaml").read_text("utf-8")))


def scopes() -> list[str]:
    return list(manifest()["oauth_config"]["scopes"]["bot"])


def create_app_link() -> str:
    """Opens Slack's form for a new app, filled in."""
    query = urlencode({"new_app": 1, "manifest_json": json.dumps(manifest(), separators=(",", ":"))})
    return f"https://api.slack.com/apps?{query}"


def _steps(host: Host) -> list[str]:
    return [
        f"Create the app from its manifest with this link:\n{create_app_link()}",
        "Under Basic Information, App-Level Tokens, make one with the scope connections:write: SLACK_APP_TOKEN.",
        "Under Install App, install it. The Bot User OAuth Token is SLACK_BOT_TOKEN.",
        "Type /invite @reqbot in each channel that it is to use. A private one can be picked only after that.",
    ]


async def _listing(host: Host) -> Listing:
    """Public channels, the private ones that the bot was invited to, and the workspace's full members."""
    async with aclosing(Api(host)) as api:
        me, kinds = await api.me(), "public_channel,private_channel"
        rooms = await api.all_pages("conversations.list", "channels", _LISTS_A_MINUTE, types=kinds)
        users = await api.all_pages("users.list", "members", _LISTS_A_MINUTE)
    channels = [
        Channel(room["id"], room["name"], room["is_private"], room["is_member"])
        for room in rooms
        if not room.get("is_archived")
    ]
    people = [
        Colleague(person.account, person.name, user["profile"].get("real_name", ""))
        for user in users
        if (person := person_of(user, me.team)).standing == "colleague"
    ]
    return Listing(me.workspace, sorted(channels), sorted(people))


GUIDE = Guide("Slack", _steps, _listing)
