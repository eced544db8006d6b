"""Reaching a remote the way that the user's clone does. The clone is only read, and nothing read is stored."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from adapters.git.commands import BASE_ENV, GIT, LOCAL_SECONDS, MAX_OUTPUT_BYTES
from bot.ports.errors import Refused
from bot.support.programs import Finished, run

REMOTE = "reqbot-origin"
"""Not `origin`, so that the user's global settings for that name do not apply twice."""
NETWORK_SECONDS = 600
DEFAULT_IDENTITY = {"user.name": "reqbot", "user.email": "reqbot@localhost"}
_OF_ORIGIN = re.compile(
    r"remote\.origin\.(url|pushurl|lfs(?:push)?url|proxy(?:authmethod)?|uploadpack|receivepack|vcs)"
)
_PASSED_ON = re.compile(
    r"(url|http|credential|ssh|protocol|gpg)\..+|core\.(sshcommand|gitproxy|askpass)|user\.signingkey|lfs\.(?!storage).+"
)
_OF_ONE_REPOSITORY = re.compile(r"remote\..+|lfs\.(push)?url|submodule\..+")
# A stalled transfer would otherwise keep the mirror from everyone until the deadline.
_DEFAULTS = (("http.lowspeedlimit", "1"), ("http.lowspeedtime", "120"))


@dataclass(frozen=True, slots=True, repr=False)
class Origin:
    clone: Path
    settings: list[tuple[str, str]]
    """The clone's git settings, with the global ones. Of two with one key, the later counts."""

    @classmethod
    async def of(cls, clone: Path) -> Self:
        env = BASE_ENV | {"GIT_CEILING_DIRECTORIES": str(clone.resolve().parent)}
        command = ["git", "-C", str(clone), "config", "-z", "--list"]
        settings = config_entries(await run(command, deadline=LOCAL_SECONDS, env=env, keep=MAX_OUTPUT_BYTES))
        if "remote.origin.url" in dict(settings):
            return cls(clone, settings)
        found = await run(["git", "-C", clone, "rev-parse", "--git-dir"], deadline=LOCAL_SECONDS, env=env)
        if found.ok:
            raise Refused(f"the clone {clone} has no remote named origin; add one with `git remote add origin URL`")
        raise Refused(f"cannot use {clone} as a clone ({found.output}); set `path` to the top folder of a git clone")

    def get(self, key: str) -> str:
        return dict(self.settings).get(key, "")

    @property
    def identity(self) -> dict[str, str]:
        """Who commits. Agents may have no home folder to read it from."""
        return {key: self.get(key) or default for key, default in DEFAULT_IDENTITY.items()}

    @property
    def signs(self) -> bool:
        return self.get("commit.gpgsign").lower() in ("true", "yes", "on", "1")

    def of_submodule(self, url: str) -> Self:
        """A relative address counts from this origin's, as in git."""
        kept = [(key, value) for key, value in self.settings if not _OF_ONE_REPOSITORY.fullmatch(key)]
        if not url.startswith(("./", "../")):
            # As in git, a repository cannot have a folder of this machine cloned unless the user allows that.
            return replace(self, settings=[("protocol.file.allow", "never"), *kept, ("remote.origin.url", url)])
        base = self.get("remote.origin.url").rstrip("/") + "/"
        while url.startswith(("./", "../")):
            step, _, url = url.partition("/")
            base = re.sub(r"[^/:]+/$", "", base) if step == ".." else base
        return replace(self, settings=[*kept, ("remote.origin.url", base + url)])

    async def git(
        self,
        git_dir: Path,
        *arguments: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        deadline: float = NETWORK_SECONDS,
    ) -> Finished:
        """It runs in the clone's folder, where a relative URL, key or certificate means what it does to the user."""
        config = self._config()
        variables = {**BASE_ENV, **(env or {}), "GIT_CONFIG_COUNT": str(len(config))}
        for index, (key, value) in enumerate(config):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        command = [*GIT, f"--git-dir={git_dir}", *arguments]
        return await run(command, deadline=deadline, cwd=self.clone, env=variables, stdin=stdin, keep=MAX_OUTPUT_BYTES)

    def _config(self) -> list[tuple[str, str]]:
        """Global settings are among them, since some apply only inside the clone. An empty value restarts a list,
        which keeps git from adding these to the global ones that it reads for itself."""
        lists = ["credential.helper", "push.pushoption"]
        lists += [key for key, _ in self.settings if key.startswith("http.") and key.endswith(".extraheader")]
        config = [*_DEFAULTS, *((key, "") for key in lists)]
        for key, value in self.settings:
            if own := _OF_ORIGIN.fullmatch(key):
                config.append((f"remote.{REMOTE}.{own[1]}", value))
            elif _PASSED_ON.fullmatch(key):
                config.append((key, value))
        return config


def config_entries(listed: Finished) -> list[tuple[str, str]]:
    """The output of `git config -z --list`."""
    entries = (entry.partition("\n") for entry in os.fsdecode(listed.stdout).split("\0")[:-1])
    return [(key, value if has_value else "true") for key, has_value, value in entries]
