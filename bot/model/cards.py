"""Where people talk, who they are, and what the bot says to them."""

from typing import Any, Literal, Self

from msgspec import Struct, to_builtins

LOCAL = "local"
"""The service of the terminal and the console. Its cards live in the store alone."""
NAMED = "people"
"""The service of a person known only by a name in the `people` setting."""
_BLOB = "blob:"

Standing = Literal["operator", "member", "colleague", "guest", "outsider", "bot"]
Purpose = Literal["status", "ask", "answer", "note"]
Action = Literal["confirm", "deny", "accept", "retry", "ack"]


class CardRef(Struct, frozen=True):
    """A thread or an issue. With no id it is a place's top level, or a direct conversation."""

    service: str
    place: str
    """What a repository lists: a channel, a chat, a project path. Where a service has none, a repository's name."""
    id: str = ""
    """Unique in the service, and stable when the place is renamed. Cards and messages share one space of ids."""

    @classmethod
    def direct(cls, service: str, account: str) -> Self:
        return cls(service, f"@{account}")

    @property
    def recipient(self) -> str | None:
        return self.place[1:] if self.place.startswith("@") else None

    @property
    def key(self) -> str:
        return f"{self.service}:{self.id or self.place}"


class Person(Struct, frozen=True):
    service: str
    account: str
    name: str
    standing: Standing = "colleague"
    """What the service knows. `member` where it vouches for the person (a private channel, a project's Reporters);
    the rules add those whom the settings name or an approver let in. `operator` runs the bot and may do anything."""

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(NAMED, name, name, "member")

    @property
    def key(self) -> str:
        return f"{self.service}:{self.account}"


class Attachment(Struct, frozen=True):
    name: str
    ref: str
    """All that the service's adapter needs to download it later, on any machine. Never a secret."""
    size: int | None = None

    @classmethod
    def stored(cls, name: str, key: str, size: int) -> Self:
        """A file that is a blob in the bot's own store, such as one sent from the console."""
        return cls(name, f"{_BLOB}{key}", size)

    @property
    def blob(self) -> str:
        """Its key in the store; empty for a file that a service keeps."""
        return self.ref.removeprefix(_BLOB) if self.ref.startswith(_BLOB) else ""


class Message(Struct):
    """Words still to be rendered: a template's key and its values."""

    key: str
    values: dict[str, Any] = {}


def message(key: str, /, **values: Any) -> Message:
    return Message(key, to_builtins(values))


class Button(Struct, frozen=True):
    action: Action
    serial: int
    """The ask that it answers."""
    label: str
    """A template's key in an effect; rendered text at an adapter."""
