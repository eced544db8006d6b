"""人工介入: how often people were needed, and where the time and the tokens went."""

from typing import Any

from bot.model.overview import NEEDED_STOPS

_NOT_INTERRUPTIONS = (*NEEDED_STOPS, "business", "paused", "permission")
"""Stops for a person's own decision, which no recovery could have spared."""


def summarise(figures: dict[str, float], since_day: str) -> dict[str, Any]:
    def group(prefix: str) -> dict[str, float]:
        found = {name.removeprefix(prefix): amount for name, amount in figures.items() if name.startswith(prefix)}
        return dict(sorted(found.items(), key=lambda each: -each[1]))

    def usage(prefix: str) -> dict[str, float]:
        used = group(prefix)
        return {
            "turns": int(used.get("turns", 0)),
            "tokens": int(used.get("tokens", 0)),
            "cost_usd": round(used.get("cost_usd", 0), 4),
        }

    stops, recoveries, seconds = group("stop."), group("recovery."), group("seconds.")
    delivered, only_needed = int(figures.get("delivered", 0)), int(figures.get("only_needed", 0))
    healed = sum(recoveries.values())
    interruptions = healed + sum(count for kind, count in stops.items() if kind not in _NOT_INTERRUPTIONS)
    return {
        "since": since_day,
        "requirements": int(figures.get("opened", 0)),
        "delivered": delivered,
        "done": int(figures.get("done", 0)),
        "cancelled": int(figures.get("cancelled", 0)),
        "only_three_decisions": only_needed,
        "only_three_decisions_share": only_needed / delivered if delivered else None,
        "stops": [{"kind": kind, "count": int(count), "needed": kind in NEEDED_STOPS} for kind, count in stops.items()],
        "recoveries": [{"kind": kind, "count": int(count)} for kind, count in recoveries.items()],
        "healed_share": healed / interruptions if interruptions else None,
        "seconds": {name: round(seconds.get(name, 0), 1) for name in ("people", "quota", "queue", "outage", "work")},
        "mean_seconds_to_draft": round(seconds.get("to_draft", 0) / delivered, 1) if delivered else None,
        "usage": usage("usage."),
        "recovery_usage": usage("recovery_usage."),
    }
