"""The Slack adapter between a fake Slack and a fake bot."""

import asyncio
import time

import pytest

from adapters.slack.adapter import SlackAdapter
from adapters.slack.settings import SlackSettings
from bot.model.cards import CardRef, Person
from bot.model.overview import Overview
from bot.support import catch_up
from tests.fakes.host import FakeHost, until
from tests.fakes.slack import SECRETS, FakeSlack


def id_of(message):
    return f"{message['channel']}/{message['ts']}"


def ref(message):
    return CardRef("slack", message["channel"], id_of(message))


class Rig:
    def __init__(self, slack, folder):
        self.slack = slack
        slack.add_channel("G1", "shop-private", is_private=True)
        self.host = FakeHost(
            folder,
            secrets=dict(SECRETS),
            sections={"slack": SlackSettings(api_url=slack.api_url)},
            repos=[{"name": "shop", "path": folder, "places": {"slack": ["C1", "G1"]}}],
            alerts={"channels": {"slack": "C9"}},
            people={"lin": {"slack": "ULIN"}},
        )
        self.host.store.shared = True
        self.adapters, self.tasks = [], []

    def adapter(self):
        self.adapters.append(SlackAdapter(self.host))
        return self.adapters[-1]

    def cards(self):
        return self.adapter().cards["slack"]

    async def start(self, listens=True, leads=True):
        adapter, before = self.adapter(), len(self.slack.sockets)
        await adapter.start()
        if leads:
            self.tasks.append(asyncio.create_task(adapter.poll()))
        if listens:
            self.tasks.append(asyncio.create_task(adapter.listen()))
            await until(lambda: len(self.slack.sockets) > before)
        return adapter

    async def stop(self):
        for task in self.tasks:
            task.cancel()
        ends = await asyncio.gather(*self.tasks, return_exceptions=True)
        for adapter in self.adapters:
            await adapter.close()
        self.adapters, self.tasks = [], []
        assert all(isinstance(end, asyncio.CancelledError) for end in ends), ends
        await until(lambda: not self.slack.sockets)

    async def settle(self):
        await until(lambda: all(envelope.acked for envelope in self.slack.envelopes))

    async def caught_up(self):
        await until(lambda: "slack catch-up" in self.host.problems)

    def requirement(self, card, asks=False, phase="clarify"):
        """The bot has taken this card. Returns its ask."""
        ask = self.slack.reply(card, "UBOT", "OK?") if asks else None
        mei, now, posts = Person("slack", "UMEI", "mei"), time.time(), [id_of(ask)] if ask else []
        self.host.overviews.append(Overview("R1", "", phase, ref(card), "", mei, now, now, ask_posts=posts))
        return ask

    def heard(self, kind):
        return [event for event in self.host.events if isinstance(event, kind)]

    def texts(self):
        return [event.text for event in self.host.events if hasattr(event, "text")]


@pytest.fixture(name="rig")
async def rig_fixture(tmp_path, monkeypatch):
    monkeypatch.setattr(catch_up, "GAP_POLL", 0.05)
    async with FakeSlack() as slack:
        yield (rig := Rig(slack, tmp_path))
        await rig.stop()
