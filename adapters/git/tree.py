"""A checkout that an agent, `setup` or `check` may have been in. Its git settings can then run any program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adapters.git.running import GIT, IMPERSONAL, LOCAL_SECONDS, MOST_BYTES
from bot.model.durations import HOUR
from bot.model.settings import Settings
from bot.support import sandbox
from bot.support.programs import Finished, run

_COMMAND_SECONDS = 2 * HOUR
_COMMAND_BYTES = 1024**2


@dataclass(frozen=True, slots=True)
class Tree:
    settings: Settings
    path: Path
    mirror: Path
    replaced: Mapping[Path, Path] = field(default_factory=dict)
    """Folders that another stands in for, in the sandbox."""

    async def git(self, *arguments: str | Path) -> Finished:
        command = self.git_command(f"--git-dir={self.path / '.git'}", f"--work-tree={self.path}", *arguments)
        return await run(command, deadline=LOCAL_SECONDS, cwd=self.path, keep=MOST_BYTES)

    def git_command(self, *arguments: str | Path) -> list[str]:
        command = ["env", *(f"{name}={value}" for name, value in IMPERSONAL.items()), *GIT, *map(str, arguments)]
        agents = self.settings.agents.by_role.values()
        has_preset = any(agent.is_preset for agent in agents)
        # Other agents have the user's own rights, so plain git gives them nothing new.
        return command if not has_preset and sandbox.unavailable() else self._confined(command)

    async def run(self, command: Sequence[str]) -> Finished:
        """The repository's `setup` or `check`."""
        finished = await run(self._confined(command), deadline=_COMMAND_SECONDS, cwd=self.path, keep=_COMMAND_BYTES)
        return Finished(command[0], finished.status, finished.stdout, finished.stderr, finished.cut)

    async def commit_of(self, ref: str) -> str:
        """Empty if there is no such ref."""
        found = await self.git("rev-parse", "--quiet", "--verify", ref)
        return found.text.strip() if found.ok else ""

    async def is_in(self, commit: str, history: str) -> bool:
        return (await self.git("merge-base", "--is-ancestor", commit, history)).ok

    def _confined(self, command: Sequence[str]) -> list[str]:
        # The parent holds the requirement's other repositories, and is the one folder that no agent can swap.
        return sandbox.confine(
            self.settings,
            command,
            cwd=self.path,
            writable=[self.path.parent],
            readable=[self.mirror.parent],
            replaced=self.replaced,
        )
