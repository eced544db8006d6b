"""What one event does to one record. Rules fill in a Change, and the engine commits it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bot.model.cards import CardRef, Message
from bot.model.effects import Effect, Post
from bot.model.events import Event
from bot.model.settings import Settings

T = TypeVar("T")


@dataclass(slots=True)
class Change:
    """A rule owns the copy of the record that it is given, and may change it in place."""

    address: str
    now: float
    settings: Settings
    freeze: Callable[[Message], Message] = lambda message: message
    """Renders a message now, so that what is stored no longer depends on templates. Rules call it for each message
    that they keep in a record or a log; the engine does it for effects."""
    effects: list[Effect] = field(default_factory=list)
    sent: list[tuple[str, Event]] = field(default_factory=list)
    """Events for other records. They apply in order, in the same transaction."""
    rows: list[tuple[str, Any]] = field(default_factory=list)
    rewrites: list[tuple[str, type[Any], Callable[[Any], Any]]] = field(default_factory=list)
    unknown_card: bool = False
    """Nothing knows the event's card yet, so the event is not marked as seen and may come again."""

    def random_token(self) -> str:
        """Twelve hexadecimal digits, which no other store or restored backup will have."""
        return secrets.token_hex(6)

    def do(self, effect: Effect) -> None:
        self.effects.append(effect)

    def send(self, address: str, event: Event) -> None:
        self.sent.append((address, event))

    def rewrite(self, log: str, shape: type[T], edit: Callable[[T], T]) -> None:
        """Replace each row that a log had before this event by what `edit` returns for it. It reads the whole log."""
        self.rewrites.append((log, shape, edit))

    def post(self, card: CardRef, message: Message) -> None:
        self.do(Post(card=card, message=message))
