"""Who hears of a requirement's news, apart from its card."""

from bot.model.cards import LOCAL, Person
from bot.model.notice import Notice
from bot.model.settings import Settings
from bot.rules.change import Change
from bot.rules.destinations import direct, groups


def deliver(change: Change, notice: Notice, groups_know: bool = False) -> None:
    """`groups_know` where another notice has told them the same news."""
    settings = change.settings
    people = (direct(settings, person) for person in notice.recipients if not _sees_card(settings, notice, person))
    listening = [] if groups_know else groups(settings, notice.type)
    for destination in dict.fromkeys([*listening, *filter(None, people)]):
        change.do(destination.carry(notice))


def _sees_card(settings: Settings, notice: Notice, person: Person) -> bool:
    """Whether the card itself reaches them: by a mention in a chat, or at the terminal where they wrote it."""
    service = notice.card.service if notice.card else ""
    if service == LOCAL:
        return person.standing == "operator"
    return service in settings.chats and settings.account_of(person, service) is not None
