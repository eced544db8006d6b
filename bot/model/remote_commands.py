"""A command that names another requirement, such as `*pause R5` in a direct message."""

from bot.model import addresses
from bot.model.cards import CardRef, Person
from bot.model.events import Event


class RemoteCommand(Event):
    """Sent to the requirement that it names."""

    requirement: str
    name: str
    argument: str
    by: Person
    mentions: list[Person]
    card: CardRef
    """Where it was written, and is answered."""
    at: float | None

    @property
    def address(self) -> str:
        return addresses.requirement(self.requirement)
