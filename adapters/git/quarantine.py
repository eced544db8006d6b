"""The mirror, with a requirement's unpushed commits laid over it.

Every agent can read the mirror, so commits that the guard may yet stop are kept out of it.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.git.commands import Clone, as_lines, git, required
from bot.support.programs import Finished


@dataclass(frozen=True, slots=True)
class Quarantine:
    mirror: Path
    objects: Path

    @property
    def lfs_git_dir(self) -> Path:
        """Holds the new LFS content."""
        return self.objects / "lfs.git"

    @property
    def env(self) -> dict[str, str]:
        return {"GIT_OBJECT_DIRECTORY": str(self.objects), "GIT_INDEX_FILE": str(self.objects / "index")}

    async def git(self, *arguments: str | Path, stdin: bytes = b"") -> Finished:
        return await git(f"--git-dir={self.mirror}", *arguments, env=self.env, stdin=stdin)

    async def fetch_from(self, worktree: Clone, commit: str) -> bool:
        """False if the worktree lacks the commit."""
        (self.objects / "info").mkdir()
        (self.objects / "info/alternates").write_text(f"{self.mirror / 'objects'}\n")
        return await worktree.send(commit, self.git)

    async def is_in(self, commit: str, history: str) -> bool:
        return (await self.git("merge-base", "--is-ancestor", commit, history)).ok

    async def commits(self, *revisions: str) -> list[str]:
        """Parents first."""
        listed = await self.git("rev-list", "--ignore-missing", "--topo-order", "--reverse", *revisions, "--")
        return required(listed, "list the outgoing commits").text.split()

    async def contents(self, names: Sequence[str]) -> AsyncIterator[tuple[str, bytes | None]]:
        """Each object by its name, with None for one that is too large to hold in memory."""
        if not names:
            return
        read = required(await self.git("cat-file", "--batch", stdin=as_lines(names)), "read the commits")
        if not read.cut:
            position = 0
            for name in names:
                start = read.stdout.index(b"\n", position) + 1
                end = start + int(read.stdout[position:start].split()[-1])
                yield name, read.stdout[start:end]
                position = end + 1
        elif len(names) == 1:
            yield names[0], None
        else:
            del read
            for half in (names[::2], names[1::2]):
                async for each in self.contents(half):
                    yield each
