"""How far each turn has come. A step is noted before it is asked of Paseo, so a restart knows what may have acted."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from adapters.paseo.wire import Cursor, Spending
from bot.model.agents import TurnExit
from bot.model.effects import TurnRef
from bot.ports.plugin import Host
from bot.support import layout
from bot.support.files import write_whole

SETTLING = 20.0
"""How long a request whose answer was lost is given to show its effect, before it counts as never made."""


class Note(Struct, frozen=True):
    created_at: float | None = None
    """When this turn last asked for a new agent."""
    agent: str = ""
    """Paseo's id. From here on the turn counts as started, though its text may have to wait."""
    provider: str = ""
    text: str = ""
    cursor: Cursor | None = None
    """The timeline's end before the text was offered."""
    offered_at: float = 0
    spent_before: Spending | None = None
    sent: bool = False
    asking: str = ""
    """The request that people have been told of."""
    ending: TurnExit | None = None
    """The bot has decided to end the turn so."""
    exit: TurnExit | None = None
    output: str = ""


class Notes:
    """Nothing here awaits, so two tasks cannot undo each other's changes."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def read(self, turn: TurnRef) -> Note:
        try:
            return msgspec.json.decode(self._path(turn).read_bytes(), type=Note)
        except FileNotFoundError:
            return Note()

    def change(self, turn: TurnRef, **changes: Any) -> Note:
        note = msgspec.structs.replace(self.read(turn), **changes)
        write_whole(self._path(turn), msgspec.json.encode(note), 0o600)
        return note

    def is_settling(self, since: float) -> bool:
        return 0 <= self._host.now() - since < SETTLING

    def _path(self, turn: TurnRef) -> Path:
        return layout.turns(self._host.settings) / turn.id / "paseo.json"
