"""Reaching a remote the way that the user's clone does. The clone is only read, and nothing read is stored."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from adapters.git.running import GIT, LOCAL_SECONDS, MOST_BYTES, QUIET
from bot.ports.errors import Refused
from bot.support.programs import Finished, run

REMOTE = "reqbot-origin"
"""Not `origin`, so that the user's global settings for that name do not apply twice."""
NETWORK_SECONDS = 600
_OF_ORIGIN = re.compile(r"remote\.origin\.(url|pushurl|proxy|proxyauthmethod|uploadpack|receivepack|vcs)")
_OF_TRANSPORT = re.compile(r"(url|http|credential|ssh|protocol)\..+|core\.(sshcommand|gitproxy|askpass)")
# A stalled transfer would otherwise keep the mirror from everyone until the deadline.
_DEFAULTS = (("http.lowspeedlimit", "1"), ("http.lowspeedtime", "120"))


@dataclass(frozen=True, slots=True, repr=False)
class Origin:
    clone: Path
    settings: list[tuple[str, str]]

    @classmethod
    async def of(cls, clone: Path) -> Self:
        env = QUIET | {"GIT_CEILING_DIRECTORIES": str(clone.resolve().parent)}
        listed = await run(["git", "-C", clone, "config", "-z", "-l"], deadline=LOCAL_SECONDS, env=env, keep=MOST_BYTES)
        entries = (entry.partition("\n") for entry in os.fsdecode(listed.stdout).split("\0")[:-1])
        settings = [(key, value if has_value else "true") for key, has_value, value in entries]
        if "remote.origin.url" in dict(settings):
            return cls(clone, settings)
        found = await run(["git", "-C", clone, "rev-parse", "--git-dir"], deadline=LOCAL_SECONDS, env=env)
        if found.ok:
            raise Refused(f"the clone {clone} has no remote named origin; add one with `git remote add origin URL`")
        raise Refused(f"cannot use {clone} as a clone ({found.output}); set `path` to the top folder of a git clone")

    @property
    def identity(self) -> dict[str, str]:
        """Who commits. Agents may have no home folder to read it from."""
        known = dict(self.settings)
        defaults = {"user.name": "reqbot", "user.email": "reqbot@localhost"}
        return {key: known.get(key) or default for key, default in defaults.items()}

    async def git(
        self, git_dir: Path, *arguments: str, env: Mapping[str, str] | None = None, deadline: float = NETWORK_SECONDS
    ) -> Finished:
        """It runs in the clone's folder, where a relative URL, key or certificate means what it does to the user."""
        passed = self._passed_on()
        variables = {**QUIET, **(env or {}), "GIT_CONFIG_COUNT": str(len(passed))}
        for index, (key, value) in enumerate(passed):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        command = [*GIT, f"--git-dir={git_dir}", *arguments]
        return await run(command, deadline=deadline, cwd=self.clone, env=variables, keep=MOST_BYTES)

    def _passed_on(self) -> list[tuple[str, str]]:
        """Global settings are among them, since some apply only inside the clone. An empty value restarts a list,
        which keeps git from adding these to the global ones that it reads for itself."""
        lists = ["credential.helper", "push.pushoption"]
        lists += [key for key, _ in self.settings if key.startswith("http.") and key.endswith(".extraheader")]
        passed = [*_DEFAULTS, *((key, "") for key in lists)]
        for key, value in self.settings:
            if own := _OF_ORIGIN.fullmatch(key):
                passed.append((f"remote.{REMOTE}.{own[1]}", value))
            elif _OF_TRANSPORT.fullmatch(key):
                passed.append((key, value))
        return passed
