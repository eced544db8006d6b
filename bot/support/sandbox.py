"""Runs a program in bubblewrap: it can build, test, commit and use the network, but not publish or read the bot."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

from bot.model.settings import Settings
from bot.ports.errors import Refused
from bot.support import sandbox_tools
from bot.support.sandbox_mounts import Mounts
from bot.support.secrets import mask

WITHOUT_IT = (
    "`sandbox = false` in reqbot.toml runs agents, setup and check with all the rights of the bot's user: "
    "they can then read the store, the settings and your push credentials, and push"
)
# Root keeps its capabilities in bubblewrap unless they are dropped, and could then unmount what hides a folder.
_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
# A socket can be used on a read-only mount, so the folders where sockets live have to go.
_PRIVATE_FOLDERS = ("/home", "/root", "/tmp", "/var/tmp", "/run")
_SYSTEM_FOLDERS = ("/", "/etc", "/usr", "/usr/local", "/opt", "/var", "/var/lib")
_SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/ssh", "/etc/python-gitlab.cfg", "/etc/reqbot", "/etc/systemd/system")
_HOME_CREDENTIALS = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".git-credential-cache", ".python-gitlab.cfg"),
    *(".config/git/credentials", ".config/gh", ".config/glab-cli", ".config/hub"),
)
_CREDENTIAL_PLACES = ("SSH_AUTH_SOCK", "NETRC", "PYTHON_GITLAB_CFG", "GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "GNUPGHOME")
_WITHHELD_VARIABLE = re.compile(
    r"TOKEN(?!S|IZER)|SECRET|PASSW|CREDENTIAL|ASKPASS|WEBHOOK|(^|_)(KEY|APIKEY|PAT|PASS|AUTH|JWT)(_|$)"
    r"|^(SSH_|GIT_SSH|GIT_CONFIG|GITLAB_|GLAB_|GH_|DBUS_|REQBOT_CONFIG$)"
    # These name folders that are hidden or read-only inside, where the defaults work.
    r"|^(TMPDIR|XDG_RUNTIME_DIR|(XDG_CACHE|CARGO|GRADLE_USER)_HOME|GO(PATH|CACHE|MODCACHE))$"
    r"|^((PIP|UV)_CACHE_DIR|NPM_CONFIG_CACHE)$",
    re.IGNORECASE,
)
_TRIAL_SECONDS = 10
_GIT_SECONDS = 10


def confine(
    settings: Settings,
    arguments: Sequence[str | Path],
    *,
    cwd: Path,
    writable: Sequence[Path],
    readable: Sequence[Path],
    logins: Sequence[str] = (),
    variables: Sequence[str] = (),
    replaced: Mapping[Path, Path] | None = None,
    starts: Sequence[Sequence[str]] = (),
    network: bool = True,
) -> list[str]:
    """The argument list that runs `arguments` in the sandbox. A signal shows through it as status 128+N.

    Paths that do not exist are left out. `logins` are paths under HOME that the program may read and renew,
    `variables` are patterns of the credential variables that it keeps, and `replaced` maps a place to the file or
    folder that stands there instead. `starts` are the commands that the program will run, whose tools have to show
    too. Without `network` it has only a loopback of its own.
    """
    command = [str(argument) for argument in arguments]
    if not settings.sandbox:
        return command
    if reason := unavailable():
        raise Refused(f"{reason}. {WITHOUT_IT}")
    home = Path.home()
    mounts = _base_mounts(settings, [command, *filter(None, starts)], home)
    for place, source in (replaced or {}).items():
        mounts.replace(place, source)
    for path in (cwd, *readable, *writable):
        _refuse_symlinks(settings, path)
    for path in (*settings.sandbox_readable, *readable):
        mounts.bind(path, writable=False)
    for path in (*writable, *(home / login for login in logins)):
        mounts.bind(path, writable=True)
    mounts.show(cwd)
    # bubblewrap's own --unsetenv would leave the values in /proc/1/environ.
    unset = [part for name in _withheld([*variables, *settings.sandbox_variables]) for part in ("-u", name)]
    bubblewrap = [_bubblewrap(), *_ISOLATION, *mounts.arguments(), "--chdir", str(cwd)]
    bubblewrap += [] if network else ["--unshare-net"]
    return ["/usr/bin/env", *unset, *bubblewrap, "--", *command]


def without_network(settings: Settings, arguments: Sequence[str]) -> list[str]:
    """For a program of the bot's own: it keeps the bot's files and rights, and all that it starts ends with it."""
    if not settings.sandbox:
        return list(arguments)
    machine = ("--dev-bind", "/", "/", "--proc", "/proc")
    return [_bubblewrap(), *machine, "--unshare-net", "--unshare-pid", "--die-with-parent", "--", *arguments]


@cache
def unavailable() -> str | None:
    """Why the sandbox cannot be used on this machine."""
    if sys.platform != "linux":
        return "The sandbox needs bubblewrap, which runs only on Linux"
    if not _bubblewrap():
        return "The sandbox needs bubblewrap, which is not installed (apt install bubblewrap, then restart reqbot)"
    trial = [_bubblewrap(), *_ISOLATION, *Mounts().arguments(), "--", "/bin/sh", "-c", ":"]
    try:
        subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TRIAL_SECONDS, check=True)
    except subprocess.CalledProcessError as error:
        return f"The sandbox cannot run here ({error.stderr.decode(errors='replace').strip()})"
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"The sandbox cannot run here ({error})"
    return None


def _bubblewrap() -> str:
    return shutil.which("bwrap") or ""


def _base_mounts(settings: Settings, commands: Sequence[Sequence[str]], home: Path) -> Mounts:
    """What every confined program sees."""
    mounts = Mounts()
    hidden = [*map(Path, _PRIVATE_FOLDERS), home, settings.data_dir]
    hidden += [Path(folder)] if (folder := os.environ.get("XDG_RUNTIME_DIR")) else []
    # The settings file's whole folder is hidden, since a mask on the file is lost when an editor replaces it.
    hidden += [file.parent for file in _settings_files(settings) if str(file.parent) not in _SYSTEM_FOLDERS]
    for each in hidden:
        mounts.hide(each)
    mounts.show("/etc/resolv.conf")
    tools = (path for each in commands for path in sandbox_tools.paths_to_show(each, home, hidden, settings.data_dir))
    for tool in dict.fromkeys(tools):
        if os.access(tool, os.F_OK) and not tool.is_relative_to(settings.data_dir):
            mounts.show(tool)
            mounts.mask(tool / ".git/config")
    own = settings.data_dir / "sandbox"
    for name in sandbox_tools.CACHES:
        if not (kept := own / "caches" / name.strip(".").replace("/", "-")).is_dir():
            kept.mkdir(parents=True, exist_ok=True)
        mounts.replace(home / name, kept)
    for path in _credentials(settings, home):
        mounts.mask(path)
    mounts.replace(home / ".gitconfig", sandbox_tools.write_safe_git_settings(home, own / "gitconfig"), writable=False)
    return mounts


def _settings_files(settings: Settings) -> set[Path]:
    return {settings.file.absolute(), settings.file.resolve()} if settings.file else set()


def _credentials(settings: Settings, home: Path) -> Iterator[str | Path]:
    """Most are in hidden folders already, but a link or a variable may put one elsewhere."""
    yield from _SYSTEM_CREDENTIALS
    yield from (home / name for name in _HOME_CREDENTIALS)
    yield from (os.environ[name] for name in _CREDENTIAL_PLACES if os.environ.get(name))
    yield from sandbox_tools.git_settings_files(home)
    for file in _settings_files(settings):
        if str(file.parent) in _SYSTEM_FOLDERS:
            yield from (each for each in file.parent.iterdir() if file.stem in each.name and each.is_file())
        else:
            yield file
    for repo in settings.repos:
        yield (remotes := _place_of_remotes(repo.path))
        if key := _signing_key(repo.path, sandbox_tools.git_settings_versions(home, remotes / "config")):
            # The setting may name an SSH key's public half, with the private one beside it.
            yield repo.path / key.removesuffix(".pub")


def _place_of_remotes(clone: Path) -> Path:
    """Where a clone keeps its remotes' URLs, also when it is bare or a linked work tree."""
    if not (dot_git := clone / ".git").exists():
        return clone / "config"
    if dot_git.is_dir():
        return dot_git
    folder = clone / dot_git.read_text().removeprefix("gitdir:").strip()
    return folder.parents[1] if folder.parent.name == "worktrees" else folder


def _refuse_symlinks(settings: Settings, path: Path) -> None:
    """The bot makes the top two levels of the data folder. Below them, an agent may have put a link."""
    if path.is_relative_to(settings.data_dir):
        for each in (path, *path.parents)[: max(0, len(path.parts) - len(settings.data_dir.parts) - 2)]:
            if each.is_symlink():
                raise Refused(f"{each} is a link, which the sandbox does not follow; remove it")


def _withheld(allowed: Sequence[str]) -> list[str]:
    return [
        name
        for name, value in os.environ.items()
        if (_WITHHELD_VARIABLE.search(name) or (mask(value) != value and not name.lower().endswith("_proxy")))
        and not any(fnmatchcase(name, pattern) for pattern in allowed)
    ]


@lru_cache(maxsize=64)
def _signing_key(clone: Path, _versions: sandbox_tools.Versions) -> str:
    command = ["git", "-C", str(clone), "config", "--type=path", "user.signingkey"]
    return os.fsdecode(subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS).stdout).strip()
