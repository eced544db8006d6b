"""Paseo's errors, and the parts of its replies that the bot reads. Fields that later versions add are ignored."""

import json
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from bot.ports.errors import NotYet

T = TypeVar("T")


class Unreachable(NotYet):
    """No answer came. A request that was under way may or may not have taken effect.

    It is a NotYet so that an effect which meets it raises no alert of its own: the probe reports the outage, once.
    """


class WrongPassword(Unreachable):
    pass


class HostNotAllowed(Unreachable):
    pass


class Rejected(Exception):
    """Paseo answered with an error, in its own words."""


def parse(payload: object, shape: type[T]) -> T:
    # Paseo shortens text by UTF-16 units, which can leave half an emoji that nothing could store.
    text = json.dumps(payload, ensure_ascii=False).encode(errors="replace")
    return msgspec.convert(json.loads(text, object_hook=_without_nulls), shape)


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """A null is read like a missing field, so that the field gets its default."""
    return {name: value for name, value in fields.items() if value is not None}


class Message(Struct, rename="camel"):
    pass


class Permission(Message):
    id: str
    kind: str = "tool"
    name: str = ""
    title: str | None = None
    description: str | None = None
    input: dict[str, Any] | None = None
    detail: dict[str, Any] | None = None


class UsageReport(Message):
    input_tokens: float = 0
    cached_input_tokens: float = 0
    output_tokens: float = 0
    total_cost_usd: float = 0


class Snapshot(Message):
    id: str
    status: str
    labels: dict[str, str] = {}
    created_at: str = ""
    last_user_message_at: str | None = None
    archived_at: str | None = None
    pending_permissions: list[Permission] = []
    last_usage: UsageReport | None = None


class State(Message):
    """The answer to a wait."""

    status: str
    final: Snapshot | None = None
    """None for an agent that Paseo does not know."""
    error: str | None = None

    @property
    def permissions(self) -> list[Permission]:
        return self.final.pending_permissions if self.final else []

    @property
    def is_busy(self) -> bool:
        """The snapshot's own status cannot tell: it stays `running` after the daemon was killed."""
        return self.status == "timeout" or bool(self.permissions)


class Item(Message):
    type: str
    text: Any = ""
    message: Any = ""
    name: Any = ""
    detail: Any = None
    client_message_id: str | None = None


class Entry(Message):
    item: Item
    seq_end: int | None = None


class Cursor(Message):
    epoch: str
    """Changes whenever the agent is loaded anew, which no turn survives."""
    seq: int


class Timeline(Message):
    epoch: str
    entries: list[Entry]
    end_cursor: Cursor | None = None

    @property
    def end(self) -> Cursor:
        return self.end_cursor or Cursor(self.epoch, 0)

    def since(self, cursor: Cursor) -> list[Item] | None:
        """None if the agent has been loaded anew."""
        if cursor.epoch != self.epoch:
            return None
        numbered = enumerate(self.entries, self.end.seq - len(self.entries) + 1)
        return [entry.item for seq, entry in numbered if (entry.seq_end or seq) > cursor.seq]


class Choice(Message):
    id: str
    is_default: bool = False
    is_selectable: bool = True
    aliases: list[str] = []


class ProviderEntry(Message):
    provider: str
    status: str
    source: str = "builtin"
    error: str | None = None
    models: list[Choice] = []
    modes: list[Choice] = []


class Window(Message):
    id: str
    used_pct: float | None = None
    resets_at: datetime | None = None


class AccountProblem(Message):
    kind: str


class Account(Message):
    """One login's usage."""

    status: str
    windows: list[Window] = []
    problem: AccountProblem | None = None
