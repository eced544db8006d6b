"""What this machine has for making pictures."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import platformdirs

INSTALL_EXTRA = 'install the extra: pip install "reqbot[browser]"'
INSTALL_BROWSER = "install Chromium or Chrome (apt install chromium-headless-shell)"
INSTALL_FONT = "install one (apt install fonts-wqy-microhei)"
_PROGRAMS = (
    *("chromium-headless-shell", "chromium", "google-chrome", "google-chrome-stable", "chromium-browser"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_PLAYWRIGHTS = ("chromium_headless_shell-*/*/*headless?shell", "chromium-*/chrome-linux*/chrome")


def missing() -> tuple[str, str] | None:
    """What is missing, and the cure."""
    if not (find_spec("playwright") and has_pillow()):
        return "Playwright and Pillow are not installed", INSTALL_EXTRA
    return None if browser() else ("no Chromium or Chrome was found", INSTALL_BROWSER)


def has_pillow() -> bool:
    return bool(find_spec("PIL"))


def browser() -> Path | None:
    """Playwright's own comes first, since Ubuntu's `chromium` is a snap, which cannot run in the sandbox."""
    folder = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or platformdirs.user_cache_path() / "ms-playwright")
    downloaded = [str(path) for pattern in _PLAYWRIGHTS for path in sorted(folder.glob(pattern), reverse=True)]
    return next(map(Path, filter(None, map(shutil.which, [*downloaded, *_PROGRAMS]))), None)


def browser_files(program: Path) -> list[Path]:
    """What the browser needs from folders that the sandbox hides."""
    downloaded = [folder for folder in program.parents if folder.name.startswith(("chromium-", "chromium_"))]
    return [*downloaded, Path.home() / ".fonts", Path.home() / ".local/share/fonts"]


def python_files() -> list[Path]:
    """What the bot's own Python needs, without the rest of the folders that it is in."""
    prefixes = dict.fromkeys(map(Path, (sys.prefix, sys.base_prefix)))
    packages = [Path(__file__).parents[2] / name for name in ("adapters", "bot")]
    return [*(prefix / name for prefix in prefixes for name in ("bin", "lib", "lib64", "pyvenv.cfg")), *packages]
