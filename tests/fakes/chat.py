"""A chat service in memory, behind the Cards port."""

import asyncio
import itertools
from dataclasses import dataclass, field

from bot.model.card_events import Reacted, Said, Unsaid
from bot.model.cards import CardRef
from bot.model.limits import ATTACHMENT_BYTES
from bot.model.outcomes import Posted
from bot.ports.cards import MENTION
from bot.ports.errors import Gone, Refused, Unpostable


@dataclass
class BotPost:
    card: CardRef
    id: str
    at: float
    text: str
    marker: str
    purpose: str
    buttons: list
    pinged: list
    first_buttons: list = field(default_factory=list)
    pictures: list = field(default_factory=list)
    """The ids of those that it shows."""


class FakeChat:
    def __init__(self, now):
        self._now, self._ids, self._last = now, itertools.count(1), 0
        self.posts, self.written, self.receipts, self.files = [], [], [], {}
        self.faults = []
        """For the next posts: "refuse", "lose the answer", or seconds to delay the answer."""
        self.down = False
        self.upload_fault = None
        """An exception that each upload raises."""
        self.banned = None
        """A word that the service takes in no post."""

    def stamp(self):
        """A new message's id and time. The service's clock is a little ahead of the bot's."""
        self._last = max(self._last + 1e-4, self._now() + 3)
        return f"m{next(self._ids)}", self._last

    async def post(self, card, post):
        self._require_up()
        if post.again and (found := next((each for each in self.posts if each.marker == post.marker), None)):
            return Posted(id=found.id, at=found.at)
        assert post.markdown.strip(), "an empty post"
        if self.banned and self.banned in post.markdown:
            raise Unpostable("a banned word")
        fault = self.faults.pop(0) if self.faults else 0
        if fault == "refuse":
            raise ConnectionError("HTTP 500")
        id, at = self.stamp()
        text, pinged = MENTION.sub(r"@\1", post.markdown), MENTION.findall(post.markdown)
        self.posts.append(BotPost(card, id, at, text, post.marker, post.purpose, post.buttons, pinged, post.buttons))
        self.posts[-1].pictures = [each.handle for each in post.pictures]
        if fault == "lose the answer":
            raise ConnectionError("connection dropped")
        await asyncio.sleep(fault)
        return Posted(id=id, at=at)

    async def edit(self, card, id, post):
        self._require_up()
        [found] = [each for each in self.posts if each.id == id]
        found.text, found.buttons = MENTION.sub(r"@\1", post.markdown), post.buttons
        found.pictures = [each.handle for each in post.pictures]
        return True

    async def receipt(self, card, id):
        self._require_up()
        self.receipts.append(id)

    async def read(self, card, since, posts, reply=""):
        self._require_up()
        said = [e for e in self.written if isinstance(e, Said) and e.card == card and e.at > (since or 0)]
        if reply and all(each.id != reply for each in self.written if isinstance(each, Said)):
            said.append(Unsaid(card=card, id=reply))
        return said + [e for e in self.written if isinstance(e, Reacted) and e.post in posts]

    async def link(self, card):
        self._require_up()
        return f"https://chat.example/{card.id}"

    async def make_card(self, beside, title, post, confidential):
        return await self.post(CardRef(beside.service, beside.place), post)

    async def download(self, attachment, to):
        self._require_up()
        if attachment.ref not in self.files:
            raise Gone("the file was deleted")
        if len(self.files[attachment.ref]) > ATTACHMENT_BYTES:
            raise Refused(f"{attachment.name} is larger than 20 MB")
        to.write_bytes(self.files[attachment.ref])

    async def upload(self, card, picture, data):
        self._require_up()
        if self.upload_fault:
            raise self.upload_fault
        return picture.id

    def _require_up(self):
        if self.down:
            raise ConnectionError("connection refused")
