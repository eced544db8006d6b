"""Which problem a subscription's quota windows amount to."""

from dataclasses import dataclass

from bot.model.agents import AgentRef
from bot.model.problem import Problem
from bot.model.settings import Recovery

_NEARLY_SPENT_PERCENT = 85


@dataclass(frozen=True, slots=True)
class QuotaWindow:
    name: str
    used: float
    """From 0 to 1."""
    resets_at: float | None = None


def quota_problems(agent: AgentRef, windows: list[QuotaWindow], recovery: Recovery, now: float) -> list[Problem]:
    margin = recovery.quota_margin
    windows = [each for each in windows if each.resets_at is None or each.resets_at + margin > now]
    if not (window := max(windows, key=lambda each: (each.used, each.resets_at or 0), default=None)):
        return []
    quota = f"The {window.name.replace('_', '-')} quota"
    if window.used >= 1:
        until = window.resets_at and window.resets_at + margin
        return [Problem("quota", agent.label, f"{quota} is spent", agent.key, until, resets_at=window.resets_at)]
    if window.used >= min(_NEARLY_SPENT_PERCENT, recovery.quota_limit) / 100:
        return [
            Problem("quota_low", agent.label, f"{quota} is nearly spent", agent.key, window.resets_at, used=window.used)
        ]
    return []
