"""Turns on Paseo: started, followed, answered and stopped."""

import asyncio
from contextlib import suppress
from weakref import WeakValueDictionary

from msgspec.structs import replace

from adapters.paseo import exits, permissions
from adapters.paseo.agents import PaseoAgents
from adapters.paseo.client import AgentEvents, Client
from adapters.paseo.protocol import Item, Permission, Rejected, State, Unreachable
from adapters.paseo.providers import Providers
from adapters.paseo.turn_records import TurnRecord, TurnRecords
from bot.model.agents import AgentRequest, TurnExit
from bot.model.effects import TurnRef
from bot.ports.agents import Asked, Briefing, Provider
from bot.ports.errors import NotYet
from bot.ports.plugin import Host
from bot.support.backoff import Backoff
from bot.support.pacing import woken
from bot.text.errors import error_kind

POLL_SECONDS = 10.0
RETRY_SECONDS = 1.0
RECONNECT_SECONDS = (0.1, 10)
_STOP_SECONDS = 15.0


class PaseoRuntime:
    def __init__(self, host: Host, client: Client, providers: Providers) -> None:
        self._host, self._client, self._providers = host, client, providers
        self._records = TurnRecords(host)
        self._agents = PaseoAgents(host, client, self._records, providers)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def start(self, turn: TurnRef, briefing: Briefing) -> None:
        """If the agent is busy, the prompt is not sent yet: `wait` sends it once the agent is idle."""
        async with self._lock(turn):
            if not self._records.read(turn).agent:
                agent, has_history = await self._agents.open(turn, briefing)
                text = briefing.follow_up if has_history else briefing.prompt
                self._records.change(turn, agent=agent, provider=briefing.agent.provider, text=text)
            await self._send(turn)

    async def is_running(self, turn: TurnRef) -> bool:
        record = self._records.read(turn)
        if not record.agent or record.exit:
            return False
        if not await self._has_arrived(turn, record):
            return not record.ending
        state = await self._client.state(record.agent)
        return state.is_busy and await self._items(record, state) is not None

    async def wait(self, turn: TurnRef, asked: Asked) -> TurnExit:
        if not (record := self._records.read(turn)).agent:
            return TurnExit("vanished", "There is no record that this turn was handed to Paseo")
        backoff = Backoff(*RECONNECT_SECONDS)
        with self._client.watching(record.agent) as events:
            while not (record := self._records.read(turn)).exit:
                try:
                    await self._client.subscribe()
                    await self._advance(turn, record, events, asked)
                    backoff.reset()
                except Unreachable:
                    await backoff.sleep()
        await self._report_request(turn, None, asked)
        return record.exit

    async def answer(self, turn: TurnRef, request: str, allow: bool, text: str) -> None:
        async with self._lock(turn):
            record = self._records.read(turn)
            permission = await self._pending(record.agent, request)
            if permission and text and not allow and record.provider != "claude":
                # Paseo passes a refusal's reason only to Claude. A message gets it to the others, and ends the request.
                reason = self._host.text("agents.denied", title=permissions.as_request(permission).title, reason=text)
                await self._client.send(record.agent, reason, f"{turn.id}-{request}")
                permission = await self._pending(record.agent, request)
            if permission:
                # If someone has just answered in Paseo's app this is rejected, and the next try finds nothing to do.
                await self._client.respond(record.agent, request, permissions.response(permission, allow, text))

    async def stop(self, turn: TurnRef) -> None:
        try:
            await self._stop_with(turn, TurnExit("cancelled"))
        except Unreachable:
            # The work must not go on for as long as Paseo is down.
            await self._agents.kill_processes(self._records.read(turn).agent)
            raise

    async def release(self, turn: TurnRef) -> None:
        await self._agents.archive(turn)

    async def output(self, turn: TurnRef) -> str:
        record = self._records.read(turn)
        if record.exit or not record.cursor:
            return record.output
        return exits.transcript(await self._items(record, await self._client.state(record.agent)) or [])

    async def providers(self) -> list[Provider]:
        settings = self._host.settings
        runtimes = {agent.runtime for agent in settings.agents.by_role.values()}
        if runtimes and "paseo" not in runtimes and "url" not in settings.sections["paseo"].model_fields_set:
            return []  # The team has chosen other agents, and whatever listens at the default address is not theirs.
        entries = await self._providers.entries()
        return await self._providers.describe([entry for entry in entries if entry.status != "unavailable"])

    async def _pending(self, agent: str, request: str) -> Permission | None:
        waiting = (await self._client.state(agent)).permissions if agent else []
        return next((each for each in waiting if each.id == request), None)

    async def _advance(self, turn: TurnRef, record: TurnRecord, events: AgentEvents, asked: Asked) -> None:
        """Takes the next step towards the turn's exit: stops it, follows it, or sends its prompt."""
        if record.ending:
            try:
                await self._stop_with(turn, record.ending)
            except NotYet:
                await asyncio.sleep(RETRY_SECONDS)
        elif record.sent:
            await self._follow(turn, record, events, asked)
        else:
            async with self._lock(turn):
                events.cancelled = False  # Any cancel so far was of somebody else's turn.
                await self._send(turn)
            if not self._records.read(turn).sent:
                await asyncio.sleep(RETRY_SECONDS)

    async def _send(self, turn: TurnRef) -> None:
        """Sends the turn's text once, and only to an idle agent. If the agent is busy, the text stays unsent."""
        record = self._records.read(turn)
        if record.sent or record.ending or record.exit:
            return
        try:
            await self._try_send(turn, record)
        except Rejected as error:
            self._records.change(turn, ending=exits.failure(str(error)), offered_at=0)

    async def _has_arrived(self, turn: TurnRef, record: TurnRecord) -> bool:
        """Whether the text reached the agent, also where Paseo's answer to the send was lost."""
        if record.sent or not record.cursor:
            return record.sent
        items = (await self._client.timeline(record.agent, after=record.cursor)).since(record.cursor)
        # After a restart of the daemon nobody can tell, and a lost turn is better than one that is run twice.
        return items is None or any(
            item.type == "user_message" and (item.client_message_id == turn.id or item.text == record.text)
            for item in items
        )

    async def _try_send(self, turn: TurnRef, record: TurnRecord) -> None:
        if await self._has_arrived(turn, record):
            self._records.change(turn, sent=True)
            return
        # Only newer daemons drop a repeated message.
        repeats_safely = await self._client.supports("agentRequestReceipts")
        if record.cursor and not repeats_safely and self._records.may_be_in_flight(record.offered_at):
            return
        # The first cursor stays, since an earlier send may still arrive after it.
        cursor = record.cursor or (await self._client.timeline(record.agent)).end
        before = await self._client.state(record.agent)
        if before.is_busy or not before.final:
            return
        if before.final.archived_at:
            self._records.change(turn, ending=TurnExit("cancelled"))
            return
        self._records.change(turn, cursor=cursor, offered_at=self._host.now(), spent_before=before.final.last_usage)
        await self._client.send(record.agent, record.text, turn.id)
        self._records.change(turn, sent=True)

    async def _follow(self, turn: TurnRef, record: TurnRecord, events: AgentEvents, asked: Asked) -> None:
        events.changed.clear()
        # While a request is open the bot does not block here, so that it notices at once when it is answered.
        state = await self._client.state(record.agent, 0 if record.asking else POLL_SECONDS)
        items = await self._items(record, state)
        if items is None or not state.is_busy:
            async with self._lock(turn):
                # A message that answers a request leaves the agent idle for a moment before it goes on.
                if items is None or not record.asking or not (await self._client.state(record.agent)).is_busy:
                    await self._record_exit(turn, exits.turn_exit(state, items, events.cancelled), state, items)
        elif stuck := exits.endless_retry(items):
            self._records.change(turn, ending=self._records.read(turn).ending or stuck)
        else:
            await self._report_request(turn, next(map(permissions.as_request, state.permissions), None), asked)
            if state.permissions:
                # Paseo answers a wait at once for as long as a request is open.
                await woken(events.changed, POLL_SECONDS)

    async def _report_request(self, turn: TurnRef, request: AgentRequest | None, asked: Asked) -> None:
        asking = request.id if request else ""
        if asking != self._records.read(turn).asking:
            await asked(request)
            self._records.change(turn, asking=asking)

    async def _stop_with(self, turn: TurnRef, ending: TurnExit) -> None:
        """Stops the turn, and records `ending` as its exit unless it has ended or is being stopped already."""
        async with self._lock(turn):
            if not (record := self._records.read(turn)).agent or record.exit:
                return
            ending = record.ending or ending
            record = self._records.change(turn, ending=ending)
            if not record.cursor:
                await self._record_exit(turn, ending, None, None)
                return
            state = await self._client.state(record.agent)
            items = await self._items(record, state)
            if items is not None and await self._has_arrived(turn, record):
                state = await self._interrupt(turn, record.agent, state)
            elif items is not None and self._records.may_be_in_flight(record.offered_at):
                raise NotYet("Paseo may still be starting the turn that is to be stopped")
            await self._record_exit(turn, ending, state, items)

    async def _interrupt(self, turn: TurnRef, agent: str, state: State) -> State:
        """Returns the state afterwards, which has what the turn used."""
        if state.is_busy:
            await self._client.cancel(agent)
            if (state := await self._client.state(agent, _STOP_SECONDS)).is_busy:
                raise NotYet("The agent is still running, though Paseo was told to stop it")
        if turn.step != "clarify":
            # A cancel leaves the agent's program running, with whatever it started in the worktree.
            await self._agents.close(agent)
        return state

    async def _record_exit(
        self, turn: TurnRef, ending: TurnExit, state: State | None, items: list[Item] | None
    ) -> None:
        if (record := self._records.read(turn)).exit:
            return
        ending = record.ending or ending
        if state and state.final and items is not None:
            used = exits.turn_usage(record.provider, record.spent_before, state.final.last_usage)
            ending = replace(ending, usage=used)
        elif state and not state.is_busy:
            # The agent was unloaded in mid-turn. What it had started must not run on beside the next turn.
            with suppress(Rejected):
                await self._client.archive(record.agent)
            await self._agents.kill_processes(record.agent)
        if ending.how == "error" and error_kind(ending.error) == "quota":
            ending = replace(ending, reset_at=await self._providers.reset_time(record.provider))
        self._records.change(turn, exit=ending, text="", output=exits.transcript(items or []))

    async def _items(self, record: TurnRecord, state: State) -> list[Item] | None:
        """The last of what the turn has added, or None if its agent has been unloaded since it began."""
        if not (record.cursor and state.final) or state.final.archived_at or state.final.status == "closed":
            return None
        try:
            return (await self._client.timeline(record.agent)).since(record.cursor)
        except Rejected:
            if state.is_busy:
                raise
            return None  # Paseo has unloaded the agent, and cannot load it again.

    def _lock(self, turn: TurnRef) -> asyncio.Lock:
        return self._locks.setdefault(turn.id, asyncio.Lock())
