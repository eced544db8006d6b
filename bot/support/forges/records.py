"""Issues, comments and merge requests, in the same shape on every forge. Times are by the forge's clock."""

import hashlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from msgspec import Struct

from bot.model.card_events import Reacted
from bot.model.cards import CardRef
from bot.model.drafts import DraftState, FailedJob
from bot.support.http import Json
from bot.text.cards import has_tag

LABEL = "ai"
NO_REACTIONS = "none"
SAME_MOMENT = 0.25
"""The two timestamps of something that was never changed can differ by this many seconds."""


class Role(IntEnum):
    """Numbered as GitLab's access levels."""

    NONE = 0
    PLANNER = 15
    REPORTER = 20
    DEVELOPER = 30


@dataclass(frozen=True, slots=True)
class Ref:
    """The address of an issue or a merge request."""

    place: str
    project: int
    number: int
    is_request: bool = False

    @classmethod
    def of(cls, card: CardRef) -> Self:
        project, number = card.id.split("/")
        return cls(card.place, int(project), int(number))

    @property
    def id(self) -> str:
        return f"{self.project}/{self.number}"

    def post_id(self, comment: int) -> str:
        return f"{self.id}/{comment}"


def number_in(url: str) -> int:
    """A merge request's number; 0 if its URL has none."""
    return int(found[1]) if (found := re.search(r"/(\d{1,9})/?$", url)) else 0


def comment_in(post_id: str) -> int | None:
    """None for the id of the issue itself."""
    return next(map(int, post_id.split("/")[2:]), None)


@dataclass(frozen=True, slots=True)
class User:
    id: int
    login: str
    name: str
    is_bot: bool = False


@dataclass(frozen=True, slots=True)
class Project:
    id: int
    path: str
    is_private: bool
    clone_url: str


@dataclass(frozen=True, slots=True)
class Issue:
    number: int
    title: str
    description: str
    author: User
    labels: list[str]
    is_open: bool
    url: str
    created_at: float
    updated_at: float
    confidential: bool = False
    can_be_card: bool = True

    @property
    def text(self) -> str:
        return f"{self.title}\n\n{self.description}".strip()

    @property
    def has_label(self) -> bool:
        return LABEL in map(str.lower, self.labels)

    @property
    def is_marked(self) -> bool:
        """Whether it is open and has the tag or the label that asks for the bot."""
        return self.can_be_card and self.is_open and (has_tag(self.title) or self.has_label)


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to an issue's title, description or labels."""

    user: User
    at: float
    before: str = ""
    """How the title began before it changed, where the forge says so."""


@dataclass(frozen=True, slots=True)
class Comment:
    """System notes and internal comments are left out."""

    id: int
    author: User
    body: str
    created_at: float
    updated_at: float
    may_be_edited: bool = False
    reactions_version: str = ""
    """Changes whenever its reactions may have. NO_REACTIONS where the forge says that none is a thumb."""
    file: str = ""
    line: int | None = None
    resolved: bool = False


@dataclass(frozen=True, slots=True)
class Reaction:
    user: User
    name: str
    at: float


@dataclass(frozen=True, slots=True)
class MergeRequest:
    ref: Ref
    url: str
    state: DraftState
    title: str
    branch: str
    target: str
    commit: str
    description: str
    reviewers: list[str]
    conflicts: bool = False
    head_pipeline: Json | None = None
    """GitLab sends this along, which saves a call."""


@dataclass(frozen=True, slots=True)
class Pipeline:
    """All that CI runs for a request's newest commit."""

    id: str
    passed: bool | None
    """None until it has ended."""
    url: str
    running: bool
    failed_jobs: Callable[[], Awaitable[list[FailedJob]]]
    """Downloads their logs, so it is called only when the failure is new."""


class TextVersion(Struct, array_like=True):
    """A hash of a text as last submitted. `updated_at` cannot show an edit, since an emoji can move it too."""

    digest: str
    edit: str = ""
    """The id of its latest edit; empty if it has had none."""

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(_digest(text))

    def changed_to(self, text: str) -> "TextVersion":
        """An edit's id hashes the previous id with the new text, so machines agree on it, and an undo gets its own."""
        digest = _digest(text)
        return self if digest == self.digest else TextVersion(digest, _digest(self.edit + digest))


class IssueCursor(Struct):
    """How far one issue has been read. It is saved after the events, so a crash may repeat one but loses none."""

    text: TextVersion | None = None
    text_at: float = 0
    notes: dict[int, TextVersion] = {}
    """People's comments, by id."""
    notes_at: float = 0
    asks: dict[str, str] = {}
    """Each ask's `reactions_version` when its reactions were last listed."""
    reactions: list[Reacted] = []


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
