"""A runtime: something that runs coding agents."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bot.model.agents import AgentRequest, TurnExit
from bot.model.effects import TurnRef
from bot.model.settings import Agent
from bot.rules.quota_windows import QuotaWindow as QuotaWindow

Asked = Callable[[AgentRequest | None], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Briefing:
    agent: Agent
    title: str
    """For people who look at the runtime's own app."""
    cwd: Path
    result: Path
    order: Path | None
    prompt: str
    """The full prompt: for a new agent, or one whose chat cannot be resumed."""
    follow_up: str
    """A shorter prompt for the same turn, for an agent that remembers its earlier turns."""
    writable: list[Path]
    readable: list[Path]
    """With `writable`, all that the agent needs under the data folder."""
    replay: Path | None = None
    """The command with which a worker tries its own walkthroughs, for REQBOT_REPLAY."""


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    logged_in: bool | None
    """None where the runtime cannot tell."""
    models: list[str] = field(default_factory=list)
    """The default model comes first."""
    modes: list[str] = field(default_factory=list)
    unattended_mode: str | None = None
    """The value for `mode` in which it never asks for permission: "" if it needs none, None if it has none."""
    windows: list[QuotaWindow] = field(default_factory=list)
    note: str = ""
    """Why it is not usable. Never an account's name."""


class Runtime(Protocol):
    """Turns outlive the bot, and each method may be called again after a restart, with nothing but the TurnRef.

    A turn's `id` and `agent_id` are unique across stores, and are made of letters, digits and dashes.
    """

    async def start(self, turn: TurnRef, briefing: Briefing) -> None:
        """Start the turn unless it has been started. Turns with one `agent_id` continue one chat.
        Raises Refused where the agent cannot run as it is configured."""

    async def is_running(self, turn: TurnRef) -> bool: ...

    async def wait(self, turn: TurnRef, asked: Asked) -> TurnExit:
        """Wait for the end, however long. Calls `asked` when the agent begins or ceases to wait for a person."""

    async def answer(self, turn: TurnRef, request: str, allow: bool, text: str) -> None:
        """Does nothing if the request has been answered."""

    async def stop(self, turn: TurnRef) -> None:
        """Returns once the turn and its child processes are gone. Does nothing for one that never started."""

    async def release(self, turn: TurnRef) -> None:
        """The turn's agent gets no further turn. The turn's output is kept."""

    async def output(self, turn: TurnRef) -> str:
        """The tail of what the agent has printed."""

    async def providers(self) -> list[Provider]:
        """What is installed. Makes no model call."""
