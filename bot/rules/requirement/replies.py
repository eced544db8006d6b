"""Sorts what a person did on the card: a command, consent, an aside or feedback."""

from bot.model import limits
from bot.model.asks import Consent, Participant
from bot.model.card_events import Clicked, Reacted, Said
from bot.model.cards import Person
from bot.model.effects import Receipt
from bot.model.requirement import Line, PendingReply
from bot.rules import authority, outside
from bot.rules.requirement import (
    addenda,
    asks,
    auto_confirm,
    commands,
    consent,
    conversation,
    decisions,
    interrupts,
    turns,
)
from bot.rules.requirement.context import Context
from bot.text.cards import mentions_bot
from bot.text.commands import nearest_command
from bot.text.replies import Reading, consent_emoji


def hear(ctx: Context, said: Said) -> None:
    r, settings = ctx.r, ctx.settings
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
            auto_confirm.hear(ctx, person)
        else:
            _note_voice(ctx, person, said)
        commands.obey(ctx, reading.command, said, person)
        return
    _note_voice(ctx, person, said)
    auto_confirm.hear(ctx, person)
    consent.forget(ctx, said.id)
    if not is_readable:
        if authority.decides(settings, r, person):
            # It may have been an objection, so no yes that waits can be trusted.
            r.consents = []
        if is_member:
            ctx.say("reply_too_long", person=person, limit=limit)
        return
    ctx.add_line(Line(said.at or ctx.now, person, said.text, said.id, bool(said.edit)))
    if said.echo:
        ctx.echo("echo", person=person, text=said.text)
    _sort(ctx, said, person, reading)


def react(ctx: Context, event: Reacted) -> None:
    r, person = ctx.r, event.author
    id = f"{event.post} {person.key} {event.name}"
    if event.removed:
        consent.forget(ctx, id)
    elif not authority.is_member(ctx.settings, person):
        return
    elif emoji := consent_emoji(event.name):
        saw = next((ask.serial for ask in r.asks for post in ask.posts if post.id == event.post), 0)
        if event.post != r.card.id and event.post != (r.status and r.status.post):
            r.consents.append(Consent(id, person, "reaction", emoji, event.at, saw, post=event.post))
    else:
        auto_confirm.hear(ctx, person)


def click(ctx: Context, event: Clicked) -> None:
    r, person, ask = ctx.r, event.author, ctx.r.ask
    if not authority.is_member(ctx.settings, person):
        return
    if event.action in ("confirm", "accept"):
        is_acceptance = event.action == "accept"
        yes = Consent(event.id, person, "button", "", event.at, event.serial, acceptance=is_acceptance)
        r.consents.append(yes)
    elif not ask or ask.serial != event.serial or event.action not in asks.actions(ask):
        ctx.say("consent.old_button")
    elif not authority.answers(ctx.settings, r, person, ask):
        ctx.say("consent.not_yours", person=person, who=ask.audience)
    elif event.action == "retry":
        interrupts.retry(ctx, person)
    else:
        decisions.refuse(ctx, ask, person)


def _sort(ctx: Context, said: Said, person: Person, reading: Reading | None) -> None:
    r = ctx.r
    is_acceptance = bool(reading and reading.acceptance and r.ask and r.ask.kind in asks.AFTER_DELIVERY)
    if reading and reading.command:
        r.attachments += said.attachments
        commands.obey(ctx, reading.command, said, person)
    elif reading and (reading.kind == "consent" or is_acceptance) and not said.attachments:
        yes = Consent(said.id, person, "typed", said.text, said.at, said.saw, anonymous=not said.author)
        yes.deference, yes.goes_ahead, yes.mentions_bot = reading.deference, reading.goes_ahead, reading.mentions_bot
        yes.acceptance = is_acceptance
        r.consents.append(yes)
    elif reading and (meant := nearest_command(said.text)):
        ctx.say("command.mistyped", command=meant)
    else:
        _give_feedback(ctx, said, person, is_aside=bool(reading and reading.kind == "aside"))


def _give_feedback(ctx: Context, said: Said, person: Person, is_aside: bool) -> None:
    r, ask = ctx.r, ctx.r.ask
    decides = authority.decides(ctx.settings, r, person)
    is_answer = ask and not is_aside and not said.edit and authority.answers(ctx.settings, r, person, ask)
    if is_answer and ask and ask.kind in asks.PASSING:
        asks.close(ctx, ask)
    if is_answer and ask and ask.kind == "question":
        turns.answer(ctx, ask, allow=True, text=said.text)
    elif is_answer and ask and ask.kind == "permission":
        decisions.refuse(ctx, ask, person, said.text)
    elif ask and ask.kind == "release" and (decides or is_answer) and not is_aside and not said.edit:
        ctx.say("answer", lead=None, instructed=addenda.instruct(ctx, said.text, person), questions=[])
    else:
        wakes = not is_aside and (decides or mentions_bot(said.text))
        at = said.at or ctx.now
        conversation.hear(
            ctx, PendingReply(said.id, person, said.text, at, decides, wakes, bool(said.edit), said.attachments)
        )
        if not wakes:
            return
    if not said.edit and not said.echo:
        ctx.change.do(Receipt(card=r.card, post=said.id))


def _note_voice(ctx: Context, person: Person, said: Said) -> None:
    if said.at is not None and not said.echo and not ctx.r.finished:
        voice = ctx.r.voices.setdefault(ctx.settings.identity(person), Participant(said.at, said.at))
        voice.first, voice.last = min(voice.first, said.at), max(voice.last, said.at)
