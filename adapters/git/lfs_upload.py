"""Before a push: upload new Git LFS content, so that no pointer goes out that leads to nothing."""

import hashlib

from adapters.git import lfs
from adapters.git.commands import REGULAR_FILE, fields, has_lfs, required
from adapters.git.guard import Outgoing
from adapters.git.mirror import Source
from adapters.git.origin import REMOTE
from adapters.git.quarantine import Quarantine
from adapters.git.refusals import is_about_files, require_transferred
from bot.ports.errors import Refused
from bot.support.secrets import mask

_EMPTY_BLOBS = {hashlib.new(name, b"blob 0\0").hexdigest() for name in ("sha1", "sha256")}


async def upload(quarantine: Quarantine, outgoing: Outgoing, source: Source) -> str:
    """Returns what a worker has to mend first, if anything."""
    if not outgoing.changes or not (outgoing.lfs_ids or await lfs.is_used(source, source.commit)):
        return ""
    in_lfs = await _paths_in_lfs(quarantine, outgoing)
    pointers = {id: each.path for each in outgoing.changes if (id := outgoing.lfs_ids.get(each.id))}
    new = [pointers[id] for id in outgoing.new_lfs_ids]
    missing = [
        path
        for id, path in pointers.items()
        if path in in_lfs and id not in outgoing.new_lfs_ids and not lfs.content_path(source.mirror.path, id).exists()
    ]
    files = await outgoing.in_head(quarantine, REGULAR_FILE)
    # LFS stores an empty file as it is.
    whole = [
        each.path
        for each in files
        if each.path in in_lfs and each.id not in outgoing.lfs_ids and each.id not in _EMPTY_BLOBS
    ]
    if not has_lfs() and (paths := [*missing, *whole, *new]):
        raise Refused(f"{paths[0]} belongs in Git LFS. {lfs.INSTALL_IT}")
    if missing:
        return f"These are Git LFS pointers whose content is missing. Add the real files: {', '.join(missing)}"
    if whole:
        return f"These belong in Git LFS but were committed whole. Add them again with LFS on: {', '.join(whole)}"
    if new:
        done = await lfs.transfer(source, quarantine.lfs_git_dir, "push", "--object-id", REMOTE, *outgoing.new_lfs_ids)
        if not done.ok and is_about_files(done):
            return mask(done.output)
        require_transferred(done, "upload the LFS content", f"Make `git lfs push` work in {source.origin.clone}")
    return ""


async def _paths_in_lfs(quarantine: Quarantine, outgoing: Outgoing) -> set[str]:
    """The changed paths that the head's .gitattributes give to LFS."""
    required(await quarantine.git("read-tree", outgoing.commits[-1]), "read the attributes")
    paths = "".join(f"{each.path}\0" for each in outgoing.changes).encode()
    listed = await quarantine.git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=paths)
    answers = fields(required(listed, "read the attributes"))
    return {path for path, value in zip(answers[::3], answers[2::3], strict=True) if value == "lfs"}
