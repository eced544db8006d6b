"""Making a requirement's worktree, and bringing it up to date without losing work."""

import asyncio
import itertools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from adapters.git import evidence
from adapters.git.commands import Clone, required
from adapters.git.folders import Scratch, move_into_place, remove_locks
from adapters.git.mirror import Fetched, Mirror
from adapters.git.worktree_setup import set_up
from bot.model.checkouts import Checkout, Evidence
from bot.model.outcomes import Prepared
from bot.model.settings import Repo
from bot.ports.errors import Refused
from bot.support.files import write_whole


@dataclass(frozen=True, slots=True)
class Worktree:
    repo: Repo
    tree: Clone
    mirror: Mirror
    scratch: Scratch
    notes: Path
    """A folder out of agents' reach, that records which steps are done."""

    async def prepare(self, checkout: Checkout) -> Prepared:
        fetched = await self.mirror.fetch(self.repo)
        checkout = replace(checkout, target=fetched.target(checkout.target))
        is_new = not self.tree.path.exists()
        checkout = await (self._create if is_new else self._resume)(checkout, fetched)
        await self._set_up_once(checkout.branch)
        if is_new and checkout.branch not in fetched.heads and not self.repo.setup:
            untouched = Evidence(checkout.repo, fetched.heads[checkout.target])
            return Prepared(branch=checkout.branch, target=checkout.target, evidence=untouched)
        wanted = [checkout.branch] if checkout.branch in fetched.heads else []
        if wanted and checkout.pushed == await self.tree.commit_of("HEAD") != fetched.heads[checkout.branch]:
            # People may have rebased the branch or dropped a commit, and merging would bring the old ones back.
            # Where uncommitted work is in the way this fails, and the worker is left to merge.
            await self.tree.git("reset", "--quiet", "--keep", f"refs/remotes/origin/{checkout.branch}")
        wanted += [checkout.target] if checkout.merge_target else []
        unmerged = [f"origin/{name}" for name in wanted if not await self._merge(name)]
        return Prepared(
            branch=checkout.branch,
            target=checkout.target,
            evidence=await evidence.inspect(self.tree, checkout),
            target_moved=not await self._has(checkout.target),
            unmerged=unmerged,
        )

    async def remove(self, checkout: Checkout) -> None:
        if self.tree.path.exists() and await self._holds_unpushed_work(checkout):
            return
        await self.scratch.discard(self.tree.path)
        await self.scratch.discard(self.notes)

    async def _create(self, checkout: Checkout, fetched: Fetched) -> Checkout:
        branch = _free_name(checkout, fetched, local=())
        (self.notes / "furnished").unlink(missing_ok=True)
        async with self.scratch.folder() as folder:
            await self.mirror.check_out(fetched, folder / "new", _start(checkout, branch, fetched), branch)
            move_into_place(folder / "new", self.tree.path)
        return replace(checkout, branch=branch)

    async def _resume(self, checkout: Checkout, fetched: Fetched) -> Checkout:
        git_dir = self.tree.path / ".git"
        if self.tree.path.is_symlink() or git_dir.is_symlink() or not git_dir.is_dir():
            raise Refused(f"{self.tree.path} is no longer a git clone; move it away, and a new one is made")
        remove_locks(git_dir)
        if (self.notes / "merging").exists():
            await self._undo_merge()
        refreshed = await self.tree.git(
            *("fetch", "--quiet", "--prune", "--no-recurse-submodules", "--no-write-fetch-head"),
            *(self.mirror.path, "+refs/heads/*:refs/remotes/origin/*"),
        )
        required(refreshed, "update the worktree")
        listed = await self.tree.git("for-each-ref", "--format=%(HEAD)%(refname:strip=2)", "refs/heads")
        is_current = {line[1:]: line[0] == "*" for line in required(listed, "list branches").text.split("\n")[:-1]}
        branch = _free_name(checkout, fetched, local=is_current)
        if not is_current.get(branch):
            await self._stash(detached=not any(is_current.values()))
            start = f"refs/remotes/origin/{_start(checkout, branch, fetched)}"
            where = [branch] if branch in is_current else ["--no-track", "-b", branch, start]
            required(await self.tree.git("checkout", "--quiet", *where, "--"), f"switch to {branch}")
        return replace(checkout, branch=branch)

    async def _stash(self, detached: bool) -> None:
        """Keep what belongs to the branch that is being left: changes in the stash, loose commits on a branch."""
        if detached:
            head = await self.tree.commit_of("HEAD")
            required(await self.tree.git("branch", "--force", f"kept/{head[:12]}"), "keep loose commits")
        # A merge or rebase that was left half way has conflicts in the index, and those cannot be stashed.
        required(await self.tree.git("add", "--all"), "keep uncommitted work")
        required(await self.tree.git("stash", "push", "--quiet"), "keep uncommitted work")

    async def _set_up_once(self, branch: str) -> None:
        note = self.notes / "furnished"
        if (self.repo.copy_files or self.repo.setup) and not (note.exists() and note.read_text() == branch):
            await set_up(self.tree, self.repo)
            write_whole(note, branch.encode())

    async def _merge(self, name: str) -> bool:
        if await self._has(name):
            return True
        if (self.tree.path / ".git/MERGE_HEAD").exists():
            # A worker began this one, and what it has resolved so far is work.
            return False
        write_whole(self.notes / "merging", b"")
        merged = await self.tree.git("merge", "--quiet", "--no-edit", "--ff", "--no-gpg-sign", f"origin/{name}")
        await self._undo_merge()
        return merged.ok

    async def _undo_merge(self) -> None:
        if (self.tree.path / ".git/MERGE_HEAD").exists():
            required(await self.tree.git("merge", "--abort"), "undo a merge")
        (self.notes / "merging").unlink()

    async def _has(self, name: str) -> bool:
        return await self.tree.is_in(f"refs/remotes/origin/{name}", "HEAD")

    async def _holds_unpushed_work(self, checkout: Checkout) -> bool:
        """Also true when git cannot tell."""
        commits = await self.tree.git(
            *("rev-list", "--max-count=1", "--ignore-missing", "--branches", "HEAD", "refs/stash"),
            *("--not", "--remotes=origin", *filter(None, [checkout.pushed]), "--"),
        )
        if not commits.ok or commits.stdout:
            return True
        loose = [self.tree.path / name for name in await evidence.uncommitted(self.tree)]
        return bool(loose) and not await asyncio.to_thread(self._are_from_setup, loose)

    def _are_from_setup(self, paths: list[Path]) -> bool:
        """Nothing has touched them since it ran. A path that is gone cannot show that."""
        try:
            furnished = (self.notes / "furnished").stat().st_mtime_ns
            return all(each.lstat().st_ctime_ns <= furnished for path in paths for each in (path, *path.rglob("*")))
        except OSError:
            return False


def _free_name(checkout: Checkout, fetched: Fetched, local: Collection[str]) -> str:
    """A branch of this name that the bot did not push is somebody else's."""
    if checkout.pushed:
        return checkout.branch
    names = itertools.chain([checkout.branch], (f"{checkout.branch}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name in local or name not in fetched.heads)


def _start(checkout: Checkout, branch: str, fetched: Fetched) -> str:
    return branch if branch in fetched.heads else checkout.target
