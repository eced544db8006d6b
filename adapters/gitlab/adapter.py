"""The adapter: GitLab's webhooks, and whether GitLab, the token and each project are fit for use."""

import hmac
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from adapters.gitlab.client import GitLabClient
from bot.model.durations import DAY, MINUTE
from bot.model.problem import Problem
from bot.model.settings import Repo
from bot.ports.errors import RateLimited
from bot.ports.plugin import Finding, Host, Probe
from bot.support.forges import doctor
from bot.support.forges.adapter import ForgeAdapter, WebhookSubject
from bot.support.forges.client import ForgeError, ignoring
from bot.support.forges.records import Json

if TYPE_CHECKING:
    from gitlab.v4.objects import Project

_WARN_BEFORE = 14 * DAY
_UPLOADS_SINCE = (17, 4)


class GitLab(ForgeAdapter):
    def __init__(self, host: Host) -> None:
        self._host, self._gitlab = host, GitLabClient(host)
        self._problems: list[Problem] = []
        self._good_until = 0.0
        super().__init__(self._gitlab)

    def is_authentic(self, headers: Mapping[str, str], body: bytes) -> bool:
        secret, given = self._host.secret("GITLAB_WEBHOOK_SECRET"), headers.get("x-gitlab-token", "")
        return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), secret.encode())

    def subject_of(self, payload: object) -> WebhookSubject | None:
        match payload:
            case {"project": {"id": int(project)}}:
                match payload:
                    case {"object_kind": "issue" | "work_item", "object_attributes": {"iid": int(iid)}}:
                        return WebhookSubject(project, iid)
                    case {"issue": {"iid": int(iid)}}:
                        return WebhookSubject(project, iid)
                    case {"merge_request": {"source_branch": str(branch)}}:
                        return WebhookSubject(project, branch=branch)
                    case {"object_attributes": {"source_branch": str(branch)} | {"ref": str(branch)}}:
                        return WebhookSubject(project, branch=branch)
        return None

    def probes(self) -> list[Probe]:
        return [Probe("gitlab", self._probe)]

    async def examine(self) -> list[Finding]:
        try:
            findings = [await self._examine_token(), *await self._examine_version()]
            findings += await doctor.examine_repos(self._gitlab, self._examine_push_rules)
        except (ForgeError, RateLimited) as error:
            return [Finding("gitlab", False, str(error), "check gitlab.url and GITLAB_TOKEN")]
        return findings

    async def close(self) -> None:
        self._gitlab.api.close()

    async def _probe(self) -> list[Problem]:
        """A good answer is believed for a few polls, so that frequent self-checks do not use up the call budget."""
        if self._host.now() >= self._good_until:
            try:
                self._problems = self._expiry(await self._token())
                self._good_until = self._host.now() + min(4 * self._gitlab.poll_seconds, MINUTE)
            except RateLimited:
                pass
            except ForgeError as error:
                expiry = [problem for problem in self._problems if problem.kind == "token_expiry"]
                self._problems = [*expiry, self._gitlab.problem(error)]
        return self._problems

    async def _token(self) -> Json:
        """Empty where GitLab cannot describe it: before 15.5, or for an OAuth token."""
        with ignoring(400, 404):
            return (await self._gitlab.api.call(lambda gitlab: gitlab.personal_access_tokens.get("self"))).attributes
        await self._gitlab.fetch_me()
        return {}

    def _expiry(self, token: Json) -> list[Problem]:
        if not (day := token.get("expires_at")):
            return []
        ends = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        notice = Problem("token_expiry", "GitLab", f"expires on {day}", until=ends, cure="gitlab.cure.token")
        return [notice] if ends - self._host.now() < _WARN_BEFORE else []

    async def _examine_token(self) -> Finding:
        if "api" not in (await self._token()).get("scopes", ["api"]):
            return Finding("GITLAB_TOKEN", False, "it lacks the scope api", "make a token with that scope")
        return await doctor.examine_user(self._gitlab, "GITLAB_TOKEN")

    async def _examine_version(self) -> list[Finding]:
        version = await self._gitlab.api.call(lambda gitlab: gitlab.http_request("get", "/version").json()["version"])
        if tuple(map(int, version.split(".")[:2])) >= _UPLOADS_SINCE:
            return []
        text = f"version {version} does not let the bot download screenshots"
        return [Finding("gitlab", True, text, "upgrade to 17.4 or later", warning=True)]

    async def _examine_push_rules(self, repo: Repo, project: int) -> list[Finding]:
        """GitLab shows them only on paid plans, and in most versions only to a Maintainer."""
        rules: Json = {}
        with ignoring(403, 404):
            rules = await self._gitlab.call(project, _push_rules)
        faults, branch = [], doctor.sample_branch(repo)
        if doctor.breaks(rules.get("branch_name_regex"), branch):
            faults.append((f"{branch} does not match {rules['branch_name_regex']}", "change branch in [[repos]]"))
        email = await doctor.git(repo, "config", "user.email")
        if email and doctor.breaks(rules.get("author_email_regex"), email):
            faults.append((f"{email} does not match {rules['author_email_regex']}", f"set user.email in {repo.path}"))
        if rules.get("reject_unsigned_commits"):
            faults += await doctor.unsigned(repo)
        return [Finding(f"push rules ({repo.gitlab_project})", False, text, cure) for text, cure in faults]


def _push_rules(project: "Project") -> Json:
    # python-gitlab's object cannot hold the `null` with which GitLab says that there are none.
    return project.manager.gitlab.http_request("get", project.pushrules.path).json() or {}
