"""One repository on this machine: its mirror, and the checkouts that are made from it."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from adapters.git import copy_files, lfs, submodules
from adapters.git.commands import Clone, GitError, git, required, update_arguments
from adapters.git.folders import Scratch, move_into_place
from adapters.git.mirror import Fetched, Mirror, Source
from adapters.git.setup_cache import SetupCache
from adapters.git.spares import Spares
from bot.model.settings import Repo, Settings
from bot.ports.errors import Refused
from bot.support import layout
from bot.support.secrets import mask


class SetupFailed(Refused):
    pass


class Repository:
    def __init__(
        self,
        name: str,
        settings: Callable[[], Settings],
        hidden: Mapping[Path, Path] | None = None,
        spares: int = 3,
    ) -> None:
        """`hidden` maps folders to those that stand in for them in the sandbox. A card takes three spare checkouts:
        for its conversation, its worktree and its check."""
        self.name, self._settings, self._hidden = name, settings, hidden or {}
        own, self._mirrors = layout.git_state(settings()), layout.mirrors(settings())
        self.scratch = Scratch(own / "scratch")
        # A folder keeps the access rights of where it was made, and agents may write checkouts but not mirrors.
        self.mirror = Mirror(self._mirrors / f"{name}.git", Scratch(self._mirrors / "scratch"))
        self._setup_cache = SetupCache(own / "setups" / name, self.scratch)
        self._spares = Spares(own / "spares" / name, spares, self.mirror, self.scratch)

    @property
    def settings(self) -> Repo:
        return self._settings().repo(self.name)

    async def fetch(self) -> Fetched:
        return await self.mirror.fetch(self.settings)

    async def latest(self) -> Fetched:
        return await self.mirror.latest(self.settings)

    async def close(self) -> None:
        await self._spares.close()
        await asyncio.gather(self.scratch.finish(), self.mirror.scratch.finish())

    def clone_at(self, path: Path) -> Clone:
        return Clone(self._settings(), path, self._mirrors, self._hidden)

    async def check_out(
        self, fetched: Fetched, place: Path, commit: str, branch: str, worktree: Clone | None = None
    ) -> Clone:
        """A new clone, which appears whole or not at all. The commit is the mirror's, or else the worktree's."""
        async with self.scratch.folder() as folder:
            made = folder / "new"
            git_there = partial(git, "-C", made)
            if await self._spares.take(made):
                required(await git_there(*update_arguments(self.mirror.path)), "update a checkout")
            else:
                required(await git(*self.mirror.clone_arguments(fetched.origin, made)), "clone the mirror")
            if worktree and not await worktree.send(commit, git_there):
                raise SetupFailed("The worktree no longer has this commit. Make the change again, and commit it.")
            # Given a commit, git looks at every file, even in a spare checkout that is at that commit already.
            start = [] if (made / ".git/HEAD").read_text().strip() == commit else [commit]
            required(await git_there("switch", "--quiet", "--no-track", "-C", branch, *start), "check out")
            self._spares.refill_if_large(made, fetched)
            move_into_place(made, place)
        return self.clone_at(place)

    async def add_content(self, clone: Clone, source: Source, pushed: str = "", *, refetch: bool = False) -> list[str]:
        """LFS files, of the target and of the branch's `pushed` commit, and submodules.

        Returns the submodules whose remote lacks the linked commit.
        """
        await lfs.check_out(clone, source, *filter(None, [source.commit, pushed]))
        return await submodules.check_out(clone, source, refetch=refetch)

    @asynccontextmanager
    async def clean_checkout(
        self, target: str, *, worktree: Clone | None = None, commit: str = "", branch: str = "", use_cache: bool = True
    ) -> AsyncIterator[Clone]:
        """A throwaway checkout after `copy` and `setup`: of a worktree's commit, or else of the target."""
        fetched = await self.latest()
        target = fetched.target(target)
        source = fetched.source(target)
        async with self.scratch.folder() as folder:
            commit = commit if worktree else source.commit
            clone = await self.check_out(fetched, folder / self.name, commit, branch or target, worktree)
            missing = await self.add_content(clone, source, fetched.heads.get(branch, ""))
            if worktree:
                if missing:
                    raise SetupFailed(submodules.unpublished(missing[0]))
                await lfs.check_out_unpushed(clone, worktree)
            if use_cache:
                await self.set_up_with_cache(clone, "" if worktree else source.commit)
            else:
                await self.set_up(clone)
            yield clone

    async def setup_key(self) -> str:
        """It changes when a checkout would have to be prepared differently."""
        repo = self.settings
        files = await asyncio.to_thread(copy_files.fingerprint, repo) if repo.copy_files else ""
        return hashlib.sha256(repr((repo.setup, files, self._settings().sandbox)).encode()).hexdigest()

    async def set_up(self, clone: Clone) -> None:
        """Copy the `copy` files, and run `setup`."""
        repo = self.settings
        if repo.copy_files:
            await self.mask_copied_values()
            copy_files.exclude_from_commits(clone.path, repo)
            await asyncio.to_thread(copy_files.copy_into, clone.path, repo)
        if repo.setup and not (done := await clone.run(repo.setup)).ok:
            raise SetupFailed(mask(f"the `setup` command of {repo.name} failed: {done.output}"))

    async def set_up_with_cache(self, clone: Clone, target_commit: str) -> None:
        """`set_up` for a checkout in which nothing has run. It starts from the cached result of `setup`.

        `target_commit` is empty unless the checkout is of the target.
        """
        repo = self.settings
        if not repo.setup:
            return await self.set_up(clone)
        key = await self.setup_key()
        if snapshot := await self._setup_cache.restore(clone, key, only_of=target_commit):
            if target_commit and snapshot.is_complete:
                await self.mask_copied_values()
                return copy_files.exclude_from_commits(clone.path, repo)
            with suppress(SetupFailed):
                return await self.set_up(clone)
            # Not every `setup` can run on top of its own results.
            required(await clone.git("clean", "-qffdx"), "clean a checkout")
            required(await clone.git("reset", "--quiet", "--hard"), "clean a checkout")
        await self.set_up(clone)
        if target_commit and not snapshot:
            # The copy only saves time, so files that cannot be copied stop nothing.
            with suppress(GitError, OSError):
                await self._setup_cache.save(clone, key, target_commit, repo.copy_files)
        return None

    async def mask_copied_values(self) -> None:
        if self.settings.copy_files:
            await asyncio.to_thread(copy_files.mask_values, self.settings)
