"""What the bot knows of one card that the tracker cannot tell it."""

import hashlib

import msgspec
from msgspec import Struct

from bot.model.card_events import CardEvent
from bot.ports.store import Store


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


class Revision(Struct):
    """One text that the bot wrote. Someone may save it again long afterwards, from an editor that was left open."""

    ask: ShownAsk = ShownAsk()
    body: list[str] | None = None
    """The section's lines; None for a revision that is not known."""
    marker: str = ""
    landed: bool = False
    heard: list[tuple[str, str, str]] = []
    """The reply area as last seen: each line's label, its text, and the id of the reply that it was part of."""


class SentComment(Struct):
    """One of the bot's comments."""

    serial: int | None = None
    running_until: float = 0
    """A command outlives a bot that is killed, and may yet write the comment."""
    done: bool = False
    at: float | None = None
    """The time that the rules were given."""


class CardState(Struct):
    taken: bool = False
    closed: bool = False
    own: str = ""
    """The fingerprint of the title and the requester's text."""
    count: int = 0
    """Numbers edits, replies and revisions, so that repeating the same words gives a new id."""
    unsent: list[CardEvent] = []
    """Events are kept here until they are submitted, since the text that they came from may be gone by then."""
    status: str = ""
    wanted_status: str = ""

    comments: dict[str, str] = {}
    """The fingerprint of each that was ever seen, by id."""
    listed: list[str] = []
    """People's comments at the last read."""
    sent: dict[str, SentComment] = {}

    texts: int = 0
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


class StoredState:
    """A card's CardState in the store."""

    def __init__(self, store: Store, key: str, stored: bytes | None) -> None:
        self._store, self._key = store, key
        self.state = msgspec.json.decode(stored, type=CardState) if stored else CardState()
        self._saved = msgspec.json.encode(self.state)

    @classmethod
    async def open(cls, store: Store, tracker: str, card: str) -> "StoredState":
        key = f"tracker:{tracker}:card:{card}"
        return cls(store, key, await store.recall(key))

    async def save(self) -> None:
        if (data := msgspec.json.encode(self.state)) != self._saved:
            await self._store.remember(self._key, data)
            self._saved = data

    async def keep_text(self, text: str) -> None:
        state = self.state
        if (seen := fingerprint(text)) != state.last_text:
            state.texts, state.last_text = state.texts + 1, seen
            await self._store.remember(f"{self._key}:text:{state.texts}", msgspec.json.encode(text))
