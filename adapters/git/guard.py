"""The push guard: what in the outgoing commits needs an approver's consent."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Self

from adapters.git import lfs
from adapters.git.commands import GITLINK, Clone, as_lines, fields, git, required, tree_entries
from adapters.git.copy_files import SecretScanner
from adapters.git.quarantine import Quarantine
from bot.support.forge_text import CLOSING_VERBS
from bot.support.secrets import MASK, mask

_CONFIGURATION_FILES = (
    *("*.gitlab-ci.yml", "*.gitlab-ci.yaml", ".gitlab-ci/*", ".gitlab/ci/*", ".gitlab/*.yml", ".ci/*"),
    *(".github/workflows/*", ".github/actions/*", ".gitea/workflows/*", ".forgejo/workflows/*"),
    *(".circleci/*", ".buildkite/*", ".woodpecker/*", ".woodpecker.y*ml", ".drone.y*ml", ".travis.yml"),
    *("Jenkinsfile*", "*/Jenkinsfile", "azure-pipelines.y*ml", "bitbucket-pipelines.yml"),
    # These hold addresses that get fetched with somebody's credentials.
    *(".gitmodules", ".lfsconfig"),
)
_INCLUDED = re.compile(r"""(?:\b(?:local|include):[ \[]*|^ *- +)["']?/?([\w./*-]+\.ya?ml)""", re.MULTILINE)
_CLOSES_AN_ISSUE = re.compile(
    rf"\b(?:{CLOSING_VERBS}):? +(?:issues? +)?"
    r"(?:[\w./-]{0,200}#\d+|GL-\d+|\[issue:[\w./-]+\]|https?://\S{1,500}/(?:issues|work_items)/\d+)",
    re.IGNORECASE | re.ASCII,
)
_CHUNK_BYTES = 8 * 1024**2
_OVERLAP_BYTES = 64 * 1024


class Change(NamedTuple):
    commit: str
    path: str
    mode: str
    id: str
    """Of the blob, or of a submodule's commit."""
    earlier: list[str]
    """The file's blobs in the commit's parents."""


@dataclass(frozen=True, slots=True)
class Outgoing:
    """The commits that the remote does not have now, with what they add."""

    commits: list[str]
    changes: list[Change]
    """Newest first. Every commit counts, since a secret that a later one deletes is still published."""
    lfs_ids: dict[str, str]
    """By the blob of each pointer."""
    new_lfs_ids: set[str]
    """The ids whose content came from the worktree, and is now in the quarantine."""
    secrets: dict[str, set[bytes]]
    """By blob."""

    @classmethod
    async def read(cls, quarantine: Quarantine, head: str, worktree: Clone, scanner: SecretScanner) -> Self:
        revisions = (head, "--not", "--branches")
        options = ("--format=%H", "--raw", "-c", "--root", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
        commits, log = await asyncio.gather(
            quarantine.commits(*revisions), quarantine.git("log", *options, "--topo-order", "-z", *revisions, "--")
        )
        changes = list(_changes(fields(required(log, "list the outgoing files"))))
        lfs_ids, secrets = {}, {}
        async for blob, data in quarantine.contents(list({each.id for each in changes if each.mode != GITLINK})):
            # A file that is too large to read counts as holding a secret.
            secrets[blob] = {blob.encode()} if data is None else await asyncio.to_thread(scanner.found_in, data)
            if id := lfs.pointer_id(data or b""):
                lfs_ids[blob] = id
        new = await lfs.copy_from(worktree, set(lfs_ids.values()), quarantine.lfs_git_dir)
        for blob, id in lfs_ids.items():
            if id in new:
                secrets[blob] |= await asyncio.to_thread(
                    _scan_file, scanner, lfs.content_path(quarantine.lfs_git_dir, id)
                )
        return cls(commits, changes, lfs_ids, new, secrets)

    async def in_head(self, quarantine: Quarantine, mode: str) -> list[Change]:
        """The changes that no later commit undid, of entries whose mode starts like this."""
        if not (changes := {(each.path, each.id): each for each in self.changes if each.mode.startswith(mode)}):
            return []
        listed = required(await quarantine.git("ls-tree", "-r", "-z", self.commits[-1]), "list the files")
        present = {(entry.path, entry.id) for entry in tree_entries(listed)}
        return [change for key, change in changes.items() if key in present]


async def findings(
    quarantine: Quarantine, outgoing: Outgoing, scanner: SecretScanner, target: str, published: str, released: str
) -> list[str]:
    """Files and commits, named for a person. `published` is the branch's commit on the remote, if it has one, and
    `released` a commit that an approver let out."""
    if not outgoing.commits:
        return []
    head = outgoing.commits[-1]
    commits = await quarantine.commits(head, "--not", "--branches", released) if released else outgoing.commits
    found = await asyncio.gather(
        _files_with_secrets(quarantine, outgoing, scanner, set(commits)),
        _configuration_changes(quarantine, head, target, list(filter(None, [published, released]))),
        _messages(quarantine, scanner, commits),
        _removed_from_remote(quarantine, commits),
    )
    return [mask(name) for name in dict.fromkeys(name for names in found for name in names)]


async def _files_with_secrets(
    quarantine: Quarantine, outgoing: Outgoing, scanner: SecretScanner, commits: set[str]
) -> list[str]:
    named = set()
    for change in (each for each in outgoing.changes if each.commit in commits):
        new = set(outgoing.secrets.get(change.id, ()))
        # What the file held before, such as a key for tests, is not this commit's doing.
        async for _, data in quarantine.contents(change.earlier if new else []):
            new -= scanner.found_in(data or b"")
        if new or scanner.is_copied(change.path) or scanner.found_in(change.path.encode()):
            named.add(change.path)
    return sorted(named)


def _changes(raw: Sequence[str]) -> Iterator[Change]:
    """Reads `git log --raw`. Each file is a line of modes, ids and a status, then its path.

    There is one mode and one id for each parent, and then the commit's own. A mode of 0 means that there is no file.
    """
    entries, commit = filter(None, raw), ""
    for entry in entries:
        if not entry.lstrip("\n").startswith(":"):
            commit = entry.strip()
            continue
        path, parts = next(entries), entry.lstrip("\n:").split()[:-1]
        half = len(parts) // 2
        *before, (mode, id) = zip(parts[:half], parts[half:], strict=True)
        if int(mode):
            yield Change(commit, path, mode, id, [blob for was, blob in before if int(was) and was != GITLINK])


def _scan_file(scanner: SecretScanner, path: Path) -> set[bytes]:
    found, tail = set[bytes](), b""
    with path.open("rb") as file:
        while not found and (chunk := file.read(_CHUNK_BYTES)):
            found, tail = scanner.found_in(tail + chunk), chunk[-_OVERLAP_BYTES:]
    return found


async def _configuration_changes(quarantine: Quarantine, head: str, target: str, allowed: Sequence[str]) -> list[str]:
    """Only the head counts, since that is what a pipeline runs. So a fix that undoes the change clears it."""
    names = ("diff", "--name-only", "--no-renames", "-z")
    compared = await quarantine.git(*names, f"{target}...{head}", "--")
    # After the target's whole history was replaced, the two have no commit in common.
    files = fields(compared if compared.ok else required(await quarantine.git(*names, target, head, "--"), "compare"))
    patterns = list(_CONFIGURATION_FILES)
    if any(file.endswith((".yml", ".yaml")) for file in files):
        patterns += _INCLUDED.findall((await quarantine.git("cat-file", "blob", f"{target}:.gitlab-ci.yml")).text)
    suspects = {file for file in files if any(fnmatchcase(file, pattern) for pattern in patterns)}
    for known in (target, *allowed):
        # A released commit that the branch has since dropped is unknown here, and excuses nothing.
        if suspects and (differing := await quarantine.git(*names, known, head, "--")).ok:
            suspects &= set(fields(differing))
    return sorted(suspects)


async def _messages(quarantine: Quarantine, scanner: SecretScanner, commits: Sequence[str]) -> list[str]:
    if not commits:
        return []
    options = ("-z", "--no-walk=unsorted", "--stdin", "--format=%h %an <%ae> %cn <%ce>%n%B")
    log = await quarantine.git("log", *options, stdin=as_lines(commits))
    named = []
    for entry in fields(required(log, "read the commit messages")):
        commit, _, message = entry.partition(" ")
        if scanner.found_in(message.encode()):
            named.append(f"commit {commit}: {MASK}")
        elif closing := _CLOSES_AN_ISSUE.search(message):
            named.append(f"commit {commit}: {closing[0]}")
    return named


async def _removed_from_remote(quarantine: Quarantine, commits: Sequence[str]) -> list[str]:
    """An outgoing commit that the mirror has was once on the remote. Somebody removed it, perhaps for a secret."""
    known = await git(f"--git-dir={quarantine.mirror}", "cat-file", "--batch-check", stdin=as_lines(commits))
    lines = required(known, "read the mirror").text.splitlines()
    return [f"commit {line[:7]}: was removed from the remote" for line in lines if not line.endswith("missing")]
