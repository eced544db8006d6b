"""A local card is its stored thread, which the terminal and the console read; so there is nothing to send."""

from pathlib import Path

from bot.model.card_events import CardEvent
from bot.model.cards import LOCAL, Attachment, CardRef
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone
from bot.ports.plugin import Adapter, Host


def create(host: Host) -> Adapter:
    return Adapter(cards={LOCAL: LocalCards(host)})


class LocalCards:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        return Posted(at=self._host.now())

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> None:
        pass

    async def receipt(self, card: CardRef, id: str) -> None:
        pass

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        return []

    async def link(self, card: CardRef) -> str:
        return ""

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted | None:
        return Posted(id=post.marker, at=self._host.now())

    async def download(self, attachment: Attachment, to: Path) -> None:
        raise Gone("a local card has no files")
