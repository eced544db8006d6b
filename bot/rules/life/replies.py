"""Sorts what a person did on the card: a command, consent, an aside or feedback."""

from bot.model import limits
from bot.model.asks import Consent, Voice
from bot.model.card_events import Clicked, Reacted, Said
from bot.model.cards import Person
from bot.model.effects import Receipt
from bot.model.requirement import Heard, Line
from bot.rules import authority, outside
from bot.rules.life import addenda, asks, auto_confirm, commands, consent, conversation, decisions, interrupts, turns
from bot.rules.life.case import Case
from bot.text.cards import mentions_bot
from bot.text.commands import nearest_command
from bot.text.replies import Reading, consent_emoji


def hear(case: Case, said: Said) -> None:
    r, settings = case.r, case.settings
    person = said.author or r.requester
    if person.standing == "bot":
        return
    is_member = not said.author or authority.is_member(settings, person)
    is_requester = authority.is_same(settings, person, r.requester)
    limit = limits.CARD_CHARACTERS if said.id == r.card.id else limits.REPLY_CHARACTERS
    is_readable = is_member and len(said.text) <= limit
    reading = outside.read(settings, said.text) if is_readable and not said.edit else None
    if reading and reading.command and reading.command.name in commands.ONLY_ASK:
        if is_requester:
            auto_confirm.hear(case, person)
        else:
            _note_voice(case, person, said)
        commands.obey(case, reading.command, said, person)
        return
    _note_voice(case, person, said)
    auto_confirm.hear(case, person)
    consent.forget(case, said.id)
    if not is_readable:
        if authority.decides(settings, r, person):
            # It may have been an objection, so no yes that waits can be trusted.
            r.consents = []
        if is_member:
            case.say("reply_too_long", person=person, limit=limit)
        return
    case.add_line(Line(said.at or case.now, person, said.text, said.id, bool(said.edit)))
    if said.echo:
        case.echo("echo", person=person, text=said.text)
    _sort(case, said, person, reading)


def react(case: Case, event: Reacted) -> None:
    r, person = case.r, event.author
    id = f"{event.post} {person.key} {event.name}"
    if event.removed:
        consent.forget(case, id)
    elif not authority.is_member(case.settings, person):
        return
    elif emoji := consent_emoji(event.name):
        saw = next((ask.serial for ask in r.asks for post in ask.posts if post.id == event.post), 0)
        if event.post != r.card.id and event.post != (r.status and r.status.post):
            r.consents.append(Consent(id, person, "reaction", emoji, event.at, saw, post=event.post))
    else:
        auto_confirm.hear(case, person)


def click(case: Case, event: Clicked) -> None:
    r, person, ask = case.r, event.author, case.r.ask
    if not authority.is_member(case.settings, person):
        return
    if event.action in ("confirm", "accept"):
        is_acceptance = event.action == "accept"
        yes = Consent(event.id, person, "button", "", event.at, event.serial, acceptance=is_acceptance)
        r.consents.append(yes)
    elif not ask or ask.serial != event.serial or event.action not in asks.actions(ask):
        case.say("consent.old_button")
    elif not authority.answers(case.settings, r, person, ask):
        case.say("consent.not_yours", person=person, who=ask.audience)
    elif event.action == "retry":
        interrupts.retry(case, person)
    else:
        decisions.refuse(case, ask, person)


def _sort(case: Case, said: Said, person: Person, reading: Reading | None) -> None:
    r = case.r
    is_acceptance = bool(reading and reading.acceptance and r.ask and r.ask.kind in asks.AFTER_DELIVERY)
    if reading and reading.command:
        r.attachments += said.attachments
        commands.obey(case, reading.command, said, person)
    elif reading and (reading.kind == "consent" or is_acceptance) and not said.attachments:
        yes = Consent(said.id, person, "typed", said.text, said.at, said.saw, anonymous=not said.author)
        yes.deference, yes.goes_ahead, yes.mentions_bot = reading.deference, reading.goes_ahead, reading.mentions_bot
        yes.acceptance = is_acceptance
        r.consents.append(yes)
    elif reading and (meant := nearest_command(said.text)):
        case.say("command.mistyped", command=meant)
    else:
        _give_feedback(case, said, person, is_aside=bool(reading and reading.kind == "aside"))


def _give_feedback(case: Case, said: Said, person: Person, is_aside: bool) -> None:
    r, ask = case.r, case.r.ask
    decides = authority.decides(case.settings, r, person)
    is_answer = ask and not is_aside and not said.edit and authority.answers(case.settings, r, person, ask)
    if is_answer and ask and ask.kind in asks.PASSING:
        asks.close(case, ask)
    if is_answer and ask and ask.kind == "question":
        turns.answer(case, ask, allow=True, text=said.text)
    elif is_answer and ask and ask.kind == "permission":
        decisions.refuse(case, ask, person, said.text)
    elif ask and ask.kind == "release" and (decides or is_answer) and not is_aside and not said.edit:
        case.say("answer", lead=None, instructed=addenda.instruct(case, said.text, person), questions=[])
    else:
        wakes = not is_aside and (decides or mentions_bot(said.text))
        at = said.at or case.now
        conversation.hear(
            case, Heard(said.id, person, said.text, at, decides, wakes, bool(said.edit), said.attachments)
        )
        if not wakes:
            return
    if not said.edit and not said.echo:
        case.change.do(Receipt(card=r.card, post=said.id))


def _note_voice(case: Case, person: Person, said: Said) -> None:
    if said.at is not None and not said.echo and not case.r.finished:
        voice = case.r.voices.setdefault(case.settings.identity(person), Voice(said.at, said.at))
        voice.first, voice.last = min(voice.first, said.at), max(voice.last, said.at)
