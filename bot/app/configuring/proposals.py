"""A repository's `setup`, `check`, `copy` and `reviewers`, as its files suggest them."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.app.configuring.clones import git

_PACKAGE_MANAGERS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    # A lock file that it made would look like the agent's change.
    "package.json": "npm install --no-package-lock",
}
_TOOLCHAINS = {
    "uv.lock": ("uv sync --locked", "uv run pytest"),
    "poetry.lock": ("poetry install", "poetry run pytest"),
    "go.mod": ("go mod download", "go test ./..."),
    "Cargo.toml": ("cargo fetch", "cargo test"),
    "mvnw": ("", "./mvnw -B test"),
    "pom.xml": ("", "mvn -B test"),
    "gradlew": ("", "./gradlew test"),
    "Gemfile.lock": ("bundle install", "bundle exec rake test"),
    "pytest.ini": ("", "python3 -m pytest"),
}
# Never a production file: agents read what is copied.
_LOCAL_FILES = (".env", ".env.local", ".env.development", ".env.development.local", ".env.test", "local.properties")
_OWNER_FILES = ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS", ".github/CODEOWNERS")


@dataclass(frozen=True, slots=True)
class Proposal:
    setup: list[str]
    check: list[str]
    copy: list[str]
    reviewers: list[str]


async def propose(clone: Path) -> Proposal:
    known = (commands for name, commands in _TOOLCHAINS.items() if (clone / name).exists())
    setup, check = _node(clone) or next(known, ("", ""))
    if target := re.search(r"(?m)^(test|check)\s*:(?!=)", _text(clone / "Makefile")):
        check = f"make {target[1]}"
    tracked = (await git(clone, "ls-files", "--", *_LOCAL_FILES)).splitlines()
    copy = [name for name in _LOCAL_FILES if (clone / name).is_file() and name not in tracked]
    return Proposal(setup.split(), check.split(), copy, _owners(clone))


def _node(clone: Path) -> tuple[str, str] | None:
    if not (setup := next((command for name, command in _PACKAGE_MANAGERS.items() if (clone / name).exists()), "")):
        return None
    with suppress(ValueError, LookupError, TypeError):
        scripts = json.loads(_text(clone / "package.json"))["scripts"]
        for name in ("test", "check", "build"):
            if name in scripts and "no test specified" not in scripts[name]:
                return setup, f"{setup.split()[0]} run {name}"
    return setup, ""


def _owners(clone: Path) -> list[str]:
    """The people, not groups, who own all of it."""
    rules = re.findall(r"(?m)^(?:\*\*?|/)[ \t]([^#\n]*)", "\n".join(_text(clone / name) for name in _OWNER_FILES))
    return [word[1:] for word in (rules[-1].split() if rules else []) if re.fullmatch(r"@[\w.-]+", word)]


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
