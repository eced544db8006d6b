"""The adapter: GitLab's webhooks, and whether GitLab, the token and each project are fit for use."""

from typing import TYPE_CHECKING

from adapters.gitlab.client import GitLabClient
from bot.model.settings import Repo
from bot.ports.plugin import Finding, Host
from bot.support.forges import doctor
from bot.support.forges.adapter import ForgeAdapter, WebhookSubject, guide
from bot.support.forges.client import ignoring
from bot.support.http import Json
from bot.support.programs import git_output

if TYPE_CHECKING:
    from gitlab.v4.objects import Project

_UPLOADS_SINCE = (17, 4)
_STEPS = (
    "Make a GitLab user for the bot, and add it as a Developer to the group that holds your team and the project. "
    "Signed in as that user, make a personal access token with the scope api: GITLAB_TOKEN."
)
GUIDE = guide("GitLab", GitLabClient, _STEPS, url=("The address of its front page", ""))


class GitLab(ForgeAdapter):
    signature_header = "x-gitlab-token"

    def __init__(self, host: Host) -> None:
        self._gitlab = GitLabClient(host)
        super().__init__(self._gitlab)

    def signature(self, secret: str, body: bytes) -> str:
        return secret

    def subject_of(self, payload: object) -> WebhookSubject | None:
        match payload:
            case {"project": {"id": int(project)}}:
                match payload:
                    case {"object_kind": "issue" | "work_item", "object_attributes": {"iid": int(iid)}}:
                        return WebhookSubject(project, issue=iid)
                    case {"issue": {"iid": int(iid)}}:
                        return WebhookSubject(project, issue=iid)
                    case {"merge_request": {"source_branch": str(branch)}}:
                        return WebhookSubject(project, branch=branch)
                    case {"object_attributes": {"source_branch": str(branch)} | {"ref": str(branch)}}:
                        return WebhookSubject(project, branch=branch)
        return None

    async def token_expiry(self) -> str:
        return (await self._token()).get("expires_at") or ""

    async def examine_token(self) -> list[Finding]:
        if "api" not in (await self._token()).get("scopes", ["api"]):
            findings = [Finding("GITLAB_TOKEN", False, "it lacks the scope api", "make a token with that scope")]
        else:
            findings = await super().examine_token()
        version = await self._gitlab.api.call(lambda gitlab: gitlab.http_request("get", "/version").json()["version"])
        if tuple(map(int, version.split(".")[:2])) < _UPLOADS_SINCE:
            text = f"version {version} does not let the bot download screenshots"
            findings.append(Finding("gitlab", True, text, "upgrade to 17.4 or later", warning=True))
        return findings

    async def _token(self) -> Json:
        """Empty where GitLab cannot describe it: before 15.5, or for an OAuth token."""
        with ignoring(400, 404):
            return (await self._gitlab.api.call(lambda gitlab: gitlab.personal_access_tokens.get("self"))).attributes
        await self._gitlab.fetch_me()
        return {}

    async def examine_repo(self, repo: Repo, project: int) -> list[Finding]:
        """Its push rules, which GitLab shows only on paid plans, and in most versions only to a Maintainer."""
        rules: Json = {}
        with ignoring(403, 404):
            rules = await self._gitlab.api.in_project(project, _push_rules)
        faults, branch = [], doctor.sample_branch(repo)
        if doctor.breaks(rules.get("branch_name_regex"), branch):
            faults.append((f"{branch} does not match {rules['branch_name_regex']}", "change branch in [[repos]]"))
        email = await git_output(repo.path, "config", "user.email")
        if email and doctor.breaks(rules.get("author_email_regex"), email):
            faults.append((f"{email} does not match {rules['author_email_regex']}", f"set user.email in {repo.path}"))
        if rules.get("reject_unsigned_commits"):
            faults += await doctor.unsigned(repo)
        return [Finding(f"push rules ({repo.gitlab_project})", False, text, cure) for text, cure in faults]


def _push_rules(project: "Project") -> Json:
    # python-gitlab's object cannot hold the `null` with which GitLab says that there are none.
    return project.manager.gitlab.http_request("get", project.pushrules.path).json() or {}
