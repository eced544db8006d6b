"""How often people were needed, and where the time and the money went. `stats`, the console and /metrics share it."""

from datetime import date, timedelta
from typing import Any

import msgspec

from bot.app import queries
from bot.model import addresses, tags
from bot.model.aggregates import DayActivity, Tally
from bot.model.overview import NEEDED_STOPS
from bot.model.settings import Settings
from bot.model.spending import Amount
from bot.ports.store import Store
from bot.rules import aggregates, budgets

_WAITS = ("people", "quota", "queue", "outage", "maintenance", "budget", "work")


def first_day(settings: Settings, now: float, days: int) -> str:
    """The first day of a period of `days` days that ends today."""
    return (date.fromisoformat(settings.day_of(now)) - timedelta(days=days - 1)).isoformat()


async def report(store: Store, settings: Settings, now: float, since_day: str) -> dict[str, Any]:
    """`cost_by_day` and `costliest` are about turns that ended in the period. All else is about the requirements that
    were opened in it."""
    days = await _activity(store, since_day)
    latest_totals = {id: amount for day in days.values() for id, amount in day.costliest.items()}
    return {
        "since": since_day,
        "until": settings.day_of(now),
        "timezone": settings.timezone,
        **summarise(await queries.figures(store, since_day), now),
        "cost_by_day": [{"day": day, **each.spent.public} for day, each in days.items() if each.spent.turns],
        "costliest": [await _cost_of(store, settings, id) for id in aggregates.costliest(latest_totals)],
        "budget": settings.budget.model_dump(),
    }


def summarise(figures: dict[str, float], now: float) -> dict[str, Any]:
    def count(name: str) -> int:
        return round(figures.get(name, 0))

    def by_kind(prefix: str) -> dict[str, int]:
        found = {name.removeprefix(prefix): count(name) for name in figures if name.startswith(prefix)}
        return dict(sorted(found.items(), key=lambda each: -each[1]))

    def usage(name: str) -> dict[str, float | None]:
        cost = figures.get(f"{name}.cost_usd", 0)
        return Amount(count(f"{name}.turns"), count(f"{name}.tokens"), cost, count(f"{name}.unpriced_turns")).public

    def seconds(wait: str) -> float:
        still_open = count(f"open.{wait}") * now - figures.get(f"open_since.{wait}", 0)
        return round(figures.get(f"seconds.{wait}", 0) + max(still_open, 0), 1)

    def mean_seconds(name: str, of: int) -> float | None:
        return round(figures.get(f"seconds.{name}", 0) / of, 1) if of else None

    delivered, healed, stopped = count("delivered"), count("interruptions.healed"), count("interruptions.person")
    return {
        "requirements": count("opened"),
        "delivered": delivered,
        "done": count("done"),
        "cancelled": count("cancelled"),
        "only_three_decisions": count("only_needed"),
        "only_three_decisions_share": count("only_needed") / delivered if delivered else None,
        "stops": [{"kind": kind, "count": n, "needed": kind in NEEDED_STOPS} for kind, n in by_kind("stop.").items()],
        "recoveries": [{"kind": kind, "count": n} for kind, n in by_kind("recovery.").items()],
        "interruptions": {"healed": healed, "needed_a_person": stopped},
        "healed_share": healed / (healed + stopped) if healed + stopped else None,
        "seconds": {wait: seconds(wait) for wait in _WAITS},
        "mean_seconds_to_draft": mean_seconds("to_draft", delivered),
        "mean_seconds_to_merge": mean_seconds("to_merge", count("merged")),
        "usage": usage("usage"),
        "recovery_usage": usage("recovery_usage"),
    }


async def _activity(store: Store, since_day: str) -> dict[str, DayActivity]:
    days = [msgspec.json.decode(brief, type=tuple[str, msgspec.Raw])[0] for brief in await store.find(tags.TALLIES)]
    tallies = {day: await queries.record(store, addresses.tally(day), Tally) for day in days if day >= since_day}
    return {day: tally.activity for day, tally in tallies.items()}


async def _cost_of(store: Store, settings: Settings, id: str) -> dict[str, Any]:
    r = await queries.requirement(store, id)
    cap_usd, cap_tokens = budgets.requirement_caps(settings.budget, r.spending)
    title = "" if r.confidential else r.title
    return {"id": id, "title": title, **r.spending.total.public, "cap_usd": cap_usd, "cap_tokens": cap_tokens}
