"""Runs a repository's `check` command on a commit, and tells the branch's failures from the target's."""

import asyncio
import re
from collections import Counter
from pathlib import Path

from adapters.git.notes import Note
from adapters.git.repository import SetupFailed
from adapters.git.worktree import Worktree
from bot.model.checkouts import Checkout, CheckResult
from bot.support.programs import Finished
from bot.support.secrets import mask
from bot.text.terminal import without_codes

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


async def check(worktree: Worktree, checkout: Checkout) -> CheckResult:
    repository, command = worktree.repository, worktree.repository.settings.check
    if not command:
        return CheckResult("passed")
    try:
        async with worktree.clean_checkout(checkout) as branch:
            ours = await branch.run(command)
            # A worker runs `check` too. What it leaves there, such as coverage.xml, is no work to keep.
            left = await branch.git("ls-files", "-z", "--others", "--exclude-standard", "--directory")
            # The requirement may have been cancelled meanwhile, and nothing would delete a new note.
            if worktree.clone.exists:
                worktree.notes[Note.CHECK_OUTPUT] = left.text
    except SetupFailed as failure:
        # If it fails on the target too, the fault is the machine's and not the commit's, and this raises.
        async with repository.clean_checkout(checkout.target, use_cache=False):
            return CheckResult("failed", str(failure))
    if ours.ok:
        return CheckResult("passed")
    try:
        async with repository.clean_checkout(checkout.target) as target:
            theirs = await target.run(command)
    except SetupFailed:
        return CheckResult("failed", mask(ours.output))
    alike = await asyncio.to_thread(fails_alike, ours, branch.path, theirs, target.path)
    return CheckResult("target_fails_too" if alike else "failed", mask(ours.output))


def fails_alike(branch: Finished, branch_folder: Path, target: Finished, target_folder: Path) -> bool:
    """True if the branch prints no failure that the target does not print too.

    In doubt it is False: a needless fix only costs a round, while a fault that is blamed on the target gets delivered.
    """
    return branch.status == target.status and _lines(branch, branch_folder) <= _lines(target, target_folder)


def _lines(finished: Finished, folder: Path) -> Counter[str]:
    text = without_codes((finished.stdout + b"\n" + finished.stderr).decode(errors="replace"))
    text = text.replace(str(folder.resolve()), "~").replace(str(folder), "~")
    lines = (line.strip() for line in text.splitlines())
    failures = (
        line for line in lines if not _SUCCESS.search(line) and not (len(line) < 200 and _PROGRESS.fullmatch(line))
    )
    return Counter(filter(None, (" ".join(_VARYING.sub("", line).split()) for line in failures)))
