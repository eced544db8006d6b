"""Feishu's part of `reqbot configure`."""

from adapters.feishu.settings import FEISHU, LARK, SERVICE
from bot.ports.plugin import Host
from bot.support.guide import Guide, Listing

_SUBSCRIBE = (
    "Once `reqbot serve` runs, choose the long connection under Events and callbacks in Feishu's console, subscribe to "
    "im.message.receive_v1, im.message.recalled_v1, im.message.reaction.created_v1, im.message.reaction.deleted_v1 "
    "and card.action.trigger, and publish again."
)


def _steps(host: Host) -> list[str]:
    from adapters.feishu.directory import create_app_link, scopes  # the SDK is an extra

    return [
        f"Create a custom app at {create_app_link(host.settings.sections[SERVICE].domain)} and add the Bot feature.",
        f"Add these scopes: {', '.join(scopes())}",
        "Publish a version, and add the bot to each chat. Only those chats and their people can be picked.",
        "Its credentials page shows FEISHU_APP_ID and FEISHU_APP_SECRET.",
    ]


async def _listing(host: Host) -> Listing:
    from adapters.feishu.directory import Directory

    domain = host.settings.sections[SERVICE].domain
    async with Directory(host.secret("FEISHU_APP_ID"), host.secret("FEISHU_APP_SECRET"), domain) as feishu:
        return Listing(await feishu.workspace(), await feishu.channels(), await feishu.people(), [_SUBSCRIBE])


GUIDE = Guide("Feishu", _steps, _listing, {"domain": (f"Its address ({LARK} for Lark)", FEISHU)})
