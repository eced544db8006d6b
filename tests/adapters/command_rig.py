"""The command or the ACP adapter in a home folder of its own."""

import os
import subprocess
from datetime import UTC, datetime

from adapters.acp.adapter import adapter as acp_adapter
from adapters.command.adapter import adapter as command_adapter
from adapters.command.presets import Presets
from bot.model.effects import TurnRef
from bot.model.settings import Agent, Agents
from bot.ports.agents import Briefing
from bot.support import layout
from bot.text.errors import read_error
from tests.fakes.host import FakeHost


class Rig:
    def __init__(self, root, runtime="command", agent=None):
        self._agent = {"runtime": runtime} | (agent or {})
        self._make_adapter = {"command": command_adapter, "acp": acp_adapter}[runtime]
        self.root, self.home, self.work = root, root / "home", root / "data/work/R1/shop"
        self.work.mkdir(parents=True, exist_ok=True)
        self.home.mkdir(exist_ok=True)
        self.turns, self.adapter = [], None
        self.configure()

    def isolate(self, monkeypatch):
        """PATH has no real agent, and the environment no real login."""
        for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        tools = self.root / "tools"
        tools.mkdir()
        for name in ("bwrap", "cat", "env", "git", "grep", "head", "ln", "ls", "mv", "rm", "sh", "sleep", "touch"):
            for folder in ("/usr/local/bin", "/bin", "/usr/bin"):
                if os.access(f"{folder}/{name}", os.X_OK) and not (tools / name).exists():
                    (tools / name).symlink_to(f"{folder}/{name}")
        monkeypatch.setenv("PATH", f"{self.home}/.local/bin:{tools}")
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("LANG", "C.UTF-8")

    def configure(self, presets=None, **settings):
        sections = {"presets": Presets.model_validate(presets)} if presets else {}
        host = FakeHost(self.root / "data", sections=sections, **settings)
        if self.adapter:
            self.host.settings, self.host.secrets = host.settings, host.secrets
        else:
            self.host, self.adapter = host, self._make_adapter(host)

    @property
    def runtime(self):
        return self.adapter.runtime

    async def restart(self):
        await self.adapter.close()
        self.adapter = self._make_adapter(self.host)

    def turn(self, *, prompt="Do it", follow_up="Go on", step="clarify", order=None, agent_id="a-1", **agent):
        agent = Agent(**self._agent | agent)
        turn = TurnRef(f"t-{len(self.turns)}", "R1", step, agent.ref, agent_id, "builder", "box")
        self.turns.append(turn)
        return turn, Briefing(agent, "R1", self.work, self.result(turn), order, prompt, follow_up, [self.work], [])

    def result(self, turn):
        return layout.results(self.host.settings, turn.id) / "result.json"

    def folder(self, turn):
        return layout.turns(self.host.settings) / turn.id

    async def start(self, **options):
        turn, briefing = self.turn(**options)
        await self.runtime.start(turn, briefing)
        return turn

    async def wait(self, turn):
        async def asked(request):
            raise AssertionError(f"the agent asked: {request}")

        return await self.runtime.wait(turn, asked)

    async def problems(self, **agent):
        """Of this agent, or else of the rig's own."""
        self.host.settings = self.host.settings.model_copy(update={"agents": Agents(builder=self._agent | agent)})
        return [problem for probe in self.adapter.probes() for problem in await probe.run()]

    def reset_time(self, exit):
        return exit.reset_at or read_error(exit.error, datetime.now(UTC), UTC).reset_at.timestamp()

    async def run(self, **options):
        return await self.wait(await self.start(**options))

    async def close(self):
        for turn in self.turns:
            await self.runtime.stop(turn)
        await self.adapter.close()


def alive(pid):
    state = subprocess.run(["/bin/ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")
