"""The version control port, on git."""

import asyncio
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from adapters.git import check, doctor, evidence, push
from adapters.git.commands import Clone
from adapters.git.folders import Scratch, move_into_place
from adapters.git.mirror import Mirror
from adapters.git.worktree import Worktree
from bot.model.checkouts import Checkout, CheckResult, Evidence
from bot.model.outcomes import Prepared, Pushed
from bot.ports.plugin import Adapter, Finding, Host
from bot.support import layout


class GitAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        super().__init__(vcs=self)
        self._host = host
        self._own = host.settings.data_dir / "git"
        self._scratch = Scratch(self._own / "scratch")
        # A folder keeps the access rights of where it was made, and agents may write checkouts but not mirrors.
        self._mirror_scratch = Scratch(layout.mirrors(host.settings) / "scratch")
        self._mirrors: dict[str, Mirror] = {}
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    async def start(self) -> None:
        await self._scratch.clear()
        await self._mirror_scratch.clear()

    async def examine(self) -> list[Finding]:
        settings = self._host.settings
        return [finding for repo in settings.repos for finding in await doctor.examine(settings, repo)]

    async def prepare_talk(self, requirement: str, repo: str) -> None:
        place = layout.talk_checkouts(self._host.settings, requirement) / repo
        async with self._lock(place):
            if place.exists():
                return
            mirror = self._mirror(repo)
            fetched = await mirror.fetch(self._host.settings.repo(repo))
            async with self._scratch.folder() as folder:
                await mirror.check_out(fetched, folder / "new", fetched.target(), fetched.target())
                move_into_place(folder / "new", place)

    async def branches(self, repo: str) -> list[str]:
        return list((await self._mirror(repo).fetch(self._host.settings.repo(repo))).heads)

    async def default_target(self, repo: str) -> str:
        return (await self._mirror(repo).latest(self._host.settings.repo(repo))).default

    async def prepare(self, requirement: str, checkout: Checkout) -> Prepared:
        worktree = self._worktree(requirement, checkout.repo)
        async with self._lock(worktree.tree.path):
            return await worktree.prepare(checkout)

    async def inspect(self, requirement: str, checkout: Checkout, with_patch: bool = False) -> Evidence:
        return await evidence.inspect(self._tree(requirement, checkout.repo), checkout, with_patch)

    async def check(self, requirement: str, checkout: Checkout) -> CheckResult:
        return await check.check(self._worktree(requirement, checkout.repo), checkout)

    async def push(self, requirement: str, checkout: Checkout) -> Pushed:
        return await push.push(self._worktree(requirement, checkout.repo), checkout)

    async def remove_talk(self, requirement: str) -> None:
        await self._scratch.discard(layout.talk_checkouts(self._host.settings, requirement))

    async def remove(self, requirement: str, checkout: Checkout) -> None:
        worktree = self._worktree(requirement, checkout.repo)
        async with self._lock(worktree.tree.path):
            await worktree.remove(checkout)
        for folder in (worktree.tree.path.parent, worktree.notes.parent):
            # It stays while it holds another repository's, or work that was kept.
            with suppress(OSError):
                folder.rmdir()
        await worktree.mirror.repack()

    def _lock(self, folder: Path) -> asyncio.Lock:
        return self._locks.setdefault(folder, asyncio.Lock())

    def _mirror(self, repo: str) -> Mirror:
        if repo not in self._mirrors:
            self._mirrors[repo] = Mirror(layout.mirrors(self._host.settings) / f"{repo}.git", self._mirror_scratch)
        return self._mirrors[repo]

    def _tree(self, requirement: str, repo: str) -> Clone:
        settings = self._host.settings
        return Clone(settings, layout.worktrees(settings, requirement) / repo, self._mirror(repo).path)

    def _worktree(self, requirement: str, repo: str) -> Worktree:
        notes = self._own / "notes" / requirement / repo
        tree = self._tree(requirement, repo)
        return Worktree(tree.settings.repo(repo), tree, self._mirror(repo), self._scratch, notes)
