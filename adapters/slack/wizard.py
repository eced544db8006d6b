"""Slack's part of `reqbot configure`."""

from adapters.slack.app import create_app_link
from adapters.slack.directory import Directory
from adapters.slack.settings import SERVICE
from bot.ports.plugin import Host
from bot.support.guide import Guide, Listing


def _steps(host: Host) -> list[str]:
    return [
        f"Create the app from its manifest with this link:\n{create_app_link()}",
        "Under Basic Information, App-Level Tokens, make one with the scope connections:write: SLACK_APP_TOKEN.",
        "Under Install App, install it. The Bot User OAuth Token is SLACK_BOT_TOKEN.",
        "Type /invite @reqbot in each channel that it is to use. A private one can be picked only after that.",
    ]


async def _listing(host: Host) -> Listing:
    async with Directory(host.secret("SLACK_BOT_TOKEN"), host.settings.sections[SERVICE].api_url) as slack:
        return Listing(await slack.workspace(), await slack.channels(), await slack.people())


GUIDE = Guide("Slack", _steps, _listing)
