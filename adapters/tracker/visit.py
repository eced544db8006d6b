"""One turn at a card: reading it, and handing on what people did there. Subclasses know where the talk is."""

import re
from abc import ABC, abstractmethod

from msgspec.structs import replace

from adapters.tracker import backlog
from adapters.tracker.commands import Commands, TrackerError
from adapters.tracker.memory import Notebook, fingerprint
from adapters.tracker.tickets import Ticket
from bot.model.card_events import CardChanged, CardEvent, Opened, Said
from bot.model.cards import CardRef, Person
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone
from bot.ports.plugin import Host
from bot.text.cards import has_tag, mentions_bot
from bot.text.commands import BOT

_MENTION = re.compile(r"(?<![A-Za-z0-9])@(\w(?:[\w.-]*\w)?)")


class Visit(ABC):
    def __init__(self, host: Host, commands: Commands, card: CardRef, notebook: Notebook) -> None:
        self.host, self.commands, self.card = host, commands, card
        self.notebook, self.memory = notebook, notebook.memory
        self.found: list[CardEvent] = []

    @abstractmethod
    async def post(self, post: Outgoing) -> Posted: ...

    @abstractmethod
    def own_text(self, ticket: Ticket) -> str:
        """The description without what the bot put there."""

    @abstractmethod
    def editor(self, ticket: Ticket) -> Person | None: ...

    @abstractmethod
    async def replies(self, ticket: Ticket) -> list[CardEvent]:
        """What is new since the last look, which it notes in the memory."""

    async def look(self) -> Ticket:
        """Returns once the bot has all that the card says."""
        await self.hand_on()
        try:
            ticket = await self.commands.read(self.card.id)
        except Gone:
            await self._keep(self._closing(True) if self.memory.taken else [])
            raise
        if self.memory.taken or (has_tag(ticket.title) and not ticket.closed and await self._is_wanted(ticket)):
            await self._keep([*self._own_words(ticket), *self._closing(ticket.closed), *await self.replies(ticket)])
        return ticket

    async def set_status(self) -> None:
        memory = self.memory
        if memory.wanted_status != memory.status and self.commands.settings.status:
            await self.commands.set_status(self.card.id, memory.wanted_status)
            memory.status = memory.wanted_status
            await self.notebook.save()

    def person(self, account: str) -> Person:
        return Person(self.card.service, account, account, "colleague")

    def said(self, id: str, author: Person | None, text: str, *, saw: int | None = 0, edit: str = "") -> Said:
        own, known = self.commands.settings.account.casefold(), self.host.settings.people
        text = _MENTION.sub(lambda found: BOT if found[1].casefold() == own else found[0], text)
        # The rules look a name from `people` up by themselves, and it need not be an account here.
        mentions = [self.person(name) for name in _MENTION.findall(text) if f"@{name}" != BOT and name not in known]
        return Said(card=self.card, id=id, author=author, text=text, at=None, saw=saw, edit=edit, mentions=mentions)

    async def _is_wanted(self, ticket: Ticket) -> bool:
        """Backlog is, once the bot is mentioned in its description or by someone in `people`."""
        if ticket.created is None or ticket.created >= await backlog.made_before(self.host, self.card.service):
            return True
        named = [each.text for each in ticket.comments if self.host.settings.name_of(self.person(each.author))]
        return any(mentions_bot(self.said("", None, text).text) for text in [ticket.description, *named])

    def _own_words(self, ticket: Ticket) -> list[CardEvent]:
        memory, own = self.memory, self.own_text(ticket)
        before, memory.own = memory.own, fingerprint(ticket.title, own)
        if not memory.taken:
            if not ticket.author:
                raise TrackerError(f"the card {ticket.id} has no author; check fields.author")
            memory.taken = True
            author, now = self.person(ticket.author), self.host.now()
            return [Opened(card=self.card, author=author, text=own, title=ticket.title, url=ticket.url, at=now)]
        if before == memory.own:
            return []
        text = f"{ticket.title}\n\n{own}".strip()
        return [replace(self.said(ticket.id, self.editor(ticket), text, edit=memory.next_id(text)), mentions=[])]

    def _closing(self, closed: bool) -> list[CardEvent]:
        before, self.memory.closed = self.memory.closed, closed
        return [CardChanged(card=self.card, closed=closed)] if closed != before else []

    async def _keep(self, events: list[CardEvent]) -> None:
        self.memory.unsent += events
        await self.notebook.save()
        await self.hand_on()

    async def hand_on(self) -> None:
        memory = self.memory
        for event in memory.unsent:
            # One at a time: events that wait together are sorted by their times, which a tracker may not have.
            await self.host.submit(event)
            self.found.append(event)
            if isinstance(event, Opened | Said):
                memory.unanswered_at = self.host.now()
        memory.unsent = []
        await self.notebook.save()
