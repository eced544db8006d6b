"""A member's mention of the bot in a thread that has no card opens one there, with what members said before it."""

from msgspec.structs import replace

from bot.model import limits
from bot.model.card_events import Discussion, Opened, Said, Written
from bot.model.cards import Person
from bot.model.settings import Settings
from bot.rules import authority

_MOST_MESSAGES, _MOST_FILES = 200, 20


def as_card(mention: Said, author: Person) -> Opened:
    content = {name: getattr(mention, name) for name in Written.__struct_fields__}
    return Opened(card=mention.card, author=author, at=mention.at or 0, **content)


def with_discussion(opened: Opened, mention: str, messages: list[Said] | None, settings: Settings) -> Opened:
    if messages is None:
        return replace(opened, discussion=Discussion(mention, [], 1), unread=[*opened.unread, "message"])
    before = [each for each in messages if each.id != mention and (each.edit or (each.at or 0) <= opened.at)]
    kept = _within_limits([each for each in before if each.author and authority.is_member(settings, each.author)])
    unread = [kind for each in (opened, *kept) for kind in each.unread]
    # They are read as they stand now, so none is an edit of something that the bot has seen.
    earlier = [replace(each, edit="", at=min(each.at or 0, opened.at)) for each in kept]
    return replace(opened, discussion=Discussion(mention, earlier, len(before) - len(kept)), unread=unread)


def _within_limits(messages: list[Said]) -> list[Said]:
    """The first message says what the thread is about, and the latest say where it stands."""
    kept, characters, files = set(), 0, 0
    for each in [*messages[:1], *reversed(messages[1:])][:_MOST_MESSAGES]:
        if characters + len(each.text) <= limits.REPLY_CHARACTERS and files + len(each.attachments) <= _MOST_FILES:
            characters, files = characters + len(each.text), files + len(each.attachments)
            kept.add(each.id)
    return [each for each in messages if each.id in kept]
