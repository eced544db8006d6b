"""A service where people talk. What they do there comes in through `Host.submit`, as `bot.model.card_events`."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from bot.model.card_events import CardEvent, Said
from bot.model.cards import Attachment, Button, CardRef, Person, Purpose
from bot.model.outcomes import Posted
from bot.model.pictures import Picture

MENTION = re.compile("\ue000([^\ue000\ue001]*)\ue001")
"""The bot's own mention of an account in this service. Outside text cannot hold one, and nothing else may ping."""


def mention(account: str) -> str:
    return f"\ue000{account}\ue001"


@dataclass(frozen=True, slots=True)
class Uploaded:
    handle: str
    """What `ShowsPictures.upload` returned."""
    caption: str
    """Plain outside text. It may be empty."""


@dataclass(frozen=True, slots=True)
class Outgoing:
    markdown: str
    """CommonMark in which a single newline is a line break. It holds outside text, not yet escaped for the service."""
    marker: str
    """Letters and digits, the same on each attempt."""
    purpose: Purpose = "note"
    buttons: list[Button] = field(default_factory=list)
    hints: dict[str, Any] = field(default_factory=dict)
    """For services that need more than text. A status line has `phase`. An ask has `serial`, `kind` (`requirement`,
    `plan`, …), `questions` (how many are open) and `whole` (false where it only repeats its last line).
    A post that tells how the work ended has `outcome`. An edit whose last paragraph records a confirmation has
    `record`."""
    again: bool = False
    """An earlier attempt may have got through: look for the marker first."""
    since: float = 0
    """When it was first wanted, by the bot's clock: how far back to look, give or take the clocks' difference."""
    pictures: list[Uploaded] = field(default_factory=list)
    """They follow the last part's text, ahead of the buttons. Only a service that `ShowsPictures` gets any."""


class Cards(Protocol):
    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        """Post in a thread, at a place's top level or to a person, exactly once. Long text is split, and nothing is
        dropped. Returns the id and the service's time of the last part, which has the buttons."""

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> bool | None:
        """Rewrite a post, known by its last part's id, with this whole text, these buttons and these pictures.
        Return True if people now see it. Otherwise the bot posts what they must not miss, such as a confirmation."""

    async def receipt(self, card: CardRef, id: str) -> None:
        """Show that a card or a reply has been taken."""

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        """What people wrote or edited on the card since then, and all their reactions on these posts, as it stands
        now. `reply` is a yes that is about to count: if it has been deleted, that is an Unsaid."""

    async def link(self, card: CardRef) -> str: ...

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted | None:
        """Open a card in the same place, exactly once, and return its id; None where the service cannot.
        The adapter never reports it as Opened, and hands on replies to it like any others."""

    async def download(self, attachment: Attachment, to: Path) -> None:
        """Raises Refused above the size limit, and Gone for a file that was deleted."""


# A Cards port may also have the methods below.


@runtime_checkable
class ShowsPictures(Protocol):
    """Without it, a post links to its pictures in the console."""

    async def upload(self, card: CardRef, picture: Picture, data: bytes) -> str:
        """Send a picture to the service without showing it, and return a handle with which a post in that place can
        show it. It may be called twice. Raises Refused where the bot may not upload."""


@runtime_checkable
class ReadsDiscussions(Protocol):
    """Without it, a card that is opened inside a thread gets the thread's replies but not its first message."""

    async def discussion(self, card: CardRef, reply: str) -> list[Said]:
        """All that people wrote in a thread that is no card yet, its first message too, and what `reply` quotes."""


@runtime_checkable
class KnowsPeople(Protocol):
    async def person(self, account: str) -> Person:
        """With the standing that a direct message from that account would have now: `outsider` once it is
        deactivated. The answer may be a few minutes old."""
