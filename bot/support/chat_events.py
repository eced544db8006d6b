"""What chat services have in common when they turn messages into the bot's events."""

from bot.model.card_events import CardChanged, CardEvent, Unread, Unsaid
from bot.model.cards import CardRef
from bot.model.settings import Settings
from bot.ports.plugin import Host
from bot.text.cards import is_tagged
from bot.text.commands import BOT, read_command


def is_wanted_at_top_level(settings: Settings, service: str, place: str, text: str, by_bot: bool) -> bool:
    """In a repository's channel, all that people write, and what other bots tag. In an alert channel, commands."""
    if place in settings.card_places(service):
        return not by_bot or is_tagged(text)
    return place in settings.places(service) and not by_bot and bool(read_command(text))


async def is_followed(host: Host, card: CardRef) -> bool:
    """Whether the bot listens in this thread. It still does on a card whose channel has left the settings."""
    return card.place in host.settings.places(card.service) or bool(await host.requirement_of(card))


async def message_deleted(host: Host, card: CardRef, id: str) -> list[CardEvent]:
    """Deleting a card's first message closes it. Deleting a top-level message that only joined a card does not."""
    overview = await host.requirement_of(card) if id == card.id else None
    closed = [CardChanged(card=card, closed=True)] if overview and overview.card == card else []
    return [Unsaid(card=card, id=id), *closed]


def whole_text(host: Host, typed: str, extras: str, unread: list[Unread]) -> str:
    """What a person typed, then what they pasted or forwarded, then a note for the agent on what is missing."""
    note = host.text("intake.unread_note", kinds=sorted(set(unread))) if unread else ""
    # A forwarded card holds a mention of the bot, which must not count as one by the person who forwards it.
    return "\n".join(filter(None, [typed, extras.replace(BOT, BOT[1:]), note]))
