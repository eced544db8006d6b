"""Each tracker is a service of its own, under its name."""

import asyncio
from collections.abc import Iterator, Mapping

from adapters.tracker import doctor
from adapters.tracker.cards import TrackerCards
from adapters.tracker.commands import configured
from adapters.tracker.polling import Poller
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Finding, Host

_LOOK_FOR_NEW_TRACKERS_EVERY = 5


class _CardsByTracker(Mapping[str, TrackerCards]):
    """Follows the settings, which may gain or lose a tracker while the bot serves."""

    def __init__(self, host: Host) -> None:
        self._host, self._made = host, dict[str, TrackerCards]()

    def __getitem__(self, name: str) -> TrackerCards:
        if name not in configured(self._host):
            raise KeyError(name)
        return self._made.setdefault(name, TrackerCards(self._host, name))

    def __iter__(self) -> Iterator[str]:
        return iter(configured(self._host))

    def __len__(self) -> int:
        return len(configured(self._host))


class Trackers(Adapter):
    def __init__(self, host: Host) -> None:
        self._host, self._services = host, _CardsByTracker(host)
        super().__init__(cards=self._services)

    async def start(self) -> None:
        for tracker in configured(self._host).values():
            for conflict in doctor.setting_conflicts(self._host, tracker):
                raise Refused(f"{conflict.subject}: {conflict.text}; {conflict.cure}")

    async def poll(self) -> None:
        pollers: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                for name, cards in self._services.items():
                    if name not in pollers or pollers[name].done():
                        pollers[name] = tasks.create_task(Poller(self._host, cards).follow())
                await asyncio.sleep(_LOOK_FOR_NEW_TRACKERS_EVERY)

    async def examine(self) -> list[Finding]:
        examined = (doctor.examine(self._host, cards.commands) for cards in self._services.values())
        return [finding for findings in await asyncio.gather(*examined) for finding in findings]
