"""The push guard: what in the outgoing commits needs an approver's consent."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from adapters.git.commands import fields, required
from adapters.git.quarantine import Quarantine
from adapters.git.secret_scanner import SecretScanner
from bot.support.forge_text import CLOSING_VERBS
from bot.support.secrets import MASK, mask

_CI_FILES = (
    *("*.gitlab-ci.yml", "*.gitlab-ci.yaml", ".gitlab-ci/*", ".gitlab/ci/*", ".gitlab/*.yml", ".ci/*"),
    *(".github/workflows/*", ".github/actions/*", ".gitea/workflows/*", ".forgejo/workflows/*"),
    *(".circleci/*", ".buildkite/*", ".woodpecker/*", ".woodpecker.y*ml", ".drone.y*ml", ".travis.yml"),
    *("Jenkinsfile*", "*/Jenkinsfile", "azure-pipelines.y*ml", "bitbucket-pipelines.yml"),
)
_INCLUDED = re.compile(r"""(?:\b(?:local|include):[ \[]*|^ *- +)["']?/?([\w./*-]+\.ya?ml)""", re.MULTILINE)
_CLOSES_AN_ISSUE = re.compile(
    rf"\b(?:{CLOSING_VERBS}):? +(?:issues? +)?"
    r"(?:[\w./-]{0,200}#\d+|GL-\d+|\[issue:[\w./-]+\]|https?://\S{1,500}/(?:issues|work_items)/\d+)",
    re.IGNORECASE | re.ASCII,
)
_SUBMODULE = "160000"


class _Change(NamedTuple):
    path: str
    blob: str
    earlier: list[str]
    """The file in the commit's parents."""


async def findings(
    repository: Quarantine, scanner: SecretScanner, head: str, target: str, published: Sequence[str]
) -> list[str]:
    """Files and commits, named for a person. `published` are commits that were pushed or released before."""
    outgoing = ("--ignore-missing", head, "--not", "--branches", *published, "--")
    found = await asyncio.gather(
        _leaking_files(repository, scanner, outgoing),
        _ci_changes(repository, head, target, published),
        _messages(repository, scanner, outgoing),
    )
    return [mask(name) for name in dict.fromkeys(name for names in found for name in names)]


async def _leaking_files(repository: Quarantine, scanner: SecretScanner, outgoing: Sequence[str]) -> list[str]:
    """Every commit counts, since a secret that a later one deletes is still published."""
    log = await repository.git(
        "log", "--format=", "--raw", "-c", "--root", "--no-abbrev", "--no-renames", "-z", *outgoing
    )
    changes = list(_changes(fields(required(log, "list the outgoing files"))))
    suspects = {}
    async for blob, data in repository.contents(list({change.blob for change in changes})):
        if found := {blob.encode()} if data is None else await asyncio.to_thread(scanner.found_in, data):
            suspects[blob] = found
    named = set()
    for change in changes:
        new = set(suspects.get(change.blob, ()))
        # What the file held before, such as a key for tests, is not this commit's doing.
        async for _, data in repository.contents(change.earlier if new else []):
            new -= scanner.found_in(data or b"")
        if new or scanner.is_copied(change.path) or scanner.found_in(change.path.encode()):
            named.add(change.path)
    return sorted(named)


def _changes(raw: Sequence[str]) -> Iterator[_Change]:
    entries = filter(None, raw)
    for header, path in zip(entries, entries, strict=True):
        *parts, _status = header.lstrip("\n:").split()
        modes, blobs = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        files = [blob if int(mode) and mode != _SUBMODULE else "" for mode, blob in zip(modes, blobs, strict=True)]
        if files[-1]:
            yield _Change(path, files[-1], list(filter(None, files[:-1])))


async def _ci_changes(repository: Quarantine, head: str, target: str, published: Sequence[str]) -> list[str]:
    """Only the head counts, since that is what a pipeline runs. So a fix that undoes the change clears it."""
    names = ("diff", "--name-only", "--no-renames", "-z")
    files = fields(required(await repository.git(*names, f"{target}...{head}", "--"), "compare with the target"))
    patterns = list(_CI_FILES)
    if any(file.endswith((".yml", ".yaml")) for file in files):
        patterns += _INCLUDED.findall((await repository.git("cat-file", "blob", f"{target}:.gitlab-ci.yml")).text)
    suspects = {file for file in files if any(fnmatchcase(file, pattern) for pattern in patterns)}
    for known in (target, *published):
        # A released commit that the branch has since dropped is unknown here, and excuses nothing.
        if suspects and (differing := await repository.git(*names, known, head, "--")).ok:
            suspects &= set(fields(differing))
    return sorted(suspects)


async def _messages(repository: Quarantine, scanner: SecretScanner, outgoing: Sequence[str]) -> list[str]:
    log = await repository.git("log", "-z", "--reverse", "--format=%h %an <%ae> %cn <%ce>%n%B", *outgoing)
    named = []
    for entry in fields(required(log, "read the commit messages")):
        commit, _, message = entry.partition(" ")
        if scanner.found_in(message.encode()):
            named.append(f"commit {commit}: {MASK}")
        elif closing := _CLOSES_AN_ISSUE.search(message):
            named.append(f"commit {commit}: {closing[0]}")
    return named
