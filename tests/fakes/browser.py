"""A browser in memory, behind the Browser port. The adapter's own tests use Chromium."""

import asyncio
import hashlib

from bot.model.pictures import Picture
from bot.model.walkthroughs import Failure, Replay
from bot.ports.browser import WorkerTools
from bot.ports.errors import Refused


class FakeBrowser:
    def __init__(self, store):
        self._store = store
        self.failing = []
        """For each of the next replays, the criteria that fail."""
        self.look = "first"
        """Stands for what the pages look like: pictures change with it."""
        self.takes, self.verified = 0, []

    async def verify(self, requirement, checkouts, walkthroughs):
        failing = self.failing.pop(0) if self.failing else ()
        self.verified.append(checkouts[0].head)
        await asyncio.sleep(self.takes)
        return [await self._replay(each, each.criterion in failing) for each in walkthroughs]

    async def render(self, requirement, checkouts, mockups):
        await asyncio.sleep(self.takes)
        return [await self._picture("mockup", each.html) for each in mockups], []

    async def import_picture(self, folder, file):
        if not file.file.endswith(".png"):
            raise Refused("it is no picture")
        return await self._picture("agent", file.file)

    def worker_tools(self, requirement, repos, folder):
        return WorkerTools(can_draw=True)

    async def _replay(self, walkthrough, fails):
        picture = await self._picture("failure" if fails else "before_after", f"{self.look} {walkthrough.criterion}")
        failure = Failure("NO-SUCH-BUTTON", 1, "/", "PAGE-SNAPSHOT") if fails else None
        return Replay(walkthrough, "failed" if fails else "passed", "failed", failure=failure, pictures=[picture])

    async def _picture(self, kind, content):
        data = f"{kind} {content}".encode()
        picture = Picture(f"{hashlib.sha256(data).hexdigest()}.png", kind, content)
        await self._store().put_blob(picture.id, data)
        return picture
