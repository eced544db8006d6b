"""A repository's [repos.app], as its files suggest it. Never a `seed`, since a wrong one could wipe a real database."""

import re
from pathlib import Path

_NODE_SERVERS = {
    "next": "node_modules/.bin/next dev --port {port}",
    "vite": "node_modules/.bin/vite --port {port} --strictPort",
}
_PYTHON_RUNNERS = {"uv.lock": "uv run --no-sync python", "poetry.lock": "poetry run python"}
_FLASK_MODULES = ("wsgi.py", "app.py", "main.py", "*/__init__.py", "src/*/__init__.py")
_MAKES_A_FLASK_APP = re.compile(
    r"^def (?:create|make)_app\(|^(?:app|application) *= *(?:\w*\.)?(?:Flask|create_app)\(", re.M
)


def propose_app(clone: Path) -> dict[str, list[str]] | None:
    """A server comes before Vite, since a Django or Rails app may use Vite for its assets."""
    command = _rails(clone) or _django(clone) or _flask(clone) or _node(clone)
    return {"command": command.split()} if command else None


def _rails(clone: Path) -> str:
    is_rails = (clone / "bin/rails").is_file() and (clone / "config.ru").is_file()
    # The app is killed after each walkthrough, and a pid file in the checkout would stop its next start.
    return "bin/rails server --port={port} --pid=/tmp/rails-{port}.pid" if is_rails else ""


def _django(clone: Path) -> str:
    is_django = "django" in _text(clone / "manage.py").lower()
    return f"{_python(clone)} manage.py runserver --noreload {{port}}" if is_django else ""


def _flask(clone: Path) -> str:
    for file in (file for pattern in _FLASK_MODULES for file in sorted(clone.glob(pattern))):
        text, name = _text(file), file.relative_to(clone).as_posix().removesuffix("/__init__.py")
        if "flask" in text.lower() and _MAKES_A_FLASK_APP.search(text) and " " not in name:
            return f"{_python(clone)} -m flask --app {name} run --port={{port}}"
    return ""


def _node(clone: Path) -> str:
    """By the scripts, since a library may depend on Vite only to build or to test."""
    scripts = re.findall(r'"(?:dev|start|serve)"\s*:\s*"([^"]*)"', _text(clone / "package.json"))
    words = {word for script in scripts for word in script.split()}
    return next((command for program, command in _NODE_SERVERS.items() if program in words), "")


def _python(clone: Path) -> str:
    return next((runner for name, runner in _PYTHON_RUNNERS.items() if (clone / name).exists()), "python3")


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
