"""Questions to people, and their answers."""

from typing import Any, Literal

from msgspec import Struct

from bot.model.agents import Question
from bot.model.cards import Message, Person
from bot.model.overview import StopKind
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
    "cancel",
    "rewrite",  # of an order's final status
    "reopen",
]
How = Literal["typed", "reaction", "button", "auto"]


class AskPost(Struct):
    ticket: str
    message: Message
    whole: bool = False
    landed: bool = False
    id: str = ""
    at: float | None = None
    """By the service's clock."""


class Ask(Struct):
    kind: AskKind
    body: Message | None
    audience: list[Person]
    since: float
    serial: int = 0
    """Changes whenever a yes would mean something else."""
    stop: StopKind | None = None
    lane: Lane | None = None
    """Whose step waits for it."""
    version: int = 0
    questions: list[Question] = []
    open_question: bool = False
    """The conversation's last reply ended in a question."""
    posts: list[AskPost] = []
    unshown: bool = False
    """The service refused its body, so it is put in full until that gets through."""
    handed_to: Person | None = None
    deadline: float | None = None
    """When it confirms itself."""
    reminded: bool = False
    overdue: bool = False
    about: dict[str, Any] = {}

    @property
    def has_recommendations(self) -> bool:
        return bool(self.questions) and all(question.recommended.strip() for question in self.questions)


class Consent(Struct):
    """A yes that has not been settled yet."""

    id: str
    author: Person
    how: How
    words: str = ""
    at: float | None = None
    saw: int | None = None
    anonymous: bool = False
    """Someone who may edit the card wrote it, and `author` is only whom they speak for."""
    deference: bool = False
    acceptance: bool = False
    mentions_bot: bool = False
    goes_ahead: bool = False
    post: str = ""
    """That a reaction is on."""
    reading: str = ""
    """The ticket of the read that it waits for."""
    card_was_read: bool = False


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


class Participant(Struct):
    """When one person has written on the card."""

    first: float
    last: float
