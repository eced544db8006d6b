"""Version control. Paths come from `bot.support.layout`, and each method is safe to run again."""

from typing import Protocol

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

    async def prepare(self, requirement: str, checkout: Checkout) -> Prepared:
        """Fetch, and make the worktree ready. Work that is there, committed or not, is never lost.

        A new worktree starts from the remote's branch if the bot has pushed it; otherwise from the target, under
        another name if the remote has this one already. It gets the `copy` files and `setup`, whose failure raises
        Refused. A worktree on another branch (the target was changed) is switched to a new one from the target.
        An existing one gets `origin/<target>` and `origin/<branch>` as they now are, and has people's commits on the
        branch merged in; the target too if `merge_target`. A merge that conflicts is undone and named in `unmerged`.
        """

    async def inspect(self, requirement: str, checkout: Checkout, with_patch: bool = False) -> Evidence: ...

    async def check(self, requirement: str, checkout: Checkout) -> CheckResult:
        """Run the repository's `check`; if it fails, find out whether the target fails in the same way."""

    async def push(self, requirement: str, checkout: Checkout) -> Pushed:
        """Push exactly `checkout.head`, never forced. The guard looks at every outgoing commit, except those up to
        `checkout.released`. A commit whose message holds a secret or would close an issue is `guarded` too, and is
        named among the files as `commit 1a2b3c4: Closes #12`. Only a rewritten history clears those, or a secret in a
        file; a change to CI configuration is cleared by a commit that undoes it."""

    async def remove_talk(self, requirement: str) -> None: ...

    async def remove(self, requirement: str, checkout: Checkout) -> None:
        """Delete the worktree, unless it holds work that was never pushed."""
