import subprocess
import sys
import time

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.fakes.gitlab import PROJECT
from tests.process.harness import ROOT, World, until

TOKEN = "acme-token-1234"


class FakeAcme:
    def __init__(self):
        self.messages, self.listening = [], False
        self.app = web.Application(middlewares=[self._authorised])
        self.app.router.add_get("/me", self._me)
        self.app.router.add_get("/messages", self._list)
        self.app.router.add_post("/messages", self._post)
        self.app.router.add_put("/messages/{id}", self._edit)

    def say(self, user, text, room="shop-dev", thread="", **more):
        id = str(len(self.messages) + 1)
        self.messages.append({"id": id, "room": room, "thread": thread, "user": user, "text": text, "at": time.time()})
        self.messages[-1] |= more
        return self.messages[-1]

    def posts(self, words):
        return [each for each in self.messages if each["user"] == "reqbot" and words in each["text"]]

    @web.middleware
    async def _authorised(self, request, handler):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise web.HTTPUnauthorized
        return web.json_response(await handler(request))

    async def _me(self, request):
        return {"last_message": str(len(self.messages))}

    async def _list(self, request):
        if thread := request.query.get("thread"):
            return [each for each in self.messages if each["thread"] == thread]
        self.listening = True
        return self.messages[int(request.query["after"]) :]

    async def _post(self, request):
        sent = await request.json()
        return next((each for each in self.messages if each.get("key") == sent["key"]), None) or self.say(
            "reqbot", **sent
        )

    async def _edit(self, request):
        self.messages[int(request.match_info["id"]) - 1] |= await request.json()
        return {}


def install(folder):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", *offline, f"--target={folder}", ROOT / "examples" / "own-im"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


async def test_an_installed_package_takes_a_card_to_a_draft(tmp_path):
    chat = FakeAcme()
    async with TestServer(chat.app) as server, World(tmp_path) as world:
        bot = world.machine(
            language="zh-CN",
            acme={"url": str(server.make_url("/")), "poll": "50ms"},
            repos=[world.repo.settings(gitlab_project=PROJECT, acme_rooms=["shop-dev"])],
            people={"mei": {"acme": "mei"}, "lin": {"acme": "lin"}},
            alerts={"acme_room": "ops"},
            slack=None,
        )
        bot.env |= {"PYTHONPATH": str(install(tmp_path / "site")), "ACME_TOKEN": TOKEN}
        chat.say("mei", "@reqbot 这条在机器人来之前")
        await bot.start()
        await until(lambda: chat.listening)
        chat.say("mei", "@reqbot 这条在别的群", room="lunch")
        card = chat.say("mei", "@reqbot 对账单页加个导出")
        [ask] = await until(lambda: chat.posts("需求第 1 版"))
        assert ask["ping"] == ["mei"]
        await bot.kill()
        chat.say("mei", "好的", thread=card["id"])
        await bot.start()
        [delivery] = await until(lambda: chat.posts("merge_requests"))

        [draft] = world.gitlab.requests()
        assert draft["web_url"] in delivery["text"]
        assert {post["thread"] for post in chat.posts("")} == {card["id"]}
        assert len(chat.posts("原话“好的”")) == 1
        assert [turn["step"] for turn in world.agent.turns()] == ["clarify", "build", "review"]
        assert not any("ACME_TOKEN" in turn["env"] for turn in world.agent.turns())
