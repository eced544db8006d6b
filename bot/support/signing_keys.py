"""The files with which a clone signs commits, which the sandbox hides."""

import os
import subprocess
from functools import lru_cache
from pathlib import Path

_GIT_SECONDS = 10


def signing_key_files(clone: Path, config_files: list[Path]) -> list[Path]:
    """`config_files` are those that the answer depends on. Git is asked again only when one of them changes."""
    versions = tuple((file, file.stat().st_mtime_ns) for file in config_files if file.exists())
    folders = [Path(folder)] if (folder := os.environ.get("GNUPGHOME")) else []
    if not (key := _signing_key(clone, versions)):
        return folders
    # The setting may name an SSH key's public half, with the private one beside it.
    return [*folders, clone / key.removesuffix(".pub")]


@lru_cache(maxsize=64)
def _signing_key(clone: Path, _versions: tuple[tuple[Path, int], ...]) -> str:
    command = ["git", "-C", str(clone), "config", "--type=path", "user.signingkey"]
    return os.fsdecode(subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS).stdout).strip()
