"""A trial turn finds out whether an agent's login or quota is back, where no real work would show it."""

from bot.model import addresses
from bot.model.agents import AgentRef, TurnExit
from bot.model.effects import Effect
from bot.model.events import Event


class TryAgent(Effect, kw_only=True):
    """Outcome: TrialEnded, always and within a few minutes."""

    id: str
    """The turn's id: unique, and made of letters, digits and dashes."""
    agent: AgentRef
    machine_name: str
    began_at: float

    @property
    def lane(self) -> str:
        return f"trial {self.machine} {self.agent.key}"


class TrialEnded(Event, kw_only=True):
    id: str
    agent: AgentRef
    machine_name: str
    began_at: float
    exit: TurnExit
    """`finished` proves that the agent works, and an `error` is read like any turn's. The others prove nothing."""

    @property
    def address(self) -> str:
        return addresses.SCHEDULER
