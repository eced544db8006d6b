"""Reading a thread in which a mention opens a card."""

from bot.model import addresses
from bot.model.card_events import Said
from bot.model.cards import CardRef
from bot.model.effects import CardEffect
from bot.model.events import Event


class ReadDiscussion(CardEffect, kw_only=True):
    """Outcome: DiscussionRead."""

    mention: str

    @property
    def lane(self) -> str:
        return f"reads {self.card.key}"


class DiscussionRead(Event, kw_only=True):
    card: CardRef
    messages: list[Said] | None
    """None if the bot may not read the thread. Those whom an approver let in have the standing `member`."""

    @property
    def address(self) -> str:
        return addresses.link(self.card.service, self.card.id)
