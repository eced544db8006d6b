"""The bot as an adapter sees it, for testing an adapter alone."""

import asyncio
import time

from bot.model.cards import message
from bot.model.settings import Settings
from bot.support.rendering import render


class Notes:
    def __init__(self):
        self.values, self.blobs = {}, {}

    async def put_blob(self, key, data):
        self.blobs[key] = data

    async def get_blob(self, key):
        return self.blobs.get(key)

    async def recall(self, key):
        return self.values.get(key)

    async def remember(self, key, value, expires=None):
        before = self.values.pop(key, None)
        if value is not None:
            self.values[key] = value
        return before


class FakeHost:
    def __init__(self, data_dir, *, secrets=None, **settings):
        self.settings = Settings.model_validate({"data_dir": data_dir, "machine": "box", **settings})
        self.secrets = secrets or {}
        self.store, self.adapters = Notes(), {}
        self.events, self.overviews, self.drafts, self.problems = [], [], [], {}
        self.replies, self.refusal = {}, None
        self._seen = set()

    def now(self):
        return time.time()

    def secret(self, name):
        return self.secrets.get(name, "")

    def text(self, key, /, **values):
        return render(self.settings, message(key, **values))

    async def submit(self, *events, to=""):
        if self.refusal:
            raise self.refusal
        for event in events:
            if event.once is None or event.once not in self._seen:
                self._seen.add(event.once)
                self.events.append(event)

    async def open_cards(self, service):
        return [o for o in self.overviews if o.card.service == service and not o.closed and o.phase != "done"]

    async def requirement_of(self, card):
        return next((o for o in self.overviews if o.card.key == card.key), None)

    async def reply_ids(self, requirement):
        return self.replies.get(requirement, [])

    async def open_drafts(self):
        return self.drafts

    async def report(self, source, *problems):
        self.problems[source] = list(problems)

    def is_alive(self):
        return True


async def until(condition, timeout=10):
    async with asyncio.timeout(timeout):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value
