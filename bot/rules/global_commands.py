"""Commands for the whole bot, and messages outside any card: direct messages and a channel's top level."""

from bot.model import addresses
from bot.model.alerts import Acknowledge
from bot.model.card_events import Opened, Said
from bot.model.cards import CardRef, Message, Person, message
from bot.model.commands import COMMANDS, Who, help_lines
from bot.model.effects import PostLogin, PostWaiting
from bot.model.links import Allow, RemoteCommand
from bot.model.schedule import DigestAsked, Maintenance, QueueAsked
from bot.model.settings import Settings
from bot.rules import alerts, authority
from bot.rules.change import Change
from bot.text.cards import untagged
from bot.text.commands import Command, read_direct_command
from bot.text.replies import read_reply

_MAY_JOIN = ("colleague", "member")


def handle_top_level(opened: Opened, person: Person, change: Change) -> bool:
    """Returns whether the message was consent or a command, which opens no card."""
    reading = read_reply(opened.text, change.settings.words)
    if opened.tagged and reading.kind == "feedback":
        reading = read_reply(untagged(opened.text), change.settings.words)
    if reading.command:
        card = opened.card
        said = Said(card=card, id=card.id, author=person, text="", at=opened.at, mentions=opened.mentions)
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
        if command == Command("status") and authority.is_staff(change.settings, person):
            change.send(addresses.ALERTS, Said(card=said.card, id=said.id, author=person, text="*status", at=said.at))
        return
    if change.settings.name_of(person) in change.settings.alerts.on_call:
        change.send(addresses.ALERTS, Acknowledge(by=person, card=said.card))
    else:
        change.post(said.card, message("outside.direct"))
    change.do(PostWaiting(card=said.card, person=person, even_if_none=False))


def run(command: Command, said: Said, person: Person, change: Change) -> bool:
    """Runs a command for the whole bot, or passes one on to the requirement that it names.
    Returns False, and does nothing, for a command about the requirement on whose card it was written."""
    card, settings, spec = said.card, change.settings, COMMANDS[command.name]
    if command.target and change.address != (to := addresses.requirement(command.target)):
        change.send(
            to, RemoteCommand(command.target, command.name, command.argument, person, said.mentions, card, said.at)
        )
        return True
    is_maintenance = not command.target and command.name in ("pause", "resume") and command.argument.lower() == "all"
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
    elif command.name == "digest":
        change.send(addresses.SCHEDULER, DigestAsked(card=card))
    elif command.name in ("allow", "disallow"):
        _set_membership(command, said, change)
    elif command.name == "login":
        _send_login(card, person, change)
    return True


def answer_unknown_id(command: RemoteCommand, change: Change) -> None:
    change.post(command.card, message("remote.unknown", id=command.requirement))


def help_message(staff: bool) -> Message:
    return message("help.list", lines=help_lines(staff), staff=staff)


def membership_message(settings: Settings, people: list[Person], allowed: bool) -> Message:
    """`*disallow` takes back only what `*allow` gave, so it names those who are members for another reason."""
    if allowed:
        exempt = [each for each in people if each.standing not in _MAY_JOIN]
    else:
        exempt = [each for each in people if authority.is_member(settings, each)]
    changed = [each for each in people if each not in exempt]
    return message("members.added" if allowed else "members.removed", who=changed, exempt=exempt)


def named_people(command: Command, said: Said, settings: Settings) -> list[Person]:
    """The people whom a command mentions, or names as the `people` setting does."""
    names = [word.lstrip("@") for word in command.argument.split()]
    return said.mentions or [Person.named(name) for name in names if name in settings.people]


def _may(settings: Settings, person: Person, who: Who) -> bool:
    return who == "members" or (authority.is_staff if who == "staff" else authority.is_approver)(settings, person)


def _set_membership(command: Command, said: Said, change: Change) -> None:
    people, allowed = named_people(command, said, change.settings), command.name == "allow"
    for each in people:
        if each.standing in _MAY_JOIN:
            change.send(addresses.person(each.key), Allow(allowed=allowed))
    usage = message("members.whom", command=command.name)
    change.post(said.card, membership_message(change.settings, people, allowed) if people else usage)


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
