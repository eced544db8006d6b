"""The result files that agents write. Only these steer a requirement."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from bot.model.agents import Filled, Profile, Question
from bot.model.pictures import PictureFiles
from bot.model.walkthroughs import Mockups, Walkthroughs

Questions = Annotated[list[Question], Meta(max_length=10)]


class Part(Struct):
    """A piece of a large requirement, which gets a card and a draft of its own."""

    title: Filled
    summary: Filled
    profile: Profile = "standard"
    ui_change: bool = False
    after: list[int] = []
    """The parts that have to be merged first, counting from 1."""


class TalkResult(Struct):
    """The result of a `clarify` turn."""

    reply: str | None = None
    summary: str | None = None
    changes: str | None = None
    """One line on how this summary differs from the last."""
    title: str | None = None
    slug: str | None = None
    profile: Profile | None = None
    ui_change: bool | None = None
    keeps_plan: bool = False
    parts: list[Part] | None = None
    business_questions: Questions | None = None
    """None leaves the open ones open, unless there is a summary."""
    instruction: str | None = None
    repos: list[str] | None = None
    target: str | None = None
    start_at: str | None = None
    action: Literal["pause", "resume", "cancel", "retry", "urgent", "takeover", "handback"] | None = None
    new_card: str | None = None
    same_as: str | None = None
    pictures: PictureFiles = []
    silent: bool = False


class CommentAnswer(Struct):
    comment: int
    """Its number in the order, from 1."""
    text: Filled


class WorkResult(Struct):
    """The result of a work order."""

    status: Literal["done", "partial", "blocked", "failed"]
    summary: Filled
    """For the requester."""
    details: str = ""
    """For developers."""
    changes: str = ""
    """One line on how a revised plan differs from the last."""
    verdict: Literal["approve", "revise", "ask"] | None = None
    ui_change: bool | None = None
    business_questions: Questions = []
    affects_files: list[str] = []
    addenda_read: int = 0
    understood: str = ""
    """How the worker read the latest Renew."""
    answers: list[CommentAnswer] = []
    action: Literal["takeover"] | None = None
    mockups: Mockups = []
    walkthroughs: Walkthroughs | None = None
    """None leaves them as they were."""
    pictures: PictureFiles = []
