"""The bot's part of a work order. The file adds the worker's report, and whatever a person writes there by hand."""

from typing import Literal

from msgspec import Struct

from bot.model.agents import Question, StepName
from bot.model.cards import Message
from bot.model.checkouts import CheckResult, Evidence

OrderStatus = Literal[
    "PENDING", "URGENT", "IN_PROGRESS", "PAUSED", "DONE", "PARTIAL", "BLOCKED", "FAILED", "INTERRUPTED", "ABANDONED"
]


class Addendum(Struct):
    kind: Literal["note", "renew"]
    """`note` is 塔台補充（執行中 #N） and `renew` is 塔台補充（Renew #N）; each kind counts from 1."""
    number: int
    at: float
    by: str
    text: str
    """A person's words. A Renew with none follows an edit by hand: if the person wrote a Renew section of their own,
    that one stands; otherwise the section only says to read the order again."""
    answers: list[Question] = []
    """The worker's open questions that this Renew answers."""
    understood: str = ""
    """How the worker read this Renew, for the report's Renew history."""


class OrderPause(Struct):
    reason: str
    at: float
    resumed_at: float | None = None


class Closing(Struct):
    """Evidence for a report that its worker left unfinished. Only what the report lacks is added."""

    reason: str
    evidence: list[Evidence] = []
    checks: dict[str, CheckResult | None] = {}
    """By repository; None for a check that was not run."""


class Order(Struct):
    key: str
    """Names the order before it has an id. Unique among all stores that may share the folder."""
    requirement: str
    repo: str
    """The repository in whose folder of orders it is filed."""
    step: StepName
    title: str
    status: OrderStatus
    created_at: float
    brief: Message | None = None
    """Given when its first turn starts, and dropped once the order is over."""
    id: str = ""
    file: str = ""
    urgent: bool = False
    started_at: float | None = None
    completed_at: float | None = None
    affects_files: list[str] = []
    continues: str = ""
    """The id of the interrupted order that this one carries on."""
    addenda: list[Addendum] = []
    questions: list[Question] = []
    """The worker's open questions: 待塔台決策, with `tower_question: open`."""
    pause: OrderPause | None = None
    summary: str = ""
    """From the worker's result, for a report that the worker left empty."""
    closing: Closing | None = None
    report: str = ""
    """The worker's report as last read, from which a lost file is written again."""

    @property
    def latest_renew(self) -> Addendum | None:
        return next((each for each in reversed(self.addenda) if each.kind == "renew"), None)

    def count(self, kind: str) -> int:
        return sum(addendum.kind == kind for addendum in self.addenda)


class OrderFile(Struct):
    """What an order's file says."""

    id: str
    file: str
    """Its name in the folder."""
    report: str = ""
    """The report area, or nothing while it holds only headings and hints."""
    reported_status: str = ""
    """The word under 完成狀態, in capitals."""
    questions: list[Question] = []
    """Those under 待塔台決策 that have no answer."""
