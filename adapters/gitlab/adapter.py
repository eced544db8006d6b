"""Puts the parts together."""

import asyncio
from collections.abc import Mapping

from adapters.gitlab.api import SERVICE, Api
from adapters.gitlab.cards import IssueCards
from adapters.gitlab.directory import Directory
from adapters.gitlab.following import Follower
from adapters.gitlab.forge import MergeRequests
from adapters.gitlab.health import Health
from adapters.gitlab.hints import Hints
from adapters.gitlab.intake import Intake
from adapters.gitlab.polling import Poller
from adapters.gitlab.reading import Reader
from adapters.gitlab.visits import Visits
from bot.ports.errors import RateLimited
from bot.ports.plugin import Adapter, Finding, Host, Probe


class GitLab(Adapter):
    def __init__(self, host: Host) -> None:
        self._host, self._api = host, (api := Api(host))
        directory = Directory(host, api)
        intake, forge = Intake(host, api, directory), MergeRequests(host, api, directory)
        reader = Reader(host, api, directory, intake)
        visits = Visits(host, api, reader, Follower(host, api, directory, forge))
        self.poller = Poller(host, api, directory, intake, visits)
        self._hints = Hints(host, api, directory, visits)
        self._health = Health(host, api, directory, forge)
        super().__init__(cards={SERVICE: IssueCards(host, api, directory, reader)}, forge=forge)

    async def listen(self) -> None:
        await self._hints.follow()

    async def poll(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            next_at = clock() + self._api.settings.poll
            try:
                await self.poller.poll()
            except RateLimited as limited:
                next_at = clock() + limited.seconds
            await asyncio.sleep(next_at - clock())

    async def hook(self, headers: Mapping[str, str], body: bytes) -> int:
        return self._hints.receive(headers, body)

    def probes(self) -> list[Probe]:
        return [Probe(SERVICE, self._health.probe)]

    async def examine(self) -> list[Finding]:
        return await self._health.examine()

    async def close(self) -> None:
        self._api.close()
