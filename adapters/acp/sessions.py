"""Opens or resumes an ACP session, and sets its mode and model. Only the client process imports this."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import acp
from acp import schema
from acp.client.connection import ClientSideConnection

from adapters.acp.messages import ALLOW_ALL, UNATTENDED_MODES, Task


class TurnFailed(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Session:
    agent: ClientSideConnection
    id: str
    is_resumed: bool
    offer: schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse

    async def configure(self, mode: str, model: str) -> None:
        modes = self.choices("mode")
        if mode in ("", ALLOW_ALL):
            mode = next((each for each in UNATTENDED_MODES if each in modes), "")
        # An agent need not list its modes again when it resumes.
        if mode and mode not in modes and (modes or not self.is_resumed):
            raise TurnFailed(f"the agent has no mode {mode}; it offers {', '.join([*modes, ALLOW_ALL])}")
        if mode and not await self._set("mode", mode):
            await self.agent.set_session_mode(self.id, mode)
        if model and not await self._set("model", model) and not self.is_resumed:
            raise TurnFailed("the agent lets no model be chosen over ACP; name the model in its `command` instead")

    def choices(self, category: str) -> dict[str, str]:
        """The values of `mode` or `model`, by the name that people write in the settings. The current one is first."""
        if not (option := self._option(category)):
            modes = self.offer.modes.available_modes if self.offer.modes and category == "mode" else []
            return {mode.id: mode.id for mode in modes}
        groups = [
            each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each] for each in option.options
        ]
        choices = sorted(
            (each for group in groups for each in group), key=lambda each: each.value != option.current_value
        )
        # Qwen Code's values read like `$runtime|openai|coder(openai)`.
        return {
            each.value if re.fullmatch(r"[\w./:@\[\]-]+", each.value) else each.name: each.value for each in choices
        }

    async def _set(self, category: str, name: str) -> bool:
        """Returns whether the agent has such an option."""
        if option := self._option(category):
            await self.agent.set_config_option(option.id, self.id, self.choices(category).get(name, name))
        return option is not None

    def _option(self, category: str) -> schema.SessionConfigOptionSelect | None:
        options = [
            each for each in self.offer.config_options or [] if isinstance(each, schema.SessionConfigOptionSelect)
        ]
        return next((each for each in options if category in (each.category, each.id)), None)


async def open_session(agent: ClientSideConnection, task: Task) -> Session:
    """A chat that cannot be resumed gives way to a new one."""
    hello = await agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities())
    can = hello.agent_capabilities or schema.AgentCapabilities()
    sessions = can.session_capabilities or schema.SessionCapabilities()
    place: dict[str, Any] = {"cwd": str(Path.cwd()), "mcp_servers": []}
    if sessions.additional_directories:
        place["additional_directories"] = task.folders
    if task.chat and (sessions.resume or can.load_session):
        resume = agent.resume_session if sessions.resume else agent.load_session
        with suppress(acp.RequestError):
            offer = await resume(session_id=task.chat, **place)
            return Session(agent, task.chat, True, offer or schema.LoadSessionResponse())
    created = await agent.new_session(**place)
    return Session(agent, created.session_id, False, created)
