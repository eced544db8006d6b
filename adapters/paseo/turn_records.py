"""How far each turn has come. Each request is recorded before it is sent, so a restart knows what may have happened."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from adapters.paseo.protocol import Cursor, UsageReport
from bot.model.agents import TurnExit
from bot.model.effects import TurnRef
from bot.ports.plugin import Host
from bot.support import layout
from bot.support.files import write_whole

IN_FLIGHT_SECONDS = 20.0
"""A request whose answer was lost counts as never made if it shows no effect within this many seconds."""


class TurnRecord(Struct, frozen=True):
    created_at: float | None = None
    """When this turn last asked for a new agent."""
    workspace: str = ""
    """Paseo's id of the workspace that was made for the new agent."""
    agent: str = ""
    """Paseo's id. From here on the turn counts as started, though its text may have to wait."""
    provider: str = ""
    text: str = ""
    cursor: Cursor | None = None
    """The timeline's end before the text was first sent."""
    offered_at: float = 0
    """When the text was last sent."""
    spent_before: UsageReport | None = None
    sent: bool = False
    asking: str = ""
    """The request that people have been told of."""
    ending: TurnExit | None = None
    """The bot has decided to stop the turn with this exit, but Paseo has not stopped it yet."""
    exit: TurnExit | None = None
    output: str = ""


class TurnRecords:
    """Nothing here awaits, so two tasks cannot undo each other's changes."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def read(self, turn: TurnRef) -> TurnRecord:
        try:
            return msgspec.json.decode(self._path(turn).read_bytes(), type=TurnRecord)
        except FileNotFoundError:
            return TurnRecord()

    def change(self, turn: TurnRef, **changes: Any) -> TurnRecord:
        record = msgspec.structs.replace(self.read(turn), **changes)
        write_whole(self._path(turn), msgspec.json.encode(record), 0o600)
        return record

    def may_be_in_flight(self, since: float) -> bool:
        return 0 <= self._host.now() - since < IN_FLIGHT_SECONDS

    def _path(self, turn: TurnRef) -> Path:
        return layout.turns(self._host.settings) / turn.id / "paseo.json"
