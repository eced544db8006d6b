"""The runtime, with what is checked before and while it serves."""

import asyncio
from functools import partial
from pathlib import Path

from adapters.command.confinement import require_store_out_of_reach
from adapters.command.jobs import find_program
from adapters.command.launching import Launchers
from adapters.command.logins import logged_in
from adapters.command.presets import preset_of
from adapters.command.runtime import CommandRuntime
from bot.model.problem import Problem
from bot.model.settings import Agent
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Host, Probe
from bot.support import sandbox
from bot.support.secrets import mask


class CommandAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._host, self._launchers = host, Launchers()
        super().__init__(runtime=CommandRuntime(host, self._launchers))

    async def start(self) -> None:
        settings, agents = self._host.settings, self._agents()
        for agent in agents:
            if not agent.command:
                preset_of(settings, agent)
                require_store_out_of_reach(settings, self._host.secret("REDIS_PASSWORD"))
        if agents:
            self._launchers.warm()

    def probes(self) -> list[Probe]:
        return [
            Probe(
                f"agent {agent.ref.label}",
                partial(self._problems, agent),
                kind="runtime",
                subject=agent.ref.label,
                blocks=agent.ref.key,
            )
            for agent in self._agents()
        ]

    async def close(self) -> None:
        self._launchers.close()

    def _agents(self) -> list[Agent]:
        """Each once, whatever its roles and models."""
        agents = self._host.settings.agents.by_role.values()
        return list({agent.ref.key: agent for agent in agents if agent.runtime == "command"}.values())

    async def _problems(self, agent: Agent) -> list[Problem]:
        settings, ref = self._host.settings, agent.ref
        try:
            if agent.command:
                # A relative path starts in a worktree, which is not there yet.
                if "/" not in (name := agent.command[0]) or name.startswith("/"):
                    find_program(name, Path("/"))
                return []
            preset = preset_of(settings, agent)
            require_store_out_of_reach(settings, self._host.secret("REDIS_PASSWORD"))
            await asyncio.to_thread(sandbox.unavailable)  # Its first call runs a program.
            if await logged_in(preset, settings) is not False:
                return []
        except Refused as refusal:
            return [Problem("runtime", ref.label, mask(str(refusal)), blocks=ref.key)]
        content = f"{agent.provider} is not logged in; run `{preset.sign_in}` as the user that runs reqbot"
        return [Problem("login", ref.label, content, blocks=ref.key)]
