"""What a build needs from the home folder, which the sandbox otherwise hides."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from bot.support.files import write_whole
from bot.support.secrets import mask

CACHES = (
    *(".cache", ".npm", ".yarn/berry", ".bun/install/cache", ".local/share/pnpm/store"),
    *(".m2/repository", ".gradle/caches", ".gradle/wrapper", "go/pkg", ".cargo/registry", ".nuget/packages"),
)
_SHARED_FOLDERS = (".bun", ".cargo", ".config", ".local", ".local/share", ".yarn", "go")
_TOOLCHAINS = (
    *(".asdf", ".nvm", ".pyenv", ".rbenv", ".rustup", ".rvm", ".sdkman", ".volta", ".gem", ".jdks", "sdk"),
    *(".bun/install/global", ".tool-versions", ".config/mise", ".config/yarn/global", ".config/git/ignore"),
    *(f".local/share/{name}" for name in ("fnm", "gem", "mise", "pipx", "uv/python", "uv/tools")),
)
_REGISTRY_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml", ".condarc"),
    *(".m2/settings.xml", ".gradle/init.gradle", ".cargo/config.toml", ".config/go/env", ".gemrc"),
)
_TOOL_VARIABLE = re.compile(
    r"(ANDROID|GEM|JAVA|M2|MAVEN|RUSTUP)_HOME|(ANDROID_SDK_|DOTNET_|GO|PYENV_|RBENV_)ROOT|VIRTUAL_ENV|CONDA_PREFIX"
    r"|(PYTHON|NODE_|LD_LIBRARY_|CLASS)PATH|PLAYWRIGHT_BROWSERS_PATH"
    r"|SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|GIT_SSL_CAINFO|PIP_CONFIG_FILE"
)
_SAFE_GIT_KEYS = re.compile(
    r"(user|author|committer)\.(name|email)|core\.(autocrlf|eol|quotepath)|init\.defaultbranch|safe\.directory"
    r"|filter\.lfs\.\w+|http\.(proxy|sslcainfo|sslverify)"
)
_NAMED_PATH = re.compile(r"""(?<=")/[^"\n]+(?=")|(?<=')/[^'\n]+(?=')|(?<=[\s!=])/[^\s"';|&)]+""")
_SOURCES = (".py", ".js", ".mjs", ".cjs")
_WRAPPER_BYTES = 8192
_GIT_SECONDS = 10

Versions = tuple[tuple[Path, int], ...]


def paths_to_show(arguments: Sequence[str], home: Path, hidden: Sequence[Path], data_dir: Path) -> Iterator[Path]:
    """Toolchains, registries' settings, and whatever the command itself names."""
    shared = {*hidden, *(home / name for name in _SHARED_FOLDERS)}
    within = tuple(f"{folder}/" for folder in hidden)
    yield from (home / name for name in _TOOLCHAINS)
    yield from filter(_holds_no_token, (home / name for name in _REGISTRY_SETTINGS))
    for name, value in os.environ.items():
        if _TOOL_VARIABLE.fullmatch(name):
            yield from (path for path in _absolute(value.split(os.pathsep)) if path not in shared)
    program = shutil.which(arguments[0]) or ""
    programs = _absolute([program])
    # An agent may have written what is in the data folder, and must not choose what shows.
    if programs and not programs[0].is_relative_to(data_dir):
        programs += _absolute(_programs_in_script(programs[0]))
    for folder in _absolute(os.get_exec_path()):
        if f"{folder}/".startswith(within):
            yield from _installation(folder, shared)
            with suppress(OSError), os.scandir(folder) as entries:
                programs += [Path(entry) for entry in entries if entry.is_symlink()]
    for each in programs:
        for path in (str(each), os.path.realpath(each)):
            if path.startswith(within):
                yield from _installation(Path(path).parent, shared) or [Path(path)]
    yield from (path for path in _absolute(arguments[1:]) if os.path.isfile(path))  # noqa: PTH113 (any length)


def _absolute(texts: Sequence[str]) -> list[Path]:
    return [Path(text) for text in texts if text.startswith("/")]


def _programs_in_script(script: Path) -> list[str]:
    """Its interpreter, and the programs that a wrapper hands over to. Other files that it names stay hidden."""
    with suppress(OSError, ValueError), script.open("rb") as file:
        if (head := file.read(_WRAPPER_BYTES)).startswith(b"#!"):
            files = filter(os.path.isfile, _NAMED_PATH.findall(os.fsdecode(head)))
            return [name for name in files if name.endswith(_SOURCES) or os.access(name, os.X_OK)]
    return []


def _installation(folder: Path, shared: set[Path]) -> list[Path]:
    """What the programs in a folder need. A `shared` folder holds private things too, so it is never shown whole."""
    if "node_modules" in folder.parts:
        return [Path(*folder.parts[: folder.parts.index("node_modules") + 1])]
    if folder.name not in ("bin", "shims"):
        return [] if folder in shared else [folder]
    return [folder, folder.with_name("lib")] if folder.parent in shared else [folder.parent]


def _holds_no_token(file: Path) -> bool:
    try:
        text = file.read_text(errors="replace")
    except OSError:
        return False
    return mask(text) == text


def git_settings_files(home: Path) -> list[Path]:
    named = [os.environ.get(name, "") for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    return [Path("/etc/gitconfig"), home / ".gitconfig", folder / "git/config", *_absolute(named)]


def git_settings_versions(home: Path, *more: Path) -> Versions:
    """A key for caching what git's settings say, so that git is asked again only when one of the files changes."""
    return tuple((file, file.stat().st_mtime_ns) for file in (*git_settings_files(home), *more) if file.exists())


def write_safe_git_settings(home: Path, file: Path) -> Path:
    """Keeps in `file` the user's name and the like, without helpers, headers, rewritten URLs or signing."""
    text = _safe_git_text(git_settings_versions(home))
    if not file.exists() or file.read_bytes() != text:
        write_whole(file, text)
    return file


@lru_cache(maxsize=1)
def _safe_git_text(_versions: Versions) -> bytes:
    listed = subprocess.run(["git", "config", "--list", "-z"], cwd="/", capture_output=True, timeout=_GIT_SECONDS)
    lines = []
    for entry in os.fsdecode(listed.stdout).split("\0"):
        key, _, value = entry.partition("\n")
        if _SAFE_GIT_KEYS.fullmatch(key):
            section, _, name = key.rpartition(".")
            quoted = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            lines.append(f'[{section}]\n\t{name} = "{quoted}"\n')
    return os.fsencode("".join(lines))
