"""What the runtimes that start agents as programs on this machine have in common."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from functools import partial

from bot.model.effects import TurnRef
from bot.model.problem import Problem
from bot.model.settings import Agent, Settings
from bot.ports.plugin import Host, Probe
from bot.support.turns import LauncherPool, TurnFolder


class LocalRuntime:
    """The part of a Runtime that needs only a turn's folder."""

    def __init__(self, host: Host) -> None:
        self.host, self.launchers = host, LauncherPool()

    def folder(self, turn: TurnRef) -> TurnFolder:
        return TurnFolder(self.host.settings, turn)

    async def is_running(self, turn: TurnRef) -> bool:
        return self.folder(turn).running

    async def stop(self, turn: TurnRef) -> None:
        await self.folder(turn).stop()

    async def release(self, turn: TurnRef) -> None:
        """The agent's folder holds megabytes of the CLI's own files, and a copy of the owner's login."""
        await asyncio.to_thread(shutil.rmtree, self.folder(turn).agent_dir, ignore_errors=True)

    async def output(self, turn: TurnRef) -> str:
        return self.folder(turn).output()


def agents_on(settings: Settings, runtime: str) -> list[Agent]:
    """Each once, whatever its roles and models."""
    return list(
        {agent.ref.key: agent for agent in settings.agents.by_role.values() if agent.runtime == runtime}.values()
    )


def agent_probes(agents: list[Agent], problems: Callable[[Agent], Awaitable[list[Problem]]]) -> list[Probe]:
    return [
        Probe(f"agent {agent.ref.label}", partial(problems, agent), "runtime", agent.ref.label, agent.ref.key)
        for agent in agents
    ]
