"""Making a requirement's worktree, and bringing it up to date without losing work."""

import asyncio
import itertools
import logging
import os
import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from msgspec.structs import replace

from adapters.git import evidence, submodules
from adapters.git.commands import LOCAL_COMMITS, Clone, GitError, required
from adapters.git.folders import move_into_place, remove_locks
from adapters.git.mirror import Fetched
from adapters.git.notes import Note, Notes
from adapters.git.repository import Repository
from bot.model.checkouts import Checkout, Evidence
from bot.model.outcomes import Prepared
from bot.support import layout

_log = logging.getLogger(__name__)
_IN_PROGRESS = {"merge": ".git/MERGE_HEAD", "rebase": ".git/rebase-merge"}


@dataclass(frozen=True, slots=True)
class Worktree:
    requirement: str
    repository: Repository
    clone: Clone
    notes: Notes
    has_own_draft: Callable[[Checkout], Awaitable[bool]]
    """Whether the forge has an open draft from that branch with the checkout's token."""

    async def prepare(self, checkout: Checkout) -> Prepared:
        fetched = await self.repository.fetch()
        target = fetched.target(checkout.target, exactly=checkout.target_is_named)
        checkout, source = replace(checkout, target=target), fetched.source(target)
        await self._discard_if_unusable(checkout, source.commit)
        checkout.branch = await self.branch_name(checkout, fetched)
        if is_new := not self.clone.exists:
            await self._create(checkout, fetched)
        elif checkout.branch not in fetched.heads and await self._is_unused_at(source.commit):
            await self._rename(self.notes[Note.BRANCH], checkout.branch)
        else:
            checkout.branch = await self._resume(checkout, fetched)
        on_remote = fetched.heads.get(checkout.branch, "")
        wanted = [checkout.branch] if on_remote else []
        wanted += [target] if checkout.merge_target else []
        unmerged = [f"origin/{name}" for name in wanted if not await self._merge(name)]
        self.notes[Note.TARGET], self.notes[Note.TARGET_COMMIT] = target, source.commit
        self.notes[Note.REMOTE_COMMIT] = on_remote
        await self.repository.add_content(self.clone, source, on_remote, refetch=is_new)
        await self._set_up_once(is_new, "" if on_remote else source.commit)
        if await self._is_unused_at(source.commit):
            tree = required(await source.mirror.cached_git("rev-parse", f"{source.commit}^{{tree}}"), "read a commit")
            found = Evidence(checkout.repo, source.commit, tree=tree.text.strip())
            return Prepared(branch=checkout.branch, target=target, evidence=found)
        found, has_target = await asyncio.gather(self.inspect(checkout), self._has_merged(target))
        return Prepared(
            branch=checkout.branch, target=target, evidence=found, target_moved=not has_target, unmerged=unmerged
        )

    async def begin_turn(self, is_review: bool) -> None:
        if not self.clone.exists or Note.UNFINISHED in self.notes:
            if not (branch := self.notes[Note.BRANCH]):
                return
            target, token, pushed = (self.notes[each] for each in (Note.TARGET, Note.TOKEN, Note.REMOTE_COMMIT))
            await self.prepare(Checkout(self.repository.name, branch, target, token=token, pushed=pushed))
        del self.notes[Note.UNUSED]
        remove_locks(self.clone.path / ".git")
        await self.repository.mask_copied_values()
        await self._drop_reviewers_commits()
        if is_review:
            self.notes[Note.BRANCH] = branch = self.notes[Note.BRANCH] or self.clone.current_branch
            self.notes[Note.BEFORE_REVIEW] = await self.clone.tip_of(branch)

    async def inspect(self, checkout: Checkout, with_patch: bool = False) -> Evidence:
        if not self.clone.exists:
            return Evidence(checkout.repo, head="")
        tip = self.notes[Note.BEFORE_REVIEW] or f"refs/heads/{self.notes[Note.BRANCH] or checkout.branch}"
        return await evidence.inspect(self.clone, checkout, tip, with_patch)

    def clean_checkout(self, checkout: Checkout) -> AbstractAsyncContextManager[Clone]:
        """Of the head commit, so that a file that was never committed cannot make anything pass."""
        return self.repository.clean_checkout(
            checkout.target, worktree=self.clone, commit=checkout.head, branch=checkout.branch
        )

    async def branch_name(self, checkout: Checkout, fetched: Fetched) -> str:
        """The requirement's own branch if the remote has it, or else a name that is free there."""
        if checkout.pushed:
            return checkout.branch
        *taken, free = _names_until_free(checkout.branch, fetched.heads)
        # A push may have arrived just before a crash, with the head or with a signed copy of it.
        own_commits = self.notes[Note.PUSHING].split()[2:] + ([checkout.head] if checkout.changed else [])
        for name, commit in itertools.product(taken, own_commits):
            if name in fetched.heads and await self.repository.mirror.is_in(commit, fetched.heads[name]):
                return name
        # After a restore from a backup, only the draft knows that the branch is this requirement's.
        own_id = re.compile(rf"{re.escape(self.requirement)}(?!\d)")
        for name in fetched.heads:
            if checkout.token and own_id.search(name) and await self.has_own_draft(replace(checkout, branch=name)):
                return name
        return free

    async def record_push(self, checkout: Checkout, branch: str, commit: str) -> None:
        """Make the local branch the one that the remote now has. `commit` has the same files as the head."""
        await self._drop_reviewers_commits()
        await self._rename(self.notes[Note.BRANCH] or checkout.branch, branch)
        if commit != checkout.head:
            await self.clone.git("update-ref", f"refs/heads/{branch}", commit, checkout.head)
        await self.clone.git("update-ref", f"refs/remotes/origin/{branch}", commit)
        self.notes[Note.REMOTE_COMMIT] = commit

    async def remove(self, checkout: Checkout) -> None:
        if not self.clone.path.exists() or not await self._holds_work(checkout):
            await self.repository.scratch.discard(self.clone.path)
            await self.repository.scratch.discard(self.notes.folder)

    async def _discard_if_unusable(self, checkout: Checkout, target_commit: str) -> None:
        """Remove a worktree that cannot or need not be continued. Work in it is moved, never deleted."""
        token, scratch, path = self.notes[Note.TOKEN], self.repository.scratch, self.clone.path
        # Ids start again in an emptied store, so the folder may be an earlier requirement's.
        is_foreign = bool(checkout.token) and (token != checkout.token if token else not checkout.evidence)
        if os.path.lexists(path) and (is_foreign or not self.clone.exists):
            if await self._holds_work(replace(checkout, pushed="")):
                kept = layout.kept_worktrees(self.clone.settings) / f"{self.requirement}-{time.time_ns()}" / path.name
                move_into_place(path, kept)
                _log.warning("moved %s to %s, since it is no longer this requirement's clone", path, kept)
            await scratch.discard(path)
        if is_foreign:
            await scratch.discard(self.notes.folder)
        elif (
            self.clone.exists and await self._is_stale(checkout, target_commit) and not await self._holds_work(checkout)
        ):
            await scratch.discard(path)
        self.notes[Note.TOKEN] = checkout.token or token

    async def _is_stale(self, checkout: Checkout, target_commit: str) -> bool:
        """Whether a new worktree would differ, as when the target moved while the summary waited for its yes."""
        if Note.UNFINISHED in self.notes:
            return True
        if self.notes[Note.REMOTE_COMMIT] or Note.SETUP_KEY not in self.notes:
            return False
        now = target_commit, await self.repository.setup_key()
        return now != (self.notes[Note.TARGET_COMMIT], self.notes[Note.SETUP_KEY])

    async def _is_unused_at(self, commit: str) -> bool:
        """No worker has been in it, and it is on its branch at this commit. Git need not inspect such a worktree."""
        branch = self.notes[Note.BRANCH]
        is_unused = Note.UNUSED in self.notes and self.clone.current_branch == branch
        return is_unused and await self.clone.tip_of(branch) == commit

    async def _create(self, checkout: Checkout, fetched: Fetched) -> None:
        for note in (Note.SET_UP, Note.MERGING, Note.BEFORE_REVIEW, Note.TARGET_COMMIT, Note.REMOTE_COMMIT):
            del self.notes[note]
        self.notes[Note.UNFINISHED] = self.notes[Note.UNUSED] = ""
        self.notes[Note.BRANCH] = checkout.branch
        start = fetched.heads[_start(checkout, fetched)]
        await self.repository.check_out(fetched, self.clone.path, start, checkout.branch)

    async def _resume(self, checkout: Checkout, fetched: Fetched) -> str:
        """Returns the branch's name."""
        remove_locks(self.clone.path / ".git")
        await self._undo_merge()
        await self._drop_reviewers_commits()
        await self.clone.update_from(self.repository.mirror.path)
        await self._switch(checkout, fetched)
        branch = checkout.branch
        # Commits that people took off the remote must not come back with ours, and neither must an old target's.
        if branch in fetched.heads:
            seen = self.notes[Note.REMOTE_COMMIT] or checkout.pushed
            await self._rebase_if_dropped(seen, fetched.heads[branch], "--rebase-merges")
        if not checkout.pushed:
            moved = await self._rebase_if_dropped(self.notes[Note.TARGET_COMMIT], fetched.heads[checkout.target])
            if moved and branch in fetched.heads:
                # The bot never forces a push, so the new history needs a new branch.
                branch = list(_names_until_free(branch, fetched.heads))[-1]
                del self.notes[Note.PUSHING]
                await self._rename(checkout.branch, branch)
        return branch

    async def _switch(self, checkout: Checkout, fetched: Fetched) -> None:
        """Switches to the checkout's branch. Work on another branch comes along, unless the checkout is new."""
        branch, previous = checkout.branch, self.notes[Note.BRANCH]
        tip = await self.clone.tip_of(previous) if previous not in ("", branch) else ""
        if tip and (checkout.evidence or tip == self.notes[Note.TARGET_COMMIT]):
            await self._rename(previous, branch)
        if self.clone.current_branch != branch:
            if not self.clone.current_branch:
                await self._keep_on_a_branch("HEAD")
            await self._stash()
            where = [branch]
            if not await self.clone.tip_of(branch):
                where = ["--no-track", "-b", branch, f"refs/remotes/origin/{_start(checkout, fetched)}"]
                for note in (Note.SET_UP, Note.TARGET_COMMIT, Note.REMOTE_COMMIT):
                    del self.notes[note]
            required(await self.clone.git("checkout", "--quiet", *where, "--"), f"switch to {branch}")
        self.notes[Note.BRANCH] = branch

    async def _rename(self, old: str, new: str) -> None:
        if old != new:
            # If this fails, the new name exists already, as after a restart.
            await self.clone.git("branch", "--move", old, new)
        self.notes[Note.BRANCH] = new

    async def _drop_reviewers_commits(self) -> None:
        """A reviewer only reads. What it committed was never checked, so it is no part of the work."""
        branch, reviewed = self.notes[Note.BRANCH], self.notes[Note.BEFORE_REVIEW]
        if reviewed and (tip := await self.clone.tip_of(branch)) != reviewed:
            if tip:
                await self._keep_on_a_branch(tip)
            reset = ("checkout", "--quiet", "-B", branch, reviewed, "--")
            if not (await self.clone.git(*reset)).ok:
                await self._stash()
                required(await self.clone.git(*reset), "set a reviewer's commits aside")
        del self.notes[Note.BEFORE_REVIEW]

    async def _keep_on_a_branch(self, ref: str) -> None:
        commit = await self.clone.commit_of(ref)
        required(await self.clone.git("branch", "--force", f"kept/{commit[:12]}", commit), "keep loose commits")

    async def _stash(self) -> None:
        # A merge or rebase that was left half way has conflicts in the index, and those cannot be stashed.
        required(await self.clone.git("add", "--all"), "keep uncommitted work")
        required(await self.clone.git("stash", "push", "--quiet"), "keep uncommitted work")

    async def _set_up_once(self, is_new: bool, target_commit: str) -> None:
        if Note.SET_UP in self.notes and not is_new:
            return
        key = await self.repository.setup_key()
        if is_new:
            await self.repository.set_up_with_cache(self.clone, target_commit)
        else:
            await self.repository.set_up(self.clone)
        self.notes[Note.SETUP_KEY], self.notes[Note.SET_UP] = key, ""
        del self.notes[Note.UNFINISHED]

    async def _rebase_if_dropped(self, old_tip: str, new_tip: str, *options: str) -> bool:
        """If the branch stands on commits of `old_tip` that `new_tip` lacks, move its own commits to `new_tip`.

        After a conflict it stays as it was, and the push guard names the dropped commits.
        """
        if old_tip in ("", new_tip) or self._is_merging:
            return False
        base = (await self.clone.git("merge-base", "HEAD", old_tip)).text.strip()
        if not base or await self.clone.is_in(base, new_tip):
            return False
        moved = await self._all_or_nothing("rebase", "--autostash", *options, "--onto", new_tip, base)
        # If uncommitted changes do not fit the new commits, git keeps them in the stash but leaves the conflict too.
        if moved and (await self.clone.git("ls-files", "--unmerged")).stdout:
            required(await self.clone.git("reset", "--quiet", "--hard"), "undo a conflict")
        return moved

    async def _merge(self, name: str) -> bool:
        if await self._has_merged(name):
            return True
        # If a worker began a merge, what it has resolved so far is work.
        return not self._is_merging and await self._all_or_nothing("merge", "--no-edit", "--ff", f"origin/{name}")

    async def _all_or_nothing(self, command: str, *arguments: str) -> bool:
        self.notes[Note.MERGING] = ""
        done = await self.clone.git(command, "--quiet", "--no-gpg-sign", *arguments)
        await self._undo_merge()
        return done.ok

    async def _undo_merge(self) -> None:
        """Aborts the bot's own merge or rebase, if it stopped half way. A worker's is left alone."""
        for command, marker in _IN_PROGRESS.items():
            if Note.MERGING in self.notes and (self.clone.path / marker).exists():
                required(await self.clone.git(command, "--abort"), f"undo a {command}")
        del self.notes[Note.MERGING]

    @property
    def _is_merging(self) -> bool:
        return (self.clone.path / _IN_PROGRESS["merge"]).exists()

    async def _has_merged(self, name: str) -> bool:
        return await self.clone.is_in(f"refs/remotes/origin/{name}", "HEAD")

    async def _holds_work(self, checkout: Checkout) -> bool:
        """Whether deleting it would lose anything. Also true when git cannot tell."""
        if Note.UNFINISHED in self.notes:
            return False
        if not self.clone.exists:
            return self.clone.path.is_symlink() or not self.clone.path.is_dir() or any(self.clone.path.iterdir())
        commits = await self.clone.git(
            *LOCAL_COMMITS, "--not", "--remotes=origin", *filter(None, [checkout.pushed]), "--"
        )
        if not commits.ok or commits.stdout or await submodules.hold_own_commits(self.clone):
            return True
        try:
            loose = set(await evidence.uncommitted(self.clone)) - set(self.notes[Note.CHECK_OUTPUT].split("\0"))
            return bool(loose) and not await asyncio.to_thread(self._are_from_setup, loose)
        except (GitError, OSError):
            return True

    def _are_from_setup(self, names: Collection[str]) -> bool:
        """Whether these files are unchanged since `setup` ended. Raises OSError for a file that is gone."""
        done_at, paths = self.notes.written_at(Note.SET_UP), [self.clone.path / name for name in names]
        return all(each.lstat().st_ctime_ns <= done_at for path in paths for each in (path, *path.rglob("*")))


def _names_until_free(wanted: str, heads: Collection[str]) -> Iterator[str]:
    """The names to try in turn, ending with the first that the remote could take as a new branch."""
    # Git keeps branches as files, so a branch `req` leaves no room for `req/R1`.
    if any(wanted.startswith(f"{head}/") for head in heads):
        wanted = wanted.replace("/", "-")
    for number in itertools.count(1):
        yield (name := wanted if number == 1 else f"{wanted}-{number}")
        if not any(head == name or head.startswith(f"{name}/") for head in heads):
            return


def _start(checkout: Checkout, fetched: Fetched) -> str:
    return checkout.branch if checkout.branch in fetched.heads else checkout.target
