"""Replays walkthroughs and makes pictures. Each picture's bytes are in the store before it is returned."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bot.model.checkouts import Checkout
from bot.model.pictures import Picture, PictureFile
from bot.model.walkthroughs import Mockup, Replay, Walkthrough


@dataclass(frozen=True, slots=True)
class WorkerTools:
    can_draw: bool = False
    """This machine has a browser and the extra."""
    replay: Path | None = None
    """The program with which a worker tries its own steps."""
    readable: tuple[Path, ...] = ()
    """What that needs to see in the sandbox."""


class Browser(Protocol):
    async def verify(
        self, requirement: str, checkouts: Sequence[Checkout], walkthroughs: Sequence[Walkthrough]
    ) -> list[Replay]:
        """One Replay for each walkthrough, in order."""

    async def render(
        self, requirement: str, checkouts: Sequence[Checkout], mockups: Sequence[Mockup]
    ) -> tuple[list[Picture], list[str]]:
        """The pictures, and what went wrong."""

    async def import_picture(self, folder: Path, file: PictureFile) -> Picture:
        """Decodes an agent's file and encodes it afresh. Raises Refused with the reason."""

    def worker_tools(self, requirement: str, repos: Sequence[str], folder: Path) -> WorkerTools:
        """Writes `replay` into the result's folder, if one of these repositories has an app."""
