"""What `doctor` checks on every forge: the bot's user, its role, the clone's origin, and the people named."""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from bot.model.placeholders import fill
from bot.model.settings import Repo
from bot.ports.plugin import Finding
from bot.support.forges.client import ForgeClient, HiddenProject, ignoring
from bot.support.forges.records import Project, Role
from bot.support.programs import git_output


async def examine_user(client: ForgeClient) -> Finding:
    login, variable = (await client.me()).login, f"{client.service.upper()}_TOKEN"
    if login.lower() in map(str.lower, _accounts(client)):
        text = f"it belongs to @{login}, whose own issues and comments the bot will not hear"
        return Finding(variable, True, text, "give the bot a user of its own", warning=True)
    return Finding(variable, True, f"acts as @{login}")


async def examine_repos(client: ForgeClient, more: Callable[[Repo, int], Awaitable[list[Finding]]]) -> list[Finding]:
    """`more` checks what is particular to the forge, in a project that the bot may use."""
    findings, me = [], await client.me()
    for name, place in client.places.items():
        repo, subject = client.host.settings.repo(name), f"{client.service} ({place})"
        cure = f"give @{me.login} the role {client.developer_role} in {place}"
        try:
            project = client.projects[await client.project_id(place)]
        except HiddenProject as error:
            findings.append(Finding(subject, False, str(error), cure))
            continue
        role = 0
        # GitHub tells roles only to someone who may push.
        with ignoring(403):
            role = await client.role(project.id, me)
        if role < Role.DEVELOPER:
            findings.append(Finding(subject, False, "the bot's user may not open drafts", cure))
            continue
        findings.append(Finding(subject, True, "the bot's user may read issues and open drafts"))
        if origin := await _other_origin(client, repo, project):
            text = f"the clone's origin is {origin}, not {project.path}, so no draft could be opened for its branches"
            findings.append(Finding(subject, False, text, f"run git remote set-url origin {project.clone_url}"))
        findings += await _examine_people(client, repo, project, subject) + await more(repo, project.id)
    return findings


def sample_branch(repo: Repo) -> str:
    return fill([repo.branch], {"id": "R12", "slug": "export-statements"})[0]


def breaks(pattern: str | None, text: str) -> bool:
    """Whether the text fails the pattern. One that Python's `re` cannot read counts as met."""
    try:
        return bool(pattern and not re.search(pattern, text))
    except re.error:
        return False


async def unsigned(repo: Repo) -> list[tuple[str, str]]:
    """For a project that demands signed commits: the fault and its cure, if the clone does not sign."""
    signs = await git_output(repo.path, "config", "--type=bool", "commit.gpgsign") == "true"
    return [] if signs else [("commits must be signed", f"set commit.gpgsign and user.signingkey in {repo.path}")]


async def _other_origin(client: ForgeClient, repo: Repo, project: Project) -> str:
    """The clone's origin, without any password, if it is not the project. Hosts have aliases, so paths are compared."""
    push_url = await git_output(repo.path, "remote", "get-url", "--push", "origin")
    remotes = [push_url, await git_output(repo.path, "config", "remote.origin.url")]
    root = urlsplit(project.clone_url).path.removesuffix(f"{project.path}.git").strip("/")
    for remote in filter(None, remotes):
        path = re.sub(r"^(?:\w+://[^/]*|[^/]*:)", "", remote).strip("/").removesuffix(".git").removeprefix(f"{root}/")
        if remote == project.clone_url or f"/{path.lower()}".endswith(f"/{project.path.lower()}"):
            return ""
        # The origin may be an address from before a rename.
        with ignoring(403, 404):
            if ":" in remote and "/" in path and (await client.fetch_project(path)).id == project.id:
                return ""
    return re.sub(r"//[^/]*@", "//", push_url)


async def _examine_people(client: ForgeClient, repo: Repo, project: Project, subject: str) -> list[Finding]:
    findings = []
    for account in dict.fromkeys([*client.reviewer_accounts(repo), *_accounts(client)]):
        if not (user := await client.user(account)):
            text, cure = f"{client.title} has no user {account}", f"give their {client.service} account in [people]"
        elif not await client.role(project.id, user):
            text = (
                f"the token sees no role for {account}, so the bot cannot tell that they may ask for changes on drafts"
            )
            cure = f"add @{account} to the project, or the bot's user to the group through which they belong to it"
        else:
            continue
        findings.append(Finding(subject, True, text, cure, warning=True))
    return findings


def _accounts(client: ForgeClient) -> list[str]:
    return [accounts[client.service] for accounts in client.host.settings.people.values() if client.service in accounts]
