"""The real engine, rules and one service's real adapter, with agents, git and the forge in memory."""

import asyncio
import time
from contextlib import suppress

from adapters.order_files.adapter import OrderFiles
from adapters.sqlite.store import SqliteStore
from bot.app import plugins, queries
from bot.engine.host import Bot
from bot.engine.server import Server
from bot.model.settings import Settings
from bot.ports.plugin import Adapter
from tests.fakes.agents import FakeAgents
from tests.fakes.host import until
from tests.fakes.hosting import FakeForge, FakeVcs

PATIENCE = 30


class Rig:
    def __init__(self, service, section, folder):
        self.service, self.vcs, self.forge = service, FakeVcs(), FakeForge()
        self.agents = FakeAgents(time.time, self.vcs)
        self.script = self.agents.script
        self.store = SqliteStore(folder / "store.db")
        self.store._db.execute("PRAGMA synchronous = OFF")
        self._manifest = plugins.manifests()[service.adapter]
        places = {service.name: [service.place]} if service.place else {}
        project = {self._manifest.place_key: service.place} if service.name in ("gitlab", "github") else {}
        self.settings = Settings.model_validate(
            {
                "data_dir": folder,
                "machine": "box",
                "sections": {service.section: section},
                "chats": [service.name] if self._manifest.alert_key else [],
                "repos": [{"name": "shop", "path": folder, "places": places} | project],
                "agents": {"builder": {"runtime": "fake", "provider": "one"}},
                "approvers": ["lin"],
                "health": {"min_free_mb": 0},
                "people": {name: {service.name: service.accounts[name]} for name in ("mei", "lin")},
            }
        )

    async def start(self):
        bot = self.bot = Bot(self.settings, self.store)
        bot.secret = lambda name: self.service.secrets.get(name, "")
        ports = {"vcs": self.vcs, "drafts": self.forge, "forge": self.forge, "orders": OrderFiles(bot)}
        bot.adapters["fake"] = Adapter(runtime=self.agents, **ports)
        self.adapter = bot.adapters[self._manifest.name] = plugins.build(self._manifest, bot)
        await self.adapter.start()
        self._serving = asyncio.create_task(Server(bot, "box-id").run())
        await until(self.service.is_connected, PATIENCE)

    async def stop(self):
        self._serving.cancel()
        with suppress(asyncio.CancelledError):
            await self._serving
        await self.adapter.close()

    async def shows(self, card, text):
        await until(lambda: text in self.service.shown(card), PATIENCE)

    async def asked(self, card, marker="SUMMARY-1"):
        """Until the card shows this, and the bot has heard that its ask is up."""
        await self.shows(card, marker)
        await self.holds(lambda r: r.ask and all(post.landed for post in r.ask.posts))
        return card

    async def card(self):
        return await self.asked(self.service.open("对账单页加个导出"))

    async def holds(self, condition):
        """Until it is true of the requirement."""
        async with asyncio.timeout(PATIENCE):
            while not ((found := await self.bot.requirement("R1")) and condition(found)):
                await asyncio.sleep(0.01)
        return found

    async def verdicts(self, count):
        """What became of each yes, once so many have been judged."""
        async with asyncio.timeout(PATIENCE):
            while True:
                entries = await queries.journal(self.store, "R1")
                if len(found := [each.detail["verdict"] for each in entries if each.kind == "consent"]) >= count:
                    return found
                await asyncio.sleep(0.01)

    async def drafted(self, card):
        """Returns the confirmations."""
        [draft] = await until(lambda: list(self.forge.requests.values()), PATIENCE)
        await self.shows(card, draft.url)
        return (await self.bot.requirement("R1")).approvals.confirmations

    def turns(self, step="clarify"):
        return [turn for turn in self.agents.turns.values() if turn.step == step]

    async def turn(self, number):
        """Of the conversation."""
        await until(lambda: len(self.turns()) >= number, PATIENCE)
        return self.turns()[number - 1]
