"""One poll: list what changed in each project, then read as many cards and drafts as the call budget allows."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeVar

from bot.model.durations import MINUTE
from bot.model.problem import Problem
from bot.ports.errors import RateLimited
from bot.ports.forge import Draft
from bot.support.forges.client import ForgeClient, ForgeError, HiddenProject
from bot.support.forges.draft_reader import DraftReader
from bot.support.forges.issue_reader import IssueReader, backlog_before
from bot.support.forges.records import Issue, Ref, number_in
from bot.support.pacing import between_reads

ACTIVE_SECONDS = MINUTE + 10
"""For this long after a change an item is read at every poll. GitLab does not list it again within that minute."""
_QUIET_CALLS_A_MINUTE = 60
"""For all quiet items together, however short the interval between polls is."""
_BURST_SECONDS = 15
_CHEAP_FIRST_CALLS = 80
"""So many calls of first reads count as ordinary ones, so that a small team does not wait after a restart."""
_CALLS_A_POLL = 20
"""80 a minute at the default `poll`; the strictest of GitLab's published limits is 100."""
_FEWEST_READS = 6
_READERS = 3
_WAITING_CARD, _BUSY_DRAFT, _QUIET_DRAFT = 3 * MINUTE, MINUTE, 5 * MINUTE
"""The longest waits between reads, where something can happen that no listing shows."""


@dataclass
class ListCursor:
    """From when to list changes, by the forge's clock. It lags by ACTIVE_SECONDS, so recent ones are listed again."""

    after: float
    saved: float
    newest: float = 0
    newest_seen_at: float = 0

    def advance(self, newest: float, started: float, ended: float) -> None:
        """`newest` is the latest `updated_at` in a listing, which started and ended at those times by the bot's clock.

        The two clocks may differ, so the bot's is used only to measure how long ago `newest` was first seen. The cursor
        never goes more than a second past `newest`, so that it cannot drift into the forge's future.
        """
        if newest > self.newest:
            self.newest, self.newest_seen_at = newest, ended
        self.after = max(self.after, self.newest + min(started - self.newest_seen_at - ACTIVE_SECONDS, 1))


@dataclass(kw_only=True)
class Watch:
    """One card or draft that is being polled."""

    place: str
    calls: int = 1
    """How many calls a read takes when nothing is new."""
    active_at: float = 0
    read_at: float = 0
    longest_wait: float = 30 * MINUTE
    unread_since: float | None = None
    """The `updated_at` with which the service listed it, until it has been read."""
    changed: bool = False
    """The listed `updated_at` differed from the last one seen."""
    updated_at: float = 0
    failure: Exception | None = None

    def listed(self, updated_at: float, now: float) -> None:
        self.unread_since = self.unread_since or updated_at
        if updated_at != self.updated_at:
            self.updated_at, self.changed, self.active_at = updated_at, True, now

    def is_active(self, now: float) -> bool:
        return self.unread_since is not None or now - self.active_at < ACTIVE_SECONDS

    def lateness(self, now: float, poll: float) -> float:
        """The time since its last read, as a share of its wait: it is due at 1."""
        wait = poll if self.is_active(now) else between_reads(now - self.active_at, poll, self.longest_wait)
        # Polls do not start exactly `poll` apart, and one that is a little early must not skip an active item.
        return (now - self.read_at + poll / 2) / wait


_W = TypeVar("_W", bound=Watch)


class Schedule:
    """Chooses what to read. Quiet items share a budget of calls, and each read uses it up until `_spent_until`."""

    def __init__(self, first_read_cost: int) -> None:
        self._first_read_cost, self._first_calls = first_read_cost, 0
        self._spent_until = self._started_at = 0.0

    def due(self, watches: list[_W], now: float, poll: float) -> list[_W]:
        """Active items alternate with the most overdue ones, so that neither kind is starved."""
        self._started_at = self._started_at or now
        # After a start nothing has been read. Those items must not all come before one that has just fallen due.
        unread = 2 + (now - self._started_at) / Watch.longest_wait

        def lateness(watch: _W) -> float:
            return watch.lateness(now, poll) if watch.read_at or watch.is_active(now) else unread

        late = sorted((w for w in watches if lateness(w) >= 1), key=lambda w: (lateness(w), w.active_at), reverse=True)
        active = sorted((w for w in late if w.is_active(now)), key=lambda w: (w.changed, w.active_at), reverse=True)
        self._spent_until = max(self._spent_until, now - max(poll, _BURST_SECONDS))
        affordable = [watch for watch in late if watch.is_active(now) or self._afford(watch, now)]
        return list({id(watch): watch for watch in chain(*zip_longest(active, affordable)) if watch}.values())

    def _afford(self, quiet: Watch, now: float) -> bool:
        if self._spent_until >= now:
            return False
        self._first_calls += 0 if quiet.read_at else quiet.calls
        weight = 1 if quiet.read_at or self._first_calls <= _CHEAP_FIRST_CALLS else self._first_read_cost
        self._spent_until += weight * quiet.calls * MINUTE / _QUIET_CALLS_A_MINUTE
        return True


@dataclass(kw_only=True)
class _Card(Watch):
    ref: Ref
    issue: Issue | None = None


@dataclass(kw_only=True)
class _Draft(Watch):
    reader: DraftReader


class Poller:
    def __init__(self, client: ForgeClient, reader: IssueReader) -> None:
        self._client, self._host, self._reader = client, client.host, reader
        self._cards: dict[str, _Card] = {}
        self._drafts: dict[tuple[str, str], _Draft] = {}
        self._schedule = Schedule(client.first_read_cost)
        self._cursors: dict[int, ListCursor] = {}

    async def poll(self) -> None:
        """Raises RateLimited. Whatever else fails is reported, and holds up nothing but itself."""
        client = self._client
        calls, now = client.calls, self._host.now()
        open_cards = await self._refresh_cards()
        await self._refresh_drafts()
        problems: dict[str, Problem] = {}
        for place in dict.fromkeys(client.places.values()):
            try:
                await self._list(place, now)
            except ForgeError as error:
                problems[place] = client.problem(HiddenProject(client.title, place) if error.status == 404 else error)

        watches: list[_Card | _Draft] = [*self._cards.values(), *self._drafts.values()]
        due = self._schedule.due([watch for watch in watches if watch.place not in problems], now, client.settings.poll)
        limit, queue = max(calls + _CALLS_A_POLL, client.calls + _FEWEST_READS), iter(due)
        for limited in filter(None, await asyncio.gather(*(self._read(queue, limit, now) for _ in range(_READERS)))):
            raise limited

        self._cards = {id: card for id, card in self._cards.items() if id in open_cards or card.unread_since}
        await self._save_cursors()
        found = [*problems.values(), *(client.problem(watch.failure) for watch in watches if watch.failure)]
        await self._host.report(client.service, *{problem.subject: problem for problem in reversed(found)}.values())

    async def _refresh_cards(self) -> set[str]:
        overviews = await self._host.open_cards(self._client.service)
        for overview in overviews:
            card = self._card(Ref.of(overview.card))
            card.active_at = max(card.active_at, overview.active_at)
            card.longest_wait = _WAITING_CARD if overview.ask_posts else Watch.longest_wait
        return {overview.card.id for overview in overviews}

    async def _refresh_drafts(self) -> None:
        before, self._drafts = self._drafts, {}
        for view in await self._host.open_drafts():
            if place := self._client.place_of_draft(view.repo, view.url):
                draft = before.get((view.requirement, view.repo))
                if not draft or draft.reader.draft != Draft.of(view):
                    reader, calls = DraftReader(self._client, Draft.of(view)), self._client.draft_calls
                    draft = _Draft(place=place, reader=reader, calls=calls, active_at=self._host.now())
                draft.longest_wait = _BUSY_DRAFT if draft.reader.is_pipeline_running else _QUIET_DRAFT
                self._drafts[view.requirement, view.repo] = draft

    def _card(self, ref: Ref) -> _Card:
        return self._cards.setdefault(ref.id, _Card(place=ref.place, ref=ref))

    async def _list(self, place: str, now: float) -> None:
        client, project = self._client, await self._client.project_id(place)
        cursor = await self._cursor(project)
        drafts = [draft for draft in self._drafts.values() if draft.place == place]
        issues, requests = await client.changes(project, cursor.after, bool(drafts))
        for issue in reversed(issues):
            ref = Ref(place, project, issue.number)
            if ref.id in self._cards or issue.is_marked or await self._host.requirement_of(client.card(ref)):
                card = self._card(ref)
                card.listed(issue.updated_at, now)
                card.issue = issue
        for draft in drafts:
            number = draft.reader.ref.number if draft.reader.ref else number_in(draft.reader.draft.url)
            if updated_at := requests.get(number):
                draft.listed(updated_at, now)
        newest = max([0, *requests.values(), *(issue.updated_at for issue in issues)])
        cursor.advance(min(newest, client.now() + 1), now, self._host.now())

    async def _read(self, queue: Iterator[_Card | _Draft], limit: int, now: float) -> RateLimited | None:
        for watch in queue:
            if self._client.calls >= limit:
                break
            try:
                if isinstance(watch, _Draft):
                    await watch.reader.catch_up()
                elif await self._reader.catch_up(watch.ref, watch.issue):
                    watch.issue = None
                else:
                    continue
                watch.unread_since = watch.failure = None
            except RateLimited as limited:
                return limited
            except Exception as error:
                watch.failure = error
            watch.read_at, watch.changed = now, False
        return None

    async def _cursor(self, project: int) -> ListCursor:
        if project not in self._cursors:
            stored = await self._client.list_cursors.get(self._host.store, project)
            at = stored or await backlog_before(self._client, project)
            self._cursors[project] = ListCursor(at, saved=at)
        return self._cursors[project]

    async def _save_cursors(self) -> None:
        """Never past a card that is still to be read, so that a restart lists it again."""
        for project, cursor in self._cursors.items():
            unread = (card.unread_since for card in self._cards.values() if card.ref.project == project)
            at = min([cursor.after, *(since - 1 for since in unread if since)])
            if at - cursor.saved > MINUTE:
                await self._client.list_cursors.set(self._host.store, at, project)
                cursor.saved = at
