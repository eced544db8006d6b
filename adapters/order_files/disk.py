"""Reading and replacing files that workers and people also write, without taking a lock."""

import errno
import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bot.model.limits import FILE_BYTES
from bot.support.files import read_regular, write_whole
from bot.text.orders.document import Document

_ATTEMPTS = 5
# Any other error is the machine's and not the file's, and is no reason to give the file up.
_UNUSABLE = (errno.ENOENT, errno.ELOOP, errno.EISDIR, errno.EACCES, errno.ENXIO)
_NEW_MODE = 0o664
"""Agents may run as another user, and an ACL lets that user write only what the file's group may."""


@dataclass(frozen=True)
class Revision:
    document: Document
    is_fresh: bool = False
    """It was made afresh, so the file that is there now is kept under another name."""


def load(path: Path) -> Document | None:
    """None for a file that is lost or unusable."""
    try:
        return Document.decode(read_regular(path, FILE_BYTES))
    except ValueError:
        return None
    except OSError as error:
        if error.errno in _UNUSABLE:
            return None
        raise


def revise(path: Path, edit: Callable[[Document | None], Revision]) -> Document:
    """Starts over if the file changes meanwhile. The new one is written first, so only a rename follows the check."""
    staged = path.with_name(f".{path.name}.new")
    for _ in range(_ATTEMPTS):
        found = load(path)
        revision = edit(found)
        if revision.document == found:
            return revision.document
        write_whole(staged, revision.document.encode(), path.lstat().st_mode & 0o666 if found else _NEW_MODE)
        if load(path) != found:
            staged.unlink()
            continue
        if revision.is_fresh and os.path.lexists(path):
            path.rename(path.with_name(f"_unusable-{secrets.token_hex(4)}-{path.name}"))
        staged.replace(path)
        return revision.document
    raise TimeoutError(f"{path.name} changed every time that it was about to be written")
