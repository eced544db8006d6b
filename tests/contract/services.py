"""Each service behind the same few verbs: what people do on a card, and what they see there.

`mei` is the requester, `lin` an approver, and `bob` a colleague who is no member.
"""

import json
import re
from contextlib import asynccontextmanager

import pytest

from adapters.github.settings import GitHubSettings
from adapters.gitlab.settings import GitLabSettings
from adapters.slack.settings import SlackSettings
from tests.adapters.tracker_rig import load
from tests.fakes import github, gitlab, slack
from tests.fakes.tracker import FileTracker


class Service:
    accounts = {"mei": "mei", "lin": "lin", "bob": "bob"}
    secrets, place = {}, None

    def is_connected(self):
        return True

    def allow(self, card):
        self.say(card, f"*allow @{self.accounts['bob']}", by="lin")

    async def repeat(self, adapter):
        """Deliver everything once more. A service that is only polled does so at each poll."""


class Slack(Service):
    name = adapter = section = "slack"
    accounts = {"mei": "UMEI", "lin": "ULIN", "bob": "UBOB"}
    secrets, place = slack.SECRETS, "C1"

    @asynccontextmanager
    async def running(self, folder, monkeypatch):
        async with slack.FakeSlack() as self.fake:
            self.fake.add_user("UBOB", "bob")
            yield SlackSettings(api_url=self.fake.api_url)

    def is_connected(self):
        return self.fake.sockets

    def open(self, text, by="mei"):
        return self.fake.say(self.place, self.accounts[by], f"<@{slack.BOT}> {text}")

    def say(self, card, text, by="mei"):
        escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return self.fake.reply(card, self.accounts[by], escaped)

    def edit(self, card, reply, text):
        self.fake.edit(reply, text)

    def allow(self, card):
        self.fake.reply(card, "ULIN", "*allow <@UBOB>")

    def attach(self, card, data):
        self.fake.reply(card, "UMEI", "看图", files=[self.fake.upload("shot.png", data)])

    def react(self, card, marker, by="mei"):
        self.fake.react(self._post(card, marker), self.accounts[by], "+1")

    def take_back_unseen(self, card, reply):
        self.fake.history[self.place].remove(reply)

    def unreact_unseen(self, card, marker):
        del self._post(card, marker)["reactions"]

    def click(self, card, marker, by="mei"):
        self.fake.click(self._post(card, marker), self.accounts[by])

    def shown(self, card):
        return "\n".join(map(slack.shown, self.fake.bot_posts(card)))

    def pinged(self, card):
        return set(re.findall(r"<[@!](\w+)", json.dumps(self.fake.bot_posts(card))))

    async def repeat(self, adapter):
        for envelope in list(self.fake.envelopes):
            self.fake.deliver(envelope.kind, envelope.payload)

    def lose_next_answer(self):
        self.fake.fail("chat.postMessage", "taken")

    def _post(self, card, marker):
        return next(post for post in self.fake.bot_posts(card) if marker in slack.shown(post))


class GitLab(Service):
    name = adapter = section = "gitlab"
    accounts = Service.accounts | {"bob": "pat"}
    secrets, place = {"GITLAB_TOKEN": gitlab.TOKEN, "GITLAB_WEBHOOK_SECRET": "of-the-hook"}, gitlab.PROJECT

    @asynccontextmanager
    async def running(self, folder, monkeypatch):
        async with gitlab.FakeGitLab() as self.fake:
            yield GitLabSettings(url=self.fake.url, poll="100ms")
        assert not self.fake.actions

    def open(self, text, by="mei"):
        return self.fake.open_issue(self.accounts[by], "[AI] 导出", text)

    def say(self, card, text, by="mei"):
        return self.fake.say(self.accounts[by], card, text)

    def edit(self, card, reply, text):
        self.fake.reword(reply, text)

    def attach(self, card, data):
        self.say(card, f"看图 {self.fake.upload('shot.png', data)}")

    def react(self, card, marker, by="mei"):
        self.fake.react(self.accounts[by], next(note for note in self.fake.bot_notes(card) if marker in note["body"]))

    def take_back_unseen(self, card, reply):
        self.fake.delete(reply)

    def unreact_unseen(self, card, marker):
        next(note for note in self.fake.bot_notes(card) if marker in note["body"])["_awards"].clear()

    def shown(self, card):
        return "\n".join(note["body"] for note in self.fake.bot_notes(card))

    def pinged(self, card):
        return set(self.fake.pings)

    async def repeat(self, adapter):
        for hook in list(self.fake.hooks):
            assert await adapter.hook(*self.fake.delivery(hook, "of-the-hook")) == 200

    def lose_next_answer(self):
        self.fake.fail("POST", "/(notes|comments)$", "dropped")


class GitHub(GitLab):
    name = adapter = section = "github"
    secrets, place = {"GITHUB_TOKEN": github.TOKEN, "GITHUB_WEBHOOK_SECRET": "of-the-hook"}, github.PROJECT

    @asynccontextmanager
    async def running(self, folder, monkeypatch):
        async with github.FakeGitHub() as self.fake:
            self.fake.projects[self.place]["visibility"] = "private"
            yield GitHubSettings(url=self.fake.api_url, poll="100ms")


class Feishu(Service):
    name = adapter = section = "feishu"
    accounts = {"mei": "ou_mei", "lin": "ou_lin", "bob": "ou_bo"}
    place = "oc_open"

    @asynccontextmanager
    async def running(self, folder, monkeypatch):
        pytest.importorskip("lark_channel", reason="the extra feishu is not installed")
        from adapters.feishu.settings import FeishuSettings
        from tests.fakes.feishu import SECRETS, FakeFeishu

        self.secrets = SECRETS
        async with FakeFeishu() as self.fake:
            yield FeishuSettings(domain=self.fake.url)

    def is_connected(self):
        return self.fake.sockets

    def open(self, text, by="mei"):
        return self.fake.say(self.place, self.accounts[by], f"@reqbot {text}")

    def say(self, card, text, by="mei"):
        return self.fake.reply(card, self.accounts[by], text)

    def edit(self, card, reply, text):
        self.fake.edit(reply, text, tell=True)

    def attach(self, card, data):
        self.fake.reply(card, "ou_mei", {"file_key": self.fake.upload(data), "file_name": "shot.png"}, "file")

    def react(self, card, marker, by="mei"):
        self.fake.react(self._post(card, marker), self.accounts[by])

    def take_back_unseen(self, card, reply):
        reply.recalled = True

    def unreact_unseen(self, card, marker):
        self._post(card, marker).reactions = []

    def click(self, card, marker, by="mei"):
        self.fake.click(self._post(card, marker), self.accounts[by])

    def shown(self, card):
        return "\n".join(post.text for post in self.fake.bot_posts(card))

    def pinged(self, card):
        return {account for post in self.fake.bot_posts(card) for account in post.pinged}

    async def repeat(self, adapter):
        self.fake.deliver_again(everything=True)

    def lose_next_answer(self):
        self.fake.fail("reply", "dropped")

    def _post(self, card, marker):
        return next(post for post in self.fake.bot_posts(card) if marker in post.text)


class Comments(Service):
    name, adapter, section = "files", "tracker", "trackers"
    mode, writes_with = "comments", "comment"

    @asynccontextmanager
    async def running(self, folder, monkeypatch):
        self.fake = FileTracker(folder / "cards")
        monkeypatch.setattr("bot.support.programs.run", self.fake.run)
        yield load(self.fake.section(self.mode, poll="100ms"))

    def open(self, text, by="mei"):
        return self.fake.open("[AI] 导出", text, by)

    def say(self, card, text, by="mei"):
        self.fake.comment(card, text, by)
        return len(self.fake.card(card)["comments"]) - 1

    def edit(self, card, reply, text):
        comments = self.fake.card(card)["comments"]
        comments[reply]["text"] = text
        self.fake.change(card, comments=comments)

    def take_back_unseen(self, card, reply):
        comments = self.fake.card(card)["comments"]
        self.fake.change(card, comments=comments[:reply] + comments[reply + 1 :])

    def shown(self, card):
        return "\n".join(self.fake.posts(card))

    def pinged(self, card):
        return set(re.findall(r"(?<!\w)@(\w+)", self.shown(card), re.ASCII))

    def lose_next_answer(self):
        self.fake.faults[self.writes_with] = "drop"
        self.fake.after[self.writes_with] = self.fake.faults.clear


class Description(Comments):
    mode, writes_with = "description", "edit"

    def say(self, card, text, by="mei"):
        assert by == "mei", "a description does not say who wrote in it"
        self.fake.append(card, text)

    def edit(self, card, reply, text):
        """A reply that was heard leaves the reply area, so only the card's own words can be edited."""
        self.fake.save(card, re.sub(r"\A.*", text, self.shown(card)))

    def shown(self, card):
        return self.fake.text(card)
