"""The workflow: every stage of a requirement, and which stage follows on each outcome."""

from dataclasses import dataclass, field
from typing import Literal

Phase = Literal[
    "clarify",
    "answered",
    "parts",
    "waiting",
    "plan",
    "plan_review",
    "plan_revise",
    "mockups",
    "plan_approval",
    "build",
    "check",
    "verify",
    "review",
    "fix",
    "push",
    "merge_request",
    "acceptance",
    "done",
    "cancelled",
]
"""The name of the stage that a requirement is in."""
Column = Literal["requirement", "plan", "build", "acceptance", ""]


@dataclass(frozen=True, slots=True)
class Stage:
    kind: Literal["conversation", "agent", "bot", "person", "others", "end"]
    """Who acts: the conversation, a worker with an order, the bot by itself, a person, or other requirements."""
    column: Column
    """On the console's board."""
    next: dict[str, Phase] = field(default_factory=dict)
    """By outcome."""
    role: Literal["builder", "reviewer"] | None = None
    minutes: int = 0
    """The time limit of an agent's turn, unless the settings give another."""
    writes_code: bool = False


_START: dict[str, Phase] = {"standard": "plan", "quick": "build", "keeps_plan": "build"}
# fmt: off
STAGES: dict[Phase, Stage] = {
    "clarify":       Stage("conversation", "requirement",
                           {**_START, "in_parts": "parts", "follows_parts": "waiting", "only_asked": "answered"},
                           "builder", 15),
    "answered":      Stage("end", "", {"asked": "clarify"}),
    "parts":         Stage("others", "build"),
    "waiting":       Stage("others", "requirement", _START),
    "plan":          Stage("agent", "plan", {"done": "plan_review"}, "builder", 60),
    "plan_review":   Stage("agent", "plan", {"revise": "plan_revise", "ui_change": "mockups", "approved": "build"},
                           "reviewer", 30),
    "plan_revise":   Stage("agent", "plan", {"done": "plan_review"}, "builder", 30),
    "mockups":       Stage("bot", "plan", {"done": "plan_approval", "feedback": "plan_revise"}),
    "plan_approval": Stage("person", "plan", {"confirmed": "build", "feedback": "plan_revise"}),
    "build":         Stage("agent", "build", {"done": "check"}, "builder", 240, writes_code=True),
    "check":         Stage("bot", "build", {"done": "verify", "failed": "fix", "conflict": "fix", "lost": "build"}),
    "verify":        Stage("bot", "build",
                           {"done": "review", "failed": "fix", "reviewed_before": "push", "changed": "check"}),
    "review":        Stage("agent", "build", {"revise": "fix", "approved": "push", "changed": "check"}, "reviewer", 45),
    "fix":           Stage("agent", "build", {"done": "check", "unchanged": "push"}, "builder", 90, writes_code=True),
    "push":          Stage("bot", "build",
                           {"done": "merge_request", "feedback": "fix", "refused": "fix", "changed": "check"}),
    "merge_request": Stage("bot", "build", {"done": "acceptance", "retry": "push"}),
    "acceptance":    Stage("person", "acceptance", {"feedback": "fix", "changed": "check"}),
    "done":          Stage("end", ""),
    "cancelled":     Stage("end", ""),
}
# fmt: on
FROM_ANY_STAGE: dict[str, Phase] = {"new_summary": "clarify", "complete": "done", "cancelled": "cancelled"}

SETTLED = tuple(phase for phase, stage in STAGES.items() if stage.kind == "end")
"""Nothing more happens in these unless a person writes."""
REVIEWS = tuple(phase for phase, stage in STAGES.items() if stage.role == "reviewer")
WRITES_CODE = tuple(phase for phase, stage in STAGES.items() if stage.writes_code)
