"""Caps on spending: whether one is reached, and the day's cap, which holds every worker until midnight."""

from bot.model.problem import Problem, ProblemSeen
from bot.model.schedule import Schedule
from bot.model.settings import Budget
from bot.model.spending import Amount, Spending
from bot.rules import outages
from bot.rules.change import Change

DAY_KEY = outages.key_of("budget", "daily", "")


def requirement_caps(budget: Budget, spending: Spending) -> tuple[float | None, int | None]:
    """In dollars and in tokens, with what approvers have granted."""
    usd, tokens, granted = budget.requirement_usd, budget.requirement_tokens, spending.at_last_grant
    return usd and round(granted.priced_usd + usd, 6), tokens and granted.tokens + tokens


def requirement_is_over(budget: Budget, spending: Spending) -> bool:
    return bool(_reached(spending.total, *requirement_caps(budget, spending)))


def add_to_day(schedule: Schedule, amount: Amount, change: Change) -> None:
    _roll_over(schedule, change)
    schedule.spent += amount


def check_day(schedule: Schedule, change: Change) -> None:
    """A reached cap is a problem like any other, so it is told once, counts who waits, and clears."""
    _roll_over(schedule, change)
    budget = change.settings.budget
    if cap := _reached(schedule.spent, budget.daily_usd, budget.daily_tokens):
        midnight = change.settings.next_time_of_day("00:00", change.now)
        problem = Problem("budget", "daily", f"budget.daily_{cap}", until=midnight)
        outages.record(schedule, ProblemSeen(problem=problem, machine=""), change)
    else:
        outages.withdraw(schedule, DAY_KEY, "probe", change)


def _roll_over(schedule: Schedule, change: Change) -> None:
    if (today := change.settings.day_of(change.now)) > schedule.spending_day:
        schedule.spending_day, schedule.spent = today, Amount()


def _reached(amount: Amount, usd: float | None, tokens: int | None) -> str:
    """The end of the cap's key and its value, or nothing."""
    if usd and amount.priced_usd >= usd:
        return f"usd = {usd:g}"
    return f"tokens = {tokens}" if tokens and amount.tokens >= tokens else ""
