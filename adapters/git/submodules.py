"""Submodules. Each has a mirror of its own, and is checked out from there."""

from collections.abc import Sequence
from dataclasses import dataclass

from adapters.git import lfs
from adapters.git.commands import GITLINK, LOCAL_COMMITS, Clone, required, tree_entries
from adapters.git.mirror import Source
from adapters.git.refusals import require_transferred
from bot.ports.errors import Refused
from bot.support.programs import Finished

_NOT_FETCHED = ("--not", "--remotes", "--tags", "--glob=refs/pinned")


@dataclass(frozen=True, slots=True)
class Submodule:
    name: str
    path: str
    source: Source
    """Its commit is the one that the target links to."""
    is_skipped: bool

    async def fetch(self, commit: str) -> bool:
        """Whether its remote has the commit."""
        mirror, origin = self.source.mirror, self.source.origin
        cure = (
            f"Give the bot's user access to it, or leave it out with `git config submodule.{self.name}.update none` "
            f"in {origin.clone}"
        )
        require_transferred(await mirror.fetch_commit(origin, commit), f"fetch the submodule {self.path}", cure)
        return await mirror.has(commit)


async def declared(source: Source) -> list[Submodule]:
    entries = dict(await source.mirror.config_file(source.commit, ".gitmodules"))
    paths = {key[len("submodule.") : -len(".path")]: path for key, path in entries.items() if key.endswith(".path")}
    links = _links(await source.mirror.git("ls-tree", "-z", source.commit, "--", *paths.values())) if paths else {}
    found = []
    for name, path in paths.items():
        if path in links and (url := entries.get(f"submodule.{name}.url")):
            origin, key = source.origin.of_submodule(url), f"submodule.{name}.update"
            own = Source(source.mirror.of_submodule(origin), origin, links[path])
            found.append(Submodule(name, path, own, (source.origin.get(key) or entries.get(key)) == "none"))
    return found


async def check_out(clone: Clone, source: Source, *, refetch: bool = False) -> list[str]:
    """Bring each submodule to the commit that the clone links to. Returns the paths of those whose remote lacks it."""
    submodules = [each for each in await declared(source) if not each.is_skipped]
    if not submodules:
        return []
    links = _links(await clone.git("ls-tree", "-z", "HEAD", "--", *(each.path for each in submodules)))
    missing = []
    for each in submodules:
        if not (commit := links.get(each.path)):
            continue
        is_known = not refetch and all([await each.source.mirror.has(id) for id in {commit, each.source.commit}])
        if not is_known and not await each.fetch(commit):
            missing.append(str(clone.subfolder / each.path))
        elif await _check_out_one(clone, each, commit):
            inner = clone.submodule(each.path)
            await lfs.check_out(inner, each.source, commit)
            missing += await check_out(inner, each.source, refetch=refetch)
    return missing


async def hold_own_commits(clone: Clone) -> bool:
    """Whether a submodule has commits that exist nowhere else. Also true when git cannot tell."""
    if not (clone.path / ".gitmodules").exists():
        return False
    script = " ".join(["git", *LOCAL_COMMITS, *_NOT_FETCHED])
    listed = await clone.git("submodule", "--quiet", "foreach", "--recursive", script)
    return not listed.ok or bool(listed.stdout)


async def require_published(links: Sequence[tuple[str, str]], source: Source, worktree: Clone) -> None:
    """`links` are paths with their commits. A link to a commit that only the worktree has would lead to nothing."""
    known = {each.path: each for each in await declared(source)} if links else {}
    for path, commit in links:
        if not (await known[path].fetch(commit) if path in known else await _was_fetched(worktree, path, commit)):
            raise Refused(unpublished(path) + f" It is kept in {worktree.path / path}: push it from there, or undo it")


def unpublished(path: str) -> str:
    return f"The submodule {path} is at a commit that its own remote does not have, and the bot pushes no submodule."


async def _was_fetched(worktree: Clone, path: str, commit: str) -> bool:
    """For a submodule that the branch adds. Its address is not the target's, so the bot does not call it."""
    listed = await worktree.git("config", "-z", "--blob=HEAD:.gitmodules", "--get-regexp", r"\.path$")
    unfetched = await worktree.submodule(path).git("rev-list", "--max-count=1", commit, *_NOT_FETCHED)
    return f"\n{path}\0" in listed.text and unfetched.ok and not unfetched.stdout


async def _check_out_one(clone: Clone, submodule: Submodule, commit: str) -> bool:
    """False if it stays as it is, because a worker's commits or changes are in the way."""
    inner, mirror = clone.submodule(submodule.path), submodule.source.mirror
    doing = f"check out the submodule {submodule.path}"
    if (inner.path / ".git").exists():
        await inner.update_from(mirror.path)
        if (await inner.git("rev-list", "--max-count=1", "HEAD", *_NOT_FETCHED)).stdout:
            return False
    else:
        required(await clone.git_anywhere(*mirror.clone_arguments(submodule.source.origin, inner.path)), doing)
    # With the mirror as its address, `git submodule update --init` in a `setup` has nothing left to do.
    required(await clone.git("config", f"submodule.{submodule.name}.url", mirror.path), doing)
    required(await inner.git("update-ref", f"refs/pinned/{commit}", commit), doing)
    return (await inner.git("checkout", "--quiet", "--detach", commit)).ok


def _links(listed: Finished) -> dict[str, str]:
    return {entry.path: entry.id for entry in tree_entries(listed) if entry.mode == GITLINK}
