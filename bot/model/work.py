"""What agents do for a requirement: the conversation, and the steps of the work."""

from typing import Literal

from msgspec import Struct, field

from bot.model.agents import Question, Role, StepName
from bot.model.cards import Attachment, Person
from bot.model.effects import TurnRef
from bot.model.order import Order, OrderStatus
from bot.model.overview import RecoveryKind
from bot.model.schedule import Lane

Why = Literal["first", "remind", "redo", "retry", "carry_on", "resume", "renew", "addenda"]
"""Why a step needs its next turn."""


class Turn(Struct):
    ref: TurnRef
    at: float = 0
    state: Literal["starting", "running", "late"] = "starting"
    """`late`: its time ran out unnoticed, and the deadline only allows for hearing whether it has ended."""
    deadline: float | None = None
    time_left: float | None = None
    """While its clock is stopped."""


class Task(Struct):
    """What a step's order holds beyond the requirement itself."""

    findings: str = ""
    questions: list[Question] = []
    """The reviewer's."""
    asked: bool = False
    """Those went to the requester."""
    feedback: str = ""
    guarded: list[str] = []
    """What the push guard stopped."""
    follow_up: bool = False
    """It is about delivered work."""
    continues: str = ""
    """The id of the order that was not finished."""
    left: str = ""
    """That order's account of itself."""
    narrower: bool = False


class Step(Struct):
    """The conversation's next answer, or one step of the work, through however many turns it takes."""

    name: StepName
    turn: Turn | None = None
    last: TurnRef | None = None
    """The turn whose agent is to carry on."""
    role: Role | None = None
    """Where it is not the step's own."""
    why: Why = "first"
    detail: str = ""
    used: list[str] = []
    """The recovery allowances that are spent."""
    tried: list[RecoveryKind] = []
    booked: float | None = None
    """It waits until then."""
    recovering: RecoveryKind | None = None
    force: bool = False
    """A person asked to try now, whatever is known of logins and quota."""
    order: str = ""
    """The key of its order, from its first turn or its first wait on."""
    task: Task = field(default_factory=Task)
    heads: dict[str, str] = {}
    """Where the branches stood when its order began."""
    notes_demanded: int = 0

    @property
    def lane(self) -> Lane:
        return "talk" if self.name == "clarify" else "work"


class PendingReply(Struct):
    """Words on their way to the conversation."""

    id: str
    author: Person
    text: str
    at: float
    decides: bool
    """Its author may change what is built."""
    wakes: bool = True
    """It starts a turn, and is not only context."""
    edited: bool = False
    files: list[Attachment] = []


class Conversation(Struct):
    step: Step = field(default_factory=lambda: Step("clarify"))
    inbox: list[PendingReply] = []
    in_turn: list[PendingReply] = []
    """Given to the agent, and kept until it has answered."""
    open_question: bool = False
    """It asked something while no ask was open."""

    @property
    def is_busy(self) -> bool:
        return bool(self.in_turn) or any(reply.wakes for reply in self.inbox)


class Instruction(Struct):
    text: str
    by: Person
    state: Literal["waiting", "carried", "delivered"] = "waiting"
    """`carried`: a build or a fix has had it."""


class Closeout(Struct):
    """A `*done` that waits for evidence."""

    ticket: str
    order: str
    status: OrderStatus | None
    by: Person
    confirmed: bool = False


class Plan(Struct):
    text: str = ""
    version: int = 0
    ui_change: bool = False
    doubts: str = ""
    """What its review still found when the rounds ran out."""


class Pause(Struct):
    reason: str
    at: float
    for_urgent: str = ""
    ticket: str = ""
    """Of the look at what the stopped worker left."""


class Work(Struct):
    step: Step | None = None
    pause: Pause | None = None
    resumed: bool = False
    """No builder has finished a step since the pause, so the next has to catch up."""
    orders: list[Order] = []
    closeout: Closeout | None = None
    answers: list[Question] = []
    """The questions that are settled, each with its answer as `recommended`."""
    instructions: list[Instruction] = []
    plan: Plan = field(default_factory=Plan)
    affects_files: list[str] = []
    rounds: int = 0
    self_answered: bool = False
    """The builder has just answered the reviewer's questions itself."""
    built: str = ""
    """The builder's account of its latest build or fix."""
    reviewed: str = ""
    unfinished: str = ""
    unresolved: str = ""

    @property
    def order(self) -> Order | None:
        """The current step's."""
        key = self.step and self.step.order
        return next((order for order in reversed(self.orders) if order.key == key), None)

    @property
    def has_waiting_instructions(self) -> bool:
        return any(each.state == "waiting" for each in self.instructions)

    @property
    def undelivered_instructions(self) -> list[Instruction]:
        return [each for each in self.instructions if each.state != "delivered"]
