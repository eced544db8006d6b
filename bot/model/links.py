"""The small records that lead an event from a card to its requirement."""

from msgspec import Struct

from bot.model import addresses
from bot.model.card_events import Clicked, Opened, Reacted, Said
from bot.model.cards import CardRef, Person
from bot.model.events import Event
from bot.model.relations import Origin


class Reaction(Struct):
    at: float = 0
    """When it was last given or taken back."""
    is_given: bool = False


class Link(Struct):
    """Which record a card or a post belongs to."""

    to: str = ""
    refused: Opened | None = None
    """A colleague's card, kept so that they need not write it again once they are let in."""
    again: Said | None = None
    """Their latest reply on that card. If it opens the card, the new requirement gets it too."""
    joined: CardRef | None = None
    """The card that this top-level message became a part of."""
    hinted: bool = False
    """Someone called the bot in this thread, which is no card, and was told how to open one."""
    reactions: dict[str, Reaction] = {}
    """By account and emoji. They tell a repeated event from a reaction that was taken back and given again."""
    opening: list[Said] = []
    """While the thread is read: the mention that opens a card in it, and the replies since."""
    opened_at: float = 0
    """The time of that mention. Earlier replies came with the card."""
    opened_by: str = ""
    held_by: str = ""
    """The address of the account that holds this message for a card that may follow it."""


class LinkTo(Event, kw_only=True):
    """Sent to a link: replies, reactions and clicks on that card or post go to this address from now on."""

    to: str = ""
    joined: CardRef | None = None


class Account(Struct):
    """What the bot knows of one account."""

    allowed: bool = False
    told: bool = False
    last_card: CardRef | None = None
    last_card_at: float = 0
    held: list[Opened] = []
    """Their latest top-level messages with files. A card that they open within a minute takes them along."""


class HandOver(Event, kw_only=True):
    """`by` hands what waits to `author`."""

    author: Person
    by: Person


class RemoteCommand(Event):
    """A command that names another requirement, such as `*pause R5` in a direct message. It is sent to that one."""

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


class MentionedInThread(Event, kw_only=True):
    """Sent to the link of a thread that has no card."""

    said: Said
    author: Person


class CheckMembership(Event, kw_only=True):
    """Sent to an account: settle whether its owner is a member, and pass the event on."""

    event: Opened | Said | Reacted | Clicked | HandOver | MentionedInThread
    to: str = ""


class Allow(Event, kw_only=True):
    allowed: bool = True


class Counter(Struct):
    last: int = 0


class Begin(Event, kw_only=True):
    """Sent to the counter, which numbers it and passes it to the new requirement."""

    opened: Opened
    requester: Person
    origin: Origin | None = None
    id: str = ""
