"""The small view of a requirement that lists and pollers read, so that neither opens whole records."""

from typing import Literal

from msgspec import Struct

from bot.model.cards import CardRef, Person
from bot.model.stages import Phase

StopKind = Literal[
    "requirement",
    "plan",
    "acceptance",
    "business",
    "permission",
    "paused",
    "timeout",
    "agent_error",
    "invalid_result",
    "transient",
    "quota",
    "login",
    "process_exit",
    "push",
    "merge_request",
    "budget",
    "taken_over",
]
RecoveryKind = Literal[
    "retry",
    "remind",
    "redo",
    "fallback",
    "extend_timeout",
    "quota_wait",
    "auto_resume",
    "reattach",
    "reuse_result",
    "continuation",
    "self_answer",
]
NEEDED_STOPS = ("requirement", "plan", "acceptance")


class OpenDraftView(Struct):
    requirement: str
    repo: str
    branch: str
    target: str
    url: str
    pushed: str


class Overview(Struct):
    id: str
    title: str
    phase: Phase
    card: CardRef
    url: str
    requester: Person
    created_at: float
    active_at: float
    """When the bot last asked something on the card, or last got feedback there."""
    stop_kind: StopKind | None = None
    hold: str = ""
    waiting_since: float | None = None
    waiting_for: list[Person] = []
    ask_serial: int = 0
    ask_posts: list[str] = []
    """The posts on which a reaction would answer the open ask."""
    machine: str = ""
    confidential: bool = False
    closed: bool = False
    recoveries: list[RecoveryKind] = []
    stops: list[StopKind] = []
    """Every stop that it has had."""
    merge_requests: list[str] = []
    drafts: list[OpenDraftView] = []
    """The drafts that are still open."""
    cost_usd: float | None = 0
    """None where a runtime gave no price."""
    tokens: int = 0
    parent: str | None = None
    after: list[str] = []
    same_as: str = ""
