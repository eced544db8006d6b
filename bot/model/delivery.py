"""A requirement's work on its way to the merge: its checkouts, what was tried, and what came back from its drafts."""

from typing import Literal

from msgspec import Struct, field

from bot.model.cards import Person
from bot.model.checkouts import Checkout
from bot.model.drafts import FailedJob
from bot.model.walkthroughs import CriterionEvidence, Replay


class GitJob(Struct):
    ticket: str
    repo: str
    effect: str = ""
    """The name of the effect's class."""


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
    """The commit on which the pipeline failed."""
    taken: bool = False
    """It is part of the order of a fix."""
    answer: str = ""
    reviewer: Person | None = None
    """The author, if they are a reviewer or an approver."""


class Shown(Struct):
    """The news in the latest delivery's post. It is kept so that an edit of that post can repeat it."""

    news: list[str] = []
    verdicts: list[str] = []
    voids_acceptance: bool = False


class Delivery(Struct):
    checkouts: list[Checkout] = []
    git_job: GitJob | None = None
    follow_ups: list[FollowUp] = []
    follow_up_at: float | None = None
    answered: list[FollowUp] = []
    """The last few comments that were dealt with, for the conversation to know of."""
    count: int = 0
    """How often the work was put up for acceptance."""
    early: list[Checkout] = []
    """Worktrees that were prepared while the summary waited for its yes."""
    early_machine: str = ""
    checked: str = ""
    verified: str = ""
    reviewed: str = ""
    """These three are the `Requirement.revision` that each stage last passed on."""
    evidence: list[CriterionEvidence] = []
    """A row for each criterion, on the latest verified commit."""
    refusals: list[bool] = []
    """The remote's refusals of this push that went to a worker: for each, whether it was of a known kind."""
    change: Literal["none", "internal", "visible"] = "visible"
    """What has changed since the last delivery. `internal`: only what developers asked for, and not the interface."""
    told: list[str] = []
    """The verdicts that the requester has been given."""
    shown: Shown = field(default_factory=Shown)
    shown_pictures: list[str] = []
    acceptance: Literal["none", "accepted", "voided"] = "none"
    """`voided`: the work has changed since it was accepted, and the requester has not been told yet."""
    outdated: bool = False
    """The drafts hold the work for an earlier summary."""
    persons_pushes: dict[str, str] = {}
    """By repository: a commit that a person put on top of what the bot delivered."""
    told_of_pushes: dict[str, str] = {}
    """`persons_pushes` as it was when the requester was last asked, or last accepted."""
    previews: dict[str, tuple[str, str]] = {}
    """By repository: a commit, and where the forge has deployed it."""

    @property
    def deliverable(self) -> list[Checkout]:
        return [each for each in self.checkouts if each.changed and each.draft_state in (None, "opened")]

    @property
    def unpushed(self) -> list[Checkout]:
        return [each for each in self.deliverable if each.head != each.pushed]

    @property
    def has_worktree(self) -> bool:
        return any(each.evidence for each in self.checkouts)

    @property
    def has_commits(self) -> bool:
        return any(each.evidence and each.evidence.commits for each in self.checkouts)

    @property
    def has_uncommitted(self) -> bool:
        return any(each.evidence and each.evidence.uncommitted for each in self.checkouts)

    @property
    def failed_checks(self) -> list[Checkout]:
        return [each for each in self.checkouts if each.check and each.check.outcome == "failed"]

    @property
    def replays(self) -> list[Replay]:
        return [replay for row in self.evidence for replay in row.replays]

    @property
    def main_commit(self) -> str:
        """With several repositories, that of the first which changed."""
        return next((each.head for each in self.checkouts if each.changed), "")

    @property
    def taken_comments(self) -> list[FollowUp]:
        """The comments in the current fix, whose order numbers them from 1."""
        return [each for each in self.follow_ups if each.taken and each.kind == "comment"]

    @property
    def heads(self) -> dict[str, str]:
        """The newest commit of each branch on the remote, by repository."""
        return {
            each.repo: each.pushed for each in self.checkouts if each.pushed and not each.dropped
        } | self.persons_pushes

    @property
    def has_untold_push(self) -> bool:
        return bool(self.persons_pushes) and self.persons_pushes != self.told_of_pushes

    @property
    def is_followed(self) -> bool:
        """The bot will see the merge."""
        return all(each.followed for each in self.deliverable)

    @property
    def open_draft_urls(self) -> list[str]:
        return [each.draft_url for each in self.deliverable if each.draft_state]
