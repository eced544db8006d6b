"""A repository's `copy` files: putting them into a checkout, and knowing the secrets in them."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Self

from adapters.git.commands import MAX_OUTPUT_BYTES
from adapters.git.folders import inside
from bot.model.limits import FILE_BYTES
from bot.model.settings import Repo
from bot.ports.errors import Refused
from bot.support import secrets
from bot.support.files import write_whole

_MAX_SETTINGS_FILES = 200
"""A folder with more holds dependencies, whose strings are no secrets."""
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)(?:["']?[ \t]*(?:=>?|:(?!//))[ \t]*|>)"""
    r"""(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s"'<{\[]+))"""
)
_SECRET_NAME = re.compile(r"(secret|token|pass(w(or)?d|phrase)?|pwd?|key|credentials?|auth|salt)(_base)?$", re.I)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]*?[A-Za-z0-9+/]{16}[\w+/=.~-]*", re.ASCII)
_ORDINARY = re.compile(r"[A-Za-z][a-z]{0,10}|\d{1,7}|\$\{?\w+\}?|\.{0,2}/[\w./-]+")
_MAX_RANDOM_VALUES = 200
_SHORTEST_IN_CODE = 12
_SHORTEST_WHOLE_FILE = 16


def require_present(repo: Repo) -> None:
    if missing := [name for name in repo.copy_files if not (repo.path / name).exists()]:
        raise Refused(
            f"{repo.path} has no {', '.join(missing)}; put it there, or take it out of `copy` for {repo.name}"
        )


def copy_into(checkout: Path, repo: Repo) -> None:
    require_present(repo)
    try:
        for name in repo.copy_files:
            _copy(repo, Path(name), checkout)
    except OSError as error:
        raise Refused(f"cannot put the `copy` files of {repo.name} into a worktree: {error}") from error


def exclude_from_commits(checkout: Path, repo: Repo) -> None:
    patterns = "".join("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", Path(name).as_posix()) + "\n" for name in repo.copy_files)
    write_whole(inside(checkout, Path(".git/info/exclude")), patterns.encode())


def fingerprint(repo: Repo) -> str:
    """It changes when one of the files does."""
    files = sorted(file for name in repo.copy_files for file in _files(repo.path / name))
    return hashlib.sha256(repr([(file, file.stat().st_ctime_ns) for file in files]).encode()).hexdigest()


def mask_values(repo: Repo) -> None:
    """Call it before anything that may print them: `setup`, `check` or an agent."""
    secrets.mask_from_now_on(value for content in _contents(repo, FILE_BYTES) for value in secret_values(content))


def secret_values(content: bytes) -> set[str]:
    """The values whose name suggests a secret, values that look random, and passwords in URLs."""
    if len(content) > FILE_BYTES or b"\0" in content:
        return set()
    text = content.decode("utf-8-sig", "replace")
    named = set(_PASSWORD_IN_ADDRESS.findall(text))
    others = {line.strip() for line in text.splitlines() if not re.search(r"=[^=\s]", line)}
    for found in _ASSIGNMENT.finditer(text):
        value = found["double"] or found["single"] or (found["bare"] or "").rstrip(",;")
        (named if _SECRET_NAME.search(found["name"]) else others).add(value)
    random = {value for value in others if len(value) < 1000 and _RANDOM.fullmatch(value)}
    # A file with hundreds of random values holds ids or checksums, and masking each would slow every message down.
    values = named | random if len(random) <= _MAX_RANDOM_VALUES else named
    return {value for value in values if len(value) >= secrets.SHORTEST and not _ORDINARY.fullmatch(value)}


@dataclass(frozen=True, slots=True, repr=False)
class SecretScanner:
    """Finds what must not leave the machine in a file or a commit message."""

    copied_paths: list[PurePosixPath]
    copied_contents: set[bytes]
    copied_parts: set[bytes]
    """The contents and secret values that are long enough to be searched for inside other files."""

    @classmethod
    def of(cls, repo: Repo) -> Self:
        contents = {_normalized(content) for content in _contents(repo, MAX_OUTPUT_BYTES)} - {b""}
        parts = {content for content in contents if _SHORTEST_WHOLE_FILE <= len(content) <= FILE_BYTES}
        parts |= {
            value.encode() for each in contents for value in secret_values(each) if len(value) >= _SHORTEST_IN_CODE
        }
        return cls([PurePosixPath(name) for name in repo.copy_files], contents, parts)

    def is_copied(self, path: str) -> bool:
        return any(PurePosixPath(path).is_relative_to(copied) for copied in self.copied_paths)

    def found_in(self, data: bytes) -> set[bytes]:
        found = secrets.tokens_in(data)
        if self.copied_contents:
            plain = _normalized(data)
            found |= {part for part in self.copied_parts if part in plain} | ({plain} & self.copied_contents)
        # The guard passes what an earlier version of the file held too. Reporting the whole text means that any
        # changed file with one of the bot's own secrets is stopped.
        return found | {data} if secrets.holds_own_secret(data) else found


def _copy(repo: Repo, name: Path, checkout: Path) -> None:
    """A listed name is followed if it is a link. Links inside a listed folder stay links."""
    source, place = repo.path / name, inside(checkout, name)
    place.parent.mkdir(parents=True, exist_ok=True)
    if place.is_symlink() or place.is_file():
        place.unlink()
    if source.is_symlink() and name not in map(Path, repo.copy_files):
        _copy_link(repo, source, place, checkout)
    elif source.is_dir():
        place.mkdir(exist_ok=True)
        for child in source.iterdir():
            _copy(repo, name / child.name, checkout)
    elif source.is_file():
        shutil.copy(source, place)


def _copy_link(repo: Repo, link: Path, place: Path, checkout: Path) -> None:
    destination = Path(os.path.normpath(link.parent / link.readlink()))
    is_copied = any(destination.is_relative_to(repo.path / name) for name in repo.copy_files)
    is_inside = destination.is_relative_to(repo.path)
    if is_copied or (is_inside and (checkout / destination.relative_to(repo.path)).exists()):
        # It leads to the checkout's own file, never back into the user's clone.
        place.symlink_to(os.path.relpath(destination, link.parent))
    elif link.is_file() and not os.access(link, os.X_OK):
        # The sandbox may hide what it leads to. A program stays a link, since it may need the files beside it.
        shutil.copy(link, place)
    else:
        place.symlink_to(link.resolve())


def _files(source: Path) -> Iterator[Path]:
    if source.is_file():
        yield source
    for parent, _, names in os.walk(source):
        yield from (file for name in names if (file := Path(parent, name)).is_file())


def _contents(repo: Repo, max_bytes: int) -> Iterator[bytes]:
    for name in repo.copy_files:
        files = list(islice(_files(repo.path / name), _MAX_SETTINGS_FILES + 1))
        for file in files if len(files) <= _MAX_SETTINGS_FILES else []:
            with suppress(OSError):
                if file.stat().st_size <= max_bytes:
                    yield file.read_bytes()


def _normalized(data: bytes) -> bytes:
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").strip()
