"""The adapter: GitHub's webhooks, and whether the token may do all that the bot needs in each repository."""

import hmac
from collections.abc import Awaitable
from urllib.parse import quote

from adapters.github.client import GitHubClient
from bot.model.settings import Repo
from bot.ports.plugin import Finding, Host
from bot.support.forges import doctor
from bot.support.forges.adapter import ForgeAdapter, WebhookSubject, guide
from bot.support.forges.client import ForgeError, ignoring

_STEPS = (
    "Make a GitHub account for the bot, and give it the role Write in the repository. Signed in as that account, "
    "make a classic personal access token with the scope repo: GITHUB_TOKEN."
)
GUIDE = guide("GitHub", GitHubClient, _STEPS)


class GitHub(ForgeAdapter):
    signature_header = "x-hub-signature-256"

    def __init__(self, host: Host) -> None:
        self._github = GitHubClient(host)
        super().__init__(self._github)

    def signature(self, secret: str, body: bytes) -> str:
        return f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"

    def subject_of(self, payload: object) -> WebhookSubject | None:
        match payload:
            case {"repository": {"id": int(project)}}:
                match payload:
                    case {"issue": {"number": int(number), "pull_request": _}} | {
                        "pull_request": {"number": int(number)}
                    }:
                        return WebhookSubject(project, request=number)
                    case {"issue": {"number": int(number)}}:
                        return WebhookSubject(project, issue=number)
                    case {"check_suite": {"head_branch": str(branch)}} | {"branches": [{"name": str(branch)}, *_]}:
                        return WebhookSubject(project, branch=branch)
        return None

    async def token_expiry(self) -> str:
        await self._github.fetch_me()
        return self._github.api.token_expiry

    async def examine_repo(self, repo: Repo, project: int) -> list[Finding]:
        path = await self._github.path(project)
        return await self._examine_permissions(repo, path) + await self._examine_rules(repo, path)

    async def _examine_permissions(self, repo: Repo, path: str) -> list[Finding]:
        """GitHub does not list a token's permissions, so each is tried."""
        api, subject, findings = self._github.api, f"github ({repo.github_repo})", []
        branch = (await api.get(path))["default_branch"]
        commit = f"{path}/commits/{quote(branch, safe='')}"

        async def attempt(call: Awaitable[object], permission: str, loss: str, is_needed: bool = False) -> None:
            try:
                await call
            except ForgeError as error:
                if error.status in (403, 404):
                    cure = f"grant {permission}, or use a classic token with the scope repo"
                    text = f"the token lacks {permission}, so {loss}"
                    findings.append(Finding(subject, not is_needed, text, cure, warning=not is_needed))
                elif error.status != 422:
                    raise

        # Neither write can succeed: GitHub checks the permission, and then refuses the content with 422.
        await attempt(api.write(f"{path}/issues", title=""), "Issues: write", "the bot cannot answer on issues", True)
        pull = api.write(f"{path}/pulls", title="", head=branch, base=branch, draft=True)
        await attempt(pull, "Pull requests: write", "the bot cannot open drafts", True)
        await attempt(api.get(f"{commit}/status"), "Commit statuses: read", "failed statuses are not seen")
        await attempt(api.get(f"{commit}/check-runs"), "Checks: read", "only checks of GitHub Actions are seen")
        await attempt(api.get(f"{path}/actions/runs", per_page=1), "Actions: read", "a failed job's log is not read")
        await attempt(api.get(f"{path}/deployments", per_page=1), "Deployments: read", "no preview link is given")
        return findings

    async def _examine_rules(self, repo: Repo, path: str) -> list[Finding]:
        branch, faults = doctor.sample_branch(repo), []
        with ignoring(403, 404):
            for rule in await self._github.api.all(f"{path}/rules/branches/{quote(branch, safe='')}"):
                if rule["type"] == "required_signatures":
                    faults += await doctor.unsigned(repo)
                elif rule["type"] == "branch_name_pattern" and not _satisfies(branch, **rule["parameters"]):
                    text = f"{branch} breaks the rule for branch names ({rule['parameters']['pattern']})"
                    faults.append((text, "change branch in [[repos]]"))
        return [Finding(f"push rules ({repo.github_repo})", False, text, cure) for text, cure in faults]


def _satisfies(text: str, operator: str, pattern: str, negate: bool = False, **_: object) -> bool:
    matches = {
        "starts_with": text.startswith(pattern),
        "ends_with": text.endswith(pattern),
        "contains": pattern in text,
    }
    return matches.get(operator, not doctor.breaks(pattern, text)) != negate
