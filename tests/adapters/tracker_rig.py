"""The tracker adapter between a fake host and the example tracker."""

from itertools import count

from pydantic import TypeAdapter

from adapters.tracker.adapter import Trackers
from adapters.tracker.polling import Poller
from adapters.tracker.settings import TrackerList
from bot.model.card_events import Opened, Said
from bot.model.cards import CardRef
from bot.model.overview import Overview
from bot.ports.cards import Outgoing
from tests.fakes.host import FakeHost
from tests.fakes.tracker import FileTracker


def load(*sections):
    return TypeAdapter(TrackerList).validate_python(list(sections))


class Rig:
    def __init__(self, folder, mode, monkeypatch=None, language="zh-CN", fields=None, **changes):
        self.tracker, self._markers = FileTracker(folder / "cards"), count(1)
        if monkeypatch:
            monkeypatch.setattr("bot.support.programs.run", self.tracker.run)
        section = self.tracker.section(mode, **{"poll": "1m"} | changes)
        section["fields"] |= fields or {}
        self.host = FakeHost(
            folder,
            language=language,
            timezone="Asia/Shanghai",
            repos=[{"name": "shop", "path": folder}],
            people={"mei": {"files": "mei"}},
            sections={"trackers": load(section)},
        )
        self.restart()

    def restart(self):
        self.adapter = self.host.adapters["tracker"] = Trackers(self.host)
        self.cards = self.adapter.cards["files"]
        self.poller = Poller(self.host, self.cards)

    async def poll(self):
        """The events that are new."""
        before = len(self.host.events)
        await self.poller.poll()
        for event in self.host.events[before:]:
            if isinstance(event, Opened):
                self.requirement = Overview("R1", event.title, "clarify", event.card, "", event.author, 0, 0)
                self.host.overviews.append(self.requirement)
        return self.host.events[before:]

    async def take(self, text="对账单页加个导出"):
        self.id = self.tracker.open("[AI] 导出", text)
        self.card = CardRef("files", "shop", self.id)
        await self.poll()
        return self

    def outgoing(self, text, purpose="note", **hints):
        return Outgoing(text, f"m{next(self._markers)}", purpose, hints=hints, since=self.host.now())

    async def post(self, text, purpose="note", **hints):
        return await self.cards.post(self.card, self.outgoing(text, purpose, **hints))

    def asking(self, text, serial, kind="requirement", questions=0, whole=True):
        self.requirement.ask_serial = serial
        return self.outgoing(text, "ask", serial=serial, kind=kind, questions=questions, whole=whole)

    async def ask(self, *arguments, **more):
        return await self.cards.post(self.card, self.asking(*arguments, **more))

    @property
    def text(self):
        return self.tracker.text(self.id)

    @property
    def replies(self):
        return [(event.text, event.saw) for event in self.host.events if isinstance(event, Said) and not event.edit]

    @property
    def problems(self):
        return [problem.content for problem in self.host.problems["tracker files"]]
