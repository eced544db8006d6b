"""Each source reports all of its present problems. This turns that into events for those that came or went."""

import asyncio
from collections.abc import Sequence

import msgspec
import structlog

from bot.model.events import Event
from bot.model.problem import Problem, ProblemGone, ProblemKind, ProblemSeen
from bot.ports.plugin import Host
from bot.support.notes import Note
from bot.support.secrets import mask

log = structlog.get_logger()

BySource = dict[str, list[Problem]]
REPORTED = Note("problems", BySource)
PROBE = "probe "
"""Begins the source of each probe. The self-check clears these itself, since its rounds may be far apart."""
_SILENT_AFTER = 300


class Reports:
    def __init__(self, host: Host) -> None:
        self._host, self._lock = host, asyncio.Lock()
        self._reported: BySource | None = None
        """Kept in the store, so that a problem which ended during a restart still clears."""
        self._current: BySource = {}
        self._active: set[str] = set()
        self._is_behind = False

    async def report(self, source: str, problems: Sequence[Problem]) -> None:
        self._active.add(source)
        self._current[source] = [msgspec.structs.replace(each, content=mask(each.content)) for each in problems]
        if self._reported is None or self._is_behind or self._reported.get(source, []) != self._current[source]:
            await self.flush()

    async def latest(self) -> BySource:
        """What each source last reported, also before a restart."""
        async with self._lock:
            return await self._stored() | self._current

    async def clear_silent_sources(self) -> None:
        """A source that reports nothing for some minutes after a start no longer runs on this machine."""
        self._active.clear()
        await asyncio.sleep(_SILENT_AFTER)
        for source in (self._reported or {}).keys() - self._active:
            if not source.startswith(PROBE):
                await self.report(source, [])

    async def flush(self) -> None:
        async with self._lock:
            try:
                await self._submit_changes()
                self._is_behind = False
            except Exception as error:
                self._is_behind = True
                log.warning("a problem could not be stored yet", error=str(error))

    async def _stored(self) -> BySource:
        if self._reported is None:
            self._reported = await REPORTED.get(self._host.store, self._host.settings.machine) or {}
        return self._reported

    async def _submit_changes(self) -> None:
        host, machine = self._host, self._host.settings.machine
        reported = await self._stored()
        current = {source: problems for source, problems in (reported | self._current).items() if problems}
        if current == reported:
            return
        before, after = _merged(reported), _merged(current)
        events: list[Event] = [
            ProblemSeen(problem=new, machine=machine) for key, new in after.items() if before.get(key) != new
        ]
        events += [
            ProblemGone(kind=kind, subject=subject, machine=machine) for kind, subject in before.keys() - after.keys()
        ]
        # Both old and new are stored until the events are in, so that after a crash each can still be cleared.
        both = {source: [*reported.get(source, []), *current.get(source, [])] for source in reported | current}
        await REPORTED.set(host.store, {key: list(map(_without_content, each)) for key, each in both.items()}, machine)
        await host.submit(*events)
        await REPORTED.set(host.store, current, machine)
        self._reported = current


def _merged(by_source: BySource) -> dict[tuple[ProblemKind, str], Problem]:
    """One problem for each kind and subject, holding up the requirements of all its reports."""
    merged: dict[tuple[ProblemKind, str], Problem] = {}
    for problem in (each for source in sorted(by_source) for each in by_source[source]):
        key = problem.kind, problem.subject
        held = {*problem.requirements, *merged.get(key, problem).requirements}
        merged[key] = msgspec.structs.replace(problem, requirements=tuple(sorted(held)))
    return merged


def _without_content(problem: Problem) -> Problem:
    """A copy that equals no real report, so the first report after a crash is sent whatever it says."""
    return msgspec.structs.replace(problem, content="")
