"""Publishing the reviewed commit."""

import asyncio
from dataclasses import dataclass

from adapters.git import guard, lfs_upload, submodules
from adapters.git.commands import COMMIT_ID, GITLINK, GitError
from adapters.git.copy_files import SecretScanner
from adapters.git.guard import Outgoing
from adapters.git.mirror import Fetched, Source
from adapters.git.notes import Note
from adapters.git.origin import REMOTE
from adapters.git.quarantine import Quarantine
from adapters.git.refusals import Refusal, read_refusal
from adapters.git.rewrite import copy_to_worktree, rewrite
from adapters.git.worktree import Worktree
from bot.model.checkouts import Checkout
from bot.model.outcomes import Pushed
from bot.ports.errors import Refused

PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", REMOTE)
_MAX_NAMED = 100


async def push(worktree: Worktree, checkout: Checkout) -> Pushed:
    # Without a commit before its colon, the refspec would delete the branch.
    if not COMMIT_ID.fullmatch(checkout.head):
        raise Refused(f"there is no commit to push on {checkout.branch}")
    repository = worktree.repository
    # The guard passes whatever the remote has already, so it must know what the remote has now.
    fetched = await repository.fetch()
    async with repository.scratch.folder() as objects:
        quarantine = Quarantine(repository.mirror.path, objects)
        if not await quarantine.fetch_from(worktree.clone, checkout.head):
            return Pushed(outcome="diverged")
        target = fetched.target(checkout.target, exactly=checkout.target_is_named)
        branch = await worktree.branch_name(checkout, fetched)
        return await _Push(worktree, checkout, fetched, branch, target, quarantine).run()


@dataclass(frozen=True, slots=True)
class _Push:
    worktree: Worktree
    checkout: Checkout
    fetched: Fetched
    branch: str
    target: str
    quarantine: Quarantine

    @property
    def source(self) -> Source:
        return self.fetched.source(self.target)

    async def run(self) -> Pushed:
        checkout, quarantine = self.checkout, self.quarantine
        on_remote = self.fetched.heads.get(self.branch, "")
        if on_remote and (commit := await self._arrived_earlier(on_remote)):
            return await self._done(commit)
        if await self._needs_preparing(on_remote):
            return Pushed(outcome="diverged")
        scanner = await asyncio.to_thread(SecretScanner.of, self.worktree.repository.settings)
        outgoing = await Outgoing.read(quarantine, checkout.head, self.worktree.clone, scanner)
        # A release is for one push. If people have removed that commit since, it needs a new one.
        is_spent = checkout.released and checkout.pushed and await quarantine.is_in(checkout.released, checkout.pushed)
        released = "" if is_spent else checkout.released
        if named := await guard.findings(quarantine, outgoing, scanner, self.source.commit, on_remote, released):
            return Pushed(outcome="guarded", files=named[:_MAX_NAMED])
        links = [(each.path, each.id) for each in await outgoing.in_head(quarantine, GITLINK)]
        await submodules.require_published(links, self.source, self.worktree.clone)
        if reason := await lfs_upload.upload(quarantine, outgoing, self.source):
            return Pushed(outcome="refused", reason=reason, curable=True)
        return await self._publish()

    async def _arrived_earlier(self, on_remote: str) -> str:
        """The commit that an earlier run of this push got through. Somebody may have built on it since."""
        tried = self.worktree.notes[Note.PUSHING].split()
        for commit in (self.checkout.head, *(tried[2:] if tried[:2] == [self.branch, self.checkout.head] else ())):
            if await self.quarantine.is_in(commit, on_remote):
                return commit
        return ""

    async def _needs_preparing(self, on_remote: str) -> bool:
        """People have pushed to the branch, or have removed commits that this one stands on."""
        notes, mirror = self.worktree.notes, self.worktree.repository.mirror
        if on_remote and not await self.quarantine.is_in(on_remote, self.checkout.head):
            return True
        if on_remote:
            seen, now = notes[Note.REMOTE_COMMIT], on_remote
        else:
            seen, now = "" if self.checkout.pushed else notes[Note.TARGET_COMMIT], self.source.commit
        return bool(seen) and not await mirror.is_in(seen, now)

    async def _publish(self) -> Pushed:
        head, origin = self.checkout.head, self.fetched.origin
        # With a separate push address, the mirror does not show what was pushed before.
        commits = await self.quarantine.commits(head, "--not", "--branches", *filter(None, [self.checkout.pushed]))
        new_ids = await rewrite(self.quarantine, origin, commits)
        result = await self._send(new_ids)
        if isinstance(result, Refusal) and result.cured_by in ("worker", "unknown"):
            merges = await self.quarantine.commits("--merges", "--grep=^Merge ", head, "--not", "--branches")
            if merges:
                result = await self._send(await rewrite(self.quarantine, origin, commits, reword_merges=True))
        if isinstance(result, Pushed):
            return result
        if result.cured_by == "time":
            raise GitError(f"git could not push {self.branch}: {result.words}")
        if result.cured_by == "settings":
            raise Refused(f"the remote refused {self.branch}: {result.words[-1000:]}\n{result.cure} ({origin.clone})")
        return Pushed(outcome="refused", reason=result.words, curable=result.cured_by == "worker")

    async def _send(self, new_ids: dict[str, str]) -> Pushed | Refusal:
        head = self.checkout.head
        commit = new_ids.get(head, head)
        self.worktree.notes[Note.PUSHING] = f"{self.branch} {head} {commit}"
        refspec = f"{commit}:refs/heads/{self.branch}"
        done = await self.fetched.origin.git(self.quarantine.mirror, *PUSH, refspec, env=self.quarantine.env)
        if done.ok:
            if new_ids:
                await copy_to_worktree(self.quarantine, list(new_ids.values()), self.worktree.clone)
            return await self._done(commit)
        if "\t[rejected]" in done.text:
            raise GitError(f"git could not push {self.branch}, since somebody else has just pushed to it")
        return read_refusal(done)

    async def _done(self, commit: str) -> Pushed:
        await self.worktree.record_push(self.checkout, self.branch, commit)
        return Pushed(outcome="pushed", commit=commit, branch=self.branch, target=self.target)
