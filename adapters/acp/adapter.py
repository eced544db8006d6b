"""Runs each turn as a client process (client.py) under a launcher, and checks that the agents can start."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from adapters.acp import exits
from adapters.acp.checks import AgentChecks
from adapters.acp.known_agents import COMMANDS, ERROR_LOGS, cli_name, command_of, home_of, options_for
from adapters.acp.messages import CLIENT, POLL_SECONDS, Answer, Permissions, Task
from bot.model.agents import AgentRequest, TurnExit
from bot.model.effects import TurnRef
from bot.model.problem import Problem
from bot.model.settings import Agent
from bot.ports.agents import Briefing, Provider
from bot.ports.plugin import Adapter, Host, Probe
from bot.support import programs, turns
from bot.support.agent_sandbox import AgentSandbox, require_store_out_of_reach, writable_folders
from bot.support.local_runtime import LocalRuntime, agent_probes, agents_on
from bot.support.secrets import mask
from bot.support.turns import Chat


class AcpAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._host, self._runtime = host, AcpRuntime(host)
        super().__init__(runtime=self._runtime)

    async def start(self) -> None:
        for agent in agents_on(self._host.settings, "acp"):
            command_of(agent)
            require_store_out_of_reach(self._host)

    def probes(self) -> list[Probe]:
        return agent_probes(agents_on(self._host.settings, "acp"), self._problems)

    async def close(self) -> None:
        self._runtime.launchers.close()
        await self._runtime.checks.close()

    async def _problems(self, agent: Agent) -> list[Problem]:
        ref, provider = agent.ref, await self._runtime.checks.describe(agent)
        if not provider.note:
            return []
        return [Problem("login" if provider.logged_in is False else "runtime", ref.label, provider.note, ref.key)]


class AcpRuntime(LocalRuntime):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.checks = AgentChecks(host)

    async def start(self, turn: TurnRef, briefing: Briefing) -> None:
        folder, agent = self.folder(turn), briefing.agent
        if folder.started:
            return
        require_store_out_of_reach(self.host)
        box = AgentSandbox(self.host.settings, home_of(self.host.settings, agent), folder.agent_dir)
        writable, chat = writable_folders(briefing), Chat.read(folder.agent_dir)
        folders = [str(path) for path in (*writable, *briefing.readable) if path != briefing.cwd]
        more, model = options_for(agent, folders)
        program, *options = *command_of(agent), *more
        log = ERROR_LOGS.get(cli_name(agent))
        task = Task(
            box.command([programs.require(program, briefing.cwd), *options], briefing.cwd, writable, briefing.readable),
            briefing.prompt.encode(errors="replace").decode(),
            briefing.follow_up.encode(errors="replace").decode(),
            chat=chat.id,
            model=model,
            mode=agent.mode,
            turn_folder=str(folder.path),
            folders=folders,
            own_files=[str(path) for path in (briefing.result, briefing.order) if path],
            error_log=log and (str(box.folder / log[0]), log[1]),
        )
        job = turns.job(turn, briefing, folder, [turns.attempt(CLIENT, msgspec.json.encode(task).decode())])
        job["events"], job["failure_event"] = exits.EVENTS, {"type": "reqbot.error"}
        box.add_to(job)
        chat.write(folder.path)
        await self.launchers.launch(job, folder)

    async def wait(self, turn: TurnRef, asked: Callable[[AgentRequest | None], Awaitable[None]]) -> TurnExit:
        folder, reported = self.folder(turn), None
        ended = asyncio.create_task(folder.ended())
        try:
            while not ended.done():
                await asyncio.wait([ended], timeout=POLL_SECONDS)
                request = None if ended.done() else Permissions(folder.path).open_request()
                if request != reported:
                    await asked(
                        request and AgentRequest(request.id, request.kind, mask(request.title), mask(request.detail))
                    )
                    reported = request
            await ended
        finally:
            ended.cancel()
        # It starts from the chat as it was when the turn began, so that waiting twice gives the same answer.
        before = Chat.read(folder.path)
        exit, chat = exits.acp_exit(folder, before)
        if chat != before:
            chat.write(folder.agent_dir)
        return exit

    async def answer(self, turn: TurnRef, request: str, allow: bool, text: str) -> None:
        permissions = Permissions(self.folder(turn).path)
        if (waiting := permissions.open_request()) and waiting.id == request:
            follow_up = "" if allow else self.host.text("agents.denied", title=waiting.title, reason=text)
            permissions.answer(waiting, Answer(allow, follow_up))

    async def providers(self) -> list[Provider]:
        installed = [name for name, command in COMMANDS.items() if programs.find(command[0], Path("/"))]
        return await asyncio.gather(*(self.checks.describe(Agent(runtime="acp", provider=name)) for name in installed))
