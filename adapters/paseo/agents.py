"""The Paseo agent behind each of the bot's agent ids: found by its labels, made at most once, and archived."""

import asyncio
import hashlib
from contextlib import suppress
from typing import Any

from adapters.paseo.client import Client
from adapters.paseo.protocol import Rejected, Snapshot
from adapters.paseo.providers import Providers, unattended_mode
from adapters.paseo.turn_records import TurnRecords
from bot.model.effects import TurnRef
from bot.ports.agents import Briefing
from bot.ports.errors import NotYet, Refused
from bot.ports.plugin import Host
from bot.support import layout
from bot.support.launcher import processes

_AGENT, _SETUP, _MACHINE, _ARCHIVE = "reqbot.agent", "reqbot.setup", "reqbot.machine", "reqbot.archive"
_MAX_TITLE = 100
"""Paseo allows 200 UTF-16 units, and one character may take two."""


class PaseoAgents:
    def __init__(self, host: Host, client: Client, records: TurnRecords, providers: Providers) -> None:
        self._host, self._client, self._records, self._providers = host, client, records, providers

    async def open(self, turn: TurnRef, briefing: Briefing) -> tuple[str, bool]:
        """Paseo's id of the agent, and whether it still has earlier turns."""
        labels = {_AGENT: turn.agent_id, _SETUP: _settings_digest(briefing)}
        found = await self._client.agents(labels, archived=True)
        if agent := max(found, key=_precedence, default=None):
            try:
                return agent.id, await self._resume(agent) and self._records.read(turn).created_at is None
            except Rejected:
                await self._client.archive(agent.id)  # Its chat cannot be resumed, so a new agent takes over.
        return await self._create(turn, briefing, labels), False

    async def archive(self, turn: TurnRef) -> None:
        """Archiving interrupts, so an agent that a person is talking to is only labelled, and archived later."""
        for agent in await self._client.agents({_AGENT: turn.agent_id}):
            await self._client.label(agent.id, {_ARCHIVE: "due"})
        for agent in await self._client.agents({_MACHINE: turn.machine, _ARCHIVE: "due"}):
            # One agent that Paseo cannot archive must not hold up the work of others.
            with suppress(Rejected):
                if not (await self._client.state(agent.id)).is_busy:
                    await self.close(agent.id)
                    await self._client.label(agent.id, {_ARCHIVE: "done"})

    async def close(self, agent: str) -> None:
        """Archiving ends the agent's program, but not what that has started or what a killed daemon left behind."""
        await self._client.archive(agent)
        await self.kill_processes(agent)

    async def kill_processes(self, agent: str) -> None:
        """Paseo puts this variable into the environment of each agent's program."""
        await asyncio.to_thread(processes.terminate, f"PASEO_AGENT_ID={agent}")

    async def _resume(self, agent: Snapshot) -> bool:
        # An agent whose program died accepts a message, and then never answers.
        if (agent.archived_at or agent.status == "error") and not (await self._client.state(agent.id)).is_busy:
            await self._client.reload(agent.id)
        return bool((await self._client.timeline(agent.id)).entries)

    async def _create(self, turn: TurnRef, briefing: Briefing, labels: dict[str, str]) -> str:
        config = await self._config(turn, briefing)
        asked = self._records.read(turn).created_at
        if asked and self._records.may_be_in_flight(asked) and not await self._client.supports("agentRequestReceipts"):
            raise NotYet("Paseo may still be making the agent that was asked for earlier")
        workspace = self._records.read(turn).workspace or await self._create_workspace(briefing, config["title"])
        self._records.change(turn, created_at=self._host.now(), workspace=workspace)
        env = {"REQBOT_AGENT": turn.agent_id} | ({"REQBOT_REPLAY": str(briefing.replay)} if briefing.replay else {})
        labels = labels | {_MACHINE: turn.machine, "reqbot.requirement": turn.requirement, "reqbot.step": turn.step}
        try:
            return await self._client.create(config, labels, env, workspace, turn.id)
        except Rejected as error:
            self._records.change(turn, created_at=None)
            raise Refused(str(error)) from error

    async def _create_workspace(self, briefing: Briefing, title: str) -> str:
        """Left to itself, Paseo makes a project of each checkout and keeps it after the checkout is gone."""
        if await self._client.supports("projectAdd"):
            (root := layout.worktrees(self._host.settings, "")).mkdir(parents=True, exist_ok=True)
            with suppress(Rejected):
                return await self._client.create_workspace(
                    await self._client.project(root, "reqbot"), briefing.cwd, title
                )
        return ""

    async def _config(self, turn: TurnRef, briefing: Briefing) -> dict[str, Any]:
        agent = briefing.agent
        if not agent.provider:
            raise Refused('An agent on Paseo needs a provider, such as claude; a command needs runtime = "command"')
        title = " ".join(briefing.title.split())
        if turn.requirement not in title:
            title = f"{turn.requirement} {title}"
        config: dict[str, Any] = {"provider": agent.provider, "cwd": str(briefing.cwd), "title": title[:_MAX_TITLE]}
        if agent.model:
            config["model"] = agent.model
        if mode := agent.mode or unattended_mode(await self._providers.entry(agent.provider)):
            config["modeId"] = mode
        elif mode == "":
            config["featureValues"] = {"auto_accept": True}
        return config


def _settings_digest(briefing: Briefing) -> str:
    """An agent keeps the settings that it was made with, so changed ones need a new agent."""
    agent = briefing.agent
    return hashlib.sha256(repr((agent.provider, agent.model, agent.mode, str(briefing.cwd))).encode()).hexdigest()[:8]


def _precedence(agent: Snapshot) -> tuple[bool, str, str]:
    """Where several agents have the same labels, the one in use and most recently written to counts."""
    return not agent.archived_at, agent.last_user_message_at or "", agent.created_at
