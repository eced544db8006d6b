"""An ask is the bot's question to a person. A consent is a yes to one, and a confirmation is a yes that counted."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from bot.model.agents import Question
from bot.model.cards import Action, Message, Person
from bot.model.notice import NoticeType
from bot.model.order import OrderStatus
from bot.model.overview import StopKind
from bot.model.pictures import Picture
from bot.model.schedule import Lane

AskKind = Literal[
    "requirement",
    "plan",
    "acceptance",
    "merge",  # accepted, and waiting for an approver
    "business",
    "question",  # a running agent's own
    "permission",
    "release",  # of a commit that the push guard stopped
    "stop",  # a technical one
    "budget",
    "cancel",
    "rewrite",  # of an order's final status
    "reopen",
    "parts",  # whether those that follow a cancelled part go on
]
How = Literal["typed", "reaction", "button", "auto"]
Group = Literal["deciders", "commanders", "staff", "approvers"]
"""Deciders are the requester and the approvers. Staff are the approvers and on-call. Commanders are all of these."""
OnYes = Literal[
    "start_work",
    "build",
    "accept",
    "renew",
    "answer_agent",
    "release",
    "cancel",
    "rewrite",
    "resume",
    "go_on",
    "nothing",
]


@dataclass(frozen=True, slots=True)
class AskRule:
    answered_by: Group
    yes: Literal["any", "acceptance", "recommendation", "plain", "none"]
    """What counts. `acceptance`: words that accept finished work. `recommendation`: only a yes that takes the
    recommended answers. `plain`: not one that says to go ahead, which would mean the opposite."""
    on_yes: OnYes
    on_words: Literal["conversation", "withdraw", "answer_agent", "refuse", "instruct"] = "conversation"
    """What other words do, from someone who may answer. With `withdraw` they also go on to the conversation."""
    buttons: tuple[Action, ...] = ("confirm",)
    stop: StopKind | None = None
    """The `stop_kind` under which it is listed and counted. A technical stop sets its own."""
    notice: NoticeType | None = "waiting"
    discussed: bool = False
    """People talk it over with the conversation, whose turn may still change what a yes would mean."""


# fmt: off
ASKS: dict[AskKind, AskRule] = {
    "requirement": AskRule("deciders", "any", "start_work", stop="requirement", discussed=True),
    "plan":        AskRule("deciders", "any", "build", stop="plan", discussed=True),
    "acceptance":  AskRule("deciders", "acceptance", "accept", buttons=("accept",), stop="acceptance",
                           notice="draft_ready", discussed=True),
    "merge":       AskRule("approvers", "none", "nothing", buttons=(), stop="acceptance"),
    "business":    AskRule("deciders", "recommendation", "renew", stop="business", discussed=True),
    "question":    AskRule("deciders", "any", "answer_agent", "answer_agent", stop="business"),
    "permission":  AskRule("staff", "any", "answer_agent", "refuse", ("confirm", "deny"), stop="permission"),
    "release":     AskRule("approvers", "any", "release", "instruct", stop="push"),
    "stop":        AskRule("commanders", "none", "nothing", buttons=("retry",), notice="stopped"),
    "budget":      AskRule("approvers", "none", "nothing", buttons=("retry",), stop="budget"),
    "cancel":      AskRule("commanders", "plain", "cancel", "withdraw", ("confirm", "deny"), notice=None),
    "rewrite":     AskRule("commanders", "any", "rewrite", "withdraw", ("confirm", "deny"), notice=None),
    "reopen":      AskRule("deciders", "any", "resume"),
    "parts":       AskRule("deciders", "any", "go_on", buttons=("confirm", "deny"), stop="business", discussed=True),
}
# fmt: on


class AgentWaits(Struct, tag="agent_waits"):
    request: str


class GuardedCommit(Struct, tag="guarded_commit"):
    repo: str
    commit: str
    files: list[str]


class StatusChange(Struct, tag="status_change"):
    key: str
    order: str
    was: OrderStatus
    status: OrderStatus


class StrandedParts(Struct, tag="stranded_parts"):
    ids: list[str]


class AskPost(Struct):
    ticket: str
    message: Message
    whole: bool = False
    """It includes the ask's body, and is not only a repeat of the question."""
    landed: bool = False
    id: str = ""
    at: float | None = None
    """When it was posted, by the service's clock."""
    head: Message | None = None
    """The text above its last line. The last line is the question itself."""
    settled: bool = False
    """Its last line now records the answer."""
    pictures: list[Picture] = []


class Ask(Struct):
    kind: AskKind
    body: Message | None
    audience: list[Person]
    since: float
    serial: int = 0
    """Changes whenever a yes would mean something else."""
    stop: StopKind | None = None
    lane: Lane | None = None
    """Which step waits for the answer: the conversation's or the worker's."""
    version: int = 0
    questions: list[Question] = []
    open_question: bool = False
    """The conversation's last reply ended in a question."""
    replies: dict[str, str] = {}
    """What those who decide have written while its questions were open, by the reply's id."""
    pictures: list[Picture] = []
    """Pictures to send with its first post."""
    posts: list[AskPost] = []
    line: int = 0
    """Where in the thread it was last posted in full."""
    lead: Message | None = None
    """The words that came before it in that post."""
    unshown: bool = False
    """The service refused the post with its body, so every repeat includes the body until one gets through."""
    commit_changed_at: float = 0
    """When a delivery was edited to stand for a new commit. A yes from before then was for the old one."""
    handed_to: Person | None = None
    deadline: float | None = None
    """When `auto_confirm` takes silence for a yes."""
    age: Literal["fresh", "reminded", "overdue"] = "fresh"
    about: AgentWaits | GuardedCommit | StatusChange | StrandedParts | None = None

    @property
    def rule(self) -> AskRule:
        return ASKS[self.kind]

    @property
    def has_recommendations(self) -> bool:
        return bool(self.questions) and all(question.recommended.strip() for question in self.questions)

    @property
    def double_checks(self) -> bool:
        """It only asks whether a command was really meant."""
        return self.rule.on_words == "withdraw"

    @property
    def follows_delivery(self) -> bool:
        return self.stop == "acceptance"

    @property
    def ends_by_itself(self) -> bool:
        """A logged-out agent's step goes on unasked when the login is back."""
        return self.stop == "login"


class Consent(Struct):
    """A yes that has not been settled yet."""

    id: str
    author: Person
    how: How
    words: str = ""
    at: float | None = None
    saw: int | None = None
    """The serial of the ask that its author had in front of them, where that is known."""
    anonymous: bool = False
    """Someone who may edit the card wrote it, and `author` is only whom they speak for."""
    deference: bool = False
    acceptance: bool = False
    mentions_bot: bool = False
    goes_ahead: bool = False
    wrote_before: float = 0
    """When its author last wrote on the card before it."""
    post: str = ""
    """For a reaction: the post that it is on."""
    card: Literal["unread", "reading", "read"] = "unread"
    """A yes counts only once the card has been read for replies that were never delivered."""
    ticket: str = ""
    """The ticket of the effect that reads the card."""


class Confirmation(Struct):
    kind: AskKind
    version: int
    by: Person
    at: float
    how: How
    words: str
    anonymous: bool = False
    answers: list[Question] = []
    """The recommendations that it took."""
    commits: dict[str, str] = {}
    """What was accepted, by repository."""


class Approvals(Struct):
    """A requirement's asks, and what people have said to them."""

    asks: list[Ask] = []
    """The last is the one that a yes answers."""
    serial: int = 0
    consents: list[Consent] = []
    confirmations: list[Confirmation] = []
    told_once: list[str] = []
    former_requesters: list[Person] = []
    retiring: list[AskPost] = []
    """Posts whose ask ended while they were on their way. Their buttons go when they land."""
    shelved: Ask | None = None
    """The ask that was set aside while a fix runs. It is open again if the fix changes nothing visible."""
    read_until: float | None = None
    """By the service's clock: nothing written on the card before then can have been missed."""

    @property
    def open_or_shelved(self) -> list[Ask]:
        return [*self.asks, self.shelved] if self.shelved else self.asks

    def confirmed(self, kind: AskKind) -> list[Confirmation]:
        """Oldest first."""
        return [each for each in self.confirmations if each.kind == kind]
