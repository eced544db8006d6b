"""Publishing the reviewed commit."""

import asyncio
import os
import re
from dataclasses import dataclass

from adapters.git import guard, lfs, submodules
from adapters.git.commands import GitError, fields, has_lfs, required
from adapters.git.copy_files import SecretScanner
from adapters.git.guard import Outgoing
from adapters.git.mirror import Fetched, Source
from adapters.git.notes import Note
from adapters.git.origin import REMOTE
from adapters.git.quarantine import Quarantine
from adapters.git.refusals import Refusal, is_about_files, read_refusal, require_transferred
from adapters.git.rewrite import copy_to_worktree, rewrite
from adapters.git.worktree import Worktree
from bot.model.checkouts import Checkout
from bot.model.outcomes import Pushed
from bot.ports.errors import Refused
from bot.support.secrets import mask

PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", REMOTE)
_MAX_NAMED = 100


async def push(worktree: Worktree, checkout: Checkout) -> Pushed:
    # Without a commit before its colon, the refspec would delete the branch.
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", checkout.head):
        raise Refused(f"there is no commit to push on {checkout.branch}")
    repository = worktree.repository
    # The guard passes whatever the remote has already, so it must know what the remote has now.
    fetched, has_commit = await asyncio.gather(repository.fetch(), worktree.has_commit(checkout.head))
    if not has_commit:
        return Pushed(outcome="diverged")
    target = fetched.target(checkout.target, exactly=checkout.target_is_named)
    branch = await worktree.branch_name(checkout, fetched)
    async with repository.scratch.folder() as objects:
        quarantine = Quarantine(repository.mirror.path, objects)
        await quarantine.fetch_from(worktree.clone, checkout.head)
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
        return self.worktree.repository.source(self.fetched, self.target)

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
        links = [(each.path, each.id) for each in self._newest(outgoing) if each.mode == submodules.GITLINK]
        await submodules.require_published(await self._in_head(links), self.source, self.worktree.clone)
        if reason := await self._upload_lfs(outgoing):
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

    @staticmethod
    def _newest(outgoing: Outgoing) -> list[guard.Change]:
        return list({each.path: each for each in reversed(outgoing.changes)}.values())

    async def _in_head(self, entries: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """Those paths that the head still has with that id."""
        if not entries:
            return []
        listed = await self.quarantine.git("ls-tree", "-r", "-z", self.checkout.head)
        present = {(path, header.split()[2]) for header, _, path in (each.partition("\t") for each in fields(listed))}
        return [entry for entry in entries if entry in present]

    async def _upload_lfs(self, outgoing: Outgoing) -> str:
        """Returns what a worker has to mend first, if anything."""
        if not outgoing.lfs_ids and not await lfs.is_used(self.source, self.source.commit):
            return ""
        in_lfs = await self._paths_in_lfs(outgoing)
        pointers = {outgoing.lfs_ids[each.id]: each.path for each in outgoing.changes if each.id in outgoing.lfs_ids}
        files = [(each.path, each.id) for each in self._newest(outgoing) if each.mode.startswith("100")]
        plain = [(path, id) for path, id in files if path in in_lfs and id not in outgoing.lfs_ids]
        plain = [entry for entry in await self._in_head(plain) if await self._size(entry[1])]
        mirror = self.source.mirror.path
        missing = [
            path
            for id, path in pointers.items()
            if path in in_lfs and id not in outgoing.new_lfs_ids and not lfs.content_path(mirror, id).exists()
        ]
        if not has_lfs() and (paths := [*missing, *(path for path, _ in plain), *outgoing.new_lfs_ids]):
            raise Refused(f"{pointers.get(paths[0], paths[0])} belongs in Git LFS. {lfs.INSTALL_IT}")
        if missing:
            return f"These are Git LFS pointers whose content is missing. Add the real files: {', '.join(missing)}"
        if plain:
            paths = [path for path, _ in plain]
            return f"These belong in Git LFS but were committed whole. Add them again with LFS on: {', '.join(paths)}"
        if outgoing.new_lfs_ids:
            done = await lfs.upload(self.source, self.quarantine.lfs_git_dir, outgoing.new_lfs_ids)
            if not done.ok and is_about_files(done):
                return mask(done.output)
            require_transferred(
                done, "upload the LFS content", f"Make `git lfs push` work in {self.source.origin.clone}"
            )
        return ""

    async def _paths_in_lfs(self, outgoing: Outgoing) -> set[str]:
        """The changed paths that the head's .gitattributes give to LFS."""
        required(await self.quarantine.git("read-tree", self.checkout.head), "read the attributes")
        paths = b"".join(os.fsencode(each.path) + b"\0" for each in outgoing.changes)
        listed = await self.quarantine.git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=paths)
        answers = fields(required(listed, "read the attributes"))
        return {path for path, value in zip(answers[::3], answers[2::3], strict=True) if value == "lfs"}

    async def _size(self, blob: str) -> int:
        return int(required(await self.quarantine.git("cat-file", "-s", blob), "read a file").text)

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
