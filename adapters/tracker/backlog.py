"""Cards that were there long before the bot."""

from bot.ports.plugin import Host
from bot.support.pacing import backlog_before


async def made_before(host: Host, tracker: str) -> float:
    return await backlog_before(host.store, f"tracker first start/{tracker}", host.now())
