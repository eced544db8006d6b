"""Turns on Paseo: started, followed, answered and stopped."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from msgspec.structs import replace

from adapters.paseo import endings, permissions
from adapters.paseo.catalog import Catalog
from adapters.paseo.chats import Chats
from adapters.paseo.daemon import Daemon, Watch
from adapters.paseo.delivery import Delivery
from adapters.paseo.errors import Rejected, Unreachable
from adapters.paseo.notes import Note, Notes
from adapters.paseo.wire import Item, State
from bot.model.agents import AgentRequest, TurnExit
from bot.model.effects import TurnRef
from bot.ports.agents import Briefing, Provider
from bot.ports.errors import NotYet
from bot.ports.plugin import Host
from bot.support.pacing import woken

Asked = Callable[[AgentRequest | None], Awaitable[None]]

LOOK_EVERY = 10.0
PAUSE = 1.0
RECONNECT_AFTER = (0.1, 0.5, 1, 2, 2, 5, 5, 5, 10, 10, 10, 10)
"""About a minute in all. A longer outage is the caller's to know of."""
_STOPPING = 15.0


class PaseoRuntime:
    def __init__(self, host: Host, daemon: Daemon, catalog: Catalog) -> None:
        self._host, self._daemon, self._catalog = host, daemon, catalog
        self._notes = Notes(host)
        self._chats = Chats(host, daemon, self._notes, catalog)
        self._delivery = Delivery(host, daemon, self._notes)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def start(self, turn: TurnRef, briefing: Briefing) -> None:
        """A busy agent gets its text later, from `wait`."""
        async with self._lock(turn):
            if not self._notes.read(turn).agent:
                agent, remembers = await self._chats.open(turn, briefing)
                text = briefing.follow_up if remembers else briefing.prompt
                self._notes.change(turn, agent=agent, provider=briefing.agent.provider, text=text)
            await self._delivery.attempt(turn)

    async def is_running(self, turn: TurnRef) -> bool:
        note = self._notes.read(turn)
        if not note.agent or note.exit:
            return False
        if not await self._delivery.has_arrived(turn, note):
            return not note.ending
        state = await self._daemon.state(note.agent)
        return state.is_busy and await self._items(note, state) is not None

    async def wait(self, turn: TurnRef, asked: Asked) -> TurnExit:
        if not (note := self._notes.read(turn)).agent:
            return TurnExit("vanished", "There is no record that this turn was handed to Paseo")
        pauses = iter(RECONNECT_AFTER)
        with self._daemon.watching(note.agent) as watch:
            while not (note := self._notes.read(turn)).exit:
                try:
                    await self._daemon.subscribe()
                    await self._advance(turn, note, watch, asked)
                    pauses = iter(RECONNECT_AFTER)
                except Unreachable:
                    if (pause := next(pauses, None)) is None:
                        raise
                    await asyncio.sleep(pause)
        await self._announce(turn, None, asked)
        return note.exit

    async def answer(self, turn: TurnRef, request: str, allow: bool, text: str) -> None:
        if not (agent := self._notes.read(turn).agent):
            return
        for permission in (await self._daemon.state(agent)).permissions:
            if permission.id == request:
                # If someone has just answered in Paseo's app this is rejected, and the next try finds nothing to do.
                await self._daemon.respond(agent, request, permissions.response(permission, allow, text))

    async def stop(self, turn: TurnRef) -> None:
        await self._halt(turn, TurnExit("cancelled"))

    async def release(self, turn: TurnRef) -> None:
        await self._chats.archive(turn)

    async def output(self, turn: TurnRef) -> str:
        note = self._notes.read(turn)
        if note.exit or not note.cursor:
            return note.output
        return endings.transcript(await self._items(note, await self._daemon.state(note.agent)) or [])

    async def providers(self) -> list[Provider]:
        entries = await self._catalog.entries()
        return await self._catalog.describe([entry for entry in entries if entry.status != "unavailable"])

    async def _advance(self, turn: TurnRef, note: Note, watch: Watch, asked: Asked) -> None:
        if note.ending:
            try:
                await self._halt(turn, note.ending)
            except NotYet:
                await asyncio.sleep(PAUSE)
        elif note.sent:
            await self._follow(turn, note, watch, asked)
        else:
            async with self._lock(turn):
                watch.cancelled = False  # that was another's turn
                await self._delivery.attempt(turn)
            if not self._notes.read(turn).sent:
                await asyncio.sleep(PAUSE)

    async def _follow(self, turn: TurnRef, note: Note, watch: Watch, asked: Asked) -> None:
        watch.stirred.clear()
        # People are to hear at once that the agent no longer waits for them.
        state = await self._daemon.state(note.agent, 0 if note.asking else LOOK_EVERY)
        items = await self._items(note, state)
        if items is None or not state.is_busy:
            ending = endings.ending(state, items, watch.cancelled)
            async with self._lock(turn):
                await self._conclude(turn, ending, state, items)
        elif hopeless := endings.hopeless_retry(items, self._host.now()):
            self._notes.change(turn, ending=self._notes.read(turn).ending or hopeless)
        else:
            await self._announce(turn, next(map(permissions.as_request, state.permissions), None), asked)
            if state.permissions:
                # Paseo answers a wait at once for as long as a request is open.
                await woken(watch.stirred, LOOK_EVERY)

    async def _announce(self, turn: TurnRef, request: AgentRequest | None, asked: Asked) -> None:
        asking = request.id if request else ""
        if asking != self._notes.read(turn).asking:
            await asked(request)
            self._notes.change(turn, asking=asking)

    async def _halt(self, turn: TurnRef, ending: TurnExit) -> None:
        async with self._lock(turn):
            if not (note := self._notes.read(turn)).agent or note.exit:
                return
            ending = note.ending or ending
            note = self._notes.change(turn, ending=ending)
            if not note.cursor:
                await self._conclude(turn, ending, None, None)
                return
            state = await self._daemon.state(note.agent)
            items = await self._items(note, state)
            if items is not None and await self._delivery.has_arrived(turn, note):
                await self._interrupt(turn, note.agent, state)
            elif items is not None and self._notes.is_settling(note.offered_at):
                raise NotYet("Paseo may still be starting the turn that is to be stopped")
            await self._conclude(turn, ending, state, items)

    async def _interrupt(self, turn: TurnRef, agent: str, state: State) -> None:
        if state.is_busy:
            await self._daemon.cancel(agent)
            if (await self._daemon.state(agent, _STOPPING)).is_busy:
                raise NotYet("The agent is still running, though Paseo was told to stop it")
        if turn.step != "clarify":
            # A cancel leaves the agent's program running, with whatever it started in the worktree.
            await self._daemon.archive(agent)

    async def _conclude(self, turn: TurnRef, ending: TurnExit, state: State | None, items: list[Item] | None) -> None:
        if (note := self._notes.read(turn)).exit:
            return
        ending = note.ending or ending
        if state and state.final and items is not None:
            ending = replace(ending, usage=endings.usage(note.spent_before, state.final.last_usage))
        if ending.how == "error" and endings.error_kind(ending.error, self._host.now()) == "quota":
            ending = replace(ending, reset_at=await self._catalog.reset_time(note.provider))
        self._notes.change(turn, exit=ending, text="", output=endings.transcript(items or []))

    async def _items(self, note: Note, state: State) -> list[Item] | None:
        """The last of what the turn has added, or None if its agent has been unloaded since it began."""
        if not (note.cursor and state.final) or state.final.archived_at or state.final.status == "closed":
            return None
        try:
            return (await self._daemon.timeline(note.agent)).since(note.cursor)
        except Rejected:
            if state.is_busy:
                raise
            return None  # it would have to be loaded, and cannot be

    def _lock(self, turn: TurnRef) -> asyncio.Lock:
        return self._locks.setdefault(turn.id, asyncio.Lock())
