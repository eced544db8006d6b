"""Running a repository's `create`, `find` and `state` commands, and reading what they print."""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

from bot.model.drafts import DraftState
from bot.model.placeholders import fill
from bot.model.settings import Repo, Settings
from bot.ports.forge import Draft
from bot.ports.plugin import Host
from bot.support import forge_text, programs
from bot.support.secrets import mask

_PYTHON_GITLAB = [
    *(sys.executable, "-P", "-m", "gitlab", "--output=json", "--fields=web_url", "--timeout=20", "--skip-login"),
    *("project-merge-request", "create", "--project-id={project}", "--source-branch={branch}"),
    *("--target-branch={target}", "--title=Draft: {title}", "--description=@{description_file}"),
]
_GITHUB = [
    *(sys.executable, "-P", "-m", "adapters.github.open_draft", "--repo={project}", "--head={branch}"),
    *("--base={target}", "--title={title}", "--body-file={description_file}"),
]
_DEFAULTS = {"gitlab": _PYTHON_GITLAB, "github": _GITHUB}
DEADLINE = 60
_GITHUB_BYTES = 60_000
_ARGUMENT_BYTES = 100_000
"""Linux refuses an argument of 128 KB."""
_OUTPUT_BYTES = 4 * 1024**2
"""A command that prints JSON repeats the description in it."""

_URL = r"https?://[^\s\"'<>\\\x00-\x1f]*[\w/]"
_REQUEST_URL = re.compile(r"https?://[\w.:/~%+-]+/(?:merge_requests|pulls?|pull-requests?|pullrequest)/\d+", re.ASCII)
_STATE = re.compile(r'\A\W*(open(?:ed)?|merged|closed)\W*\Z|"state":\s*"(open(?:ed)?|merged|closed)"', re.IGNORECASE)


class CommandFailed(Exception):
    def __init__(self, name: str, finished: programs.Finished) -> None:
        super().__init__(f"merge_request.{name} failed: {mask(finished.output)[-1000:]}")


def service_of(settings: Settings, repo: Repo) -> str:
    """The forge whose API serves the repository, if one is set up."""
    service = "github" if repo.github_repo else "gitlab" if repo.gitlab_project else ""
    return service if service in settings.sections else ""


def create_template(host: Host, repo: Repo, needs_token: bool = False) -> list[str]:
    """Empty where the repository has no way to open a draft, as when `reqbot new` runs without the forge's token."""
    service = service_of(host.settings, repo)
    is_usable = service and (host.secret(f"{service.upper()}_TOKEN") or not needs_token)
    return repo.merge_request.create or (_DEFAULTS[service] if is_usable else [])


async def run(host: Host, template: list[str], draft: Draft, project: str = "") -> programs.Finished:
    """In the user's own clone: tools such as glab need a checkout, and no agent works in this one."""
    repo = host.settings.repo(draft.repo)
    size, links = (_GITHUB_BYTES, [draft.card_url]) if repo.github_repo else (forge_text.DESCRIPTION_BYTES, None)
    description = partial(forge_text.description, draft.description, draft.token, own_links=links)
    # Some programs read a value that starts with @ or - as a file name or an option.
    argument = re.sub(r"\A(?=[@-])", "\n", description(min(size, _ARGUMENT_BYTES)))
    with tempfile.TemporaryDirectory(prefix="reqbot-") as folder:
        file = Path(folder, "description.md")
        file.write_text(description(size), "utf-8")
        values = {
            "project": project or repo.gitlab_project or repo.github_repo,
            "repo": repo.name,
            "branch": draft.branch,
            "target": draft.target,
            "title": forge_text.title(draft.title) or draft.requirement,
            "description": argument,
            "description_file": str(file),
            "card": draft.requirement,
            "card_url": draft.card_url,
        }
        arguments = fill(template, values)
        return await programs.run(
            arguments, deadline=DEADLINE, cwd=repo.path, env=_environment(host, repo), keep=_OUTPUT_BYTES
        )


async def find(host: Host, draft: Draft) -> str:
    """What the command prints: nothing, or something with the URL of the branch's request."""
    finished = await run(host, host.settings.repo(draft.repo).merge_request.find, draft)
    # Like grep, many tools say "none" with status 1 and no words.
    if not finished.ok and (finished.status != 1 or (finished.stdout + finished.stderr).strip()):
        raise CommandFailed("find", finished)
    return finished.text


async def state(host: Host, draft: Draft) -> DraftState:
    finished = await run(host, host.settings.repo(draft.repo).merge_request.state, draft)
    if not finished.ok:
        raise CommandFailed("state", finished)
    if not (found := _STATE.search(finished.text)):
        raise ValueError(f"merge_request.state printed {mask(finished.text)[:80]!r}, not opened, merged or closed")
    word = (found[1] or found[2]).lower()
    return cast(DraftState, "opened" if word == "open" else word)


def url_in(output: str, only_requests: bool = False) -> str:
    """Output may hold other links too: to the author, to a new version of the tool, or from the description."""
    for key in ("web_url", "html_url", "url"):
        if found := re.search(rf'"{key}":\s*"({_REQUEST_URL.pattern})"', output, re.ASCII):
            return found[1]
    urls: list[str] = _REQUEST_URL.findall(output) or ([] if only_requests else re.findall(_URL, output, re.ASCII))
    return urls[-1] if urls else ""


def _environment(host: Host, repo: Repo) -> dict[str, str]:
    """A repository that names its forge gets no other's token."""
    github = {} if repo.gitlab_project else _github_environment(host)
    return github | ({} if repo.github_repo else _gitlab_environment(host))


def _github_environment(host: Host) -> dict[str, str]:
    """Under the names that gh reads. It sends GH_TOKEN to github.com, so Enterprise Server's has another name."""
    token = host.secret("GITHUB_TOKEN")
    if not (github := host.settings.sections.get("github")):
        return {"GITHUB_TOKEN": token} if token else {}
    hostname = urlsplit(github.web_url).netloc
    name = "GH_TOKEN" if hostname == "github.com" or hostname.endswith(".ghe.com") else "GH_ENTERPRISE_TOKEN"
    variables = {"GH_TOKEN": "", name: token, "GH_HOST": hostname, "GITHUB_API_URL": github.url}
    return (
        variables | {"GH_NO_UPDATE_NOTIFIER": "1"} | ({"SSL_CERT_FILE": str(github.ca_file)} if github.ca_file else {})
    )


def _gitlab_environment(host: Host) -> dict[str, str]:
    """The token, and where GitLab is, under the names that python-gitlab and glab read."""
    token = host.secret("GITLAB_TOKEN")
    if not (gitlab := host.settings.sections.get("gitlab")):
        return {"GITLAB_TOKEN": token} if token else {}
    url = urlsplit(gitlab.url)
    variables = dict.fromkeys(("GITLAB_TOKEN", "GITLAB_PRIVATE_TOKEN") if token else (), token) | {
        "GITLAB_URL": gitlab.url,
        "GITLAB_HOST": f"{url.scheme}://{url.netloc}",
        "GITLAB_SUBFOLDER": url.path.strip("/"),
        "API_PROTOCOL": url.scheme,
        "GLAB_CHECK_UPDATE": "false",
    }
    return variables | dict.fromkeys(
        ("GITLAB_SSL_VERIFY", "SSL_CERT_FILE") if gitlab.ca_file else (), str(gitlab.ca_file)
    )
