"""What chat services have in common when they turn messages into the bot's events."""

from bot.model.card_events import CardChanged, CardEvent, Unread, Unsaid
from bot.model.cards import CardRef
from bot.model.settings import Settings
from bot.ports.plugin import Host
from bot.text.cards import is_tagged
from bot.text.commands import read_command


def is_heard_at_top_level(settings: Settings, service: str, place: str, text: str, by_bot: bool) -> bool:
    """Where cards are taken: anything by a person, and another bot's call. In the alert channel: only commands."""
    if place in settings.card_places(service):
        return not by_bot or is_tagged(text)
    return place in settings.places(service) and not by_bot and bool(read_command(text))


async def message_deleted(host: Host, card: CardRef, id: str) -> list[CardEvent]:
    """Deleting a card's first message closes it. Deleting a top-level message that only joined a card does not."""
    overview = await host.requirement_of(card) if id == card.id else None
    closed = [CardChanged(card=card, closed=True)] if overview and overview.card == card else []
    return [Unsaid(card=card, id=id), *closed]


def with_unread_note(host: Host, text: str, unread: list[Unread]) -> str:
    """The agent has to know that something is missing, and the missing part may have been an objection."""
    return f"{text}\n{host.text('intake.unread_note', kinds=sorted(set(unread)))}".strip() if unread else text
