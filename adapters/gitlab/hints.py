"""Webhooks. One only names what to read at once: its content is never believed, and losing it loses nothing."""

import asyncio
import hmac
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import structlog

from adapters.gitlab import issues
from adapters.gitlab.api import Api, GitLabError
from adapters.gitlab.directory import Directory
from adapters.gitlab.following import Following
from adapters.gitlab.issues import Issue
from adapters.gitlab.visits import LONGEST_TURN, Visits
from bot.model.durations import MINUTE
from bot.ports.errors import RateLimited
from bot.ports.plugin import Host

_MOST_WAITING = 200
_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Hint:
    project: int
    iid: int = 0
    branch: str = ""


class Hints:
    def __init__(self, host: Host, api: Api, directory: Directory, visits: Visits) -> None:
        self._host, self._api, self._directory, self._visits = host, api, directory, visits
        self._waiting: dict[_Hint, None] = {}
        self._arrived = asyncio.Event()

    def receive(self, headers: Mapping[str, str], body: bytes) -> int:
        secret = self._host.secret("GITLAB_WEBHOOK_SECRET")
        given = next((value for name, value in headers.items() if name.lower() == "x-gitlab-token"), "")
        if not secret or not hmac.compare_digest(given.encode(errors="replace"), secret.encode()):
            return 401
        try:
            payload = json.loads(body)
        except (ValueError, RecursionError):
            return 400
        # GitLab turns off a hook that keeps failing, so an event of no interest gets 200 too.
        if hint := _hint_in(payload):
            self._note(hint)
        return 200

    async def follow(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            for hint in list(self._waiting):
                del self._waiting[hint]
                try:
                    await self._read(hint)
                except (GitLabError, RateLimited) as error:
                    _log.info("a webhook's hint is left to polling", error=str(error))

    def _note(self, hint: _Hint) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting[hint] = None
            self._arrived.set()

    async def _read(self, hint: _Hint) -> None:
        repos = []
        for repo in self._host.settings.repos:
            with suppress(GitLabError):
                if repo.gitlab_project and await self._directory.project_id(repo.gitlab_project) == hint.project:
                    repos.append(repo)
        if repos and hint.iid:
            issue = Issue(repos[0].gitlab_project, hint.project, hint.iid)
            body = await self._api.get(issue.path)
            is_card = issues.is_marked(body) or await self._host.requirement_of(issue.card)
            # With a short `poll` the next one comes soon enough for a new card that has to wait.
            if is_card and not await self._visits.card(issue, body) and self._api.settings.poll > MINUTE:
                asyncio.get_running_loop().call_later(LONGEST_TURN, self._note, hint)
        elif repos:
            for view in await self._host.open_drafts():
                if view.branch == hint.branch and any(repo.name == view.repo for repo in repos):
                    await self._visits.draft(view, Following())


def _hint_in(payload: object) -> _Hint | None:
    match payload:
        case {
            "project": {"id": int(project)},
            "object_kind": "issue" | "work_item",
            "object_attributes": {"iid": int(iid)},
        }:
            return _Hint(project, iid)
        case {"project": {"id": int(project)}, "issue": {"iid": int(iid)}}:
            return _Hint(project, iid)
        case {"project": {"id": int(project)}, "merge_request": {"source_branch": str(branch)}} | {
            "project": {"id": int(project)},
            "object_attributes": {"source_branch": str(branch)} | {"ref": str(branch)},
        }:
            return _Hint(project, branch=branch)
    return None
