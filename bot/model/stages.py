"""The workflow: every stage of a requirement, and which stage follows on each outcome."""

from dataclasses import dataclass, field
from typing import Literal

Phase = Literal[
    "clarify",
    "answered",
    "plan",
    "plan_review",
    "plan_revise",
    "plan_approval",
    "build",
    "check",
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
    kind: Literal["conversation", "agent", "bot", "person", "end"]
    """Who acts: the conversation with people, a worker with an order, the bot by itself, or a person who is asked."""
    column: Column
    """On the console's board."""
    next: dict[str, Phase] = field(default_factory=dict)
    """By outcome."""
    role: Literal["builder", "reviewer"] | None = None
    minutes: int = 0
    """The time limit of an agent's turn, unless the settings give another."""
    writes_code: bool = False


# fmt: off
STAGES: dict[Phase, Stage] = {
    "clarify":       Stage("conversation", "requirement",
                           {"standard": "plan", "quick": "build", "only_asked": "answered"}, "builder", 15),
    "answered":      Stage("end", "", {"asked": "clarify"}),
    "plan":          Stage("agent", "plan", {"done": "plan_review"}, "builder", 60),
    "plan_review":   Stage("agent", "plan",
                           {"revise": "plan_revise", "ui_change": "plan_approval", "approved": "build"},
                           "reviewer", 30),
    "plan_revise":   Stage("agent", "plan", {"done": "plan_review"}, "builder", 30),
    "plan_approval": Stage("person", "plan", {"confirmed": "build", "feedback": "plan_revise"}),
    "build":         Stage("agent", "build", {"done": "check"}, "builder", 240, writes_code=True),
    "check":         Stage("bot", "build", {"done": "review", "conflict": "fix"}),
    "review":        Stage("agent", "build", {"revise": "fix", "approved": "push"}, "reviewer", 45),
    "fix":           Stage("agent", "build", {"done": "check", "unchanged": "push"}, "builder", 90, writes_code=True),
    "push":          Stage("bot", "build", {"done": "merge_request", "diverged": "check", "feedback": "fix"}),
    "merge_request": Stage("bot", "build", {"done": "acceptance"}),
    "acceptance":    Stage("person", "acceptance", {"feedback": "fix", "made_confidential": "merge_request"}),
    "done":          Stage("end", ""),
    "cancelled":     Stage("end", ""),
}
# fmt: on
FROM_ANY_STAGE: dict[str, Phase] = {"new_summary": "clarify", "complete": "done", "cancelled": "cancelled"}

SETTLED = tuple(phase for phase, stage in STAGES.items() if stage.kind == "end")
"""Nothing more happens in these unless a person writes."""
REVIEWS = tuple(phase for phase, stage in STAGES.items() if stage.role == "reviewer")
WRITES_CODE = tuple(phase for phase, stage in STAGES.items() if stage.writes_code)
