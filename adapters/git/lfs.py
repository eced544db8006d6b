"""Git LFS. The bot fetches content into the mirror, where checkouts find it, and uploads what is new."""

import asyncio
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from adapters.git.commands import LFS_FILTER, Clone, git, has_lfs, required
from adapters.git.mirror import Source
from adapters.git.origin import REMOTE, Origin
from adapters.git.refusals import require_transferred
from bot.support.programs import Finished

INSTALL_IT = "Install git-lfs (apt install git-lfs) for the bot's user"
_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\s")
_POINTER_BYTES = 1024
_LFSCONFIG_KEYS = re.compile(r"lfs\.(url|pushurl|fetchinclude|fetchexclude|.+\.access)|remote\.origin\.lfsurl")
_TRANSFER_SECONDS = 3600


def pointer_id(data: bytes) -> str:
    """The id of the content that a pointer file stands for; empty for any other file."""
    return found[1].decode() if len(data) < _POINTER_BYTES and (found := _POINTER.match(data)) else ""


def content_path(git_dir: Path, id: str) -> Path:
    return git_dir / "lfs/objects" / id[:2] / id[2:4] / id


async def is_used(source: Source, *commits: str) -> bool:
    return (await source.mirror.git("grep", "-q", "^[^#].*filter=lfs", *commits, "--", "*.gitattributes")).ok


async def check_out(clone: Clone, source: Source, *commits: str) -> None:
    """Put content in the place of the pointers. `commits` are the remote's, of which the checkout may hold files."""
    if not has_lfs() or not await is_used(source, *commits):
        return
    origin = await _with_lfsconfig(source)
    fetched = await origin.git(source.mirror.path, "lfs", "fetch", REMOTE, *commits, deadline=_TRANSFER_SECONDS)
    cure = f"Make `git lfs fetch` work in {origin.clone}, or leave those files out with `lfs.fetchexclude` there"
    require_transferred(fetched, "fetch the LFS content", cure)
    for key, value in LFS_FILTER.items():
        required(await clone.git("config", key, value), "turn LFS on")
    required(await clone.git("lfs", "checkout"), "check the LFS content out")


async def check_out_unpushed(clone: Clone, worktree: Clone) -> None:
    """The content that only the worktree has so far. Nothing may have run in `clone` yet."""
    if not has_lfs() or not (worktree.path / ".git/lfs/objects").is_dir():
        return
    listed = required(await clone.git("lfs", "ls-files", "--long"), "list the LFS files")
    if missing := set(re.findall(r"(?m)^([0-9a-f]{64}) - ", listed.text)):
        await copy_from(worktree, missing, clone.path / ".git")
        required(await clone.git("lfs", "checkout"), "check the LFS content out")


async def copy_from(worktree: Clone, ids: Collection[str], git_dir: Path) -> set[str]:
    """Returns the ids whose content the worktree really has."""
    return {id for id in ids if await asyncio.to_thread(_copy_verified, worktree.path / ".git", id, git_dir)}


async def upload(source: Source, git_dir: Path, ids: Collection[str]) -> Finished:
    """From a folder that `copy_from` has filled."""
    # Not with `lfs.storage`: for a remote on this machine, git-lfs would take that for the remote's folder too.
    required(await git("init", "--quiet", "--bare", "--template=", git_dir), "prepare the LFS upload")
    origin = await _with_lfsconfig(source)
    return await origin.git(git_dir, "lfs", "push", "--object-id", REMOTE, *ids, deadline=_TRANSFER_SECONDS)


async def _with_lfsconfig(source: Source) -> Origin:
    entries = await source.mirror.config_file(source.commit, ".lfsconfig")
    allowed = [(key, value) for key, value in entries if _LFSCONFIG_KEYS.fullmatch(key)]
    return replace(source.origin, settings=[*allowed, *source.origin.settings])


def _copy_verified(from_git_dir: Path, id: str, to_git_dir: Path) -> bool:
    """An agent may have put anything there, such as a link to a file that it may not read."""
    place = content_path(to_git_dir, id)
    try:
        descriptor = os.open(content_path(from_git_dir, id), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        return False
    place.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(descriptor, "rb") as content, place.open("w+b") as copy:
        shutil.copyfileobj(content, copy)
        copy.seek(0)
        if hashlib.file_digest(copy, "sha256").hexdigest() == id:
            return True
    place.unlink()
    return False
