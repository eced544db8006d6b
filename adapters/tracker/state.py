"""What the bot knows of one card that the tracker cannot tell it."""

import hashlib

from msgspec import Struct, field

from bot.model.card_events import CardEvent
from bot.support.notes import Note


class ShownAsk(Struct, frozen=True):
    """The ask that one revision of the description shows."""

    serial: int = 0
    kind: str = ""
    questions: int = 0


class Entry(Struct):
    """A post in the bot's section of a description, or a reply that it quotes."""

    text: str
    ask: str = ""
    """The kind, for an ask."""
    whole: bool = False
    written: bool = False
    reply: str = ""
    """The id of the reply that it quotes."""


class Revision(Struct):
    """One text that the bot wrote. Someone may save it again long afterwards, from an editor that was left open."""

    ask: ShownAsk = ShownAsk()
    body: list[str] | None = None
    """The section's lines; None for a revision that is not known."""
    marker: str = ""
    landed: bool = False
    """The tracker is known to have stored it."""
    reply_lines: list[tuple[str, str, str]] = field(default_factory=list, name="heard")
    """The reply area as last seen: each line's label, its text, and the id of the reply that it was part of."""


class SentComment(Struct):
    """One of the bot's comments."""

    serial: int | None = None
    running_until: float = 0
    """Until then, a command that failed or outlived a killed bot may yet write the comment."""
    done: bool = False
    at: float | None = None
    """The tracker's time for it, as returned in Posted."""


class CardState(Struct):
    taken: bool = False
    """It has been submitted as Opened."""
    closed: bool = False
    own: str = ""
    """The fingerprint of the title and the requester's text."""
    count: int = 0
    """Numbers edits, replies and revisions, so that repeating the same words gives a new id."""
    unsent: list[CardEvent] = []
    """Events are kept here until they are submitted, since the text that they came from may be gone by then."""
    status: str = ""
    wanted_status: str = ""

    # With comments:
    comments: dict[str, str] = {}
    """The fingerprint of each that was ever seen, by id."""
    listed: list[str] = []
    """People's comments at the last read."""
    sent: dict[str, SentComment] = {}

    # With only a description:
    texts: int = 0
    """How many descriptions have been backed up. `last_text` is the fingerprint of the latest."""
    last_text: str = ""
    entries: list[Entry] = []
    markers: list[str] = []
    ask: ShownAsk = ShownAsk()
    revisions: dict[str, Revision] = {}
    latest: str = ""
    """The stamp of the revision that the card should show."""
    unanswered_at: float | None = None
    """When a person last did something that no ask or answer has followed."""

    def next_id(self, *content: str) -> str:
        self.count += 1
        return fingerprint(str(self.count), *content)


def fingerprint(*texts: str) -> str:
    """Ignores white space, which trackers and editors change freely."""
    return hashlib.sha256("\0".join(" ".join(text.split()) for text in texts).encode()).hexdigest()[:10]


CARD_STATE = Note("tracker/card", CardState)
