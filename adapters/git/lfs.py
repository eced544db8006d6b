"""Git LFS. The bot fetches content into the mirror, where checkouts find it, and uploads what is new."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from adapters.git.commands import LFS_FILTER, Clone, git, has_lfs, required
from adapters.git.mirror import Source
from adapters.git.origin import REMOTE
from adapters.git.refusals import require_transferred
from bot.support.files import open_regular
from bot.support.programs import Finished

INSTALL_IT = "Install git-lfs (apt install git-lfs) for the bot's user"
_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\s")
_POINTER_BYTES = 1024
_LFSCONFIG_KEYS = re.compile(r"lfs\.(url|pushurl|fetchinclude|fetchexclude|.+\.access)|remote\.origin\.lfsurl")
_HARMLESS = re.compile(r"^fetch: |^Fetching |missing object|Object does not exist|failed to fetch some objects")
_TRANSFER_SECONDS = 3600


def pointer_id(data: bytes) -> str:
    """The id of the content that a pointer file stands for; empty for any other file."""
    return found[1].decode() if len(data) < _POINTER_BYTES and (found := _POINTER.match(data)) else ""


def content_path(git_dir: Path, id: str) -> Path:
    return git_dir / "lfs/objects" / id[:2] / id[2:4] / id


async def is_used(source: Source, *commits: str) -> bool:
    return (await source.mirror.cached_git("grep", "-q", "^[^#].*filter=lfs", *commits, "--", "*.gitattributes")).ok


async def check_out(clone: Clone, source: Source, *commits: str) -> None:
    """Put content in the place of the pointers. `commits` are the remote's, of which the checkout may hold files."""
    if not has_lfs() or not await is_used(source, *commits):
        return
    fetched = await transfer(source, source.mirror.path, "fetch", REMOTE, *commits)
    # Content that the remote has lost stays a pointer, as it would for anybody else.
    if any(not _HARMLESS.search(line) for line in fetched.output.splitlines()):
        cure = f"Make `git lfs fetch` work in {source.origin.clone}, or leave files out with `lfs.fetchexclude` there"
        require_transferred(fetched, "fetch the LFS content", cure)
    for key, value in LFS_FILTER.items():
        required(await clone.git("config", key, value), "turn LFS on")
    required(await clone.git("lfs", "checkout"), "check the LFS content out")


async def check_out_unpushed(clone: Clone, worktree: Clone) -> None:
    """The content that only the worktree has so far. Nothing may have run in `clone` yet."""
    if not has_lfs() or not (worktree.path / ".git/lfs/objects").is_dir():
        return
    if missing := await without_content(clone):
        await copy_from(worktree, missing, clone.path / ".git")
        required(await clone.git("lfs", "checkout"), "check the LFS content out")


async def without_content(clone: Clone) -> dict[str, str]:
    """The files that are still pointers, by their content's id."""
    listed = required(await clone.git("lfs", "ls-files", "--long"), "list the LFS files")
    return dict(re.findall(r"(?m)^([0-9a-f]{64}) - (.*)", listed.text))


async def copy_from(worktree: Clone, ids: Collection[str], git_dir: Path) -> set[str]:
    """Returns the ids whose content the worktree really has."""
    return {id for id in ids if await asyncio.to_thread(_copy_verified, worktree.path / ".git", id, git_dir)}


async def transfer(source: Source, store: Path, *arguments: str) -> Finished:
    """Runs `git lfs` between the remote and the LFS content in `store`.

    git-lfs writes addresses and its environment into the repository that it runs in, so it gets a temporary one with a
    link to the content. The setting `lfs.storage` would not do: a remote on this machine would take it for its own
    folder.
    """
    entries = await source.mirror.config_file(source.commit, ".lfsconfig")
    allowed = [(key, value) for key, value in entries if _LFSCONFIG_KEYS.fullmatch(key)]
    origin = replace(source.origin, settings=[*allowed, *source.origin.settings])
    async with source.mirror.scratch.folder() as folder:
        hashes = f"--object-format={'sha256' if len(source.commit) == 64 else 'sha1'}"
        required(await git("init", "--quiet", "--bare", "--template=", hashes, folder), "prepare an LFS transfer")
        (folder / "objects/info/alternates").write_text(f"{source.mirror.path / 'objects'}\n")
        (store / "lfs/objects").mkdir(parents=True, exist_ok=True)
        (folder / "lfs").mkdir()
        (folder / "lfs/objects").symlink_to(store / "lfs/objects")
        return await origin.git(folder, "lfs", *arguments, deadline=_TRANSFER_SECONDS)


def _copy_verified(from_git_dir: Path, id: str, to_git_dir: Path) -> bool:
    """An agent may have put anything there, such as a link to a file that it may not read."""
    place = content_path(to_git_dir, id)
    with ExitStack() as files:
        try:
            content = files.enter_context(open_regular(content_path(from_git_dir, id)))
        except (OSError, ValueError):
            return False
        place.parent.mkdir(parents=True, exist_ok=True)
        copy = files.enter_context(place.open("w+b"))
        shutil.copyfileobj(content, copy)
        copy.seek(0)
        if hashlib.file_digest(copy, "sha256").hexdigest() == id:
            return True
    place.unlink()
    return False
