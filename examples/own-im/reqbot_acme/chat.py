"""Acme Chat's HTTP API, as the Cards port.

A message is {"id", "room", "thread", "user", "text", "at"}. Ids rise, `thread` is the id of a thread's first message or
empty, and the room of a direct conversation is "@user". Only the names in `ping` are notified, whatever the text says.
"""

from pathlib import Path
from typing import Any

import aiohttp

from bot.model.card_events import CardEvent, Opened, Said, Unsaid
from bot.model.cards import Attachment, CardRef, Person
from bot.model.outcomes import Posted
from bot.ports.cards import MENTION, Outgoing
from bot.ports.errors import Gone, RateLimited
from bot.ports.plugin import Host
from bot.text.cards import is_tagged

SERVICE = "acme"
_OWN_USER = "reqbot"


def events_of(message: dict[str, Any]) -> list[Opened | Said]:
    id, room, thread, user, text, at = (message[key] for key in ("id", "room", "thread", "user", "text", "at"))
    if user == _OWN_USER:
        return []
    # A colleague is a member only if `people` names them or an approver lets them in.
    author = Person(SERVICE, user, user, "colleague")
    if thread or room.startswith("@"):
        return [Said(card=CardRef(SERVICE, room, thread), id=id, author=author, text=text, at=at)]
    return [Opened(card=CardRef(SERVICE, room, id), author=author, text=text, at=at, tagged=is_tagged(text))]


class Chat:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=20))

    async def call(self, method: str, path: str, **request: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._host.secret('ACME_TOKEN')}"}
        async with self.http.request(method, self._url(path), headers=headers, **request) as answer:
            if answer.status == 429:
                raise RateLimited(float(answer.headers.get("Retry-After", 5)))
            if answer.status == 404:
                raise Gone(f"Acme Chat has no {path}")
            answer.raise_for_status()
            return await answer.json()

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        # Acme Chat takes each key once. With a service that cannot, look for the marker first when `post.again`.
        message = {"room": card.place, "thread": card.id, "key": post.marker, **_content(post)}
        sent = await self.call("POST", "messages", json=message)
        return Posted(id=sent["id"], at=sent["at"])

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> bool:
        await self.call("PUT", f"messages/{id}", json=_content(post))
        return True

    async def receipt(self, card: CardRef, id: str) -> None:
        """Acme Chat has no reactions."""

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        replies = await self.call("GET", "messages", params={"thread": card.id})
        is_deleted = reply and all(message["id"] != reply for message in replies)
        deletion = [Unsaid(card=card, id=reply)] if is_deleted else []
        return [*(event for message in replies for event in events_of(message)), *deletion]

    async def link(self, card: CardRef) -> str:
        return self._url(f"threads/{card.id}")

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted:
        return await self.post(CardRef(SERVICE, beside.place), post)

    async def download(self, attachment: Attachment, to: Path) -> None:
        raise Gone("Acme Chat has no attachments")

    def _url(self, path: str) -> str:
        return f"{self._host.settings.sections['acme'].url.rstrip('/')}/{path}"


def _content(post: Outgoing) -> dict[str, Any]:
    return {"text": MENTION.sub(r"@\1", post.markdown), "ping": MENTION.findall(post.markdown)}
