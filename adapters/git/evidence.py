"""What git shows in a worktree."""

import asyncio

from adapters.git.commands import Clone, fields, required
from bot.model.checkouts import Checkout, Commit, Evidence
from bot.model.limits import FILE_BYTES
from bot.support.secrets import mask

_MAX_ITEMS = 300
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


async def inspect(clone: Clone, checkout: Checkout, tip: str, with_patch: bool = False) -> Evidence:
    """`tip` is the ref or commit that counts as the end of the branch."""
    target = f"refs/remotes/origin/{checkout.target}"
    commits, changed, ids, names = await asyncio.gather(
        _commits(clone, checkout, tip, target),
        uncommitted(clone),
        clone.git("rev-parse", tip, f"{tip}^{{tree}}"),
        clone.git(*_DIFF, "--name-only", "--no-renames", "-z", f"{target}...{tip}", "--"),
    )
    head, tree = ids.text.split() if ids.ok else ("", "")
    unmerged = [ref for ref in checkout.unmerged if not await clone.is_in(f"refs/remotes/{ref}", tip)]
    files = list(fields(names)[:_MAX_ITEMS]) if commits else []
    found = Evidence(checkout.repo, head, commits, files, changed[:_MAX_ITEMS], unmerged=unmerged, tree=tree)
    # The stash's entries are this log, which git deletes with the last of them.
    found.has_stash = (clone.path / ".git/logs/refs/stash").exists()
    if commits and with_patch:
        patch = required(await clone.git(*_DIFF, f"{target}...{head}", "--"), "show the changes")
        found.patch = mask(patch.text[:FILE_BYTES])
    return found


async def uncommitted(clone: Clone) -> list[str]:
    # An agent may be at work, and must not find the index locked.
    options = ("--porcelain", "-z", "--no-renames", "-unormal", "--ignore-submodules=none")
    status = await clone.git("--no-optional-locks", "status", *options)
    return [entry[3:] for entry in fields(required(status, "read the worktree"))]


async def _commits(clone: Clone, checkout: Checkout, tip: str, target: str) -> list[Commit]:
    log = await clone.git(
        *("log", "-z", "--format=%H %<(200,trunc)%s", "--no-show-signature", "--encoding=UTF-8", "--topo-order"),
        *(f"--max-count={_MAX_ITEMS}", "--reverse", "--ignore-missing", tip, f"^{target}", "--"),
    )
    lines = [entry.partition(" ") for entry in fields(required(log, "list the commits"))]
    by_people = await _by_people(clone, checkout, target)
    return [Commit(sha, mask(subject.strip()), sha in by_people) for sha, _, subject in lines]


async def _by_people(clone: Clone, checkout: Checkout, target: str) -> set[str]:
    """People's commits: those that reached the remote's branch after the bot's last push, and those known before."""
    known = {commit.sha for commit in checkout.evidence.commits if commit.by_person} if checkout.evidence else set()
    if not checkout.pushed:
        return known
    branch = f"refs/remotes/origin/{checkout.branch}"
    listed = await clone.git("rev-list", "--ignore-missing", branch, "--not", checkout.pushed, target, "--")
    return known | set(listed.text.split())
