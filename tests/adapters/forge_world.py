"""A forge's adapter between a fake of that forge and a fake host, on one clock that a test moves."""

import time
from contextlib import asynccontextmanager

import pytest

from adapters.github.adapter import GitHub
from adapters.github.settings import GitHubSettings
from adapters.gitlab.adapter import GitLab
from adapters.gitlab.settings import GitLabSettings
from bot.model.card_events import CardChanged, Opened
from bot.model.cards import CardRef
from bot.model.overview import OpenDraftView, Overview
from bot.ports.cards import Outgoing
from tests.fakes.github import FakeGitHub
from tests.fakes.gitlab import FakeGitLab
from tests.fakes.host import FakeHost

HOOK_SECRET = "secret-of-the-hook"
_FORGES = {
    "gitlab": (FakeGitLab, GitLab, GitLabSettings, "gitlab_project"),
    "github": (FakeGitHub, GitHub, GitHubSettings, "github_repo"),
}
on_each_forge = pytest.mark.parametrize("service", list(_FORGES))


class TakingHost(FakeHost):
    """Takes a card that has a member behind it, as the rules do."""

    async def submit(self, *events, to=""):
        await super().submit(*events)
        for event in events:
            overview = await self.requirement_of(event.card) if hasattr(event, "card") else None
            if isinstance(event, Opened) and not overview and (event.sponsor or event.author).standing == "member":
                self.take(event.card, event.author).confidential = event.confidential
            if isinstance(event, CardChanged):
                overview.closed, overview.confidential = event.closed, event.confidential

    def take(self, card, requester=None):
        name = f"R{len(self.overviews) + 1}"
        self.overviews.append(Overview(name, name, "clarify", card, "", requester, self.now(), self.now()))
        return self.overviews[-1]


class World:
    def __init__(self, folder, ca_file, repo):
        self.now, self._folder, self._ca_file, self._repo = time.time(), folder, ca_file, repo
        self.adapter, self._reported = None, 0

    async def start(self, lab):
        self.lab, self.service = lab, (service := lab.service)
        _, self._adapter, settings, key = _FORGES[service]
        self.host = TakingHost(
            self._folder,
            secrets={f"{service.upper()}_TOKEN": lab.secret, f"{service.upper()}_WEBHOOK_SECRET": HOOK_SECRET},
            repos=[{"name": "shop", "path": self._folder, key: lab.project, **self._repo}],
            people={"lin": {service: "lin"}, "chat_only": {"slack": "U1"}},
            sections={service: settings(url=lab.api_url, ca_file=self._ca_file)},
        )
        self.host.now = lambda: self.now
        await self.restart()

    async def restart(self):
        if self.adapter:
            await self.adapter.close()
        self.adapter = self._adapter(self.host)
        self.cards, self.forge = self.adapter.cards[self.service], self.adapter.forge

    def configure(self, **changes):
        sections = self.host.settings.sections
        sections[self.service] = sections[self.service].model_copy(update=changes)

    async def poll(self, times=1):
        """Let so many polls pass, and return the events that are new."""
        for _ in range(times):
            self.now += self.host.settings.sections[self.service].poll
            await self.adapter.poller.poll()
        new, self._reported = self.host.events[self._reported :], len(self.host.events)
        return new

    async def hook(self, payload=None, secret=HOOK_SECRET):
        """Deliver a webhook, by default the latest."""
        return await self.adapter.hook(*self.lab.delivery(payload or self.lab.hooks[-1], secret))

    def ref(self, issue):
        return CardRef(self.service, self.lab.project, f"{issue['project_id']}/{issue['iid']}")

    def open_draft(self):
        self.request = self.lab.open_request(self.lab.bot, "req/R1")
        self.host.drafts = [OpenDraftView("R1", "shop", "req/R1", "main", self.request["web_url"], "a" * 40)]

    async def card(self):
        issue = self.lab.open_issue("mei", "[AI] 导出对账单", "加一个按钮")
        [opened] = await self.poll()
        assert opened.card == self.ref(issue)
        return issue

    async def ask(self, issue):
        posted = await self.cards.post(self.ref(issue), Outgoing("可以吗？", "ask1", "ask"))
        overview = await self.host.requirement_of(self.ref(issue))
        overview.ask_posts, overview.active_at = [posted.id], self.now
        return self.lab.bot_notes(issue)[-1]


@asynccontextmanager
async def world(folder, service="gitlab", *, ssl=None, ca_file=None, **repo):
    made = World(folder, ca_file, repo)
    prefix = "/gitlab" if service == "gitlab" else ""
    async with _FORGES[service][0](prefix=prefix, clock=lambda: made.now, ssl=ssl) as lab:
        await made.start(lab)
        try:
            yield made
        finally:
            await made.adapter.close()
