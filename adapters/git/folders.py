"""Folders that a crash must not leave half made or half deleted."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bot.ports.errors import Refused


class Scratch:
    """Things are made here and then renamed into place. Whatever is here at a start was left by a crash."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._deletions: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def folder(self) -> AsyncIterator[Path]:
        self._folder.mkdir(parents=True, exist_ok=True)
        made = Path(tempfile.mkdtemp(dir=self._folder))
        try:
            yield made
        finally:
            # Deleting a large checkout takes a second, which nobody should wait for.
            deletion = asyncio.create_task(asyncio.to_thread(delete, made))
            self._deletions.add(deletion)
            deletion.add_done_callback(self._deletions.discard)

    async def discard(self, path: Path) -> None:
        async with self.folder() as trash:
            with suppress(FileNotFoundError):
                path.rename(trash / "old")

    async def finish(self) -> None:
        """Wait until what was thrown away is gone."""
        await asyncio.gather(*self._deletions)

    async def clear(self) -> None:
        await asyncio.to_thread(delete, self._folder)


def move_into_place(made: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    made.rename(place)


def inside(checkout: Path, name: Path) -> Path:
    """The bot writes with the user's rights, so a link in the repository must not lead it elsewhere."""
    if not (checkout / name).parent.resolve().is_relative_to(checkout.parent.resolve() / checkout.name):
        raise Refused(f"cannot write {name}: in the repository, {name.parent} is a link that leads out of it")
    return checkout / name


def delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # Some build tools leave read-only folders.
        for parent, names, _ in os.walk(folder):
            for each in (Path(parent, name) for name in names):
                if not each.is_symlink():
                    with suppress(OSError):
                        each.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def remove_locks(git_dir: Path) -> bool:
    """Removes the locks that a killed git left behind. Call it only while nothing else works there."""
    locks = [*git_dir.glob("*.lock"), *git_dir.glob("packed-refs.new")]
    if not (refs := git_dir / "refs").is_symlink():
        locks += [Path(parent, name) for parent, _, names in os.walk(refs) for name in names if name.endswith(".lock")]
    for lock in locks:
        lock.unlink(missing_ok=True)
    return bool(locks)
