"""A repository's `copy` files and `setup` command."""

import asyncio
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from adapters.git.commands import Clone
from bot.model.settings import Repo
from bot.ports.errors import Refused
from bot.support.files import write_whole
from bot.support.secrets import mask


async def set_up(tree: Clone, repo: Repo) -> None:
    if repo.copy_files:
        await asyncio.to_thread(_copy, repo, tree.path)
    if repo.setup and not (done := await tree.run(repo.setup)).ok:
        raise Refused(mask(f"the `setup` command of {repo.name} failed: {done.output}"))


def copied_files(repo: Repo) -> Iterator[Path]:
    """Those in the user's clone, with folders opened up."""
    for name in repo.copy_files:
        source = repo.path / name
        yield from (file for file in (source, *source.rglob("*")) if file.is_file())


def require_copy_files(repo: Repo) -> None:
    if missing := [name for name in repo.copy_files if not (repo.path / name).exists()]:
        raise Refused(
            f"{repo.path} has no {', '.join(missing)}; put it there, or take it out of `copy` for {repo.name}"
        )


def _copy(repo: Repo, checkout: Path) -> None:
    require_copy_files(repo)
    patterns = "".join("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", Path(name).as_posix()) + "\n" for name in repo.copy_files)
    try:
        write_whole(_inside(checkout, Path(".git/info/exclude")), patterns.encode())
        for source in copied_files(repo):
            place = _inside(checkout, source.relative_to(repo.path))
            place.parent.mkdir(parents=True, exist_ok=True)
            place.unlink(missing_ok=True)
            shutil.copy(source, place)
    except OSError as error:
        raise Refused(f"cannot put the `copy` files of {repo.name} into a worktree: {error}") from error


def _inside(checkout: Path, name: Path) -> Path:
    """The bot writes with the user's rights, so a link in the repository must not lead it elsewhere."""
    if not (checkout / name).parent.resolve().is_relative_to(checkout.parent.resolve() / checkout.name):
        raise Refused(f"cannot copy {name}: in the repository, {name.parent} is a link that leads out of it")
    return checkout / name
