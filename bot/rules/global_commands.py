"""Commands for the whole bot, and messages outside any card: direct messages and a channel's top level."""

from bot.model import addresses
from bot.model.alerts import Acknowledge
from bot.model.card_events import Opened, Said
from bot.model.cards import CardRef, Message, Person, message
from bot.model.commands import COMMANDS, Who, help_lines
from bot.model.effects import PostLogin, PostWaiting
from bot.model.links import Allow
from bot.model.schedule import Maintenance, QueueAsked
from bot.model.settings import Settings
from bot.rules import alerts, authority
from bot.rules.change import Change
from bot.text.cards import untagged
from bot.text.commands import Command, read_direct_command
from bot.text.replies import read_reply


def handle_top_level(opened: Opened, person: Person, change: Change) -> bool:
    """Returns whether the message was consent or a command, which opens no card."""
    reading = read_reply(opened.text, change.settings.words)
    if opened.tagged and reading.kind == "feedback":
        reading = read_reply(untagged(opened.text), change.settings.words)
    if reading.command:
        said = Said(card=opened.card, id=opened.card.id, author=person, text="", at=None, mentions=opened.mentions)
        _run_outside_a_card(reading.command, said, person, change)
    elif reading.kind == "consent" or reading.acceptance:
        change.do(PostWaiting(card=opened.card, person=person, even_if_none=opened.tagged))
    else:
        return False
    return True


def handle_direct_message(said: Said, person: Person, change: Change) -> None:
    if said.edit:
        return
    if command := read_direct_command(said.text):
        _run_outside_a_card(command, said, person, change)
        if command.name == "status" and authority.is_staff(change.settings, person):
            change.send(addresses.ALERTS, Said(card=said.card, id=said.id, author=person, text="*status", at=said.at))
        return
    if change.settings.name_of(person) in change.settings.alerts.on_call:
        change.send(addresses.ALERTS, Acknowledge(by=person, card=said.card))
    else:
        change.post(said.card, message("outside.direct"))
    change.do(PostWaiting(card=said.card, person=person, even_if_none=False))


def run(command: Command, said: Said, person: Person, change: Change) -> bool:
    """Runs a command for the whole bot. Returns False, and does nothing, for a command about one requirement."""
    card, settings, spec = said.card, change.settings, COMMANDS[command.name]
    is_maintenance = command.name in ("pause", "resume") and command.argument.lower() == "all"
    if spec.scope != "bot" and not is_maintenance:
        return False
    if not _may(settings, person, "approvers" if is_maintenance else spec.who):
        change.post(card, message("command.not_yours", command=command.name, who=authority.approvers(settings)))
    elif is_maintenance:
        change.send(addresses.SCHEDULER, Maintenance(on=command.name == "pause", by=person, card=card))
    elif event := alerts.command_event(command, person, card):
        change.send(addresses.ALERTS, event)
    elif command.name == "help":
        change.post(card, help_message(authority.is_staff(settings, person)))
    elif command.name == "queue":
        change.send(addresses.SCHEDULER, QueueAsked(card=card))
    elif command.name == "allow":
        _allow(command, said, change)
    elif command.name == "login":
        _send_login(card, person, change)
    return True


def help_message(staff: bool) -> Message:
    return message("help.list", lines=help_lines(staff), staff=staff)


def named_people(command: Command, said: Said, settings: Settings) -> list[Person]:
    """The people whom a command mentions, or names as the `people` setting does."""
    names = [word.lstrip("@") for word in command.argument.split()]
    return said.mentions or [Person.named(name) for name in names if name in settings.people]


def _may(settings: Settings, person: Person, who: Who) -> bool:
    return who == "members" or (authority.is_staff if who == "staff" else authority.is_approver)(settings, person)


def _allow(command: Command, said: Said, change: Change) -> None:
    people = named_people(command, said, change.settings)
    allowed = [each for each in people if each.standing in ("colleague", "member")]
    for each in allowed:
        change.send(addresses.person(each.key), Allow())
    refused = [each for each in people if each not in allowed]
    key = "command.allowed" if people else "command.usage.allow"
    change.post(said.card, message(key, who=allowed, refused=refused))


def _run_outside_a_card(command: Command, said: Said, person: Person, change: Change) -> None:
    if not run(command, said, person, change):
        if command.name != "status":
            change.post(said.card, message("outside.needs_a_card", command=command.name))
        change.do(PostWaiting(card=said.card, person=person, even_if_none=command.name == "status"))


def _send_login(card: CardRef, person: Person, change: Change) -> None:
    """Whoever holds the link is that person, so it is never posted where others can read it."""
    if card.recipient:
        change.do(PostLogin(card=card, person=person))
    else:
        change.post(card, message("outside.login_in_private"))
