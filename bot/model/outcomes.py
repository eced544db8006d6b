"""How effects turned out. Each names its effect's ticket, and a record drops one that it no longer waits for."""

from typing import Literal

from bot.model import addresses
from bot.model.agents import AgentRequest, TurnExit
from bot.model.card_events import Reacted, Said
from bot.model.cards import CardRef
from bot.model.checkouts import CheckResult, Evidence
from bot.model.events import Event
from bot.model.order import OrderFile
from bot.model.overview import Overview
from bot.model.pictures import Picture
from bot.model.walkthroughs import Replay


class Outcome(Event, kw_only=True):
    ticket: str = ""


class Posted(Outcome, kw_only=True):
    id: str = ""
    """Empty when the place is gone for good, or cannot name its posts."""
    at: float | None = None
    refused: bool = False
    """The service would not take these words, and the place was told so instead."""
    late: bool = False
    """It may have stood there for a while before the bot learnt its id."""


class CardRead(Outcome, kw_only=True):
    reactions: list[Reacted] = []
    """Those that are on the posts now."""


class DiscussionRead(Event, kw_only=True):
    card: CardRef
    messages: list[Said] | None
    """None if the bot may not read the thread. Those whom an approver let in have the standing `member`."""

    @property
    def address(self) -> str:
        return addresses.link(self.card.service, self.card.id)


class LinkFound(Outcome, kw_only=True):
    url: str


class CardMade(Outcome, kw_only=True):
    card: CardRef
    at: float


class TurnStarted(Outcome, kw_only=True):
    order: OrderFile | None = None
    unreadable: list[tuple[str, str]] = []
    """Attachments that could not be downloaded, each with the reason."""


class TurnAsked(Outcome, kw_only=True):
    request: AgentRequest | None
    """None once the agent no longer waits."""


class TurnFound(Outcome):
    """After a restart, the turn was still running."""


class TurnEnded(Outcome, kw_only=True):
    exit: TurnExit
    result: str | None = None
    """The result file's text."""
    fault: str = ""
    """Why the result cannot be used, where only the machine can tell."""
    evidence: list[Evidence] = []
    order: OrderFile | None = None
    default_targets: dict[str, str] = {}
    """By repository, after a turn of urgent work's conversation."""
    unwatched: bool = False
    """It ended while the bot was down."""
    replaced: bool = False
    """It never started, because the settings now name another agent."""
    pictures: list[Picture] = []
    refused_pictures: list[str] = []
    """Those that the result names and that cannot be shown, each with the reason."""
    same_as: Overview | None = None
    """The card that the result says this one repeats."""


class OrderFiled(Outcome, kw_only=True):
    order: OrderFile


class ReportRead(Outcome, kw_only=True):
    order: OrderFile | None


class Inspected(Outcome, kw_only=True):
    evidence: list[Evidence]
    order: OrderFile


class Prepared(Outcome, kw_only=True):
    branch: str
    target: str
    evidence: Evidence
    target_moved: bool = False
    """The target has commits that the branch lacks."""
    unmerged: list[str] = []
    """Refs, as the worktree names them, that had to be merged and could not be without a conflict."""


class Checked(Outcome, kw_only=True):
    result: CheckResult


class Verified(Outcome, kw_only=True):
    replays: list[Replay]


class MockupsRendered(Outcome, kw_only=True):
    pictures: list[Picture] = []
    problems: list[str] = []
    """Why a mock-up has no picture, or was drawn without the real page. For the journal."""


class DraftRead(Outcome):
    pass


class Pushed(Outcome, kw_only=True):
    outcome: Literal["pushed", "guarded", "diverged", "refused"]
    """`guarded`: it holds a secret, a copied file or CI configuration. `diverged`: someone else pushed to it.
    `refused`: the remote has a rule against it."""
    files: list[str] = []
    commit: str = ""
    """What the remote now has, where signing or rewording made it another commit with the same files."""
    branch: str = ""
    target: str = ""
    """These two as they were really used, where that differs from the checkout."""
    reason: str = ""
    """The remote's words."""
    curable: bool = False
    """It is a known kind of refusal that a worker can cure."""


class Drafted(Outcome, kw_only=True):
    opened: bool = True
    """False where the repository has no way to open one."""
    url: str = ""
    state: Literal["opened", "merged", "closed"] = "opened"
    followed: bool = False


class GaveUp(Outcome, kw_only=True):
    error: str
    attempts: int
    """More than one means that it was retried."""
    away: bool = False
    """The remote only does not answer, so the effect goes on trying."""


class Retried(Outcome):
    """A push or a draft failed and is being tried again."""
