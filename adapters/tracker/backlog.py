"""Cards that were there long before the bot."""

from bot.model.durations import DAY
from bot.ports.plugin import Host


async def made_before(host: Host, tracker: str) -> float:
    """A day before the tracker was first polled."""
    key = f"tracker first start/{tracker}"
    if not (stored := await host.store.recall(key)):
        await host.store.remember(key, stored := str(host.now()).encode())
    return float(stored) - DAY
