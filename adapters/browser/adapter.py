"""The Browser port. It imports the rest when it is first used, so that `serve` pays nothing for it until then."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bot.ports.plugin import Adapter, Finding, Host

if TYPE_CHECKING:
    from adapters.browser.verifying import Verifier
    from bot.model.checkouts import Checkout
    from bot.model.pictures import Picture, PictureFile
    from bot.model.walkthroughs import Mockup, Replay, Walkthrough
    from bot.ports.browser import WorkerTools


class BrowserAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        super().__init__(browser=self)
        self._host = host

    async def start(self) -> None:
        from adapters.browser.launching import delete_job_folders

        delete_job_folders(self._host.settings)

    async def verify(
        self, requirement: str, checkouts: Sequence[Checkout], walkthroughs: Sequence[Walkthrough]
    ) -> list[Replay]:
        return await self._verifier.verify(requirement, checkouts, walkthroughs)

    async def render(
        self, requirement: str, checkouts: Sequence[Checkout], mockups: Sequence[Mockup]
    ) -> tuple[list[Picture], list[str]]:
        return await self._verifier.render(requirement, checkouts, mockups)

    async def import_picture(self, folder: Path, file: PictureFile) -> Picture:
        from adapters.browser.storing import import_picture

        return await import_picture(self._host, folder, file)

    def worker_tools(self, requirement: str, repos: Sequence[str], folder: Path) -> WorkerTools:
        from adapters.browser.launching import worker_tools

        return worker_tools(self._host, requirement, repos, folder)

    async def examine(self) -> list[Finding]:
        from adapters.browser.doctor import examine

        return await examine(self._host)

    @cached_property
    def _verifier(self) -> Verifier:
        from adapters.browser.verifying import Verifier

        return Verifier(self._host)
