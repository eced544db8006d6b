"""A repository's `setup`, `check`, `copy`, `reviewers` and [repos.app], as its files suggest them."""

import json
import re
import shlex
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.support.programs import git_output

_PACKAGE_MANAGERS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    # A lock file that it made would look like the agent's change.
    "package.json": "npm install --no-package-lock",
}
_TOOLCHAINS = {
    # Not --locked, which fails when this machine's uv is another version than the one that wrote the file.
    "uv.lock": ("uv sync --frozen", "uv run --frozen pytest"),
    "poetry.lock": ("poetry install", "poetry run pytest"),
    "go.mod": ("go mod download", "go test ./..."),
    "Cargo.toml": ("cargo fetch", "cargo test"),
    "mvnw": ("", "./mvnw -B test"),
    "pom.xml": ("", "mvn -B test"),
    "gradlew": ("", "./gradlew test"),
    "Gemfile.lock": ("bundle install", "bundle exec rake test"),
}
# Never a production file: agents read what is copied.
_LOCAL_FILES = (".env", ".env.local", ".env.development", ".env.development.local", ".env.test", "local.properties")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_SHELL_WORDS = {"&&", "||", "|", ";", ">", "2>&1"}
_OWNER_FILES = ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS", ".github/CODEOWNERS")
_NODE_SERVERS = {
    "next": "node_modules/.bin/next dev --port {port}",
    "vite": "node_modules/.bin/vite --port {port} --strictPort",
}
_PYTHON_RUNNERS = {"uv.lock": "uv run --no-sync python", "poetry.lock": "poetry run python"}
_FLASK_MODULES = ("wsgi.py", "app.py", "main.py", "*/__init__.py", "src/*/__init__.py")
_MAKES_A_FLASK_APP = re.compile(
    r"^def (?:create|make)_app\(|^(?:app|application) *= *(?:\w*\.)?(?:Flask|create_app)\(", re.M
)


@dataclass(frozen=True, slots=True)
class Proposal:
    setup: list[str]
    check: list[str]
    copy: list[str]
    reviewers: list[str]


async def propose(clone: Path) -> Proposal:
    known = (commands for name, commands in _TOOLCHAINS.items() if (clone / name).exists())
    setup, check = _node(clone) or next(known, None) or _python(clone)
    if target := re.search(r"(?m)^(test|check)\s*:(?!=)", _text(clone / "Makefile")):
        check = f"make {target[1]}"
    if check.endswith("pytest"):
        # A submodule's own tests need that project's dependencies.
        submodules = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", _text(clone / ".gitmodules"))
        check += "".join(f" {shlex.quote(f'--ignore={path}')}" for path in submodules)
    tracked = (await git_output(clone, "ls-files", "--", *_LOCAL_FILES)).splitlines()
    copy = [name for name in _LOCAL_FILES if (clone / name).is_file() and name not in tracked]
    return Proposal(arguments(setup), arguments(check), copy, _owners(clone))


def arguments(line: str) -> list[str]:
    """Commands never pass through a shell, so one that needs it has to name it."""
    words = shlex.split(line)
    return ["sh", "-c", line] if _SHELL_WORDS & set(words) or (words and "=" in words[0]) else words


def _python(clone: Path) -> tuple[str, str]:
    """A project with no lock file. If it has anything to install, that goes into a virtual environment."""
    texts = (_text(clone / name) for name in (*_PYTEST_SETTINGS, *_REQUIREMENTS))
    if not ((clone / "pytest.ini").exists() or any("pytest" in text for text in texts)):
        return "", ""
    wanted = [part for name in _REQUIREMENTS if (clone / name).is_file() for part in ("-r", name)]
    with suppress(ValueError, TypeError, AttributeError):
        table = tomllib.loads(_text(clone / "pyproject.toml"))
        project, groups = table.get("project", {}), table.get("dependency-groups", {})
        extras = [name for name in _TEST_GROUPS if name in project.get("optional-dependencies", {})][:1]
        if extras or project.get("dependencies") or (project and (clone / "src").is_dir()):
            wanted += ["-e", f".[{extras[0]}]" if extras else "."]
        group: list[object] = next((groups[name] for name in _TEST_GROUPS if name in groups), [])
        wanted += [each for each in group if isinstance(each, str) and each != "pytest"]
    if not wanted:
        return "", "python3 -m pytest"
    install = shlex.join([".venv/bin/pip", "install", "-q", "pytest", *wanted])
    return f"python3 -m venv .venv && echo '*' > .venv/.gitignore && {install}", ".venv/bin/python -m pytest"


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


def propose_app(clone: Path) -> dict[str, list[str]] | None:
    """Never with a `seed`, since a wrong one could wipe a real database. A server comes before Vite, since a Django
    or Rails app may use Vite for its assets."""
    command = _rails(clone) or _django(clone) or _flask(clone) or _node_server(clone)
    return {"command": command.split()} if command else None


def _rails(clone: Path) -> str:
    is_rails = (clone / "bin/rails").is_file() and (clone / "config.ru").is_file()
    # The app is killed after each walkthrough, and a pid file in the checkout would stop its next start.
    return "bin/rails server --port={port} --pid=/tmp/rails-{port}.pid" if is_rails else ""


def _django(clone: Path) -> str:
    is_django = "django" in _text(clone / "manage.py").lower()
    return f"{_python_command(clone)} manage.py runserver --noreload {{port}}" if is_django else ""


def _flask(clone: Path) -> str:
    for file in (file for pattern in _FLASK_MODULES for file in sorted(clone.glob(pattern))):
        text, name = _text(file), file.relative_to(clone).as_posix().removesuffix("/__init__.py")
        if "flask" in text.lower() and _MAKES_A_FLASK_APP.search(text) and " " not in name:
            return f"{_python_command(clone)} -m flask --app {name} run --port={{port}}"
    return ""


def _node_server(clone: Path) -> str:
    """By the scripts, since a library may depend on Vite only to build or to test."""
    scripts = re.findall(r'"(?:dev|start|serve)"\s*:\s*"([^"]*)"', _text(clone / "package.json"))
    words = {word for script in scripts for word in script.split()}
    return next((command for program, command in _NODE_SERVERS.items() if program in words), "")


def _python_command(clone: Path) -> str:
    return next((runner for name, runner in _PYTHON_RUNNERS.items() if (clone / name).exists()), "python3")
