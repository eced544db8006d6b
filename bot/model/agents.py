"""Agents and their turns."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

StepName = Literal["clarify", "plan", "plan_review", "plan_revise", "build", "review", "fix"]
Role = Literal["builder", "reviewer", "fallback"]
Profile = Literal["quick", "standard"]
Filled = Annotated[str, Meta(pattern=r"\S")]


class AgentRef(Struct, frozen=True):
    """An agent as the store knows it. Its command stays in its machine's settings."""

    runtime: str
    key: str
    """Equal for agents that share a login and a quota."""
    label: str


class Question(Struct):
    text: Filled
    recommended: str = ""


class Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None where the runtime gives no price."""


class TurnExit(Struct):
    how: Literal["finished", "error", "vanished", "cancelled"]
    """`vanished`: killed by a signal, gone with no status, or lost in a restart of its daemon.
    `cancelled`: stopped on purpose, by the bot or by someone in the runtime's own app."""
    error: str = ""
    """The agent's or vendor's own text. The rules sort it; a quota or login notice is an `error`."""
    reset_at: float | None = None
    """When a spent quota returns, where the runtime knows it from more than the text."""
    usage: Usage | None = None


class AgentRequest(Struct):
    """A running agent waits for a person."""

    id: str
    kind: Literal["permission", "question"]
    title: str
    detail: str = ""
