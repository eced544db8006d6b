"""What git shows in a worktree."""

import asyncio

from adapters.git.commands import Clone, fields, required
from bot.model.checkouts import Checkout, Commit, Evidence
from bot.model.limits import FILE_BYTES
from bot.support.secrets import mask

_MAX_ITEMS = 300
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv")


async def inspect(tree: Clone, checkout: Checkout, with_patch: bool = False) -> Evidence:
    if not tree.path.exists():
        return Evidence(checkout.repo, head="")
    branch, target = f"refs/heads/{checkout.branch}", f"refs/remotes/origin/{checkout.target}"
    commits, changed = await asyncio.gather(_commits(tree, branch, target), uncommitted(tree))
    unmerged = [ref for ref in checkout.unmerged if not await tree.is_in(f"refs/remotes/{ref}", branch)]
    if not commits:
        return Evidence(checkout.repo, await tree.commit_of(branch), uncommitted=changed, unmerged=unmerged)
    head = commits[-1].sha
    names = await tree.git(*_DIFF, "--name-only", "--no-renames", "-z", f"{target}...{head}", "--")
    files = list(fields(required(names, "list the changed files"))[:_MAX_ITEMS])
    patch = required(await tree.git(*_DIFF, f"{target}...{head}", "--"), "show the changes").text if with_patch else ""
    return Evidence(checkout.repo, head, commits, files, changed, mask(patch[:FILE_BYTES]), unmerged)


async def uncommitted(tree: Clone) -> list[str]:
    # An agent may be at work, and must not find the index locked.
    status = await tree.git("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-unormal")
    return [entry[3:] for entry in fields(required(status, "read the worktree"))[:_MAX_ITEMS]]


async def _commits(tree: Clone, branch: str, target: str) -> list[Commit]:
    log = await tree.git(
        *("log", "-z", "--format=%H %<(200,trunc)%s", "--no-show-signature", "--encoding=UTF-8", "--topo-order"),
        *(f"--max-count={_MAX_ITEMS}", "--reverse", "--ignore-missing", branch, f"^{target}", "--"),
    )
    lines = (entry.partition(" ") for entry in fields(required(log, "list the commits")))
    return [Commit(sha, subject.strip()) for sha, _, subject in lines]
