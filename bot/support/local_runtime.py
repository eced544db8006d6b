"""What the runtimes that start agents as programs on this machine have in common."""

import asyncio
import shutil
from abc import abstractmethod
from functools import partial

from bot.model.effects import TurnRef
from bot.model.problem import Problem
from bot.model.settings import Agent
from bot.ports.agents import Runtime
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Host, Probe
from bot.support.secrets import mask
from bot.support.turns import LauncherPool, TurnFolder


class LocalRuntime(Runtime):
    def __init__(self, host: Host) -> None:
        self.host, self.launchers = host, LauncherPool()

    @abstractmethod
    def check_settings(self, agent: Agent) -> None:
        """Raises Refused if the settings rule this agent out."""

    @abstractmethod
    async def check_login(self, agent: Agent) -> str:
        """What to tell people if it is logged out. Raises Refused if it cannot run, TimeoutError if it is silent."""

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

    async def close(self) -> None:
        self.launchers.close()


class LocalAdapter(Adapter):
    """Checks the agents that use the runtime: at the start, and in each round of the self-check."""

    runtime: LocalRuntime

    def __init__(self, name: str, runtime: LocalRuntime) -> None:
        super().__init__(runtime=runtime)
        self._name = name
        self._found: dict[str, list[Problem]] = {}
        """What the latest check that got an answer found, by agent's key."""

    async def start(self) -> None:
        for agent in self._agents():
            self.runtime.check_settings(agent)
            self.runtime.launchers.warm()

    def probes(self) -> list[Probe]:
        return [
            Probe(f"agent {agent.ref.label}", partial(self._problems, agent), "runtime", agent.ref.label, agent.ref.key)
            for agent in self._agents()
        ]

    async def close(self) -> None:
        await self.runtime.close()

    def _agents(self) -> list[Agent]:
        """Each once, whatever its roles and models."""
        agents = self.runtime.host.settings.agents.by_role.values()
        return list({agent.ref.key: agent for agent in agents if agent.runtime == self._name}.values())

    async def _problems(self, agent: Agent) -> list[Problem]:
        ref = agent.ref
        try:
            self.runtime.check_settings(agent)
            logged_out = await self.runtime.check_login(agent)
        except Refused as refusal:
            self._found[ref.key] = [Problem("runtime", ref.label, mask(str(refusal)), ref.key)]
        except TimeoutError:
            pass  # A busy machine is no fault of the agent's, and no sign that its login is back.
        else:
            self._found[ref.key] = [Problem("login", ref.label, logged_out, ref.key)] if logged_out else []
        return self._found.get(ref.key, [])
