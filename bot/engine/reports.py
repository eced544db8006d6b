"""Turns "this is all that is wrong with me now" into events about what has changed."""

import asyncio
from collections.abc import Sequence

import msgspec
import structlog

from bot.model.events import Event
from bot.model.problem import Problem, ProblemGone, ProblemKind, ProblemSeen
from bot.ports.plugin import Host
from bot.support.secrets import mask

log = structlog.get_logger()

BySource = dict[str, list[Problem]]


class Reports:
    def __init__(self, host: Host) -> None:
        self._host, self._lock = host, asyncio.Lock()
        self._told: BySource | None = None
        """Kept in the store, so that a problem which ended during a restart still clears."""
        self._current: BySource = {}
        self._heard: set[str] = set()
        self._is_behind = False

    async def report(self, source: str, problems: Sequence[Problem]) -> None:
        self._heard.add(source)
        self._current[source] = [msgspec.structs.replace(each, content=mask(each.content)) for each in problems]
        if self._told is None or self._is_behind or self._told.get(source, []) != self._current[source]:
            await self.flush()

    def begin_anew(self) -> None:
        self._heard.clear()

    async def forget_silent(self) -> None:
        """Clear the problems of sources that have said nothing since `begin_anew`: they no longer run here."""
        for source in [source for source in self._told or {} if source not in self._heard]:
            if not source.startswith("probe "):
                await self.report(source, [])

    async def flush(self) -> None:
        async with self._lock:
            try:
                await self._tell()
                self._is_behind = False
            except Exception as error:
                self._is_behind = True
                log.warning("a problem could not be stored yet", error=str(error))

    async def _tell(self) -> None:
        host, machine = self._host, self._host.settings.machine
        note = f"problems:{machine}"
        if self._told is None:
            self._told = msgspec.json.decode(await host.store.recall(note) or b"{}", type=BySource)
        current = {source: problems for source, problems in (self._told | self._current).items() if problems}
        if current == self._told:
            return
        before, after = _merged(self._told), _merged(current)
        events: list[Event] = [
            ProblemSeen(problem=new, machine=machine) for key, new in after.items() if before.get(key) != new
        ]
        events += [
            ProblemGone(kind=kind, subject=subject, machine=machine) for kind, subject in before.keys() - after.keys()
        ]
        # Noted before it is told and forgotten after, so that a crash between the two strands no problem.
        doubtful = {source: [*self._told.get(source, []), *current.get(source, [])] for source in self._told | current}
        await host.store.remember(
            note, msgspec.json.encode({key: list(map(_blanked, each)) for key, each in doubtful.items()})
        )
        await host.submit(*events)
        await host.store.remember(note, msgspec.json.encode(current))
        self._told = current


def _merged(by_source: BySource) -> dict[tuple[ProblemKind, str], Problem]:
    return {(each.kind, each.subject): each for source in sorted(by_source) for each in by_source[source]}


def _blanked(problem: Problem) -> Problem:
    """Equal to no real report, so that whatever comes next is told."""
    return Problem(problem.kind, problem.subject, "")
