"""Words that belong to no one requirement: direct messages, a channel's top level, and commands for the whole bot."""

from bot.model import addresses
from bot.model.alerts import Acknowledge
from bot.model.card_events import Opened, Said
from bot.model.cards import CardRef, Person, message
from bot.model.effects import PostLogin, PostWaiting
from bot.model.links import Allow
from bot.model.schedule import Maintenance, QueueAsked
from bot.model.settings import Settings
from bot.rules import alerts, authority
from bot.rules.change import Change
from bot.text.cards import untagged
from bot.text.commands import Command, read_direct_command
from bot.text.replies import Reading, TeamWords, read_reply


def read(settings: Settings, text: str) -> Reading:
    words = settings.words
    return read_reply(text, TeamWords(tuple(words.consent), tuple(words.deference), tuple(words.harmless)))


def hear_top_level(opened: Opened, person: Person, change: Change) -> bool:
    """Whether it was consent or a command, which opens no card."""
    reading = read(change.settings, opened.text)
    if opened.tagged and reading.kind == "feedback":
        reading = read(change.settings, untagged(opened.text))
    if reading.command:
        said = Said(card=opened.card, id=opened.card.id, author=person, text="", at=None, mentions=opened.mentions)
        _obey(reading.command, said, person, change)
    elif reading.kind == "consent" or reading.acceptance:
        change.do(PostWaiting(card=opened.card, person=person, even_if_none=opened.tagged))
    else:
        return False
    return True


def hear_direct(said: Said, person: Person, change: Change) -> None:
    if said.edit:
        return
    if command := read_direct_command(said.text):
        _obey(command, said, person, change)
        if command.name == "status" and authority.is_staff(change.settings, person):
            change.send(addresses.ALERTS, Said(card=said.card, id=said.id, author=person, text="*status", at=said.at))
    elif change.settings.name_of(person) in change.settings.alerts.on_call:
        change.send(addresses.ALERTS, Acknowledge(by=person, card=said.card))
        change.do(PostWaiting(card=said.card, person=person, even_if_none=False))
    else:
        change.post(said.card, message("outside.direct"))
        change.do(PostWaiting(card=said.card, person=person, even_if_none=False))


def obey_anywhere(command: Command, said: Said, person: Person, change: Change) -> bool:
    """Whether it was a command for the whole bot."""
    card, settings = said.card, change.settings
    match command.name, command.argument.lower():
        case "help", _:
            change.post(card, message("command.help", staff=authority.is_staff(settings, person)))
        case "queue", _:
            change.send(addresses.SCHEDULER, QueueAsked(card=card))
        case "allow", _:
            allow(command, said, person, change)
        case "login", _:
            _send_login(card, person, change)
        case "pause" | "resume", "all":
            if _may(authority.is_approver(settings, person), command, card, change):
                change.send(addresses.SCHEDULER, Maintenance(on=command.name == "pause", by=person, card=card))
        case "ack" | "silence", _:
            event = alerts.command_event(command, person, card)
            if _may(authority.is_staff(settings, person), command, card, change) and event:
                change.send(addresses.ALERTS, event)
        case _:
            return False
    return True


def named(command: Command, said: Said, settings: Settings) -> list[Person]:
    """The people whom a command mentions, or names as the `people` setting does."""
    names = [word.lstrip("@") for word in command.argument.split()]
    return said.mentions or [Person.named(name) for name in names if name in settings.people]


def allow(command: Command, said: Said, person: Person, change: Change) -> None:
    if not _may(authority.is_approver(change.settings, person), command, said.card, change):
        return
    people = named(command, said, change.settings)
    allowed = [each for each in people if each.standing in ("colleague", "member")]
    for each in allowed:
        change.send(addresses.person(each.key), Allow())
    refused = [each for each in people if each not in allowed]
    change.post(
        said.card, message("command.allowed" if people else "command.usage.allow", who=allowed, refused=refused)
    )


def _obey(command: Command, said: Said, person: Person, change: Change) -> None:
    if not obey_anywhere(command, said, person, change):
        if command.name != "status":
            change.post(said.card, message("outside.needs_a_card", command=command.name))
        change.do(PostWaiting(card=said.card, person=person, even_if_none=command.name == "status"))


def _send_login(card: CardRef, person: Person, change: Change) -> None:
    """Whoever holds the link is that person, so it is never posted where others can read it."""
    if card.recipient:
        change.do(PostLogin(card=card, person=person))
    else:
        change.post(card, message("outside.login_in_private"))


def _may(has_right: bool, command: Command, card: CardRef, change: Change) -> bool:
    if not has_right:
        change.post(card, message("command.not_yours", command=command.name, who=authority.approvers(change.settings)))
    return has_right
