"""Writing a large checkout takes a second or more, so the next ones are written while nobody waits."""

import asyncio
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from adapters.git.commands import GitError, git, required
from adapters.git.folders import Scratch, move_into_place
from adapters.git.mirror import Fetched, Mirror

_MIN_FREE_BYTES = 10 * 1024**3
_LARGE_INDEX_BYTES = 400_000
"""About 5,000 files. A smaller checkout is made too quickly for a spare one to matter."""
_ON_ONE_CORE = ("-c", "checkout.workers=1")


class Spares:
    def __init__(self, folder: Path, wanted: int, mirror: Mirror, scratch: Scratch) -> None:
        self._folder, self._wanted, self._mirror, self._scratch = folder, wanted, mirror, scratch
        self._making: asyncio.Task[None] | None = None

    async def take(self, place: Path) -> bool:
        """Moves one there, if one is ready or being made. No agent has been in it."""
        if self._making and not self._ready():
            await asyncio.wait([self._making])
        if ready := self._ready():
            ready[0].rename(place)
            # Git reads again each file that is no older than the index. Nothing has changed them, so it need not.
            (place / ".git/index").touch()
        return bool(ready)

    def refill_if_large(self, checkout: Path, fetched: Fetched) -> None:
        is_large = (checkout / ".git/index").stat().st_size > _LARGE_INDEX_BYTES
        is_busy = self._making and not self._making.done()
        if is_large and not is_busy and fetched.default in fetched.heads:
            self._start_next(fetched)

    async def close(self) -> None:
        if self._making:
            self._making.cancel()
            await asyncio.wait([self._making])

    def _ready(self) -> list[Path]:
        return list(self._folder.glob("*"))

    def _start_next(self, fetched: Fetched) -> None:
        if len(self._ready()) < self._wanted and shutil.disk_usage(self._mirror.path).free > _MIN_FREE_BYTES:
            self._making = asyncio.create_task(self._make(fetched))

    async def _make(self, fetched: Fetched) -> None:
        with suppress(GitError, OSError):
            async with self._scratch.folder() as folder:
                made, commit = folder / "new", fetched.heads[fetched.default]
                required(await git(*self._mirror.clone_arguments(fetched.origin, made)), "clone the mirror")
                required(await git("-C", made, *_ON_ONE_CORE, "checkout", "--quiet", "--detach", commit), "check out")
                move_into_place(made, self._folder / secrets.token_hex(8))
            self._start_next(fetched)
