"""Draft merge requests. What happens to them comes in through `Host.submit`, as `bot.model.drafts`."""

from dataclasses import dataclass
from typing import Protocol, Self

from bot.model.outcomes import Drafted
from bot.model.overview import OpenDraftView
from bot.model.pictures import Picture


@dataclass(frozen=True, slots=True)
class Draft:
    requirement: str
    repo: str
    branch: str
    target: str
    url: str = ""
    title: str = ""
    """Without a draft prefix. Like the description it holds outside text, not yet sanitized."""
    description: str = ""
    """Markdown, with `bot.ports.cards.MENTION`s of the forge's accounts."""
    card_url: str = ""
    token: str = ""
    """Hidden in the description. It tells this requirement's draft from another's with the same branch name."""
    pushed: str = ""
    confidential: bool = False

    @classmethod
    def of(cls, view: OpenDraftView) -> Self:
        return cls(view.requirement, view.repo, view.branch, view.target, view.url, pushed=view.pushed)


class Drafts(Protocol):
    """Opens drafts, with a repository's `merge_request` commands."""

    async def open(self, draft: Draft, forge: "Forge | None", again: bool) -> Drafted:
        """If the requirement has a request already, in any state, that is returned instead. `forge` is the API that
        serves this repository, if any. Raises NotYet while the forge does not see the branch or the new draft."""


class Forge(Protocol):
    """A forge's own API."""

    service: str
    """The key of its accounts in `people`."""

    def serves(self, repo: str) -> bool: ...

    async def project_id(self, repo: str) -> str:
        """What the forge calls the repository's project, also after a rename."""

    async def find(self, draft: Draft) -> Drafted | None:
        """The requirement's own request for this branch, in any state."""

    async def upload(self, repo: str, picture: Picture, data: bytes) -> str:
        """The address under which a description shows it. Raises Refused where the forge takes no pictures."""

    async def is_own(self, draft: Draft) -> bool:
        """Whether an open request for this branch carries the token."""

    async def read(self, draft: Draft) -> None:
        """Submit what people have done on the draft, without waiting for a poll."""

    async def describe(self, draft: Draft) -> None:
        """Bring the description up to date, and assign the repository's reviewers unless people have chosen some.
        The title, and with it the draft state, is left as people set it; but a confidential card's is replaced."""

    async def comment(self, draft: Draft, markdown: str, discussion: str, marker: str, again: bool) -> None:
        """Answer in a discussion, or with none given write a note; exactly once."""
