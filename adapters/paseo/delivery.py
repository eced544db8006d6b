"""Gets a turn's text to its agent once, and only while the agent is at rest."""

from adapters.paseo.daemon import Daemon
from adapters.paseo.endings import failure
from adapters.paseo.errors import Rejected
from adapters.paseo.notes import Note, Notes
from bot.model.agents import TurnExit
from bot.model.effects import TurnRef
from bot.ports.plugin import Host


class Delivery:
    def __init__(self, host: Host, daemon: Daemon, notes: Notes) -> None:
        self._host, self._daemon, self._notes = host, daemon, notes

    async def attempt(self, turn: TurnRef) -> None:
        """Leaves the note unsent where the text has to wait."""
        note = self._notes.read(turn)
        if note.sent or note.ending or note.exit:
            return
        try:
            await self._offer(turn, note)
        except Rejected as error:
            self._notes.change(turn, ending=failure(str(error)), offered_at=0)

    async def has_arrived(self, turn: TurnRef, note: Note) -> bool:
        """Whether a text whose answer was lost is to be taken as sent."""
        if note.sent or not note.cursor:
            return note.sent
        items = (await self._daemon.timeline(note.agent, after=note.cursor)).since(note.cursor)
        # After a restart of the daemon nobody can tell, and a lost turn is better than one that is run twice.
        return items is None or any(
            item.type == "user_message" and (item.client_message_id == turn.id or item.text == note.text)
            for item in items
        )

    async def _offer(self, turn: TurnRef, note: Note) -> None:
        if await self.has_arrived(turn, note):
            self._notes.change(turn, sent=True)
            return
        # Only newer daemons drop a repeated message.
        repeats_safely = await self._daemon.supports("agentRequestReceipts")
        if note.cursor and not repeats_safely and self._notes.is_settling(note.offered_at):
            return
        # The first cursor stays, since an earlier offer may still turn up behind it.
        cursor = note.cursor or (await self._daemon.timeline(note.agent)).end
        before = await self._daemon.state(note.agent)
        if before.is_busy or not before.final:
            return
        if before.final.archived_at:
            self._notes.change(turn, ending=TurnExit("cancelled"))
            return
        self._notes.change(turn, cursor=cursor, offered_at=self._host.now(), spent_before=before.final.last_usage)
        await self._daemon.send(note.agent, note.text, turn.id)
        self._notes.change(turn, sent=True)
