"""Commands on a card."""

from bot.model.asks import Consent
from bot.model.card_events import Said
from bot.model.cards import Person
from bot.model.effects import Post
from bot.model.links import HandOver
from bot.rules import authority, intake, outside
from bot.rules.requirement import addenda, asks, closeout, ending, interrupts, orders, pauses, status
from bot.rules.requirement.context import Context
from bot.text.commands import Command

ONLY_ASK = ("status", "queue", "help")
"""These change nothing, so any member may give them and they leave no trace on the requirement."""


def obey(ctx: Context, command: Command, said: Said, person: Person) -> None:
    r, settings = ctx.r, ctx.settings
    if command.name == "status":
        ctx.change.do(Post(card=r.card, message=status.report(r, ctx.now), purpose="answer"))
    elif outside.obey_anywhere(command, said, person, ctx.change):
        return
    elif not (authority.decides if _changes_what_is_built(ctx, command) else authority.commands)(settings, r, person):
        ctx.say("command.not_yours", command=command.name, who=authority.deciders(settings, r))
    elif r.finished and command.name != "done":
        ctx.say("command.finished", phase=r.phase)
    else:
        ctx.journal("command", name=command.name, by=person)
        _carry_out(ctx, command, said, person)


def take_over(ctx: Context, event: HandOver) -> None:
    r, ask, person = ctx.r, ctx.r.ask, event.author
    if not authority.is_member(ctx.settings, person):
        ctx.say("handover.not_a_member", person=person, who=authority.doorkeepers(ctx.settings))
        return
    ctx.journal("handover", to=person, by=event.by)
    lead = ctx.words("handover.done", person=person, by=event.by)
    if not ask or ask.kind in authority.REQUESTERS_ASKS:
        r.requester = person
        for other in filter(None, [*r.asks, r.shelved]):
            if other.kind in authority.REQUESTERS_ASKS:
                other.audience = [person]
    else:
        ask.handed_to = person
    if ask:
        asks.hand_to(ctx, ask, person, lead)
    else:
        ctx.post(lead)


def _changes_what_is_built(ctx: Context, command: Command) -> bool:
    """Sending an order on from a technical stop, with no new words, is only a retry."""
    ask = asks.of_lane(ctx.r, "work")
    is_retry = command == Command("renew") and ask is not None and ask.kind == "stop"
    return command.name in ("note", "renew", "accept") and not is_retry


def _carry_out(ctx: Context, command: Command, said: Said, person: Person) -> None:
    r, argument = ctx.r, command.argument.strip()
    match command.name:
        case "pause":
            pauses.pause(ctx, person, argument)
        case "resume":
            _resume(ctx, argument)
        case "retry":
            interrupts.retry(ctx, person)
        case "cancel":
            ending.finish(ctx, "cancelled", "end.cancelled", by=person)
        case "done":
            closeout.request(ctx, argument, person)
        case "handover":
            _hand_over(ctx, command, said, person)
        case "accept" if r.ask and r.ask.kind == "acceptance":
            r.consents.append(Consent(said.id, person, "typed", said.text, said.at, said.saw, acceptance=True))
        case "accept":
            ctx.say("command.nothing_to_accept", accepted=any(ask.kind == "merge" for ask in r.asks))
        case "renew" if addenda.renewable(ctx) or ((ask := asks.of_lane(r, "work")) and ask.kind == "business"):
            ctx.say("answer", lead=None, instructed="renewed", questions=[])
            addenda.renew(ctx, argument, person)
        case "renew" if not argument:
            ctx.say("command.nothing_to_renew")
        case "note" if not argument:
            ctx.say("command.usage.note")
        case _:
            _note(ctx, argument, person)


def _note(ctx: Context, text: str, person: Person) -> None:
    r = ctx.r
    words = ctx.words("answer", lead=None, instructed=addenda.instruct(ctx, text, person), questions=[])
    is_requester = authority.is_same(ctx.settings, person, r.requester)
    if r.ask and r.ask.kind == "requirement" and not is_requester and not r.consents:
        # An approver's note changes what the requester's yes would start.
        asks.renew(ctx, r.ask, words)
    else:
        ctx.post(words, "answer")


def _resume(ctx: Context, id: str) -> None:
    r = ctx.r
    named = orders.find(ctx, id)
    if not r.pause:
        ctx.say("pause.not_paused")
    elif id and id.upper() != r.id and not (named and named is r.order):
        ctx.say("pause.other_order", order=id, paused=r.order.id if r.order and r.order.status == "PAUSED" else "")
    else:
        pauses.resume(ctx)


def _hand_over(ctx: Context, command: Command, said: Said, person: Person) -> None:
    r, settings = ctx.r, ctx.settings
    people = outside.named(command, said, settings)
    if len(people) != 1:
        ctx.say("command.usage.handover")
    elif not authority.hands_over(settings, r, person, people[0]):
        ctx.say("command.not_yours", command="handover", who=r.ask.audience if r.ask else [r.requester])
    else:
        intake.forward(HandOver(author=people[0], by=person), ctx.change.address, ctx.change)
