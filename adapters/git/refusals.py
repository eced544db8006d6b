"""Reading why a remote did not take a push, or gave nothing to a fetch."""

import re
from dataclasses import dataclass
from typing import Literal

from adapters.git.commands import GitError
from bot.ports.errors import Refused
from bot.support.programs import Finished
from bot.support.secrets import mask

_MAX_CHARACTERS = 4000
_AWAY = re.compile(
    r"internal (api|server)|unreachable|unavailable|temporarily (read-only|down)|try again (later|in|shortly)"
    r"|timed? ?out|deadline exceeded|too many requests|bad gateway|maintenance|read-only \w* ?instance|no space left"
    r"|(error|http|status):? (429|5\d\d)|cannot lock ref|failed to (update ref|lock)|unpacker error"
    r"|could not resolve|(failed|unable) to connect|connection (refused|reset|closed)|no such host|ran out of time",
    re.IGNORECASE,
)
_NAMES = re.compile(r"""(?<!\w)'.*'|".*"|(?<![\w./-])[\w.-]*/[\w./-]+""", re.ASCII)
"""Quoted rules, branches and paths, which may hold any word."""
_MESSAGE = re.compile(r"commit[ -](message|msg|title)|\bsubjects?\b|sign(ed)?-?off|提交(信息|说明)", re.IGNORECASE)
_FILES = re.compile(
    r"larger than|too (large|big)|file size|size limit|large files|maximum allowed size|size must be|(error|http):? 413"
    r"|file ?(name|path|extension|type)|secrets? (detected|found)|contain secrets|文件",
    re.IGNORECASE,
)
_CREDENTIALS = "Give the bot's user a key or a token that may push, in the clone at the repository's `path`"
_CURES = {
    r"(?<![a-z])(un)?signed\b|signature|\bgpg\b": "Set `commit.gpgsign` and `user.signingkey` in the clone",
    r"e-?mail|\b(author|committer)\b|邮箱": "Correct `user.name` and `user.email` in the clone",
    r"\b(branch|ref)[ -]?nam|protected (branch|ref)|creations? being restricted|分支": (
        "Set the repository's `branch` in reqbot.toml to a pattern that the remote accepts"
    ),
    r"(repository|project)\b.* (size|storage) (limit|quota)|exceeded .*(limit|quota)|archived": (
        "The project's owner has to change that on the remote"
    ),
    r"not allowed to (push|upload)|refusing to allow|read-only|insufficient permission": _CREDENTIALS,
}
_NO_ACCESS = re.compile(
    r"authentication failed|(permission|access)\b.* denied|could not read (username|password)|error: 40[13]"
    r"|host key verification failed|not allowed to|authoriz|read.only|archived",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Refusal:
    cured_by: Literal["worker", "settings", "time", "unknown"]
    words: str
    cure: str = ""
    """For the settings: what to change."""


def read_refusal(push: Finished) -> Refusal:
    """The push was made with --porcelain."""
    status = re.search(r"\t\[remote rejected\] (.*)", push.text)
    errors = push.stderr.decode(errors="replace")
    remote_lines = [line.removeprefix("remote:").strip() for line in errors.splitlines() if line.startswith("remote:")]
    said = "\n".join(filter(None, [*remote_lines, status[1]])) if status else push.output
    said = mask(said)[-_MAX_CHARACTERS:]
    text = _NAMES.sub("", said) if status else said
    if _MESSAGE.search(text) and status:
        return Refusal("worker", said)
    if _AWAY.search(text):
        return Refusal("time", said)
    if not status and _NO_ACCESS.search(text):
        return Refusal("settings", said, _CREDENTIALS)
    if status and (cure := next((cure for cause, cure in _CURES.items() if re.search(cause, text, re.I)), "")):
        return Refusal("settings", said, cure)
    if _FILES.search(text):
        return Refusal("worker", said)
    return Refusal("unknown" if status else "time", said)


def is_about_files(done: Finished) -> bool:
    """Whether an LFS server refused a file for its size or name."""
    return bool(_FILES.search(done.output))


def require_transferred(done: Finished, doing: str, cure: str) -> None:
    """A remote that is merely away is tried again. Any other failure needs a person."""
    if not done.ok:
        words = f"git could not {doing}: {mask(done.output)[-1000:]}"
        raise GitError(words) if _AWAY.search(done.output) else Refused(f"{words}\n{cure}")
