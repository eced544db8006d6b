"""Reads one card and submits what changed as events. Subclasses find the replies, in comments or the description."""

import re
from abc import ABC, abstractmethod

import msgspec
from msgspec.structs import replace

from adapters.tracker.commands import Commands, TrackerCard, TrackerError
from adapters.tracker.state import CARD_STATE, CardState, fingerprint
from bot.model.card_events import CardChanged, CardEvent, Opened, Said
from bot.model.cards import CardRef, Person
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone
from bot.ports.plugin import Host
from bot.support.pacing import backlog_before
from bot.text.cards import has_tag, mentions_bot
from bot.text.commands import BOT

_MENTION = re.compile(r"(?<![A-Za-z0-9])@(\w(?:[\w.-]*\w)?)")


async def backlog_cutoff(host: Host, tracker: str) -> float:
    """Cards made before this time were there long before the bot, and wait for a mention."""
    return await backlog_before(host.store, f"tracker first start/{tracker}", host.now())


class CardSync(ABC):
    def __init__(self, host: Host, commands: Commands, card: CardRef, state: CardState) -> None:
        self.host, self.commands, self.card = host, commands, card
        self.state, self._saved = state, msgspec.json.encode(state)
        self.submitted: list[CardEvent] = []

    @abstractmethod
    async def post(self, post: Outgoing) -> Posted: ...

    @abstractmethod
    def requester_text(self, fetched: TrackerCard) -> str:
        """The description without what the bot put there."""

    @abstractmethod
    def editor(self, fetched: TrackerCard) -> Person | None: ...

    @abstractmethod
    async def replies(self, fetched: TrackerCard) -> list[CardEvent]:
        """The replies that are new since the last read. They are noted in the state, so each is returned once."""

    async def refresh(self) -> TrackerCard:
        """Reads the card, and returns once every change on it is stored as an event."""
        await self.submit_unsent()
        try:
            fetched = await self.commands.read(self.card.id)
        except Gone:
            await self._save_and_submit(self._closed_events(True) if self.state.taken else [])
            raise
        if self.state.taken or (has_tag(fetched.title) and not fetched.closed and await self._is_wanted(fetched)):
            await self._save_and_submit(
                [*self._card_text_events(fetched), *self._closed_events(fetched.closed), *await self.replies(fetched)]
            )
        return fetched

    async def save(self) -> None:
        """Writes the state only if it has changed."""
        if (data := msgspec.json.encode(self.state)) != self._saved:
            await CARD_STATE.set(self.host.store, self.state, f"{self.commands.name}/{self.card.id}")
            self._saved = data

    async def set_status(self) -> None:
        state = self.state
        if state.wanted_status != state.status and self.commands.settings.status:
            await self.commands.set_status(self.card.id, state.wanted_status)
            state.status = state.wanted_status
            await self.save()

    def person(self, account: str) -> Person:
        return Person(self.card.service, account, account, "colleague")

    def said(self, id: str, author: Person | None, text: str, *, saw: int | None = 0, edit: str = "") -> Said:
        text, known = self._plain(text), self.host.settings.people
        # The rules look a name from `people` up by themselves, and it need not be an account here.
        mentions = [self.person(name) for name in _MENTION.findall(text) if f"@{name}" != BOT and name not in known]
        return Said(card=self.card, id=id, author=author, text=text, at=None, saw=saw, edit=edit, mentions=mentions)

    def _plain(self, text: str) -> str:
        """Writes the bot's account as `@reqbot`."""
        account = self.commands.settings.account.casefold()
        return _MENTION.sub(lambda found: BOT if found[1].casefold() == account else found[0], text)

    async def _is_wanted(self, fetched: TrackerCard) -> bool:
        """An old card is taken only once its description, or someone in `people`, mentions the bot."""
        if fetched.created is None or fetched.created >= await backlog_cutoff(self.host, self.card.service):
            return True
        named = [each.text for each in fetched.comments if self.host.settings.name_of(self.person(each.author))]
        return any(mentions_bot(self._plain(text)) for text in [fetched.description, *named])

    def _card_text_events(self, fetched: TrackerCard) -> list[CardEvent]:
        state, own = self.state, self.requester_text(fetched)
        before, state.own = state.own, fingerprint(fetched.title, own)
        if not state.taken:
            if not fetched.author:
                raise TrackerError(f"the card {fetched.id} has no author; check fields.author")
            state.taken = True
            author, now = self.person(fetched.author), self.host.now()
            return [Opened(card=self.card, author=author, text=own, title=fetched.title, url=fetched.url, at=now)]
        if before == state.own:
            return []
        text = f"{fetched.title}\n\n{own}".strip()
        return [replace(self.said(fetched.id, self.editor(fetched), text, edit=state.next_id(text)), mentions=[])]

    def _closed_events(self, closed: bool) -> list[CardEvent]:
        before, self.state.closed = self.state.closed, closed
        return [CardChanged(card=self.card, closed=closed)] if closed != before else []

    async def _save_and_submit(self, events: list[CardEvent]) -> None:
        self.state.unsent += events
        await self.save()
        await self.submit_unsent()

    async def submit_unsent(self) -> None:
        state = self.state
        for event in state.unsent:
            # One at a time: events that wait together are sorted by their times, which a tracker may not have.
            await self.host.submit(event)
            self.submitted.append(event)
            if isinstance(event, Opened | Said):
                state.unanswered_at = self.host.now()
        state.unsent = []
        await self.save()
