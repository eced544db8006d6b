"""The Paseo agent behind each of the bot's agent ids: found by its labels, made at most once, and archived."""

import hashlib
from contextlib import suppress
from typing import Any

from adapters.paseo.catalog import Catalog, unattended_mode
from adapters.paseo.daemon import Daemon
from adapters.paseo.errors import Rejected
from adapters.paseo.notes import Notes
from adapters.paseo.wire import Snapshot
from bot.model.effects import TurnRef
from bot.ports.agents import Briefing
from bot.ports.errors import NotYet, Refused
from bot.ports.plugin import Host

_AGENT, _SETUP, _MACHINE, _ARCHIVE = "reqbot.agent", "reqbot.setup", "reqbot.machine", "reqbot.archive"
_LONGEST_TITLE = 100
"""Paseo allows 200 UTF-16 units, and one character may take two."""


class Chats:
    def __init__(self, host: Host, daemon: Daemon, notes: Notes, catalog: Catalog) -> None:
        self._host, self._daemon, self._notes, self._catalog = host, daemon, notes, catalog

    async def open(self, turn: TurnRef, briefing: Briefing) -> tuple[str, bool]:
        """Paseo's id of the agent, and whether it still has earlier turns."""
        labels = {_AGENT: turn.agent_id, _SETUP: _setup(briefing)}
        found = await self._daemon.agents(labels, archived=True)
        if agent := max(found, key=_precedence, default=None):
            try:
                return agent.id, await self._revive(agent) and self._notes.read(turn).created_at is None
            except Rejected:
                await self._daemon.archive(agent.id)  # its chat cannot be resumed, so a new agent takes over
        return await self._create(turn, briefing, labels), False

    async def archive(self, turn: TurnRef) -> None:
        """Archiving interrupts, so an agent that a person is talking to is marked, and goes with a later one."""
        for agent in await self._daemon.agents({_AGENT: turn.agent_id}):
            await self._daemon.label(agent.id, {_ARCHIVE: "due"})
        for agent in await self._daemon.agents({_MACHINE: turn.machine, _ARCHIVE: "due"}):
            # One agent that Paseo cannot archive must not hold up the work of others.
            with suppress(Rejected):
                if not (await self._daemon.state(agent.id)).is_busy:
                    await self._daemon.archive(agent.id)
                    await self._daemon.label(agent.id, {_ARCHIVE: "done"})

    async def _revive(self, agent: Snapshot) -> bool:
        # An agent whose program died accepts a message, and then never answers.
        if (agent.archived_at or agent.status == "error") and not (await self._daemon.state(agent.id)).is_busy:
            await self._daemon.reload(agent.id)
        return bool((await self._daemon.timeline(agent.id)).entries)

    async def _create(self, turn: TurnRef, briefing: Briefing, labels: dict[str, str]) -> str:
        config = await self._config(turn, briefing)
        asked = self._notes.read(turn).created_at
        if asked and self._notes.is_settling(asked) and not await self._daemon.supports("agentRequestReceipts"):
            raise NotYet("Paseo may still be making the agent that was asked for earlier")
        self._notes.change(turn, created_at=self._host.now())
        labels = labels | {_MACHINE: turn.machine, "reqbot.requirement": turn.requirement, "reqbot.step": turn.step}
        try:
            return await self._daemon.create(config, labels, {"REQBOT_AGENT": turn.agent_id}, turn.id)
        except Rejected as error:
            self._notes.change(turn, created_at=None)
            raise Refused(str(error)) from error

    async def _config(self, turn: TurnRef, briefing: Briefing) -> dict[str, Any]:
        agent = briefing.agent
        if not agent.provider:
            raise Refused('An agent on Paseo needs a provider, such as claude; a command needs runtime = "command"')
        title = " ".join(briefing.title.split())
        if turn.requirement not in title:
            title = f"{turn.requirement} {title}"
        config: dict[str, Any] = {"provider": agent.provider, "cwd": str(briefing.cwd), "title": title[:_LONGEST_TITLE]}
        if agent.model:
            config["model"] = agent.model
        if mode := agent.mode or unattended_mode(await self._catalog.entry(agent.provider)):
            config["modeId"] = mode
        elif mode == "":
            config["featureValues"] = {"auto_accept": True}
        return config


def _setup(briefing: Briefing) -> str:
    """An agent keeps the settings that it was made with, so changed ones need a new agent."""
    agent = briefing.agent
    return hashlib.sha256(repr((agent.provider, agent.model, agent.mode, str(briefing.cwd))).encode()).hexdigest()[:8]


def _precedence(agent: Snapshot) -> tuple[bool, str, str]:
    return not agent.archived_at, agent.last_user_message_at or "", agent.created_at
