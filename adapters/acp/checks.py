"""Whether an ACP agent starts and is logged in, and which models and modes it offers."""

import asyncio
import os
import tempfile
from pathlib import Path

import msgspec

from adapters.acp import exits
from adapters.acp.known_agents import command_of, home_of
from adapters.acp.messages import ALLOW_ALL, CLIENT, UNATTENDED_MODES, Task
from bot.model.durations import MINUTE
from bot.model.settings import Agent
from bot.ports.agents import Provider
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.support import programs, sandbox, turns
from bot.support.agent_sandbox import AgentSandbox, require_store_out_of_reach
from bot.support.secrets import mask
from bot.text.errors import error_kind

_DESCRIBE_SECONDS = 25
_GOOD_FOR = 15 * MINUTE
"""Starting an agent takes seconds of processor time, which is too much for every round of the self-check."""


class AgentChecks:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._latest: dict[str, tuple[float, asyncio.Task[Provider]]] = {}

    async def describe(self, agent: Agent) -> Provider:
        """A check goes on when its caller stops waiting, so that the next caller gets its answer."""
        key, now = repr((agent.ref.key, agent.folder, agent.logins, agent.variables)), self._host.now()
        at, check = self._latest.get(key, (0, None))
        if not check or (check.done() and (check.exception() or check.result().note or now - at > _GOOD_FOR)):
            self._latest[key] = now, (check := asyncio.create_task(self._check(agent)))
        return await asyncio.shield(check)

    async def close(self) -> None:
        checks = [check for _, check in self._latest.values()]
        for check in checks:
            check.cancel()
        await asyncio.gather(*checks, return_exceptions=True)

    async def _check(self, agent: Agent) -> Provider:
        try:
            require_store_out_of_reach(self._host)
            return await _describe(self._host, agent)
        except Refused as refusal:
            return Provider(agent.provider, None, note=mask(str(refusal)))


async def _describe(host: Host, agent: Agent) -> Provider:
    """Opens a session, which makes no model call. Raises Refused if the program or the sandbox cannot run."""
    await asyncio.to_thread(sandbox.unavailable)  # Its first call runs a program.
    program, *options = command_of(agent)
    with tempfile.TemporaryDirectory(prefix="reqbot-acp-", ignore_cleanup_errors=True) as name:
        (cwd := Path(name, "empty")).mkdir()
        box = AgentSandbox(host.settings, home_of(host.settings, agent), Path(name))
        task = Task(box.command([programs.require(program), *options], cwd, [cwd]))
        with box.logins_synced():
            done = await programs.run(
                CLIENT,
                deadline=_DESCRIBE_SECONDS,
                cwd=cwd,
                env=box.environment(os.environ),
                stdin=msgspec.json.encode(task),
                keep=1024**2,
            )
    events = turns.json_lines(done.stdout)
    if session := exits.last(events, "acp.session"):
        modes = session["modes"]
        unattended = "" if any(mode in modes for mode in UNATTENDED_MODES) else ALLOW_ALL
        return Provider(agent.provider, None, session["models"], [*modes, ALLOW_ALL], unattended)
    if done.status is None:
        return Provider(agent.provider, None, unattended_mode="")  # A busy machine is no fault of the agent's.
    error = exits.error_of(events) or mask(done.output)[-400:]
    if error_kind(error) == "login":
        note = f"{program} is not logged in; run it once as the user that runs reqbot, and log in ({error})"
        return Provider(agent.provider, False, note=note)
    # On an older Node.js, npm installs an old release without a word.
    note = f"{program} opens no ACP session; is it a current release? Those from npm may need Node.js 22 ({error})"
    return Provider(agent.provider, None, note=note)
