"""Publishing the reviewed commit."""

import asyncio
import re

from adapters.git import guard
from adapters.git.commands import REMOTE, required
from adapters.git.quarantine import Quarantine
from adapters.git.secret_scanner import SecretScanner
from adapters.git.worktree import Worktree
from bot.model.checkouts import Checkout
from bot.model.outcomes import Pushed
from bot.ports.errors import Refused

PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", REMOTE)
_MAX_NAMED = 100


async def push(worktree: Worktree, checkout: Checkout) -> Pushed:
    # Without a commit before its colon, the refspec would delete the branch.
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", checkout.head):
        raise Refused(f"there is no commit to push on {checkout.branch}")
    repo, mirror = worktree.repo, worktree.mirror
    fetched = await mirror.latest(repo)
    target = fetched.heads[fetched.target(checkout.target)]
    published = list(filter(None, (checkout.released, checkout.pushed, fetched.heads.get(checkout.branch))))
    async with worktree.scratch.folder() as objects:
        repository = Quarantine(mirror.path, objects)
        await repository.fetch_from(worktree.tree, checkout.head)
        scanner = await asyncio.to_thread(SecretScanner.of, repo)
        if named := await guard.findings(repository, scanner, checkout.head, target, published):
            return Pushed(outcome="guarded", files=named[:_MAX_NAMED])
        refspec = f"{checkout.head}:refs/heads/{checkout.branch}"
        done = await fetched.origin.git(mirror.path, *PUSH, refspec, env=repository.env)
        if done.ok:
            return Pushed(outcome="pushed")
        # This also picks up a mended URL or credential for the next try.
        theirs = (await mirror.fetch(repo)).heads.get(checkout.branch)
        if not theirs or "\t[rejected]" not in done.text:
            required(done, f"push {checkout.branch}")
        # An earlier run of this push may have got through, and someone built on it since.
        has_it = await repository.git("merge-base", "--is-ancestor", checkout.head, str(theirs))
        return Pushed(outcome="pushed" if has_it.ok else "diverged")
