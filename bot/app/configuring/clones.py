"""A git clone, as an entry under [[repos]]."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from bot.app.config_edit import Edit
from bot.app.errors import Mistake
from bot.support.programs import git_output

_GITHUB_API = "https://api.github.com"
_OTHER_FORGES = re.compile(r"gitee|gitea|gitcode|bitbucket|codeberg|codeup|coding\.net|azure|visualstudio|sr\.ht")
_SCP_FORM = re.compile(r"([^/:]+):(?!//)/?(.+)")


@dataclass(frozen=True, slots=True)
class Project:
    url: str
    """Empty where nothing shows that the host is a GitLab, so that it must not be sent the token."""
    path: str
    service: Literal["gitlab", "github"] = "gitlab"

    @property
    def key(self) -> str:
        """Its key under [[repos]]."""
        return "github_repo" if self.service == "github" else "gitlab_project"

    @property
    def section(self) -> dict[str, str]:
        """The service's settings."""
        return {} if self.url == _GITHUB_API else {"url": self.url}


async def clone_at(folder: Path) -> Path:
    """Its top folder. Raises Mistake where the bot could not work from it."""
    if not (top := await git_output(folder, "rev-parse", "--show-toplevel")):
        raise Mistake(f"{folder} is not in a git clone of yours")
    if not await git_output(folder, "config", "remote.origin.url"):
        raise Mistake(f"the clone {top} has no remote named origin; add one with `git remote add origin URL`")
    return Path(top)


def index_of(edit: Edit, clone: Path) -> int | None:
    return next((index for index, repo in enumerate(edit.settings().repos) if repo.path.resolve() == clone), None)


def add(edit: Edit, clone: Path) -> int:
    taken = [repo.name for repo in edit.settings().repos]
    word = re.sub(r"[^\w .-]+", "-", unicodedata.normalize("NFC", clone.name)).strip(" .-") or "repo"
    name = next(name for n in count(1) if (name := word if n == 1 else f"{word}-{n}") not in taken)
    edit.put(("repos", len(taken)), {"name": name, "path": str(clone)})
    return len(taken)


async def project(clone: Path, gitlab_url: str, github_url: str) -> Project | None:
    """The address as written, or as git rewrites it: either may be an alias."""
    has_ci = (clone / ".gitlab-ci.yml").exists()
    remotes = [
        await git_output(clone, "remote", "get-url", "origin"),
        await git_output(clone, "config", "remote.origin.url"),
    ]
    return next(filter(None, (project_of(remote, gitlab_url, has_ci, github_url) for remote in remotes)), None)


def project_of(remote: str, gitlab_url: str, has_ci: bool, github_url: str = "") -> Project | None:
    """Only where the remote may be GitLab or GitHub, and is the one in the settings if they name one."""
    if scp := _SCP_FORM.fullmatch(remote):
        remote = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts, known, github = urlsplit(remote), urlsplit(gitlab_url), urlsplit(github_url)
    except ValueError:
        return None
    host, path = (parts.hostname or "").removeprefix("altssh."), unquote(parts.path).strip("/").removesuffix(".git")
    is_web = parts.scheme in ("http", "https")
    if not host or "/" not in path:
        return None
    # Over ssh, a name with no dot is an alias from ssh's own settings, and says nothing of the web address.
    is_alias = not is_web and "." not in host
    site = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if is_web else f"https://{host}"
    if host == github.hostname:
        return Project(github_url, path, "github")
    if "github" in host and host != known.hostname:
        # A name such as github.com-work is an alias too.
        api = _GITHUB_API if re.fullmatch(r"((ssh|www)\.)?github\.com(-\w+)?", host) else f"{site}/api/v3"
        return None if is_alias or github_url not in ("", api) or path.count("/") > 1 else Project(api, path, "github")
    if gitlab_url:
        root = f"{known.path.strip('/')}/" if is_web else ""
        return Project(gitlab_url, path.removeprefix(root)) if host == known.hostname else None
    if _OTHER_FORGES.search(host) or is_alias:
        return None
    return Project(site if has_ci or re.search(r"gitlab|jihulab", host) else "", path)
