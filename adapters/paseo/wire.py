"""The parts of Paseo's replies that the bot reads. Later versions add fields and values, which are passed over."""

import json
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")


def parse(payload: object, shape: type[T]) -> T:
    # Paseo shortens text by UTF-16 units, which can leave half an emoji that nothing could store.
    text = json.dumps(payload, ensure_ascii=False).encode(errors="replace")
    return msgspec.convert(json.loads(text, object_hook=_without_nulls), shape)


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """A null says no more than a field that is left out."""
    return {name: value for name, value in fields.items() if value is not None}


class Wire(Struct, rename="camel"):
    pass


class Permission(Wire):
    id: str
    kind: str = "tool"
    name: str = ""
    title: str | None = None
    description: str | None = None
    input: dict[str, Any] | None = None
    detail: dict[str, Any] | None = None


class Spending(Wire):
    input_tokens: float = 0
    output_tokens: float = 0
    total_cost_usd: float = 0


class Snapshot(Wire):
    id: str
    status: str
    labels: dict[str, str] = {}
    created_at: str = ""
    last_user_message_at: str | None = None
    archived_at: str | None = None
    pending_permissions: list[Permission] = []
    last_usage: Spending | None = None


class State(Wire):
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


class Item(Wire):
    type: str
    text: Any = ""
    message: Any = ""
    name: Any = ""
    detail: Any = None
    client_message_id: str | None = None


class Entry(Wire):
    item: Item
    seq_end: int | None = None


class Cursor(Wire):
    epoch: str
    """Changes whenever the agent is loaded anew, which no turn survives."""
    seq: int


class Timeline(Wire):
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


class Choice(Wire):
    id: str
    is_default: bool = False
    is_selectable: bool = True
    aliases: list[str] = []


class ProviderEntry(Wire):
    provider: str
    status: str
    source: str = "builtin"
    error: str | None = None
    models: list[Choice] = []
    modes: list[Choice] = []


class Window(Wire):
    id: str
    used_pct: float | None = None
    resets_at: datetime | None = None


class Trouble(Wire):
    kind: str


class Account(Wire):
    """One login's usage."""

    status: str
    windows: list[Window] = []
    problem: Trouble | None = None
