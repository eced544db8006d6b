"""A requirement's record. Its thread and its journal are logs of their own."""

from typing import Any, Literal

from msgspec import Struct, field

from bot.model.agents import Profile, Question, Role, StepName
from bot.model.asks import Ask, AskPost, Confirmation, Consent, Participant
from bot.model.cards import Attachment, CardRef, Message, Person
from bot.model.checkouts import Checkout
from bot.model.drafts import FailedJob
from bot.model.effects import TurnRef
from bot.model.events import Event
from bot.model.links import Origin
from bot.model.order import Order, OrderStatus
from bot.model.overview import Phase, RecoveryKind, StopKind
from bot.model.schedule import Granted, Hold, Lane

Why = Literal["first", "remind", "redo", "retry", "carry_on", "resume", "renew", "addenda"]


class Line(Struct):
    """A row of the thread: a person's text, or the bot's message."""

    at: float
    author: Person | None = None
    text: str = ""
    id: str = ""
    edited: bool = False
    message: Message | None = None


class Entry(Struct):
    """A row of the journal."""

    at: float
    kind: str
    detail: dict[str, Any] = {}


class PendingReply(Struct):
    """Words on their way to the conversation."""

    id: str
    author: Person
    text: str
    at: float
    decides: bool
    wakes: bool = True
    edited: bool = False
    files: list[Attachment] = []


class Summary(Struct):
    version: int = 0
    text: str = ""
    profile: Profile = "standard"
    ui_change: bool = False
    repos: list[str] = []
    target: str = ""
    start_at: float | None = None


class Turn(Struct):
    ref: TurnRef
    at: float = 0
    started: bool = False
    deadline: float | None = None
    time_left: float | None = None
    """While its clock is stopped."""
    in_grace: bool = False
    """Its time ran out unnoticed, and the deadline only allows for hearing whether it has ended."""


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
    """The rungs of the ladder that are spent."""
    tried: list[RecoveryKind] = []
    booked: float | None = None
    recovering: RecoveryKind | None = None
    insists: bool = False
    order: str = ""
    """The key of its order, from its first turn or its first wait on."""
    task: dict[str, Any] = {}
    """What its brief holds beyond the requirement itself: findings, questions, answers."""
    heads: dict[str, str] = {}
    """Where the branches stood when its order began."""
    notes_demanded: int = 0


class Slot(Struct):
    """The requirement's side of a scheduler's ticket."""

    asked: bool = False
    grant: Granted | None = None
    hold: Hold | None = None


class GitJob(Struct):
    ticket: str
    repo: str


class Instruction(Struct):
    text: str
    by: Person
    carried: bool = False
    """A build or a fix has had it."""
    delivered: bool = False


class FollowUp(Struct):
    """Something on the draft that needs a fix."""

    kind: Literal["comment", "pipeline", "conflict"]
    repo: str
    text: str = ""
    author: str = ""
    discussion: str = ""
    file: str = ""
    line: int | None = None
    earlier: list[tuple[str, str]] = []
    """Who said what before it in its discussion."""
    jobs: list[FailedJob] = []
    commit: str = ""
    """On which the pipeline failed."""
    taken: bool = False
    answer: str = ""


class Hotfix(Event, kw_only=True):
    """Sent by an urgent requirement to the one that it interrupted, as its work moves."""

    id: str
    ended: Literal["", "done", "cancelled"] = ""
    files: dict[str, list[str]] = {}
    patch: str = ""


class Pause(Struct):
    reason: str
    at: float
    for_urgent: str = ""
    ticket: str = ""
    """Of the look at what the stopped worker left."""


class NewCard(Struct):
    text: str
    requester: Person
    urgent: bool


class Closeout(Struct):
    """A `*done` that waits for evidence."""

    ticket: str
    order: str
    status: OrderStatus | None
    by: Person
    confirmed: bool = False


class StatusLine(Struct):
    ticket: str
    shown: Message
    post: str = ""


class Requirement(Struct, kw_only=True):
    id: str
    salt: str
    title: str
    card: CardRef
    requester: Person
    created_at: float
    url: str = ""
    confidential: bool = False
    public_until: float = 0
    """For a card that was made confidential: when anyone last wrote on it before that, by the service's clock."""
    closed: bool = False
    origin: Origin | None = None
    default_targets: dict[str, str] = {}
    """By repository. Known for urgent work only."""
    attachments: list[Attachment] = []
    phase: Phase = "clarify"
    pause: Pause | None = None
    machine: str = ""
    machine_name: str = ""
    seats: dict[Lane, Slot] = {}
    tickets: int = 0
    lines: int = 0
    active_at: float = 0
    dormant: bool = False
    """Nothing is awaited and the card has long been quiet, so it is heard but no longer watched."""
    moved_at: float = 0
    stalled: bool = False
    due: float | None = None
    status: StatusLine | None = None

    asks: list[Ask] = []
    """The last is the one that a yes answers."""
    ask_serial: int = 0
    consents: list[Consent] = []
    confirmations: list[Confirmation] = []
    voices: dict[str, Participant] = {}
    told_once: list[str] = []
    retiring: list[AskPost] = []
    """Posts whose ask ended while they were on their way. Their buttons go when they land."""
    read_until: float | None = None
    """By the service's clock: nothing written on the card before then can have been missed."""

    talk: Step = field(default_factory=lambda: Step("clarify"))
    inbox: list[PendingReply] = []
    hearing: list[PendingReply] = []
    """Given to the conversation, and kept until it has answered."""
    open_question: bool = False
    """The conversation asked something while no ask was open."""
    summary: Summary = field(default_factory=Summary)
    answers: list[Question] = []
    instructions: list[Instruction] = []
    new_cards: dict[str, NewCard] = {}

    work: Step | None = None
    errand: GitJob | None = None
    checkouts: list[Checkout] = []
    orders: list[Order] = []
    closeout: Closeout | None = None
    ui_change: bool = False
    plan: str = ""
    plan_version: int = 0
    affects_files: list[str] = []
    rounds: int = 0
    self_answered: bool = False
    built: str = ""
    """The builder's account of its latest build or fix."""
    reviewed: str = ""
    plan_doubts: str = ""
    """What the plan's review still found when its rounds ran out."""
    unfinished: str = ""
    unresolved: str = ""
    follow_ups: list[FollowUp] = []
    follow_up_at: float | None = None
    deliveries: int = 0
    shelved: Ask | None = None
    """The ask that a fix set aside. It stands again if the fix commits nothing."""
    hotfix: Hotfix | None = None
    resumed: bool = False
    """No builder has finished a step since the pause, so the next has to catch up."""

    vanished: list[float] = []
    recoveries: list[RecoveryKind] = []
    stops: list[StopKind] = []
    needless_stops: int = 0
    queue_knows: StopKind | None = None
    """The stop that the queue shows for urgent work."""
    waiting_for: str = ""
    waiting_since: float = 0

    @property
    def urgent(self) -> bool:
        return bool(self.origin and self.origin.urgent)

    @property
    def interrupted(self) -> str:
        """For urgent work, the id of the requirement that was paused for it."""
        return self.origin.id if self.origin and self.origin.urgent else ""

    @property
    def draft_urls(self) -> list[str]:
        return [checkout.draft_url for checkout in self.checkouts if checkout.draft_url]

    @property
    def finished(self) -> bool:
        return self.phase in ("done", "cancelled")

    @property
    def ask(self) -> Ask | None:
        return self.asks[-1] if self.asks else None

    @property
    def order(self) -> Order | None:
        """The current step's."""
        key = self.work and self.work.order
        return next((order for order in reversed(self.orders) if order.key == key), None)

    def step(self, lane: Lane) -> Step | None:
        return self.talk if lane == "talk" else self.work

    def checkout(self, repo: str) -> Checkout | None:
        return next((checkout for checkout in self.checkouts if checkout.repo == repo), None)

    def awaits(self, ticket: str) -> bool:
        turns = [step.turn.ref.id for step in (self.talk, self.work) if step and step.turn]
        return ticket in turns or any(
            each and each.ticket == ticket for each in (self.errand, self.closeout, self.pause)
        )
