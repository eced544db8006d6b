"""People's answers to alerts: acknowledging and silencing."""

import re
from typing import Any

from bot.model.alerts import Acknowledge, Alert, AlertState, Silence
from bot.model.card_events import Clicked, Reacted, Said
from bot.model.cards import CardRef, Person, message
from bot.model.durations import DAY, parse_duration
from bot.model.effects import Post, Receipt
from bot.model.links import RemoteCommand
from bot.rules import authority
from bot.rules.alerts.sending import open_alerts
from bot.rules.change import Change
from bot.text.commands import Command, read_command

_LONGEST_SILENCE = 30 * DAY
_LONGEST_ARGUMENT = 200
_UNITS = {"s": "sec(?:ond)?s?|秒", "m": "min(?:ute)?s?|分[钟鐘]?", "h": "hours?|hrs?|[个個]?小[时時]", "d": "days?|天"}


def command_event(command: Command, by: Person, card: CardRef | None) -> Acknowledge | Silence | None:
    """None for a command that is not about alerts."""
    if command.name == "ack":
        return Acknowledge(by=by, which=command.argument, card=card)
    if command.name != "silence":
        return None
    words = command.argument[:_LONGEST_ARGUMENT].rstrip(" .。!！").split()
    for start in range(len(words)):
        if (seconds := _duration(" ".join(words[start:]))) is not None:
            which = " ".join(word for word in words[:start] if word != "for")
            return Silence(by=by, which=which, seconds=seconds, card=card)
    return Silence(by=by, which=" ".join(words), card=card)


def matching(state: AlertState, which: str) -> list[Alert]:
    """The open alerts with this id or subject; all of them for none. "claude" matches "claude (paseo)"."""
    name = which.strip().removeprefix("#").casefold()
    alerts = [alert for alert in state.alerts.values() if alert.open]
    exact = [alert for alert in alerts if name in ("", alert.id.casefold(), alert.subject.casefold())]
    return exact or [alert for alert in alerts if alert.subject.casefold().startswith(f"{name} (")]


def run(state: AlertState, command: Acknowledge | Silence, change: Change, among: list[Alert] | None = None) -> None:
    """A command that names no alert applies to `among`, which are the alerts of its thread, or else to all."""
    alerts = matching(state, command.which) if command.which or among is None else among
    if isinstance(command, Acknowledge):
        _acknowledge(alerts, command.by)
        key, until = "alerts.acknowledged", None
    elif command.seconds is None:
        _answer(change, command.card, "alerts.how_to_silence")
        return
    else:
        until = change.now + min(command.seconds, _LONGEST_SILENCE) if command.seconds > 0 else None
        key = "alerts.silenced" if until else "alerts.unsilenced"
        for alert in alerts:
            alert.silenced_until = until
    if alerts:
        _answer(change, command.card, key, alerts=_names(alerts), by=command.by, until=until)
    else:
        _answer(change, command.card, "alerts.no_match", which=command.which, alerts=_names(matching(state, "")))


def handle_reply(state: AlertState, event: Said | Reacted | Clicked, change: Change) -> None:
    """Any answer to an alert's post says that someone has seen it."""
    author = event.author
    if not author or author.standing not in ("member", "operator"):
        return
    alerts = [alert for id in state.posts.get(event.address, []) if (alert := state.alerts.get(id)) and alert.open]
    match event:
        case Reacted(removed=False):
            _acknowledge(alerts, author)
        case Clicked(action="ack"):
            run(state, Acknowledge(by=author, card=event.card), change, alerts)
        case Said(edit=""):
            _handle_text(state, event, author, alerts, change)


def _handle_text(state: AlertState, said: Said, author: Person, alerts: list[Alert], change: Change) -> None:
    command = read_command(said.text)
    event = command_event(command, author, said.card) if command else None
    if isinstance(event, Silence) and not authority.is_staff(change.settings, author):
        _answer(change, said.card, "alerts.may_not_silence")
    elif event:
        run(state, event, change, alerts)
    elif command and command.target:
        remote = RemoteCommand(
            command.target, command.name, command.argument, author, said.mentions, said.card, said.at
        )
        change.send(remote.address, remote)
    elif command and command.name == "status":
        # Outside an alert's thread, this only adds to the list of what waits.
        if (found := open_alerts(state)) or said.card.id:
            _answer(change, said.card, "alerts.list", alerts=[each.message for each in found])
    elif command:
        _answer(change, said.card, "alerts.help")
    elif _acknowledge(alerts, author):
        change.do(Receipt(card=said.card, post=said.id))


def _acknowledge(alerts: list[Alert], by: Person) -> bool:
    """The first to answer keeps it. Returns whether this was the first for any."""
    unanswered = [alert for alert in alerts if not alert.acknowledged_by]
    for alert in unanswered:
        alert.acknowledged_by = by
    return bool(unanswered)


def _duration(text: str) -> float | None:
    text = text.lower()
    for unit, words in _UNITS.items():
        text = re.sub(words, unit, text)
    try:
        return parse_duration(text)
    except ValueError:
        return None


def _names(alerts: list[Alert]) -> list[str]:
    return [f"{alert.id} {alert.subject}" for alert in alerts]


def _answer(change: Change, card: CardRef | None, key: str, /, **values: Any) -> None:
    if card:
        change.do(Post(card=card, message=message(key, **values), purpose="answer"))
