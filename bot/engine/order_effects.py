"""Writes work orders, and reads what a worker left."""

from bot.engine.attempt import Attempt
from bot.engine.briefing import sync_order
from bot.model.effects import Inspect, ReadReport, SyncOrder
from bot.model.events import Event
from bot.model.outcomes import Inspected, OrderFiled, ReportRead


async def write_order(attempt: Attempt, effect: SyncOrder) -> list[Event]:
    return [OrderFiled(order=await sync_order(attempt.bot, effect.order))]


async def inspect(attempt: Attempt, effect: Inspect) -> list[Event]:
    bot = attempt.bot
    evidence = [await bot.vcs.inspect(effect.requirement, each, effect.urgent) for each in effect.checkouts]
    return [Inspected(evidence=evidence, order=await bot.orders.read(effect.order))]


async def read_report(attempt: Attempt, effect: ReadReport) -> list[Event]:
    """Someone waits for an answer, which had better come without the report than not at all."""
    try:
        return [ReportRead(order=await attempt.bot.orders.read(effect.order))]
    except (OSError, LookupError):
        return [ReportRead(order=None)]
