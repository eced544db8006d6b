"""Where alerts and notices go: to channels, notifiers and direct messages."""

from dataclasses import dataclass

from bot.model.cards import LOCAL, Button, CardRef, Person
from bot.model.effects import Effect, Notify, Post
from bot.model.notice import Notice, NoticeType
from bot.model.settings import Settings
from bot.rules.change import Change


@dataclass(frozen=True, slots=True)
class Destination:
    """A place in a chat, or else an entry of `notifiers`."""

    card: CardRef | None = None
    notifier: str = ""

    @property
    def key(self) -> str:
        return self.card.key if self.card else f"notifier {self.notifier}"

    def effect(self, notice: Notice, ticket: str = "", button: Button | None = None) -> Effect:
        if self.card:
            hints = {"link_to": notice.requirement} if notice.requirement and not notice.card_url else {}
            buttons = [button] if button else []
            return Post(card=self.card, message=notice.message, ticket=ticket, buttons=buttons, hints=hints)
        return Notify(notifier=self.notifier, notice=notice, ticket=ticket)


def groups(settings: Settings, type: NoticeType | None) -> list[Destination]:
    """The channels and notifiers that want this type, or all of them. One that is named twice is listed once."""
    channels = settings.alerts.channels if type in ("alert", "digest", None) else {}
    found = [Destination(CardRef(service, channel)) for service, channel in channels.items() if channel]
    found += [
        Destination(CardRef(entry.kind, entry.channel)) if entry.channel else Destination(notifier=entry.name)
        for entry in settings.notifiers
        if type is None or type in entry.events
    ]
    return list(dict.fromkeys(found))


def direct(settings: Settings, person: Person) -> Destination | None:
    for service in settings.chats:
        if account := settings.account_of(person, service):
            return Destination(CardRef.direct(service, account))
    return None


def on_call(settings: Settings) -> list[Destination]:
    """In order, leaving out those who have no account in a chat."""
    found = (direct(settings, Person.named(name)) for name in settings.alerts.on_call)
    return list(dict.fromkeys(filter(None, found)))


def deliver(change: Change, notice: Notice, groups_know: bool = False) -> None:
    """Sends news to those whom its card does not reach. With `groups_know`, only to people: the groups have had it."""
    settings = change.settings
    people = (direct(settings, person) for person in notice.recipients if not _sees_card(settings, notice, person))
    listening = [] if groups_know else groups(settings, notice.type)
    for destination in dict.fromkeys([*listening, *filter(None, people)]):
        change.do(destination.effect(notice))


def _sees_card(settings: Settings, notice: Notice, person: Person) -> bool:
    """Whether the card itself reaches them: by a mention in a chat, or at the terminal where they wrote it."""
    service = notice.card.service if notice.card else ""
    if service == LOCAL:
        return person.standing == "operator"
    return service in settings.chats and settings.account_of(person, service) is not None
