"""The console of a real `reqbot serve`, used as a browser without JavaScript would."""

import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from html.parser import HTMLParser

import aiohttp

from tests.fakes.paseo import FakePaseo
from tests.process.harness import World, until

TOKEN = "a-token-for-the-console-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


class Page(HTMLParser):
    """`forms` holds each form's action and its hidden fields."""

    def __init__(self, response, html):
        super().__init__()
        self.status, self.url, self.headers, self.html = response.status, response.url, response.headers, html
        self.forms, self.tags, self.text = {}, [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "form" and "action" in attributes:
            self._fields = {}
            self.forms[attributes.get("id", attributes["action"])] = attributes["action"], self._fields
        elif tag == "input" and attributes["type"] == "hidden":
            self._fields[attributes["name"]] = attributes["value"]

    def handle_data(self, data):
        self.text += data

    def form(self, name):
        return next((form for id, form in self.forms.items() if f"{id}-".startswith(f"{name}-")), None)


class Visitor:
    def __init__(self, origin, headers=None):
        self.http = aiohttp.ClientSession(origin, headers=headers, cookie_jar=aiohttp.CookieJar(unsafe=True))

    async def get(self, path, **options):
        async with self.http.get(path, **options) as response:
            return Page(response, await response.text())

    async def post(self, path, data=None, **options):
        async with self.http.post(path, data=data, **options) as response:
            return Page(response, await response.text())

    async def send(self, form, **fields):
        return await self.post(form[0], form[1] | fields)

    async def sees(self, path, words):
        async def shown():
            return page if words in (page := await self.get(path)).html else None

        return await until(shown)


@dataclass
class Console:
    world: World
    bot: object
    paseo: FakePaseo
    origin: str
    visitors: list

    def visitor(self, headers=None):
        self.visitors.append(Visitor(self.origin, headers))
        return self.visitors[-1]

    @asynccontextmanager
    async def changed(self, **settings):
        """The bot takes these up a moment later, and the old ones a moment after the block."""
        before = self.bot.settings
        self.bot.settings = before | settings
        self.bot.save()
        try:
            yield
        finally:
            self.bot.settings = before
            self.bot.save()

    async def restart(self):
        """On the same port, to which logins are tied."""
        self.bot.settings["web"] = {"listen": self.origin.removeprefix("http://")}
        await self.bot.restart()

    async def link_for(self, user):
        """The path of the link that a direct message gets."""
        slack = self.world.slack
        direct = slack.direct(user)
        before = len(self.world.posts(direct))
        slack.say(direct, user, "login")
        links = await until(lambda: re.findall(r"/login/\w+", " ".join(self.world.posts(direct)[before:])))
        return links[0]

    async def member(self, user):
        visitor = self.visitor()
        await visitor.post(await self.link_for(user))
        return visitor

    async def asked(self, text="Add an export", user="UMEI", **result):
        """A card in Slack whose summary waits, and its id."""
        self.world.agent.will("clarify", {"summary": "First summary", "profile": "quick"} | result)
        card = self.world.card(text, user)
        await (self.world.said(card, result["reply"]) if "reply" in result else self.world.ask_on(card))
        return card, self.world.agent.turns("clarify")[-1]["requirement"]


@asynccontextmanager
async def console(folder):
    """mei and bob are members, wu is on call, and lin approves. A file `trouble` in the folder is a problem."""
    check = ["/bin/sh", "-c", '! cat "$0" 2>/dev/null', str(folder / "trouble")]
    people = {name: {"slack": f"U{name.upper()}", "gitlab": name} for name in ("mei", "bob", "wu", "lin")}
    async with World(folder, language="en", people=people) as world, FakePaseo() as paseo:
        world.slack.add_user("UBOB", "bob")
        world.slack.add_user("UWU", "wu")
        world.gitlab.add_user("bob")
        bot = world.machine(
            paseo={"url": paseo.url},
            alerts={"slack_channel": "C9", "on_call": ["wu"]},
            health={"min_free_mb": 1, "every": "500ms", "checks": [{"name": "vpn", "command": check}]},
        )
        bot.env |= {"REQBOT_WEB_TOKEN": TOKEN, "GITLAB_WEBHOOK_SECRET": "hook-secret"}
        await bot.start()
        made = Console(world, bot, paseo, (await bot.cli("console")).stdout.partition("/login")[0], [])
        try:
            yield made
        finally:
            for visitor in made.visitors:
                await visitor.http.close()
