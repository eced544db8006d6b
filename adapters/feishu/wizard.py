"""Feishu's part of `reqbot configure`."""

from adapters.feishu.scopes import CLICKED, REACTED, RECALLED, RECEIVED, SCOPES, UNREACTED
from adapters.feishu.settings import FEISHU, LARK, SERVICE
from bot.ports.plugin import Host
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
    from adapters.feishu.directory import Directory  # the SDK is an extra

    domain = host.settings.sections[SERVICE].domain
    async with Directory(host.secret("FEISHU_APP_ID"), host.secret("FEISHU_APP_SECRET"), domain) as feishu:
        return Listing(await feishu.workspace(), await feishu.channels(), await feishu.people(), [_SUBSCRIBE])


GUIDE = Guide("Feishu", _steps, _listing, {"domain": (f"Its address ({LARK} for Lark)", FEISHU)})
