"""A requirement's record, in parts by subject. What was said on its card and its journal are logs of their own."""

from typing import Any

from msgspec import Struct, field

from bot.model.agents import Profile
from bot.model.asks import Approvals, Ask
from bot.model.cards import Attachment, CardRef, Message, Person
from bot.model.checkouts import Checkout
from bot.model.delivery import Delivery
from bot.model.overview import RecoveryKind, StopKind
from bot.model.pictures import Picture
from bot.model.relations import Relations, Urgency
from bot.model.results import Part
from bot.model.schedule import Granted, Hold, Lane
from bot.model.spending import Spending
from bot.model.stages import Phase
from bot.model.work import Conversation, Step, Work


class Line(Struct):
    """A row of the thread: a person's text, or the bot's message."""

    at: float
    author: Person | None = None
    text: str = ""
    id: str = ""
    edited: bool = False
    message: Message | None = None
    attachments: list[Attachment] = []
    pictures: list[Picture] = []
    cause: str = ""
    """For the bot's message: the id of the reply or the click that it answers."""


class Entry(Struct):
    """A row of the journal."""

    at: float
    kind: str
    detail: dict[str, Any] = {}
    cause: str = ""
    """The id of the reply or the click that led to it."""


class Participant(Struct):
    """When one person has written on the card."""

    first: float
    last: float
    only_looked: bool = False
    """All that they wrote was `*status` or the like."""


class StatusLine(Struct):
    ticket: str
    shown: Message
    post: str = ""


class Thread(Struct):
    lines: int = 0
    participants: dict[str, Participant] = {}
    attachments: list[Attachment] = []
    files_of: dict[str, list[str]] = {}
    """The `ref`s of each reply's attachments, which go if it is deleted."""
    status: StatusLine | None = None
    note: Message | None = None
    """A remark that needed no post. The status line shows it until the thread gets another line."""
    note_line: int = 0
    shared: bool = False
    """People were talking here before it became a card, and go on doing so."""
    active_at: float = 0
    dormant: bool = False
    """Nothing is awaited and the card has long been quiet, so it is no longer polled. Replies still count."""
    public_until: float = 0
    """For a card that was made confidential: when anyone last wrote on it before that, by the service's clock."""


class Summary(Struct):
    version: int = 0
    text: str = ""
    profile: Profile = "standard"
    ui_change: bool = False
    repos: list[str] = []
    target: str = ""
    start_at: float | None = None
    parts: list[Part] = []
    keeps_plan: bool = False
    """The plan that was made for an earlier version still serves."""
    changes: list[str] = []
    """How it differs from the version that was last confirmed, in the conversation's words."""


class Slot(Struct):
    """A place to run turns that the requirement has from the scheduler, or waits for."""

    asked: bool = False
    grant: Granted | None = None
    hold: Hold | None = None


class Placement(Struct):
    """The machine and the slots where a requirement's agents run."""

    machine: str = ""
    machine_name: str = ""
    slots: dict[Lane, Slot] = {}
    vanished: list[float] = []
    """When an agent's process lately disappeared."""
    urgency: Urgency = ""
    """Set by `*urgent`. With `preempts`, other work is paused to make room for it."""
    queue_knows: StopKind | None = None
    """The stop that the queue shows for urgent work."""

    @property
    def hold(self) -> Hold | None:
        return next((slot.hold for lane in ("work", "talk") if (slot := self.slots.get(lane)) and slot.hold), None)


class Fault(Struct):
    """An interruption that is not over yet."""

    step: str
    stopped: bool = False
    """It has needed a person."""


class History(Struct):
    moved_at: float = 0
    """When it last made progress."""
    stalled: bool = False
    recoveries: list[RecoveryKind] = []
    stops: list[StopKind] = []
    needless_stops: int = 0
    waiting_for: str = ""
    waiting_since: float = 0
    wait_is_tallied: bool = False
    faults: dict[Lane, Fault] = {}


class Requirement(Struct, kw_only=True):
    id: str
    token: str = ""
    """Random. It marks the requirement's own branch and draft, which no other store's requirement may adopt."""
    title: str
    card: CardRef
    requester: Person
    created_at: float
    url: str = ""
    confidential: bool = False
    closed: bool = False
    phase: Phase = "clarify"
    slug: str = ""
    """For the branch's name."""
    due: float | None = None

    thread: Thread = field(default_factory=Thread)
    conversation: Conversation = field(default_factory=Conversation)
    summary: Summary = field(default_factory=Summary)
    approvals: Approvals = field(default_factory=Approvals)
    work: Work = field(default_factory=Work)
    placement: Placement = field(default_factory=Placement)
    delivery: Delivery = field(default_factory=Delivery)
    relations: Relations = field(default_factory=Relations)
    spending: Spending = field(default_factory=Spending)
    history: History = field(default_factory=History)

    @property
    def urgent(self) -> bool:
        return bool(self.relations.origin and self.relations.origin.urgent)

    @property
    def interrupted(self) -> str:
        """For urgent work, the id of the requirement that was paused for it."""
        return origin.id if (origin := self.relations.origin) and origin.urgent else ""

    @property
    def checkouts(self) -> list[Checkout]:
        return self.delivery.checkouts

    @property
    def draft_urls(self) -> list[str]:
        return [checkout.draft_url for checkout in self.checkouts if checkout.draft_url]

    @property
    def finished(self) -> bool:
        return self.phase in ("done", "cancelled")

    @property
    def ask(self) -> Ask | None:
        """The ask that a yes answers."""
        return self.approvals.asks[-1] if self.approvals.asks else None

    @property
    def stop_kind(self) -> StopKind | None:
        if self.work.pause:
            return "taken_over" if self.work.pause.takeover else "paused"
        return next((ask.stop for ask in reversed(self.approvals.asks) if ask.stop), None)

    @property
    def was_confirmed(self) -> bool:
        return bool(self.approvals.confirmed("requirement"))

    @property
    def awaited(self) -> list[Person]:
        """Whom it waits for."""
        pause = self.work.pause
        if pause and pause.takeover:
            return [pause.takeover.by]
        return self.ask.audience if self.ask else [self.requester] if pause and not pause.ends_by_itself else []

    @property
    def serial(self) -> int:
        """Names what is being asked now, by an ask or by a question in the conversation's reply; 0 for nothing."""
        question = self.conversation.question_serial if self.conversation.open_question else 0
        return max(self.ask.serial if self.ask else 0, question)

    @property
    def revision(self) -> str:
        """Names the files on its branches, as built for this version of the summary. Rewording a commit keeps it."""
        trees = (each.evidence.tree or each.head for each in self.checkouts if each.evidence and each.changed)
        return " ".join([str(self.summary.version), *trees])

    @property
    def is_reviewed(self) -> bool:
        """The files that are on its branches now have passed a review."""
        return self.delivery.reviewed == self.revision

    def step(self, lane: Lane) -> Step | None:
        return self.conversation.step if lane == "talk" else self.work.step

    def checkout(self, repo: str) -> Checkout | None:
        return next((checkout for checkout in self.checkouts if checkout.repo == repo), None)

    def step_running(self, turn: str) -> Step | None:
        steps = self.conversation.step, self.work.step
        return next((step for step in steps if step and step.turn and step.turn.ref.id == turn), None)

    def awaits(self, ticket: str) -> bool:
        waiting = self.delivery.git_job, self.work.closeout, self.work.pause
        return bool(self.step_running(ticket)) or any(each and each.ticket == ticket for each in waiting)
