"""The tests' fake Slack, made cheap enough that the bot under test is what gets measured."""

import asyncio
import time
from collections import defaultdict
from typing import Any

from tests.fakes.slack import BOT, FakeSlack

Json = dict[str, Any]


class Workspace(FakeSlack):
    def __init__(self) -> None:
        super().__init__()
        self._by_ts: dict[str, Json] = {}
        self._threads: dict[str, list[Json]] = defaultdict(list)
        self._awaited: dict[str, asyncio.Future[float]] = {}

    def say(self, channel: str, user: str, text: str, **more: Any) -> Json:
        message: Json = super().say(channel, user, text, **more)
        self._by_ts[message["ts"]] = message
        if root := message.get("thread_ts"):
            self._threads[root].append(self.history[channel].pop())
            if user == BOT and (awaited := self._awaited.pop(root, None)):
                awaited.set_result(time.perf_counter())
        return message

    def bot_posts(self, where: Any) -> list[Json]:
        if isinstance(where, str):
            return list(super().bot_posts(where))
        return [post for post in self._threads[where["ts"]] if post["user"] == BOT]

    async def round_trip(self, card: Json, text: str) -> float:
        """Seconds from a reply to the next post in its thread."""
        answered = self._awaited[card["ts"]] = asyncio.get_running_loop().create_future()
        began = time.perf_counter()
        self.reply(card, "UMEI", text)
        return await asyncio.wait_for(answered, 60) - began

    def forget_chatter(self) -> None:
        for thread in self._threads.values():
            for message in thread[4:]:
                del self._by_ts[message["ts"]]
            del thread[4:]
        self.calls.clear()

    def _message(self, channel: str, ts: str | None) -> Json | None:
        return self._by_ts.get(ts or "")

    def _conversations_replies(self, channel: str, ts: str, **more: Any) -> Json:
        root = self._existing(channel, ts, "thread_not_found")
        page: Json = self._listed(self._threads[ts], first=[root], **more)
        return page
