"""Commits as the remote needs them: signed, under the clone's identity, and with merges worded like the rest.

This happens only after the guard has passed them, and outside the agents' reach. No commit's files change.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from adapters.git.commands import Clone, as_lines, required
from adapters.git.origin import DEFAULT_IDENTITY, Origin
from adapters.git.quarantine import Quarantine
from bot.ports.errors import Refused
from bot.support.secrets import mask

_SIGNING_SECONDS = 60
_PERSON = re.compile(r"(.*?) ?<(.*)> (.*)")


@dataclass(frozen=True, slots=True)
class _Commit:
    headers: dict[str, str]
    parents: list[str]
    message: bytes

    @classmethod
    def parse(cls, data: bytes) -> "_Commit":
        head, _, message = data.partition(b"\n\n")
        lines = [line.partition(" ")[::2] for line in os.fsdecode(head).split("\n")]
        return cls(dict(lines), [value for key, value in lines if key == "parent"], message)

    def person(self, role: str) -> tuple[str, ...]:
        """Name, address and date."""
        found = _PERSON.fullmatch(self.headers[role])
        assert found, "git checked the commit when it was fetched"
        return found.groups()


async def rewrite(
    quarantine: Quarantine, origin: Origin, commits: Sequence[str], *, reword_merges: bool = False
) -> dict[str, str]:
    """`commits` has parents first. Returns the new id of each commit that had to change."""
    read = {id: _Commit.parse(data or b"") async for id, data in quarantine.contents(commits)}
    new_ids: dict[str, str] = {}
    for id in commits:
        commit = read[id]
        author, committer = commit.person("author"), commit.person("committer")
        identity = committer[:2] if origin.identity == DEFAULT_IDENTITY else tuple(origin.identity.values())
        parents = [new_ids.get(parent, parent) for parent in commit.parents]
        message = commit.message
        if reword_merges and len(parents) > 1 and message.startswith(b"Merge "):
            message = await _worded_like_its_branch(quarantine, id, message)
        if not origin.signs and (identity, parents, message) == (committer[:2], commit.parents, commit.message):
            continue
        # A commit that was picked from somebody else keeps its author.
        author = (*identity, author[2]) if author[:2] == committer[:2] else author
        people = {"AUTHOR": author, "COMMITTER": (*identity, committer[2])}
        env = {
            f"GIT_{role}_{part}": value
            for role, values in people.items()
            for part, value in zip(("NAME", "EMAIL", "DATE"), values, strict=True)
        }
        made = await origin.git(
            quarantine.mirror,
            *("-c", f"i18n.commitEncoding={commit.headers.get('encoding', 'UTF-8')}", "commit-tree"),
            *("--gpg-sign" if origin.signs else "--no-gpg-sign", commit.headers["tree"]),
            *(part for parent in parents for part in ("-p", parent)),
            env=quarantine.env | env,
            stdin=message,
            deadline=_SIGNING_SECONDS,
        )
        if not made.ok and origin.signs:
            raise Refused(mask(f"git could not sign a commit: {made.output}\n{signing_cure(origin)}"))
        new_ids[id] = required(made, "rewrite a commit").text.strip()
    return new_ids


def signing_cure(origin: Origin) -> str:
    return f"Set `user.signingkey` in {origin.clone} to a key with which the bot's user can sign without a prompt"


async def copy_to_worktree(quarantine: Quarantine, ids: Sequence[str], worktree: Clone) -> None:
    pack = await quarantine.git("pack-objects", "--quiet", "--stdout", stdin=as_lines(ids))
    unpacked = await worktree.git("unpack-objects", "-q", stdin=required(pack, "pack the pushed commits").stdout)
    required(unpacked, "give the worktree the pushed commits")


async def _worded_like_its_branch(quarantine: Quarantine, merge: str, message: bytes) -> bytes:
    """Borrows the message of the branch's latest ordinary commit, which has to meet the remote's unknown rule too."""
    log = await quarantine.git("log", "-1", "--first-parent", "--no-merges", "--format=%B", merge, "--")
    subject, _, body = required(log, "read a commit message").stdout.partition(b"\n\n")
    return b"\n\n".join(filter(None, [subject.strip(), message.splitlines()[0], body.strip()])) + b"\n"
