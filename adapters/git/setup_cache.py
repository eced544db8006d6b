"""A copy of the files that `setup` added to the target, so that it need not run from nothing in each checkout.

The copy is taken just after `setup`, before any agent or `check` has run, and is kept out of their reach.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from adapters.git.commands import LOCAL_SECONDS, MAX_OUTPUT_BYTES, Clone, GitError, fields, required
from adapters.git.folders import Scratch, inside, move_into_place
from bot.support.programs import run

_GIT_FILES = (".git/config", ".git/hooks")
"""Tools such as husky and pre-commit install themselves here."""
_INSTALL_ELSEWHERE = ("*poetry.lock", "*Pipfile", "*hatch.toml", ".gitmodules")
"""With these, `setup` may leave files that the copy misses: under a name made from the path, or in a submodule."""


class Snapshot(msgspec.Struct):
    key: str
    """A hash of the `setup` command and the `copy` files."""
    commit: str
    is_complete: bool
    """At the same commit, `setup` would have nothing left to do."""
    made_in: str
    names: list[str]
    with_path: list[str]
    """Text files and links that hold `made_in`, such as a virtual environment's scripts."""


class SetupCache:
    def __init__(self, folder: Path, scratch: Scratch) -> None:
        self._folder, self._scratch = folder, scratch
        self._lock = asyncio.Lock()

    async def restore(self, clone: Clone, key: str, only_of: str = "") -> Snapshot | None:
        """Into a checkout in which nothing has run. With `only_of`, only a copy that was made at that commit."""
        async with self._lock:
            try:
                snapshot = msgspec.json.decode((self._folder / "snapshot.json").read_bytes(), type=Snapshot)
            except (OSError, msgspec.DecodeError):
                return None
            if snapshot.key != key or only_of not in ("", snapshot.commit):
                return None
            names = [name for name in snapshot.names if _is_free(clone.path, name) or (only_of and name in _GIT_FILES)]
            await _copy(self._folder / "files", names, clone.path)
        await asyncio.to_thread(_relocate, snapshot, names, clone.path)
        return snapshot

    async def save(self, clone: Clone, key: str, commit: str, copied: Iterable[str]) -> None:
        added, changed, elsewhere = await asyncio.gather(
            clone.git("ls-files", "-z", "--others", "--directory"),
            clone.git("ls-files", "-z", "--modified"),
            clone.git("ls-files", "-z", "--", *_INSTALL_ELSEWHERE),
        )
        names = [name.rstrip("/") for name in fields(required(added, "list what `setup` added"))]
        if not set(names) - set(copied) or not all(os.path.lexists(clone.path / name) for name in names):
            return
        names += [name for name in _GIT_FILES if (clone.path / name).exists()]
        async with self._scratch.folder() as folder:
            files = folder / "new/files"
            await _copy(clone.path, names, files)
            if (with_path := await _files_with(str(clone.path), files)) is None:
                return
            is_complete = not changed.stdout and not elsewhere.stdout
            snapshot = Snapshot(key, commit, is_complete, str(clone.path), names, with_path)
            (folder / "new/snapshot.json").write_bytes(msgspec.json.encode(snapshot))
            async with self._lock:
                await self._scratch.discard(self._folder)
                move_into_place(folder / "new", self._folder)


def _is_free(checkout: Path, name: str) -> bool:
    """The commit may have a file there, or a file or link where the target has a folder."""
    parents = [checkout / parent for parent in Path(name).parents]
    return not os.path.lexists(checkout / name) and not any(each.is_symlink() or each.is_file() for each in parents)


async def _copy(source: Path, names: Iterable[str], destination: Path) -> None:
    by_folder = defaultdict(list)
    for name in map(Path, names):
        by_folder[inside(destination, name).parent].append(inside(source, name))
    for folder, paths in by_folder.items():
        folder.mkdir(parents=True, exist_ok=True)
        for start in range(0, len(paths), 500):
            if not (done := await run(["cp", "-a", *paths[start : start + 500], folder], deadline=LOCAL_SECONDS)).ok:
                raise GitError(f"could not copy what `setup` added: {done.output}")


async def _files_with(path: str, folder: Path) -> list[str] | None:
    """The files and links in the folder that hold the path. None if a compiled file does: that cannot be edited."""
    grep = ["grep", "-rlF", "--null", "--devices=skip", "-e", path, str(folder)]
    found = await run(grep, deadline=LOCAL_SECONDS, env={"LC_ALL": "C"}, keep=MAX_OUTPUT_BYTES)
    files = [Path(os.fsdecode(name)) for name in found.stdout.split(b"\0")[:-1]]

    def relocatable() -> list[str] | None:
        kept = [
            link
            for parent, folders, names in os.walk(folder)
            for name in (*folders, *names)
            if (link := Path(parent, name)).is_symlink() and str(link.readlink()).startswith(path)
        ]
        for file in files:
            if file.parent.name == "__pycache__":
                file.unlink()
            elif b"\0" in file.read_bytes():
                return None
            else:
                kept.append(file)
        return [str(each.relative_to(folder)) for each in kept]

    return await asyncio.to_thread(relocatable) if found.status in (0, 1) else None


def _relocate(snapshot: Snapshot, names: list[str], checkout: Path) -> None:
    """Replaces the first checkout's path with this one's, or an editable install would import the wrong code."""
    restored = set(map(Path, names))
    for name in map(Path, snapshot.with_path):
        if restored.isdisjoint((name, *name.parents)):
            continue
        file = checkout / name
        if file.is_symlink():
            destination = str(file.readlink()).replace(snapshot.made_in, str(checkout))
            file.unlink()
            file.symlink_to(destination)
        else:
            content, mode = file.read_bytes(), file.stat().st_mode
            file.unlink()
            file.write_bytes(content.replace(os.fsencode(snapshot.made_in), os.fsencode(checkout)))
            file.chmod(mode)
