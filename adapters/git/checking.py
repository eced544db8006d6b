"""A repository's `check` command."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adapters.git.failures import fails_alike
from adapters.git.folders import Scratch
from adapters.git.furnishing import furnish
from adapters.git.mirror import Mirror
from adapters.git.tree import Tree
from adapters.git.worktree import Worktree
from bot.model.checkouts import Checkout, CheckResult
from bot.model.settings import Repo, Settings
from bot.ports.errors import Refused
from bot.support.secrets import mask


async def check(worktree: Worktree, checkout: Checkout) -> CheckResult:
    repo, tree = worktree.repo, worktree.tree
    if not repo.check or (ours := await tree.run(repo.check)).ok:
        return CheckResult("passed")
    async with throwaway(tree.settings, repo, worktree.mirror, worktree.scratch, checkout.target) as target:
        try:
            await furnish(target, repo)
        except Refused:
            return CheckResult("failed", mask(ours.output))
        theirs = await target.run(repo.check)
    alike = await asyncio.to_thread(fails_alike, ours, tree.path, theirs, target.path)
    return CheckResult("target_fails_too" if alike else "failed", mask(ours.output))


@asynccontextmanager
async def throwaway(
    settings: Settings, repo: Repo, mirror: Mirror, scratch: Scratch, named: str = ""
) -> AsyncIterator[Tree]:
    """A checkout of the target as last fetched."""
    fetched = await mirror.latest(repo)
    target = fetched.target(named)
    async with scratch.folder() as folder:
        await mirror.check_out(fetched, folder / repo.name, target, target)
        yield Tree(settings, folder / repo.name, mirror.path)
