"""What people do on cards, as every service's adapter hands it on.

Text is plain: entities are decoded, a mention reads `@name` and the bot `@reqbot`; emoji may still be `:names:`.
An adapter hands on everyone but the bot itself, with their standing, and may repeat any event freely.
"""

from typing import Literal

from msgspec import Struct

from bot.model import addresses
from bot.model.cards import Action, Attachment, CardRef, Person
from bot.model.events import Event

Unread = Literal["message", "document", "audio", "file", "other"]
"""What an adapter could not read. `message` is a linked or forwarded one, and `document` one kept in the service."""


class Written(Event, kw_only=True):
    """What a card's first message and a reply have in common."""

    text: str
    attachments: list[Attachment] = []
    mentions: list[Person] = []
    """The people mentioned, other than the bot."""
    has_extras: bool = False
    """Part of the text was not typed, such as a pasted table or a forwarded message."""
    unread: list[Unread] = []
    """The bot says on the card that these were not read."""

    @property
    def is_words_only(self) -> bool:
        """A yes that comes with anything else is feedback."""
        return not (self.attachments or self.has_extras or self.unread)


class Opened(Written, kw_only=True):
    """A top-level chat message in a repository's channel, tagged or not; or an issue that is marked for the bot."""

    card: CardRef
    author: Person
    at: float
    tagged: bool = True
    """See `bot.text.cards.is_tagged`."""
    title: str = ""
    url: str = ""
    """Leave it empty where it costs a call; the bot then asks `Cards.link`."""
    confidential: bool = False
    sponsor: Person | None = None
    """Whose edit, label or mention turned the card on, when that was not its author."""
    joined: list["Said"] = []
    """Set by the bot: the messages with files that its author sent just before it."""
    discussion: "Discussion | None" = None
    """Set by the bot, for a card that a mention opened inside other people's thread."""

    @property
    def address(self) -> str:
        return addresses.link(self.card.service, self.card.id)

    @property
    def once(self) -> str:
        return f"opened:{self.card.key}:{self.sponsor.key if self.sponsor else ''}"

    @property
    def written_at(self) -> float:
        return self.at


class Said(Written, kw_only=True):
    """A reply in any thread or a direct message; or a new text of an earlier reply, or of the card itself."""

    card: CardRef
    id: str
    author: Person | None
    """None where the service cannot tell and whoever may edit the card speaks for its author."""
    at: float | None
    """None where the service keeps no times; consent then needs `saw`."""
    saw: int | None = None
    """The serial of the ask that the author had in front of them, where that is known; 0 for none."""
    edit: str = ""
    """For an edited text: anything that tells this edit from others, such as its time."""
    only_if_current: bool = False
    """The author can be handed the text back, so it counts only under the ask in `saw`."""
    echo: bool = False
    """It was written elsewhere, so the card does not show it yet."""

    @property
    def address(self) -> str:
        if self.card.recipient and not self.card.id and self.author:
            return addresses.person(self.author.key)
        return addresses.link(self.card.service, self.card.id)

    @property
    def once(self) -> str:
        return f"said:{self.card.service}:{self.id}:{self.edit}"

    @property
    def written_at(self) -> float | None:
        return self.at


class Discussion(Struct):
    message: str
    """The id of the mention. The card's own id is that of the thread's first message."""
    earlier: list[Said]
    """What members wrote before it, oldest first."""
    left_out: int
    """How many other messages there were: by people who are no members, or beyond the limit."""


class Unsaid(Event, kw_only=True):
    """A reply was deleted, or the card's first message."""

    card: CardRef
    id: str

    @property
    def address(self) -> str:
        return addresses.link(self.card.service, self.card.id)


class Reacted(Event, kw_only=True):
    """An emoji on a message. The rules know which messages are asks and which emoji agree."""

    service: str
    post: str
    author: Person
    name: str
    at: float | None = None
    removed: bool = False

    @property
    def address(self) -> str:
        return addresses.link(self.service, self.post)

    @property
    def once(self) -> str | None:
        """A reaction can be taken back and given again, so without a time only the post's link tells a repeat."""
        if self.removed or self.at is None:
            return None
        return f"reacted:{self.service}:{self.post}:{self.author.account}:{self.name}:{self.at}"

    @property
    def written_at(self) -> float | None:
        return self.at


class Clicked(Event, kw_only=True):
    card: CardRef
    """The thread that holds the button. For a top-level or direct post, its id is the post's own."""
    id: str
    """Of this click."""
    author: Person
    action: Action
    serial: int
    at: float | None = None

    @property
    def address(self) -> str:
        return addresses.link(self.card.service, self.card.id)

    @property
    def once(self) -> str:
        return f"clicked:{self.card.service}:{self.id}"

    @property
    def written_at(self) -> float | None:
        return self.at


class CardChanged(Event, kw_only=True):
    """How the card stands now. A deleted card is closed."""

    card: CardRef
    closed: bool
    confidential: bool = False

    @property
    def address(self) -> str:
        return addresses.link(self.card.service, self.card.id)


CardEvent = Opened | Said | Unsaid | Reacted | Clicked | CardChanged
