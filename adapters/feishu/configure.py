"""Feishu's part of `reqbot configure`."""

from contextlib import aclosing

from adapters.feishu.api import Api
from adapters.feishu.scopes import CLICKED, REACTED, RECALLED, RECEIVED, SCOPES, UNREACTED
from adapters.feishu.settings import FEISHU, LARK, SERVICE
from bot.ports.plugin import Host
from bot.support.directory import Channel, Colleague, one_word
from bot.support.guide import Guide, Listing

_SUBSCRIBE = (
    "Once `reqbot serve` runs, choose the long connection under Events and callbacks in Feishu's console, subscribe to "
    f"{RECEIVED}, {RECALLED}, {REACTED}, {UNREACTED} and {CLICKED}, and publish again."
)


def _steps(host: Host) -> list[str]:
    return [
        f"Create a custom app at {host.settings.sections[SERVICE].domain}/app and add the Bot feature.",
        f"Add these scopes: {', '.join(SCOPES)}",
        "Publish a version, and add the bot to each chat. Only those chats and their people can be picked.",
        "Its credentials page shows FEISHU_APP_ID and FEISHU_APP_SECRET.",
    ]


async def _listing(host: Host) -> Listing:
    """The chats that the bot was added to, and the colleagues in them."""
    async with aclosing(Api(host)) as api:
        tenant = await api.tenant()
        listed = api.items("im/v1/chats")
        ids = [each["chat_id"] async for each in listed if each.get("chat_status", "normal") == "normal"]
        chats = {id: await api.chat(id) for id in ids}
        people = {
            Colleague(account.id, one_word(account.name) or account.id, account.name)
            for id in ids
            async for account in api.members(id)
            if account.tenant == tenant["tenant_key"]
        }
    channels = [Channel(id, chat["name"], chat.get("chat_type") == "private", True) for id, chat in chats.items()]
    return Listing(tenant["name"], sorted(channels), sorted(people), [_SUBSCRIBE])


GUIDE = Guide("Feishu", _steps, _listing, {"domain": (f"Its address ({LARK} for Lark)", FEISHU)})
