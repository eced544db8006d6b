"""Sorts what a person did on the card: a command, consent, an aside or feedback."""

from bot.model import addresses, limits
from bot.model.asks import Ask, Consent
from bot.model.card_events import CardChanged, Clicked, Opened, Reacted, Said
from bot.model.cards import Person
from bot.model.commands import COMMANDS
from bot.model.effects import OpenDraft, Receipt
from bot.model.requirement import Line, Participant, Requirement
from bot.model.work import PendingReply
from bot.rules import authority
from bot.rules.requirement.agents import retries, turns
from bot.rules.requirement.approvals import asks, confirmations, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import inbox
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.thread import commands
from bot.rules.requirement.work import instructions, pauses
from bot.text.cards import mentions_bot
from bot.text.commands import nearest_command
from bot.text.replies import Reading, consent_emoji, read_reply

_ATTACHMENTS_KEPT = 100


def handle_card(ctx: Context, opened: Opened) -> None:
    r, discussion = ctx.r, opened.discussion
    id = discussion.message if discussion else opened.card.id
    if discussion:
        r.thread.shared = True
        inbox.leave_out(ctx, discussion.left_out)
        for said in discussion.earlier:
            _keep(ctx, said, author := said.author or r.requester)
            _note_writer(ctx, author, said)
            inbox.add(ctx, PendingReply(said.id, author, said.text, said.at or 0, False, False, files=said.attachments))
        r.thread.participants[ctx.settings.identity(r.requester)] = Participant(opened.at, opened.at)
    text = opened.text if opened.title in opened.text else f"{opened.title}\n\n{opened.text}"
    ctx.add_line(Line(opened.at, opened.author, text, id, attachments=opened.attachments))
    r.thread.attachments += [*(r.relations.origin.attachments if r.relations.origin else []), *opened.attachments]
    if not r.relations.parent:  # a part's summary is confirmed already
        inbox.add(ctx, PendingReply(id, r.requester, text, opened.at, True, files=opened.attachments))
    for said in opened.joined:
        _keep(ctx, said, r.requester)
        inbox.add(ctx, PendingReply(said.id, r.requester, said.text, said.at or 0, True, files=said.attachments))
    ctx.change.do(Receipt(card=r.card, post=id))


def card_changed(ctx: Context, event: CardChanged) -> None:
    r = ctx.r
    if event.confidential and not r.confidential:
        r.thread.public_until = max((wrote.last for wrote in r.thread.participants.values()), default=0)
        if r.delivery.git_job and r.delivery.git_job.effect == OpenDraft.__name__:
            checkouts.drop_git_job(ctx)
    was_closed, r.closed, r.confidential = r.closed, event.closed, event.confidential
    if r.closed != was_closed:
        (pauses.card_closed if r.closed else pauses.card_reopened)(ctx)


def handle(ctx: Context, said: Said) -> None:
    r, settings = ctx.r, ctx.settings
    person = said.author or r.requester
    if person.standing == "bot":
        return
    is_member = not said.author or authority.is_member(settings, person)
    limit = limits.CARD_CHARACTERS if said.id == r.card.id else limits.REPLY_CHARACTERS
    is_readable = is_member and len(said.text) <= limit
    reading = read_reply(said.text, settings.words) if is_readable and not said.edit else None
    command = reading.command if reading else None
    if said.only_if_current and not command and said.saw != r.serial:
        ctx.journal("outdated")
        return
    if command and COMMANDS[command.name].read_only:
        if authority.is_same(settings, person, r.requester):
            ctx.only_looked = not (r.approvals.consents or any(ask.deadline for ask in r.approvals.asks))
            consent.note_activity(ctx, person)
        else:
            _note_writer(ctx, person, said, only_looks=True)
        commands.run(ctx, command, said, person)
        return
    wrote_before = _note_writer(ctx, person, said)
    consent.note_activity(ctx, person)
    consent.forget(ctx, said.id)
    if not is_readable:
        if authority.decides(settings, r, person):
            # It may have been an objection, so no yes that waits can be trusted.
            consent.drop_all(ctx)
        if is_member:
            ctx.say("reply_too_long", person=person, limit=limit)
        return
    _keep(ctx, said, person)
    if said.echo:
        ctx.echo("echo", person=person, text=said.text)
    if command:
        commands.run(ctx, command, said, person)
    elif reading and said.is_words_only and _is_a_yes(r, reading):
        yes = Consent(said.id, person, "typed", said.text, said.at, said.saw, anonymous=not said.author)
        yes.deference, yes.goes_ahead, yes.mentions_bot = reading.deference, reading.goes_ahead, reading.mentions_bot
        yes.acceptance, yes.wrote_before = reading.acceptance, wrote_before
        consent.add(ctx, yes)
    elif reading and (meant := nearest_command(said.text)):
        ctx.say("command.mistyped", command=meant)
    else:
        _give_feedback(ctx, said, person, is_aside=bool(reading and reading.kind == "aside"))


def erase(ctx: Context, id: str) -> None:
    """Its author has deleted a message, so the bot keeps no copy of it and passes none on."""
    r = ctx.r
    consent.forget(ctx, id)
    inbox.forget(ctx, id)
    instructions.forget_remark(ctx, id)
    r.thread.attachments = [each for each in r.thread.attachments if each.ref not in r.thread.files_of.get(id, ())]
    ctx.change.rewrite(addresses.thread(r.id), Line, lambda line: Line(line.at, line.author) if line.id == id else line)


def react(ctx: Context, event: Reacted) -> None:
    r, person = ctx.r, event.author
    id = f"{event.post} {person.key} {event.name}"
    if event.removed:
        consent.forget(ctx, id)
    elif not authority.is_member(ctx.settings, person):
        return
    elif emoji := consent_emoji(event.name):
        saw = next((ask.serial for ask in r.approvals.asks for post in ask.posts if post.id == event.post), 0)
        if event.post != r.card.id and event.post != (r.thread.status and r.thread.status.post):
            consent.add(ctx, Consent(id, person, "reaction", emoji, event.at, saw, post=event.post))
    else:
        consent.note_activity(ctx, person)


def click(ctx: Context, event: Clicked) -> None:
    r, person, ask = ctx.r, event.author, ctx.r.ask
    if not authority.is_member(ctx.settings, person):
        return
    if event.action in ("confirm", "accept"):
        is_acceptance = event.action == "accept"
        yes = Consent(event.id, person, "button", "", event.at, event.serial, acceptance=is_acceptance)
        consent.add(ctx, yes)
    elif not ask or ask.serial != event.serial or event.action not in ask.rule.buttons:
        ctx.say("consent.old_button")
    elif not authority.answers(ctx.settings, r, person, ask):
        ctx.say("consent.not_yours", person=person, who=ask.audience)
    elif event.action == "retry":
        retries.retry(ctx, person)
    else:
        confirmations.refuse(ctx, ask, person)


def _keep(ctx: Context, said: Said, person: Person) -> None:
    thread = ctx.r.thread
    ctx.add_line(Line(said.at or ctx.now, person, said.text, said.id, bool(said.edit), attachments=said.attachments))
    if files := [file for file in said.attachments if file not in thread.attachments]:
        thread.attachments = [*thread.attachments, *files][-_ATTACHMENTS_KEPT:]
        thread.files_of[said.id] = [file.ref for file in said.attachments]


def _is_a_yes(r: Requirement, reading: Reading) -> bool:
    """Words that accept finished work are a yes at the delivery alone."""
    if reading.acceptance:
        return bool((ask := r.ask or r.approvals.shelved) and ask.follows_delivery)
    return reading.kind == "consent"


def _give_feedback(ctx: Context, said: Said, person: Person, is_aside: bool) -> None:
    r, ask = ctx.r, ctx.r.ask
    decides = authority.decides(ctx.settings, r, person)
    # In a shared thread people go on talking among themselves.
    is_addressed = authority.is_same(ctx.settings, person, r.requester) or mentions_bot(said.text) or said.echo
    is_for_bot = not is_aside and (is_addressed or not r.thread.shared)
    on_words = _what_words_do(ctx, ask, person) if ask and is_for_bot and not said.edit else "conversation"
    if ask and on_words == "withdraw":
        asks.close(ctx, ask)
    if ask and on_words == "answer_agent":
        turns.answer(ctx, ask, allow=True, text=said.text)
    elif ask and on_words == "refuse":
        confirmations.refuse(ctx, ask, person, said.text)
    elif on_words == "instruct":
        ctx.say(f"instructed.{instructions.add(ctx, said.text, person)}")
    else:
        wakes = is_for_bot and (decides or mentions_bot(said.text))
        at = said.at or ctx.now
        inbox.add(ctx, PendingReply(said.id, person, said.text, at, decides, wakes, bool(said.edit), said.attachments))
        if not wakes:
            return
    if not said.edit and not said.echo:
        ctx.change.do(Receipt(card=r.card, post=said.id))


def _what_words_do(ctx: Context, ask: Ask, person: Person) -> str:
    """Whoever may change what is built may instruct the workers, also where they may not say yes."""
    instructs = ask.rule.on_words == "instruct" and authority.decides(ctx.settings, ctx.r, person)
    return ask.rule.on_words if instructs or authority.answers(ctx.settings, ctx.r, person, ask) else "conversation"


def _note_writer(ctx: Context, person: Person, said: Said, only_looks: bool = False) -> float:
    """Returns when they last wrote before this."""
    if said.at is None or said.echo or ctx.r.finished:
        return 0
    participants, who = ctx.r.thread.participants, ctx.settings.identity(person)
    before = participants.get(who) or Participant(said.at, 0, only_looked=True)
    participants[who] = Participant(
        min(before.first, said.at), max(before.last, said.at), before.only_looked and only_looks
    )
    return before.last if before.last < said.at else 0
