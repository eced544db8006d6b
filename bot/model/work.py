"""What agents do for a requirement: the conversation, and the steps of the work."""

from typing import Literal

from msgspec import Struct, field

from bot.model.agents import Question, Role, StepName
from bot.model.cards import Attachment, Person
from bot.model.effects import TurnRef
from bot.model.order import Order, OrderStatus
from bot.model.overview import RecoveryKind
from bot.model.pictures import Picture
from bot.model.schedule import Lane
from bot.model.walkthroughs import Mockup, Walkthrough

Why = Literal["first", "remind", "redo", "retry", "carry_on", "resume", "renew", "addenda"]
"""Why a step needs its next turn."""


class Turn(Struct):
    ref: TurnRef
    at: float = 0
    state: Literal["starting", "running", "late"] = "starting"
    """`late`: its time ran out unnoticed, and the deadline only allows for hearing whether it has ended."""
    deadline: float | None = None
    time_left: float | None = None
    """What remains of its time limit, while it waits for a person."""


class Task(Struct):
    """What a step's order holds beyond the requirement itself."""

    findings: str = ""
    questions: list[Question] = []
    """The reviewer's questions."""
    asked: bool = False
    """Those questions were put to the requester."""
    feedback: str = ""
    guarded: list[str] = []
    """What the push guard stopped."""
    follow_up: bool = False
    """It is about delivered work."""
    continues: str = ""
    """The id of the order that was not finished."""
    left: str = ""
    """What that order's worker reported."""
    narrower: bool = False
    instructed: bool = False
    """It carries out something that was asked for on the card."""
    refusal: str = ""
    """The words with which the remote refused the push."""


class Step(Struct):
    """The conversation's next answer, or one step of the work, through however many turns it takes."""

    name: StepName
    turn: Turn | None = None
    last: TurnRef | None = None
    """The turn whose agent is to carry on."""
    role: Role | None = None
    """Set when an agent other than the stage's own is to do it, such as the fallback."""
    why: Why = "first"
    detail: str = ""
    used: list[str] = []
    """The recovery allowances that are spent."""
    tried: list[RecoveryKind] = []
    booked: float | None = None
    """Its next turn does not start before this time."""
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
    """It asked something that is not part of an ask."""
    questions: list[Question] = []
    question_serial: int = 0
    left_out: int = 0
    """How many replies that were only context did not fit into the inbox."""

    @property
    def is_busy(self) -> bool:
        return bool(self.in_turn) or any(reply.wakes for reply in self.inbox)

    def keep_open(self, questions: list[Question]) -> None:
        self.questions, self.open_question = questions, True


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
    for_ui_change: bool = False
    """The summary that it was made for said that the interface changes."""
    doubts: str = ""
    """What its review still found when the rounds ran out."""
    changes: str = ""
    """How it differs from the last one that the requester saw."""
    shown: str = ""
    """The text of the last plan that the requester saw."""
    settled: bool = False
    """It was reviewed, and confirmed if it changes the interface."""
    mockups: list[Mockup] = []
    """The mock-ups that are still to be drawn."""
    pictures: list[Picture] = []


class Takeover(Struct):
    """A person has the branch."""

    by: Person
    state: Literal["stopping", "pushing", "told"] = "stopping"
    repo: str = ""
    discussion: str = ""
    """Where they asked for it, if that was on a draft."""
    unpushed: dict[str, str] = {}
    """By repository: why its commits could not be pushed."""


class Pause(Struct):
    reason: str
    at: float
    for_urgent: str = ""
    preempted: bool = False
    """The scheduler asked for it, and ends it when a slot is free."""
    ticket: str = ""
    """The ticket of the effect that inspects what the stopped worker left."""
    takeover: Takeover | None = None
    with_whole: bool = False
    """It is a part, and the whole was paused."""

    @property
    def ends_by_itself(self) -> bool:
        return self.preempted or self.with_whole


class Work(Struct):
    step: Step | None = None
    pause: Pause | None = None
    resumed: bool = False
    """No builder has finished a step since the pause, so the next has to catch up."""
    orders: list[Order] = []
    closeout: Closeout | None = None
    answers: list[Question] = []
    """The questions that are settled, each with its answer as `recommended`."""
    remarks: dict[str, str] = {}
    """What the requester wrote while questions were open, by the reply's id. It outranks a recommendation."""
    instructions: list[Instruction] = []
    summary: str = ""
    """The text that is being worked on."""
    earlier_summary: str = ""
    """The one before it, for which the worktree may hold work."""
    first_order: int = 0
    """Orders before this one were for an earlier summary."""
    plan: Plan = field(default_factory=Plan)
    affects_files: list[str] = []
    rounds: int = 0
    repairs: int = 0
    """Fixes for a failed check or walkthrough, which spend no round."""
    self_answered: bool = False
    """The builder has just answered the reviewer's questions itself."""
    built: str = ""
    """The builder's account of the build and its fixes, for the requester."""
    details: str = ""
    """The same for developers."""
    news: list[str] = []
    """The accounts that the requester has not been given yet."""
    walkthroughs: list[Walkthrough] = []
    pictures: list[Picture] = []
    """Pictures that the workers took themselves."""
    reviewed: str = ""
    unfinished: str = ""
    unresolved: str = ""

    @property
    def order(self) -> Order | None:
        """The current step's order."""
        key = self.step and self.step.order
        return next((order for order in reversed(self.orders) if order.key == key), None)

    @property
    def turn(self) -> Turn | None:
        """The worker's, while one runs."""
        return self.step.turn if self.step else None

    @property
    def takeover(self) -> Takeover | None:
        return self.pause.takeover if self.pause else None

    @property
    def has_waiting_instructions(self) -> bool:
        return any(each.state == "waiting" for each in self.instructions)

    @property
    def undelivered_instructions(self) -> list[Instruction]:
        return [each for each in self.instructions if each.state != "delivered"]

    def add_remarks(self, remarks: dict[str, str]) -> None:
        self.remarks |= remarks
