"""Version control. Paths come from `bot.support.layout`, and each method is safe to run again."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol

from bot.model.checkouts import Checkout, CheckResult, Evidence
from bot.model.outcomes import Prepared, Pushed


class Vcs(Protocol):
    async def prepare_talk(self, requirement: str, repo: str) -> None:
        """Give the conversation a throwaway checkout of the target as just fetched, without `copy` or `setup`.
        It is called before every turn, and costs no process when the checkout is there."""

    async def branches(self, repo: str) -> list[str]:
        """The remote's, as just fetched."""

    async def default_target(self, repo: str) -> str:
        """The repository's `target`, or else the remote's default branch as last fetched."""

    async def read_file(self, repo: str, branch: str, paths: list[str]) -> str:
        """The start of the first of these files that the remote's branch has, in any letter case; else nothing."""

    async def prepare(self, requirement: str, checkout: Checkout) -> Prepared:
        """Fetch, and make the worktree ready. Work that is there, committed or not, is never lost.

        A new worktree starts from the requirement's own branch if the remote has it. Otherwise it starts from the
        target, under another name if this one is taken. It gets submodules, LFS content, the `copy` files and `setup`,
        whose failure raises Refused. One that holds no work yet is made again if the target has moved.

        An existing one has people's commits on the branch merged in; the target too if `merge_target`. A merge that
        conflicts is undone and named in `unmerged`. If the checkout names another branch or target, the work moves
        there. Only a checkout with no `evidence` starts afresh, and the old branch is then kept.
        """

    def prepare_early(self, requirement: str, checkout: Checkout) -> None:
        """Start making the worktree in the background, so that `prepare` finds it ready. A failure is only logged."""

    async def begin_turn(self, requirement: str, repo: str, is_review: bool) -> None:
        """Before a worker starts: mend a deleted or locked worktree. What a review commits never counts as work."""

    async def inspect(self, requirement: str, checkout: Checkout, with_patch: bool = False) -> Evidence: ...

    async def check(self, requirement: str, checkout: Checkout) -> CheckResult:
        """Run the repository's `check` on `checkout.head` in a clean checkout. If it fails, find out whether the target
        fails in the same way."""

    def clean_checkout(
        self, requirement: str, checkout: Checkout, of: Literal["commit", "target"]
    ) -> AbstractAsyncContextManager[Path]:
        """A new checkout of `checkout.head`, or of the target as last fetched, after `copy` and `setup`. It is deleted
        afterwards. Raises Refused if `setup` fails."""

    def trial_checkout(self, repo: str) -> AbstractAsyncContextManager[Path]:
        """A clean checkout of the default target, for `doctor`: it leaves the data folder as it is."""

    async def push(self, requirement: str, checkout: Checkout) -> Pushed:
        """Push the files and history of `checkout.head`, never forced. Signing it gives it another id.

        The guard looks at every commit that the remote lacks, except those up to `checkout.released`. It names a
        commit among the files as `commit 1a2b3c4: Closes #12`. Only a rewritten history clears that, or a secret in a
        file; a change to CI configuration is cleared by a commit that undoes it.

        Raises Refused for what only a person can cure. Any other exception means that the remote is away.
        """

    async def remove_talk(self, requirement: str) -> None: ...

    async def remove(self, requirement: str, checkout: Checkout) -> None:
        """Delete the worktree, unless it holds work that was never pushed."""
