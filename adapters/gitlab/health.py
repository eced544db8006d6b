"""Whether GitLab, the token and each project are fit for use."""

from datetime import UTC, datetime

from adapters.gitlab.api import SERVICE, Api, GitLabError, Json, ignoring
from adapters.gitlab.directory import DEVELOPER, Directory, HiddenProject
from adapters.gitlab.forge import MergeRequests
from bot.model.durations import DAY, MINUTE
from bot.model.problem import Problem
from bot.model.settings import Repo
from bot.ports.errors import RateLimited, words_of
from bot.ports.plugin import Finding, Host

_WARN_BEFORE = 14 * DAY
_POLLS_BETWEEN_PROBES = 4
_UPLOADS_SINCE = (17, 4)


def problem_of(error: Exception) -> Problem:
    if isinstance(error, GitLabError) and error.status == 401:
        return Problem("service", SERVICE, str(error), cure="gitlab.cure.token")
    if isinstance(error, HiddenProject):
        return Problem("service", f"{SERVICE} ({error.path})", str(error), cure="gitlab.cure.project")
    return Problem("service", SERVICE, words_of(error))


class Health:
    def __init__(self, host: Host, api: Api, directory: Directory, forge: MergeRequests) -> None:
        self._host, self._api, self._directory, self._forge = host, api, directory, forge
        self._found: list[Problem] = []
        self._good_until = 0.0

    async def probe(self) -> list[Problem]:
        """A good answer is believed for a few polls, so that frequent self-checks do not use up the call budget."""
        if self._host.now() >= self._good_until:
            try:
                self._found = self._expiry(await self._token())
                self._good_until = self._host.now() + min(_POLLS_BETWEEN_PROBES * self._api.settings.poll, MINUTE)
            except RateLimited:
                pass
            except GitLabError as error:
                self._found = [*(found for found in self._found if found.kind == "token_expiry"), problem_of(error)]
        return self._found

    async def examine(self) -> list[Finding]:
        try:
            findings = [await self._examine_token(), *await self._examine_version()]
            for repo in self._host.settings.repos:
                if repo.gitlab_project:
                    findings += await self._examine_repo(repo)
        except (GitLabError, RateLimited) as error:
            return [Finding(SERVICE, False, str(error), "check gitlab.url and GITLAB_TOKEN")]
        return findings

    async def _token(self) -> Json:
        """Empty where GitLab cannot describe it: before 15.5, or for an OAuth token."""
        with ignoring(400, 404):
            return await self._api.get("/personal_access_tokens/self")
        await self._api.get("/user")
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
        me = await self._directory.me()
        if me["username"].lower() in (each.get(SERVICE, "").lower() for each in self._host.settings.people.values()):
            text = f"it belongs to @{me['username']}, whose own issues and notes the bot will not hear"
            return Finding("GITLAB_TOKEN", True, text, "use a project or group token", warning=True)
        return Finding("GITLAB_TOKEN", True, f"acts as @{me['username']}")

    async def _examine_version(self) -> list[Finding]:
        version = (await self._api.get("/version"))["version"]
        if tuple(map(int, version.split(".")[:2])) >= _UPLOADS_SINCE:
            return []
        text = f"version {version} does not let the bot download screenshots"
        return [Finding(SERVICE, True, text, "upgrade to 17.4 or later", warning=True)]

    async def _examine_repo(self, repo: Repo) -> list[Finding]:
        subject, me = f"{SERVICE} ({repo.gitlab_project})", await self._directory.me()
        cure = f"add @{me['username']} to the project as a Developer"
        try:
            project = await self._directory.project_id(repo.gitlab_project)
        except HiddenProject as error:
            return [Finding(subject, False, str(error), cure)]
        if await self._directory.level(project, me) < DEVELOPER:
            return [Finding(subject, False, "the bot's user may not open merge requests", cure)]
        findings = [Finding(subject, True, "the bot may read issues and open merge requests")]
        for account in self._forge.reviewer_accounts(repo.name):
            if not await self._directory.user(account):
                text = f"GitLab has no user {account}, who is named in reviewers"
                findings.append(Finding(subject, True, text, "give their gitlab account in [people]", warning=True))
        return findings
