"""A requirement's work in one repository."""

from typing import Literal

from msgspec import Struct, field

from bot.model.drafts import DraftState


class Commit(Struct):
    sha: str
    subject: str
    by_person: bool = False
    """A person pushed it to the branch."""


class Evidence(Struct):
    """What git shows in a worktree. Lists hold a few hundred items at most."""

    repo: str
    head: str
    """The tip of the requirement's branch."""
    commits: list[Commit] = []
    """On the branch and not on the target, oldest first."""
    files: list[str] = []
    """Changed by those commits."""
    uncommitted: list[str] = []
    patch: str = ""
    unmerged: list[str] = []
    """Those of the checkout's `unmerged` refs that the branch still lacks."""
    tree: str = ""
    """The id of the head's files. Signing or rewording a commit keeps it."""
    has_stash: bool = False
    """Uncommitted changes were put in `git stash`, as when they did not fit a branch that a person rewrote."""


class CheckResult(Struct):
    outcome: Literal["passed", "failed", "target_fails_too"]
    output: str = ""


class Checkout(Struct):
    repo: str
    branch: str
    target: str = ""
    """Empty for the remote's default branch, until the worktree is prepared."""
    target_is_named: bool = False
    """The summary named the target, so no other branch may stand in for it."""
    wanted: tuple[str, str] | None = None
    """The branch and the target as the settings named them. Those in use differ where a name was taken."""
    token: str = ""
    """Random, and made with the card. It tells this requirement's worktree, branch and draft from any other's."""
    ready: bool = False
    """The worktree exists, and has been brought up to date since that was last needed."""
    behind: bool = False
    """When it was last prepared, the target had commits that the branch lacked."""
    merge_target: bool = False
    """Merge the target in when it is next prepared."""
    merged_target: bool = False
    """The target was merged in before, so a conflict that the forge reports may be out of date."""
    unmerged: list[str] = []
    """Refs that the next worker has to merge."""
    evidence: Evidence | None = None
    """The worktree as the builder left it. Its head is the commit that is checked, reviewed and pushed."""
    check: CheckResult | None = None
    released: str = ""
    """A commit that an approver let out although the push guard stopped it."""
    pushed: str = ""
    described: str = ""
    """The `description_key` for which the draft's description was last written."""
    draft_state: DraftState | None = None
    draft_url: str = ""
    """Empty, although a draft is open, when its command printed no URL."""
    followed: bool = False
    """The bot can see the draft's state."""
    dropped: bool = False
    """It has a draft that was not merged, and the summary no longer names its repository."""
    red_pipelines: int = 0
    handled: list[str] = field(default_factory=list, name="heard")
    """The comments and pipelines that were acted on. A draft can outlast the store's memory of events."""

    @property
    def head(self) -> str:
        return self.evidence.head if self.evidence else ""

    @property
    def own_commits(self) -> set[str]:
        """The commits that the bot has pushed, or is about to."""
        commits = self.evidence.commits if self.evidence else []
        return {self.pushed, *(each.sha for each in commits if not each.by_person)}

    @property
    def persons_commits(self) -> list[Commit]:
        """The latest commits that a person pushed."""
        return [each for each in self.evidence.commits if each.by_person][-20:] if self.evidence else []

    @property
    def is_overtaken(self) -> bool:
        """Its draft was merged before the newest commit got there."""
        return self.draft_state == "merged" and self.head not in (self.pushed, self.described)

    @property
    def changed(self) -> bool:
        return not self.dropped and bool(self.pushed or (self.evidence and self.evidence.commits))
