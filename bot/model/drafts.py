"""What happens to a draft merge request, as a forge's adapter hands it on. Any event may be repeated."""

from typing import Literal

from msgspec import Struct

from bot.model import addresses
from bot.model.cards import Person
from bot.model.events import Event

DraftState = Literal["opened", "merged", "closed"]


class DraftEvent(Event, kw_only=True):
    requirement: str
    repo: str

    @property
    def address(self) -> str:
        return addresses.requirement(self.requirement)


class DraftChanged(DraftEvent, kw_only=True):
    state: DraftState


class DraftComment(DraftEvent, kw_only=True):
    """A person's note on the draft. Never a system note, an internal one, or a bot's."""

    id: str
    discussion: str
    opens_discussion: bool
    author: Person
    developer: bool
    """The author may push to the project."""
    text: str
    """Plain, as on a card: the bot reads `@reqbot`."""
    file: str = ""
    line: int | None = None
    earlier: list[tuple[Person, str]] = []
    """What people wrote before it in its discussion."""
    mentions: list[Person] = []
    """The people mentioned, other than the bot."""
    at: float | None = None
    role_hidden: bool = False
    """The forge shows the bot no role for the author, who may have one all the same."""

    @property
    def once(self) -> str:
        return f"comment:{self.requirement}:{self.repo}:{self.id}"


class DraftPushed(DraftEvent, kw_only=True):
    """The draft's newest commit is not the one that the bot is known to have pushed last.

    It can still be the bot's own: the forge may lag, or have been read before a push was recorded.
    """

    commit: str
    known: str = ""
    goes_back: bool = False
    """The forge has shown `known` before, so an older commit is no lag: a person has reset the branch."""

    @property
    def once(self) -> str:
        return f"pushed:{self.requirement}:{self.repo}:{self.known}:{self.commit}:{self.goes_back}"


class DraftDeployed(DraftEvent, kw_only=True):
    """The forge has a deployment of the branch's newest commit."""

    commit: str
    url: str

    @property
    def once(self) -> str:
        return f"deployed:{self.requirement}:{self.repo}:{self.commit}"


class FailedJob(Struct):
    name: str
    log_tail: str


class PipelineEnded(DraftEvent, kw_only=True):
    """The pipeline of the branch's newest commit passed or failed."""

    id: str
    commit: str
    passed: bool
    url: str = ""
    jobs: list[FailedJob] = []

    @property
    def once(self) -> str:
        return f"pipeline:{self.requirement}:{self.repo}:{self.id}:{self.passed}"


class DraftConflicts(DraftEvent, kw_only=True):
    commit: str
    """The branch's newest commit."""
    target: str = ""
    """People may have changed it."""

    @property
    def once(self) -> str:
        return f"conflict:{self.requirement}:{self.repo}:{self.commit}"
