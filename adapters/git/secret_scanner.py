"""What must not leave the machine in a file or a commit message."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from adapters.git.worktree_setup import copied_files
from bot.model.limits import FILE_BYTES
from bot.model.settings import Repo
from bot.support.secrets import holds_own_secret

# Each opens with fixed text, which makes the search some twenty times faster than one pattern for all.
_CREDENTIALS = [
    re.compile(pattern)
    for pattern in (
        rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{40,}",
        rb"xox[abeprs]-\d[\w-]{15,}",
        rb"xapp-\d-[\w-]{15,}",
        rb"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
        rb"gl(?:pat|dt|rt|ptt|cbt|oas|agent)-[\w-]{20,}",
        rb"gh[opsur]_[A-Za-z0-9]{36,}",
        rb"github_pat_\w{50,}",
        rb"sk-(?:(?:ant|proj|svcacct)-[\w-]{30,}|[A-Za-z0-9]{20}T3BlbkFJ\w{20})",
        rb"sk_live_[A-Za-z0-9]{24,}",
        rb"AKIA(?<![\w+/]AKIA)[A-Z2-7]{16}(?![\w+/])",
        rb"LTAI(?<![\w+/]LTAI)[A-Za-z0-9]{12,20}(?![\w+/])",
        rb"AIza(?<![\w+/]AIza)[\w-]{35}(?![\w+/])",
        rb"npm_[A-Za-z0-9]{36}\b",
        rb"pypi-AgE[\w-]{50,}",
    )
]
_PLACEHOLDER = re.compile(rb"EXAMPLE$|[xX0]{12}$")
_SECRET_VALUE = re.compile(
    rb"""(?:secret|token|pass(?:w(?:or)?d)?|pwd|key|credentials?)(?:_base)?["']?[ \t]*[=:][ \t]*["']?([^\s"',]{12,})""",
    re.IGNORECASE,
)
_SHORTEST_PART = 16


@dataclass(frozen=True, slots=True, repr=False)
class SecretScanner:
    copied_paths: list[PurePosixPath]
    copied_contents: set[bytes]
    copied_parts: set[bytes]
    """Long enough to be told apart inside another file."""

    @classmethod
    def of(cls, repo: Repo) -> Self:
        contents = {_plain(file.read_bytes()) for file in copied_files(repo)} - {b""}
        small = [content for content in contents if len(content) <= FILE_BYTES]
        parts = {content for content in small if len(content) >= _SHORTEST_PART}
        parts |= {value for content in small for value in _SECRET_VALUE.findall(content)}
        return cls([PurePosixPath(name) for name in repo.copy_files], contents, parts)

    def is_copied(self, path: str) -> bool:
        return any(PurePosixPath(path).is_relative_to(copied) for copied in self.copied_paths)

    def found_in(self, data: bytes) -> set[bytes]:
        found = {each for pattern in _CREDENTIALS for each in pattern.findall(data) if not _PLACEHOLDER.search(each)}
        if self.copied_contents:
            plain = _plain(data)
            found |= {part for part in self.copied_parts if part in plain} | ({plain} & self.copied_contents)
        # The whole text stands for the bot's own secrets, so that an earlier leak never excuses another.
        return found | {data} if holds_own_secret(data) else found


def _plain(data: bytes) -> bytes:
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").strip()
