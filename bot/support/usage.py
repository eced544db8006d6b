"""What a turn used, from the numbers that an agent reports. They are checked, since an agent can print anything."""

from bot.model.agents import Usage

_LARGEST = 10**12


def total(values: object) -> float:
    """The sum of the plausible numbers in a value, or in lists of values however deeply nested."""
    if isinstance(values, list):
        return sum(map(total, values))
    return values if isinstance(values, int | float) and 0 <= values < _LARGEST else 0


def usage(input_tokens: object, output_tokens: object, cost_usd: object) -> Usage | None:
    """CLIs report a cost of 0 for a model whose price they do not know, so that counts as unknown."""
    used = Usage(int(total(input_tokens)), int(total(output_tokens)), total(cost_usd) or None)
    return used if used.input_tokens or used.output_tokens or used.cost_usd else None


def usage_since(before: Usage | None, now: Usage | None) -> Usage | None:
    """The difference of two running totals."""
    if not before or not now:
        return now
    return usage(
        added(before.input_tokens, now.input_tokens),
        added(before.output_tokens, now.output_tokens),
        added(before.cost_usd or 0, now.cost_usd or 0),
    )


def added(before: float, now: float) -> float:
    """How much a running total has grown. One that has fallen was reset, so all of it is new."""
    return now - before if now >= before else now
