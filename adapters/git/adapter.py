"""The version control port, on git."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from adapters.git import check, doctor, push
from adapters.git.commands import GitError
from adapters.git.folders import Scratch
from adapters.git.notes import Notes
from adapters.git.repository import Repository
from adapters.git.worktree import Worktree
from bot.model.checkouts import Checkout, CheckResult, Evidence
from bot.model.outcomes import Prepared, Pushed
from bot.ports.errors import Refused
from bot.ports.forge import Draft
from bot.ports.plugin import Adapter, Finding, Host
from bot.support import layout

_log = logging.getLogger(__name__)
_READ_BYTES = 64 * 1024
_EARLY_AT_ONCE = 2


class GitAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        super().__init__(vcs=self)
        self._host = host
        self._scratch = Scratch(layout.git_state(host.settings) / "scratch")
        self._repositories: dict[str, Repository] = {}
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()
        self._early: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._early_slots = asyncio.Semaphore(_EARLY_AT_ONCE)

    async def start(self) -> None:
        await self._scratch.clear()
        await Scratch(layout.mirrors(self._host.settings) / "scratch").clear()
        # A turn that outlived the last process may quote a `copy` file in its result.
        for repo in self._host.settings.repos:
            await self._repository(repo.name).mask_copied_values()

    async def close(self) -> None:
        for key in list(self._early):
            await self._cancel_early(key)
        await asyncio.gather(self._scratch.finish(), *(each.close() for each in self._repositories.values()))

    async def examine(self) -> list[Finding]:
        settings = self._host.settings
        return [finding for repo in settings.repos for finding in await doctor.examine(settings, repo)]

    async def prepare_talk(self, requirement: str, repo: str) -> None:
        place = layout.talk_checkouts(self._host.settings, requirement) / repo
        async with self._lock(place):
            if place.exists():
                return
            repository = self._repository(repo)
            fetched = await repository.fetch()
            source = fetched.source(fetched.target())
            clone = await repository.check_out(fetched, place, source.commit, fetched.target())
            try:
                await repository.add_content(clone, source)
            except (GitError, Refused) as error:
                # The conversation can do without them. Preparing the worktree reports the problem.
                _log.warning("the conversation of %s lacks submodules or LFS content: %s", requirement, error)

    async def branches(self, repo: str) -> list[str]:
        return list((await self._repository(repo).fetch()).heads)

    async def default_target(self, repo: str) -> str:
        return (await self._repository(repo).latest()).default

    async def read_file(self, repo: str, branch: str, paths: list[str]) -> str:
        repository = self._repository(repo)
        commit = (await repository.latest()).heads.get(branch)
        data = await repository.mirror.read_file(commit, paths) if commit else b""
        return data[:_READ_BYTES].decode("utf-8-sig", "replace")

    def prepare_early(self, requirement: str, checkout: Checkout) -> None:
        if (key := (requirement, checkout.repo)) not in self._early:
            self._early[key] = task = asyncio.create_task(self._prepare_early(requirement, checkout))
            task.add_done_callback(lambda _: self._early.pop(key))

    async def prepare(self, requirement: str, checkout: Checkout) -> Prepared:
        async with self._locked_worktree(requirement, checkout.repo) as worktree:
            return await worktree.prepare(checkout)

    async def begin_turn(self, requirement: str, repo: str, is_review: bool) -> None:
        async with self._locked_worktree(requirement, repo) as worktree:
            await worktree.begin_turn(is_review)

    async def inspect(self, requirement: str, checkout: Checkout, with_patch: bool = False) -> Evidence:
        return await self._worktree(requirement, checkout.repo).inspect(checkout, with_patch)

    async def check(self, requirement: str, checkout: Checkout) -> CheckResult:
        return await check.check(self._worktree(requirement, checkout.repo), checkout)

    @asynccontextmanager
    async def clean_checkout(
        self, requirement: str, checkout: Checkout, of: Literal["commit", "target"]
    ) -> AsyncIterator[Path]:
        worktree = self._worktree(requirement, checkout.repo)
        if of == "commit":
            checking_out = worktree.clean_checkout(checkout)
        else:
            checking_out = worktree.repository.clean_checkout(checkout.target)
        async with checking_out as clone:
            yield clone.path

    @asynccontextmanager
    async def trial_checkout(self, repo: str) -> AsyncIterator[Path]:
        async with (
            doctor.trial_repository(self._host.settings, repo) as repository,
            repository.clean_checkout("", use_cache=False) as clone,
        ):
            yield clone.path

    async def push(self, requirement: str, checkout: Checkout) -> Pushed:
        async with self._locked_worktree(requirement, checkout.repo) as worktree:
            return await push.push(worktree, checkout)

    async def remove_talk(self, requirement: str) -> None:
        await self._scratch.discard(layout.talk_checkouts(self._host.settings, requirement))

    async def remove(self, requirement: str, checkout: Checkout) -> None:
        await self._cancel_early((requirement, checkout.repo))
        async with self._locked_worktree(requirement, checkout.repo) as worktree:
            await worktree.remove(checkout)
        for folder in (worktree.clone.path.parent, worktree.notes.folder.parent):
            # It stays while it holds another repository's, or work that was kept.
            with suppress(OSError):
                folder.rmdir()
        await worktree.repository.mirror.repack()

    async def _prepare_early(self, requirement: str, checkout: Checkout) -> None:
        """It takes the worktree's lock only once it has a slot, so `prepare` never waits behind other cards."""
        try:
            async with self._early_slots, self._locked_worktree(requirement, checkout.repo) as worktree:
                if not worktree.notes.folder.exists():
                    await worktree.prepare(checkout)
        except Exception as error:
            _log.info("could not prepare the worktree of %s early: %s", requirement, error)

    async def _cancel_early(self, key: tuple[str, str]) -> None:
        if task := self._early.get(key):
            task.cancel()
            await asyncio.wait([task])

    def _lock(self, folder: Path) -> asyncio.Lock:
        return self._locks.setdefault(folder, asyncio.Lock())

    def _repository(self, name: str) -> Repository:
        if name not in self._repositories:
            self._repositories[name] = Repository(name, lambda: self._host.settings)
        return self._repositories[name]

    def _worktree(self, requirement: str, repo: str) -> Worktree:
        settings, repository = self._host.settings, self._repository(repo)
        clone = repository.clone_at(layout.worktrees(settings, requirement) / repo)
        notes = Notes(layout.git_state(settings) / "notes" / requirement / repo)
        return Worktree(requirement, repository, clone, notes, partial(self._has_own_draft, requirement))

    @asynccontextmanager
    async def _locked_worktree(self, requirement: str, repo: str) -> AsyncIterator[Worktree]:
        worktree = self._worktree(requirement, repo)
        async with self._lock(worktree.clone.path):
            yield worktree

    async def _has_own_draft(self, requirement: str, checkout: Checkout) -> bool:
        forges = (each.forge for each in self._host.adapters.values() if each.forge)
        forge = next((each for each in forges if each.serves(checkout.repo)), None)
        draft = Draft(requirement, checkout.repo, checkout.branch, checkout.target, token=checkout.token)
        return forge is not None and await forge.is_own(draft)
