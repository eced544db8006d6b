"""One poll: list what changed in each project, then read as many cards and drafts as the call budget allows."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from adapters.gitlab import issues, rota
from adapters.gitlab.api import SERVICE, Api, GitLabError, Json, seconds
from adapters.gitlab.cursor import Cursor
from adapters.gitlab.directory import Directory, HiddenProject
from adapters.gitlab.following import Following
from adapters.gitlab.health import problem_of
from adapters.gitlab.intake import Intake
from adapters.gitlab.issues import Issue
from adapters.gitlab.visits import Visits
from bot.model.durations import MINUTE
from bot.model.overview import OpenDraftView
from bot.model.problem import Problem
from bot.ports.errors import RateLimited
from bot.ports.plugin import Host

_CALLS_A_POLL = 20
"""80 a minute at the default `poll`; the strictest of GitLab's published limits is 100."""
_FEWEST_READS = 6
_READERS = 3
_WAITING_CARD, _BUSY_DRAFT, _QUIET_DRAFT = 3 * MINUTE, MINUTE, 5 * MINUTE
"""The longest waits between reads, where something can happen that no listing shows."""


@dataclass(kw_only=True)
class _Card(rota.Watch):
    issue: Issue
    body: Json | None = None


@dataclass(kw_only=True)
class _Draft(rota.Watch):
    view: OpenDraftView
    calls: int = 2
    known: Following = field(default_factory=Following)


class Poller:
    def __init__(self, host: Host, api: Api, directory: Directory, intake: Intake, visits: Visits) -> None:
        self._host, self._api, self._directory, self._intake, self._visits = host, api, directory, intake, visits
        self._cards: dict[str, _Card] = {}
        self._drafts: dict[tuple[str, str], _Draft] = {}
        self._rota = rota.Rota()
        self._cursors: dict[int, Cursor] = {}

    async def poll(self) -> None:
        """Raises RateLimited. Whatever else fails is reported, and holds up nothing but itself."""
        calls, now = self._api.calls, self._host.now()
        open_cards = await self._refresh_cards()
        await self._refresh_drafts()
        problems: dict[str, Problem] = {}
        for place in dict.fromkeys(repo.gitlab_project for repo in self._host.settings.repos if repo.gitlab_project):
            try:
                await self._list(place, now)
            except GitLabError as error:
                problems[place] = problem_of(HiddenProject(place) if error.status == 404 else error)

        watches: list[_Card | _Draft] = [*self._cards.values(), *self._drafts.values()]
        due = self._rota.due([watch for watch in watches if watch.place not in problems], now, self._api.settings.poll)
        limit, queue = max(calls + _CALLS_A_POLL, self._api.calls + _FEWEST_READS), iter(due)
        for outcome in await asyncio.gather(*(self._read(queue, limit, now) for _ in range(_READERS))):
            if outcome:
                raise outcome

        self._cards = {id: card for id, card in self._cards.items() if id in open_cards or card.owed_since}
        await self._save_cursors()
        found = [*problems.values(), *(problem_of(watch.failure) for watch in watches if watch.failure)]
        await self._host.report(SERVICE, *{problem.subject: problem for problem in reversed(found)}.values())

    async def _refresh_cards(self) -> set[str]:
        overviews = await self._host.open_cards(SERVICE)
        for overview in overviews:
            card = self._card(Issue.of(overview.card))
            card.active_at = max(card.active_at, overview.active_at)
            card.longest_wait = _WAITING_CARD if overview.ask_posts else rota.Watch.longest_wait
        return {overview.card.id for overview in overviews}

    async def _refresh_drafts(self) -> None:
        places = {repo.name: repo.gitlab_project for repo in self._host.settings.repos}
        before, self._drafts = self._drafts, {}
        for view in await self._host.open_drafts():
            if place := places.get(view.repo):
                draft = before.get((view.requirement, view.repo))
                if not draft or draft.view != view:
                    draft = _Draft(place=place, view=view, active_at=self._host.now())
                draft.longest_wait = _BUSY_DRAFT if draft.known.busy else _QUIET_DRAFT
                self._drafts[view.requirement, view.repo] = draft

    def _card(self, issue: Issue) -> _Card:
        return self._cards.setdefault(issue.card.id, _Card(place=issue.place, issue=issue))

    async def _list(self, place: str, now: float) -> None:
        project = await self._directory.project_id(place)
        cursor = await self._cursor(project)
        bodies = await self._api.all(f"/projects/{project}/issues", **cursor.query)
        for body in reversed(bodies):
            issue = Issue(place, project, body["iid"])
            if issue.card.id in self._cards or issues.is_marked(body) or await self._host.requirement_of(issue.card):
                card = self._card(issue)
                card.listed(seconds(body["updated_at"]), now)
                card.body = body
        drafts = {draft.view.branch: draft for draft in self._drafts.values() if draft.place == place}
        requests = await self._api.all(f"/projects/{project}/merge_requests", **cursor.query) if drafts else []
        for request in requests:
            if draft := drafts.get(request["source_branch"]):
                draft.listed(seconds(request["updated_at"]), now)
        newest = max((seconds(item["updated_at"]) for item in bodies + requests), default=0)
        cursor.advance(min(newest, self._api.now() + 1), now, self._host.now())

    async def _read(self, queue: Iterator[_Card | _Draft], limit: int, now: float) -> RateLimited | None:
        for watch in queue:
            if self._api.calls >= limit:
                break
            try:
                if isinstance(watch, _Draft):
                    await self._visits.draft(watch.view, watch.known)
                elif await self._visits.card(watch.issue, watch.body):
                    watch.body = None
                else:
                    continue
                watch.owed_since = watch.failure = None
            except RateLimited as limited:
                return limited
            except Exception as error:
                watch.failure = error
            watch.read_at, watch.changed = now, False
        return None

    async def _cursor(self, project: int) -> Cursor:
        if project not in self._cursors:
            stored = await self._host.store.recall(f"gitlab/cursor/{project}")
            at = float(stored) if stored else await self._intake.backlog_before(project)
            self._cursors[project] = Cursor(at, saved=at)
        return self._cursors[project]

    async def _save_cursors(self) -> None:
        """Never past a card that is still to be read, so that a restart lists it again."""
        for project, cursor in self._cursors.items():
            owed = (card.owed_since for card in self._cards.values() if card.issue.project == project)
            at = min([cursor.after, *filter(None, owed)])
            if at - cursor.saved > MINUTE:
                await self._host.store.remember(f"gitlab/cursor/{project}", str(at).encode())
                cursor.saved = at
