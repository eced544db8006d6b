"""Runs each turn as a client process (client.py) under a launcher, and checks that the agents can start."""

import asyncio
import os

import msgspec

from adapters.acp import exits
from adapters.acp.known_agents import COMMANDS, ERROR_LOGS, cli_name, command_of, home_of, options_for
from adapters.acp.messages import ALLOW_ALL, CLIENT, POLL_SECONDS, UNATTENDED_MODES, Answer, Permissions, Task
from bot.model.agents import TurnExit
from bot.model.durations import MINUTE
from bot.model.effects import TurnRef
from bot.model.settings import Agent, Settings
from bot.ports.agents import Asked, Briefing, Provider
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.support import programs, turns
from bot.support.agent_sandbox import AgentSandbox, outside_a_turn, require_store_out_of_reach, writable_folders
from bot.support.local_runtime import LocalAdapter, LocalRuntime
from bot.support.secrets import mask
from bot.support.turns import Chat
from bot.text.errors import error_kind

_CHECK_SECONDS = 25
_GOOD_FOR = 15 * MINUTE
"""Starting an agent takes seconds of processor time, which is too much for every round of the self-check."""


def adapter(host: Host) -> LocalAdapter:
    return LocalAdapter("acp", AcpRuntime(host))


class AcpRuntime(LocalRuntime):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._checks: dict[str, tuple[float, asyncio.Task[Provider]]] = {}
        """Each agent's latest check, and when it began."""

    def check_settings(self, agent: Agent) -> None:
        command_of(agent)
        require_store_out_of_reach(self.host)

    async def check_login(self, agent: Agent) -> str:
        return (await self._describe(agent)).note

    async def start(self, turn: TurnRef, briefing: Briefing) -> None:
        folder, agent = self.folder(turn), briefing.agent
        if folder.started:
            return
        require_store_out_of_reach(self.host)
        box = AgentSandbox(self.host.settings, home_of(self.host.settings, agent), folder.agent_dir)
        writable, chat = writable_folders(briefing), Chat.read(folder.agent_dir)
        folders = [str(path) for path in (*writable, *briefing.readable) if path != briefing.cwd]
        more, model = options_for(agent, folders)
        log = ERROR_LOGS.get(cli_name(agent))
        task = Task(
            box.command([*command_of(agent), *more], briefing.cwd, writable, briefing.readable),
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

    async def wait(self, turn: TurnRef, asked: Asked) -> TurnExit:
        folder, reported = self.folder(turn), None
        ended = asyncio.create_task(folder.ended())
        try:
            while not ended.done():
                await asyncio.wait([ended], timeout=POLL_SECONDS)
                request = None if ended.done() else Permissions(folder.path).open_request()
                if request != reported:
                    await asked(request)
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
        installed = [name for name, command in COMMANDS.items() if programs.find(command[0])]
        return await asyncio.gather(*map(self._provider, installed))

    async def close(self) -> None:
        await super().close()
        checks = [check for _, check in self._checks.values()]
        for check in checks:
            check.cancel()
        await asyncio.gather(*checks, return_exceptions=True)

    async def _provider(self, name: str) -> Provider:
        try:
            require_store_out_of_reach(self.host)
            return await self._describe(Agent(runtime="acp", provider=name))
        except Refused as refusal:
            return Provider(name, None, note=mask(str(refusal)))
        except TimeoutError:
            return Provider(name, None, unattended_mode="")

    async def _describe(self, agent: Agent) -> Provider:
        """A check goes on when its caller stops waiting, so that the next caller gets its answer."""
        key, now = repr((agent.ref.key, agent.folder, agent.logins, agent.variables)), self.host.now()
        at, check = self._checks.get(key, (0, None))
        if not check or (check.done() and (check.exception() or check.result().note or now - at > _GOOD_FOR)):
            check = asyncio.create_task(_open_session(self.host.settings, agent))
            self._checks[key] = now, check
        return await asyncio.shield(check)


async def _open_session(settings: Settings, agent: Agent) -> Provider:
    """It makes no model call. Raises Refused if the agent cannot run, and TimeoutError if it does not answer."""
    home, program = home_of(settings, agent), command_of(agent)[0]
    async with outside_a_turn(settings, home, command_of(agent)) as (command, cwd):
        environment, task = home.with_environment(os.environ, settings), msgspec.json.encode(Task(command))
        done = await programs.run(CLIENT, deadline=_CHECK_SECONDS, cwd=cwd, env=environment, stdin=task, keep=1024**2)
    events = turns.json_lines(done.stdout)
    if session := exits.last(events, "acp.session"):
        modes = session["modes"]
        unattended = "" if any(mode in modes for mode in UNATTENDED_MODES) else ALLOW_ALL
        return Provider(agent.provider, None, session["models"], [*modes, ALLOW_ALL], unattended)
    if done.status is None:
        raise TimeoutError
    error = mask(exits.error_of(events)) or mask(done.output)[-400:]
    if error_kind(error) == "login":
        note = f"{program} is not logged in; run it once as the user that runs reqbot, and log in ({error})"
        return Provider(agent.provider, False, note=note)
    # On an older Node.js, npm installs an old release without a word.
    raise Refused(
        f"{program} opens no ACP session; is it a current release? Those from npm may need Node.js 22 ({error})"
    )
