"""The real engine, rules, store, templates and order files on a fake clock, with the outside world in memory.

Each thing that a person does lets the bot run until it has nothing more to do at once.
"""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from adapters.order_files.adapter import OrderFiles
from adapters.sqlite.store import SqliteStore
from bot.app import queries
from bot.engine.host import Bot
from bot.engine.server import Server
from bot.engine.transaction import SET_ASIDE
from bot.model.card_events import Clicked, Opened, Reacted, Said
from bot.model.cards import CardRef, Person
from bot.model.checkouts import Commit
from bot.model.drafts import DraftPushed
from bot.model.settings import Settings
from bot.ports.plugin import Adapter
from bot.rules.requirement.thread.status import overview
from bot.support.rendering import render
from bot.text.cards import is_tagged
from tests.fakes.agents import FakeAgents
from tests.fakes.browser import FakeBrowser
from tests.fakes.chat import FakeChat
from tests.fakes.clock import FakeClockLoop
from tests.fakes.hosting import FakeForge, FakeVcs

START = datetime(2027, 3, 2, 2, 0, tzinfo=UTC).timestamp()
MOMENT = 0.05

MEI = Person("chat", "mei", "mei")  # the requester
LIN = Person("chat", "lin", "lin")  # an approver
KAI = Person("chat", "kai", "kai")  # on call
ANN = Person("chat", "ann", "ann")  # a member with no role
BOB = Person("chat", "bob", "bob")  # a colleague who is no member
GUEST = Person("chat", "guest", "guest", "guest")


def agent(name):
    return {"runtime": "fake", "provider": name}


def repo(name, **more):
    return {"name": name, "path": f"/{name}", "places": {"chat": ["C1"]}, **more}


class QuietStore(SqliteStore):
    async def changed(self):
        await asyncio.Future()


class Story:
    def __init__(self, folder, **settings):
        self.folder, self.loop = folder, FakeClockLoop()
        self.chat, self.vcs, self.forge = FakeChat(self.now), FakeVcs(), FakeForge()
        self.agents = FakeAgents(self.now, self.vcs)
        self.browser = FakeBrowser(lambda: self.store)
        self.script = self.agents.script
        self.store = QuietStore(folder / "store.db")
        self.store._db.execute("PRAGMA synchronous = OFF")
        self.orders = OrderFiles
        self.bot = self._server = self._serving = None
        self._table = {
            "data_dir": folder,
            "machine": "box",
            "chats": ["chat"],
            "repos": [repo("shop")],
            "agents": {"builder": agent("one"), "reviewer": agent("two")},
            "approvers": ["lin"],
            "alerts": {"channels": {"chat": "ALERTS"}, "on_call": ["kai"]},
            "health": {"min_free_mb": 0},
            "people": {name: {"chat": name, "forge": name} for name in ("mei", "lin", "kai", "ann")},
        } | settings
        self.start()

    # The bot and the clock

    def now(self):
        return START + self.loop.time()

    def run(self, awaitable):
        return self.loop.run_until_complete(awaitable)

    def wait(self, seconds=0):
        self.loop.pass_time(seconds)
        self.loop.pass_time(MOMENT)
        if self._serving and self._serving.done():
            self._serving.result()

    def start(self):
        bot = self.bot = Bot(Settings.model_validate(self._table), self.store, self.now)
        ports = {"vcs": self.vcs, "drafts": self.forge, "forge": self.forge, "orders": self.orders(bot)}
        bot.adapters["fake"] = Adapter(cards={"chat": self.chat}, runtime=self.agents, browser=self.browser, **ports)
        self._server = Server(bot, "box-id")
        self._serving = self.loop.create_task(self._server.run())
        self.wait()

    def kill(self):
        self._serving.cancel()
        with suppress(asyncio.CancelledError):
            self.run(self._serving)
        self._serving = None

    def restart(self):
        self.kill()
        self.start()

    def configure(self, **settings):
        """As when the file is edited while the bot serves."""
        self._table |= settings
        self.bot.settings = Settings.model_validate(self._table)
        self.run(self._server.announce())
        self.wait()

    def close(self):
        if self._serving:
            self.kill()
        set_aside, markers = self.run(self.store.rows(SET_ASIDE)), [post.marker for post in self.chat.posts]
        self.run(self.store.close())
        self.loop.close()
        assert not set_aside
        assert not self.agents.faults, self.agents.faults
        assert len(markers) == len(set(markers)), "a post was doubled"

    # What people and services do

    def happen(self, *events):
        """While the bot is down, nothing is delivered."""
        if self._serving:
            self.run(self.bot.submit(*events))
        self.wait()

    def open(self, text="@reqbot 对账单页加个导出", by=MEI, place="C1", id=None, **more):
        new_id, at = self.chat.stamp()
        card = CardRef("chat", place, id or new_id)
        self.happen(Opened(card=card, author=by, text=text, at=at, tagged=is_tagged(text), **more))
        return card

    def write(self, card, text, by=MEI, **more):
        """A reply that the service has, and has not delivered."""
        id, at = self.chat.stamp()
        self.chat.written.append(said := Said(card=card, author=by, text=text, **{"id": id, "at": at} | more))
        return said

    def say(self, card, text, by=MEI, **more):
        self.happen(said := self.write(card, text, by, **more))
        return said

    def edit(self, said, text):
        return self.say(said.card, text, said.author, id=said.id, edit=self.chat.stamp()[0])

    def direct(self, text, by=MEI):
        self.say(card := CardRef.direct("chat", by.account), text, by)
        return self.posts(card)

    def react(self, post, by=MEI, name="+1", removed=False):
        there = Reacted(service="chat", post=post.id, author=by, name=name)
        self.chat.written = [each for each in self.chat.written if each != there] + [there] * (not removed)
        self.happen(replace(there, removed=removed))

    def click(self, post, by=MEI, action=None):
        button = next(each for each in post.first_buttons if action in (None, each.action))
        id, at = self.chat.stamp()
        self.happen(Clicked(card=post.card, id=id, author=by, action=button.action, serial=button.serial, at=at))

    def person_pushes(self, id="R1", told=True):
        """A commit on the remote's branch, which the bot's next fetch finds. With `told`, the forge reports it."""
        commit = Commit(f"{len(self.vcs.pushes)}{len(self.chat.written)}{self.now():.2f}".ljust(40, "f"), "Mine", True)
        self.vcs.trees[id]["shop"].commits.append(commit)
        if told:
            self.happen(DraftPushed(requirement=id, repo="shop", commit=commit.sha))
        return commit.sha

    def confirmed(self, text="@reqbot 对账单页加个导出"):
        self.say(card := self.open(text), "好的")
        return card

    # What can be seen

    def posts(self, card):
        """The bot's messages, without its status line."""
        return [post for post in self.chat.posts if post.card == card and post.purpose != "status"]

    def last(self, card):
        return self.posts(card)[-1]

    def status(self, card):
        [line] = [post for post in self.chat.posts if post.card == card and post.purpose == "status"]
        return line.text

    def thread(self, id="R1"):
        """As the console shows it."""
        lines = self.run(queries.thread(self.store, id))
        return [render(self.bot.settings, line.message) if line.message else line.text for line in lines]

    def alerts(self):
        return [post.text for post in self.posts(CardRef("chat", "ALERTS"))]

    def made_cards(self):
        """Those that the bot opened itself."""
        return [CardRef("chat", "C1", post.id) for post in self.posts(CardRef("chat", "C1"))]

    def turns(self, step=None):
        turns = (turn for turn in self.agents.turns.values() if turn.ref.requirement != "trial")
        return [turn for turn in turns if step in (None, turn.step)]

    def steps(self):
        """The workers' turns, in order."""
        return [turn.step for turn in self.turns() if turn.step != "clarify"]

    def drafts(self):
        return list(self.forge.requests.values())

    def requirement(self, id="R1"):
        return self.run(queries.requirement(self.store, id))

    def overview(self, id="R1"):
        return overview(self.requirement(id))

    def entries(self, id="R1"):
        return self.run(queries.journal(self.store, id))

    def journal(self, kind, id="R1"):
        return [entry.detail for entry in self.entries(id) if entry.kind == kind]
