"""What the bot and its client process (client.py) tell each other.

The bot writes a Task to the client's standard input. The client prints events, which the launcher keeps. A permission
request and its answer are files in the turn's folder, so that either side can find them after a restart of the bot.
"""

import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from bot.model.agents import AgentRequest
from bot.support.launcher.output import write_atomically

CLIENT = [sys.executable, "-P", "-m", "adapters.acp.client"]
ALLOW_ALL = "allow-all"
"""The `mode` in which the bot itself allows every request, for agents that have no such mode."""
UNATTENDED_MODES = ("yolo", "bypassPermissions", "full-access", "agent-full-access")
AUTHENTICATION_REQUIRED = -32000
POLL_SECONDS = 0.2
_REQUEST = "request.json"


class Task(Struct):
    command: list[str]
    prompt: str = ""
    """With none, the client only opens a session and describes it."""
    follow_up: str = ""
    chat: str = ""
    model: str = ""
    mode: str = ""
    turn_folder: str = ""
    folders: list[str] = []
    """The folders that the turn needs besides its working folder."""
    own_files: list[str] = []
    """The turn's result and work order. Nobody is asked before the agent reads or writes these."""
    error_log: tuple[str, str] | None = None


class Answer(Struct):
    allow: bool
    follow_up: str = ""
    """ACP cannot carry the reason for a refusal, so the agent is interrupted and gets this as its next prompt."""


class Permissions:
    """A turn has one open request at a time."""

    def __init__(self, turn_folder: Path) -> None:
        self._folder = turn_folder

    def ask(self, request: AgentRequest) -> None:
        write_atomically(str(self._folder / _REQUEST), msgspec.json.encode(request))

    def open_request(self) -> AgentRequest | None:
        if not (path := self._folder / _REQUEST).exists():
            return None
        request = msgspec.json.decode(path.read_bytes(), type=AgentRequest)
        return None if self.answer_to(request) else request

    def answer(self, request: AgentRequest, answer: Answer) -> None:
        write_atomically(str(self._answer_file(request)), msgspec.json.encode(answer))

    def answer_to(self, request: AgentRequest) -> Answer | None:
        path = self._answer_file(request)
        return msgspec.json.decode(path.read_bytes(), type=Answer) if path.exists() else None

    def _answer_file(self, request: AgentRequest) -> Path:
        return self._folder / f"answer-{request.id}.json"
