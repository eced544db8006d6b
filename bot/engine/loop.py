"""Events that are ready together share a transaction, and each sender is answered only once its event is on disk."""

import asyncio
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bot.engine.transaction import RecordCache, Transaction
from bot.model.events import Event
from bot.model.settings import Settings
from bot.ports.store import Batch, Conflict, Fenced, Store, StoreError

_MOST_AT_ONCE = 256
_LINGER = 0.2
"""How long deleting a finished job may wait to share a commit. After a crash, its handler finds the work done."""
_ATTEMPTS = 50
"""At a commit that conflicts with another machine's."""


@dataclass(slots=True)
class _Submission:
    events: Sequence[tuple[str, Event]]
    done: Sequence[tuple[str, str]]
    taken: Sequence[str]
    once: str
    applied: asyncio.Future[None]


class Loop:
    def __init__(self, store: Store, settings: Callable[[], Settings], now: Callable[[], float]) -> None:
        self._store, self._settings, self._now = store, settings, now
        self._cache = RecordCache()
        self._waiting: list[_Submission] = []
        self._finished: list[tuple[str, str]] = []
        self._ready = asyncio.Event()
        self._lingering: asyncio.TimerHandle | None = None
        self.fences: dict[str, int] = {}
        self._listeners: list[Callable[[Batch | None], None]] = []
        self.failure: Exception | None = None
        """Why the last commit failed, if it did."""
        self.busy_since: float | None = None
        self.broken: dict[str, float] = {}
        """The records whose rules have raised, and when."""

    def submit(
        self,
        events: Sequence[tuple[str, Event]],
        done: Sequence[tuple[str, str]] = (),
        taken: Sequence[str] = (),
        once: str = "",
    ) -> asyncio.Future[None]:
        """The jobs that are `done` and the inbox entries that are `taken` are deleted in the same commit.
        Of all submissions with one value of `once`, only the first has its events applied."""
        applied = asyncio.get_running_loop().create_future()
        self._waiting.append(_Submission(events, done, taken, once, applied))
        self._ready.set()
        return applied

    def finish(self, job: tuple[str, str]) -> None:
        self._finished.append(job)
        self._lingering = self._lingering or asyncio.get_running_loop().call_later(_LINGER, self._stop_lingering)

    @contextmanager
    def listening(self, listener: Callable[[Batch | None], None]) -> Iterator[None]:
        """The listener gets each batch that this loop commits, and None when another process may have written."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def tell_listeners(self, batch: Batch | None) -> None:
        for listener in self._listeners:
            listener(batch)

    async def run(self) -> None:
        while True:
            await self._ready.wait()
            await asyncio.sleep(0)  # whatever arrived in the same read joins this commit
            self._ready.clear()
            submissions, self._waiting = self._waiting[:_MOST_AT_ONCE], self._waiting[_MOST_AT_ONCE:]
            if self._waiting:
                self._ready.set()
            if submissions or self._finished:
                await self._commit_and_answer(submissions)

    def _stop_lingering(self) -> None:
        self._lingering = None
        self._ready.set()

    async def _commit_and_answer(self, submissions: list[_Submission]) -> None:
        finished, self._finished, self.busy_since = self._finished, [], self._now()
        try:
            await self._commit(submissions, finished)
            self.failure = None
        except Exception as error:
            self._cache.clear()
            self._finished += finished
            self.failure = error
        self.busy_since = None
        if len(submissions) > 1 and self.failure and not isinstance(self.failure, StoreError | Fenced):
            # The store works, so one of them may be at fault, and must not take the others with it.
            for submission in submissions:
                await self._commit_and_answer([submission])
        for submission in submissions:
            if submission.applied.done():
                continue
            if self.failure:
                submission.applied.set_exception(self.failure)
            else:
                submission.applied.set_result(None)

    async def _commit(self, submissions: list[_Submission], finished: list[tuple[str, str]]) -> None:
        for attempt in range(_ATTEMPTS):
            transaction = await self._apply(submissions)
            batch = transaction.finish()
            batch.done = [*finished, *(job for each in submissions for job in each.done)]
            batch.taken = [id for each in submissions for id in each.taken]
            batch.fences = dict(self.fences)
            if not any((batch.read, batch.seen, batch.rows, batch.rewritten, batch.jobs, batch.done, batch.taken)):
                transaction.cache_records()
                return
            try:
                await self._store.commit(batch)
            except Conflict:
                self._cache.clear()
                if batch.taken and not set(batch.taken) <= {id for id, _ in await self._store.inbox(_MOST_AT_ONCE)}:
                    raise
                await asyncio.sleep(random.uniform(0, attempt / 500))
                continue
            except Exception:
                self.tell_listeners(batch)  # it may have got through
                raise
            transaction.cache_records()
            self.broken = transaction.broken
            self.tell_listeners(batch)
            return
        raise Conflict("other machines keep getting there first")

    async def _apply(self, submissions: list[_Submission]) -> Transaction:
        keys = [key for each in submissions for key in (each.once, *(event.once for _, event in each.events)) if key]
        seen = await self._store.seen(keys) if keys else set()
        fresh = set[str]()
        events: list[tuple[str, Event]] = []
        for submission in submissions:
            if submission.once not in seen and submission.once not in fresh:
                events += submission.events
                fresh.update(filter(None, [submission.once]))
        # People's messages go first, in the order written, so that a check for missed replies comes after them.
        events.sort(key=lambda each: each[1].written_at or float("inf"))
        transaction = Transaction(self._store, self._cache, self._settings(), self._now(), self.broken)
        for address, event in events:
            key = event.once
            if key not in seen and key not in fresh and await transaction.apply(address, event) and key:
                fresh.add(key)
        transaction.batch.seen += fresh
        return transaction
