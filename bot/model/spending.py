"""What agents' turns have used."""

from msgspec import Struct

from bot.model import addresses
from bot.model.agents import Usage
from bot.model.events import Event


class Amount(Struct, frozen=True):
    turns: int = 0
    tokens: int = 0
    """Input plus output."""
    priced_usd: float = 0
    unpriced_turns: int = 0
    """Turns whose runtime gave no price. They cost something, but not a known amount."""

    @classmethod
    def of_turn(cls, usage: Usage | None) -> "Amount":
        tokens, price = (usage.input_tokens + usage.output_tokens, usage.cost_usd) if usage else (0, None)
        return cls(1, tokens, price or 0, int(price is None))

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.turns + other.turns,
            self.tokens + other.tokens,
            round(self.priced_usd + other.priced_usd, 6),
            self.unpriced_turns + other.unpriced_turns,
        )

    @property
    def cost_usd(self) -> float | None:
        """None for unknown, where only unpriced turns would make it look free."""
        return None if self.unpriced_turns and not self.priced_usd else round(self.priced_usd, 4)

    @property
    def public(self) -> dict[str, float | None]:
        """For JSON and templates. With `unpriced_turns`, a `cost_usd` is only the least that was spent."""
        counts = {"turns": self.turns, "tokens": self.tokens, "unpriced_turns": self.unpriced_turns}
        return {**counts, "cost_usd": self.cost_usd}


class Spending(Struct):
    """What one requirement has spent."""

    total: Amount = Amount()
    at_last_grant: Amount = Amount()
    """The total when an approver last granted more. The cap counts from there."""


class Spent(Event, kw_only=True):
    """Tells the scheduler, which keeps the day's cap."""

    amount: Amount

    @property
    def address(self) -> str:
        return addresses.SCHEDULER
