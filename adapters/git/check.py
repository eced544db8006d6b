"""Runs a repository's `check` command, and tells the branch's failures from the target's."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from adapters.git.commands import Clone
from adapters.git.folders import Scratch
from adapters.git.mirror import Mirror
from adapters.git.worktree import Worktree
from adapters.git.worktree_setup import set_up
from bot.model.checkouts import Checkout, CheckResult
from bot.model.settings import Repo, Settings
from bot.ports.errors import Refused
from bot.support.programs import Finished
from bot.support.secrets import mask
from bot.text.terminal import without_codes


async def check(worktree: Worktree, checkout: Checkout) -> CheckResult:
    repo, tree = worktree.repo, worktree.tree
    if not repo.check or (ours := await tree.run(repo.check)).ok:
        return CheckResult("passed")
    async with target_checkout(tree.settings, repo, worktree.mirror, worktree.scratch, checkout.target) as target:
        try:
            await set_up(target, repo)
        except Refused:
            return CheckResult("failed", mask(ours.output))
        theirs = await target.run(repo.check)
    alike = await asyncio.to_thread(fails_alike, ours, tree.path, theirs, target.path)
    return CheckResult("target_fails_too" if alike else "failed", mask(ours.output))


@asynccontextmanager
async def target_checkout(
    settings: Settings, repo: Repo, mirror: Mirror, scratch: Scratch, named: str = ""
) -> AsyncIterator[Clone]:
    """A checkout of the target as last fetched."""
    fetched = await mirror.latest(repo)
    target = fetched.target(named)
    async with scratch.folder() as folder:
        await mirror.check_out(fetched, folder / repo.name, target, target)
        yield Clone(settings, folder / repo.name, mirror.path)


_VARYING = re.compile(
    r"""
      \d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?
    | \b\d+:\d\d(?::\d\d)?(?:[.,]\d+)?\b                                 # a time of day, or a line and column
    | \b(?:\d+(?:\.\d+)?[ ]?(?:[nuµm]?s|secs?|seconds?|m|mins?|minutes?|h)(?![a-z]))+
    | \b(?:duration|elapsed|took|time|seed|pid)\w*[:= ]+\d+(?:\.\d+)?
    | \b\d{10,}(?:\.\d+)?\b | \b0x[0-9a-f]{6,}\b | \b\d+(?:\.\d+)?%
    | (?:/tmp|/var/folders)/[^\s'"]*
    | (?<=[a-z]):\d+(?::\d+)?\b | \bline[ ]\d+ | \(\d+,\d+\)            # code above a failure may have grown
    | \b\d+[ ](?:passed|passing|skipped|total|items?|tests?|examples?|(?:source[ ])?files?)\b
    | \b(?:tests|pass|run):?[ ]\d+
    | [=_-]{3,} | \.{2,}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PROGRESS = re.compile(r"(?:\S+ )?[.sFExX]*\.[.sFExX]*(?: +\[ *\d+%\])?|[sFExX]+|\S+ [sFExX]+ +\[ *\d+%\]")
_SUCCESS = re.compile(r"^(?:ok|PASS|--- PASS|=== RUN)\b|\bPASSED\b|\.\.\. ok$|^[✓✔√]")


def fails_alike(branch: Finished, branch_folder: Path, target: Finished, target_folder: Path) -> bool:
    """It does if it says nothing that the target does not, passing tests apart. In doubt it does not: a needless fix
    costs a round, and a fault that is put down to the target reaches people."""
    return branch.status == target.status and _lines(branch, branch_folder) <= _lines(target, target_folder)


def _lines(finished: Finished, folder: Path) -> Counter[str]:
    text = without_codes((finished.stdout + b"\n" + finished.stderr).decode(errors="replace"))
    text = text.replace(str(folder.resolve()), "~").replace(str(folder), "~")
    lines = (line.strip() for line in text.splitlines())
    failures = (
        line for line in lines if not _SUCCESS.search(line) and not (len(line) < 200 and _PROGRESS.fullmatch(line))
    )
    return Counter(filter(None, (" ".join(_VARYING.sub("", line).split()) for line in failures)))
