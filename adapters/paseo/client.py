"""What the bot asks of the daemon, over one connection that opens when it is first needed and again after a loss."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adapters.paseo.protocol import Account, Cursor, ProviderEntry, Rejected, Snapshot, State, Timeline, parse
from adapters.paseo.settings import PaseoSettings
from bot.ports.plugin import Host
from bot.support.http import Json

if TYPE_CHECKING:
    from adapters.paseo.connection import Connection

DEADLINE = 60.0
"""It is long because some requests start an agent's program."""
_TAIL = 40


@dataclass
class AgentEvents:
    """What Paseo has pushed about one agent."""

    cancelled: bool = False
    """Its latest turn was cancelled. No reply says so: a cancelled agent is `idle` like a finished one."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Client:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()
        self._events: dict[str, AgentEvents] = {}
        self._subscribed: set[str] = set()

    @property
    def is_watching(self) -> bool:
        return bool(self._events)

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def supports(self, feature: str) -> bool:
        return bool((await self._connected()).features.get(feature))

    async def agents(self, labels: dict[str, str], *, archived: bool = False) -> list[Snapshot]:
        wanted = {"labels": labels, "includeArchived": archived}
        reply = await self._call("fetch_agents_request", filter=wanted, page={"limit": 200})
        return [parse(entry["agent"], Snapshot) for entry in reply["entries"]]

    async def project(self, root: Path, name: str) -> str:
        """The project with this root, which is made if there is none. A name that a person gave it stays."""
        project = (await self._call("project.add.request", cwd=str(root)))["project"]
        if not project.get("projectCustomName"):
            await self._call("project.rename.request", projectId=project["projectId"], customName=name)
        return str(project["projectId"])

    async def create_workspace(self, project: str, folder: Path, title: str) -> str:
        source = {"kind": "directory", "path": str(folder), "projectId": project}
        return str((await self._call("workspace.create.request", title=title, source=source))["workspace"]["id"])

    async def create(self, config: Json, labels: dict[str, str], env: dict[str, str], workspace: str, key: str) -> str:
        # With a first prompt, newer daemons refuse the key, and all make model calls of their own to name things.
        fields = {"config": config, "labels": labels, "env": env, "idempotencyKey": key}
        reply = await self._call("create_agent_request", **fields, **({"workspaceId": workspace} if workspace else {}))
        return str(reply["agentId"])

    async def label(self, agent: str, labels: dict[str, str]) -> None:
        await self._call("update_agent_request", agentId=agent, labels=labels)

    async def send(self, agent: str, text: str, key: str) -> None:
        # Should a person get in just before us, `steer` joins their turn where the default would end it.
        await self._call(
            "send_agent_message_request", agentId=agent, text=text, messageId=key, activeTurnBehavior="steer"
        )

    async def state(self, agent: str, seconds: float = 0) -> State:
        """Returns as soon as the agent is idle or waits for a person, and after `seconds` at the latest."""
        # A timeout of zero would mean no timeout.
        request = {"type": "wait_for_finish_request", "agentId": agent, "timeoutMs": max(1, round(seconds * 1000))}
        return parse((await self._request(request, seconds + DEADLINE))[-1], State)

    async def timeline(self, agent: str, after: Cursor | None = None) -> Timeline:
        """The timeline's last entries, or all that follow a cursor. Loads the agent if it is not loaded."""
        part: Json = {"direction": "tail", "limit": _TAIL}
        if after:
            part = {"direction": "after", "limit": 0, "cursor": {"epoch": after.epoch, "seq": after.seq}}
        reply = await self._call("fetch_agent_timeline_request", agentId=agent, projection="projected", **part)
        return parse(reply, Timeline)

    async def respond(self, agent: str, permission: str, response: Json) -> None:
        await self._call("agent_permission_response", agentId=agent, requestId=permission, response=response)
        if events := self._events.get(agent):
            events.changed.set()  # Not every daemon pushes this change.

    async def cancel(self, agent: str) -> None:
        await self._call("cancel_agent_request", agentId=agent)

    async def archive(self, agent: str) -> None:
        """Also ends the agent's program."""
        await self._call("archive_agent_request", agentId=agent)

    async def reload(self, agent: str) -> None:
        """Unarchives the agent, and starts its program afresh on the same chat."""
        await self._call("refresh_agent_request", agentId=agent)

    async def providers(self) -> list[ProviderEntry]:
        return parse((await self._call("get_providers_snapshot_request"))["entries"], list[ProviderEntry])

    async def recheck(self, providers: list[str]) -> None:
        await self._call("refresh_providers_snapshot_request", providers=providers)

    async def diagnostic(self, provider: str) -> str:
        return str((await self._call("provider_diagnostic_request", provider=provider))["diagnostic"])

    async def accounts(self, *, fresh: bool) -> list[tuple[str, Account]]:
        """Each with its provider. Paseo keeps them for five minutes, and only newer daemons can be made to look."""
        if await self.supports("usageSources"):
            *updates, _ = await self._request({"type": "usage.list_reports.request", "forceRefresh": fresh}, DEADLINE)
            return [(each["report"]["sourceId"], parse(each["report"]["report"], Account)) for each in updates]
        if await self.supports("providerUsageList"):
            reply = await self._call("provider.usage.list.request")
            return [(each["providerId"], parse(each, Account)) for each in reply["providers"]]
        return []

    @contextmanager
    def watching(self, agent: str) -> Iterator[AgentEvents]:
        """Pushes begin with the next `subscribe`."""
        events = self._events[agent] = AgentEvents()
        try:
            yield events
        finally:
            if self._events.get(agent) is events:
                del self._events[agent]

    async def subscribe(self) -> None:
        await self._connected()
        if self._subscribed != self._events.keys():
            self._subscribed = set(self._events)
            # The bot also polls, so it can work with a daemon that refuses to push.
            with suppress(Rejected):
                await self._call("agent.timeline.set_subscription.request", agentIds=sorted(self._subscribed))

    def _pushed(self, payload: Json) -> None:
        if events := self._events.get(payload["agentId"]):
            if (kind := payload["event"]["type"]).startswith("turn_"):
                events.cancelled = kind == "turn_canceled"
            events.changed.set()

    async def _call(self, kind: str, /, **fields: Any) -> Json:
        reply = (await self._request({"type": kind, **fields}, DEADLINE))[-1]
        if reply.get("error") or reply.get("accepted") is False:
            raise Rejected(reply.get("error") or f"Paseo did not accept {kind}")
        return reply

    async def _request(self, message: Json, deadline: float) -> list[Json]:
        return await (await self._connected()).request(message, deadline)

    async def _connected(self) -> "Connection":
        from adapters.paseo.connection import Connection  # aiohttp is slow to import, and many never use Paseo

        url = (self._host.settings.sections.get("paseo") or PaseoSettings()).url
        async with self._connecting:
            if not (self._connection and self._connection.is_open and self._connection.url == url):
                await self.close()
                self._connection = await Connection(url, self._pushed).open(self._host.secret("PASEO_PASSWORD"))
                self._subscribed = set()
            return self._connection
