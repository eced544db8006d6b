"""Commands on a card."""

from bot.model.asks import Consent
from bot.model.card_events import Said
from bot.model.cards import Person
from bot.model.commands import COMMANDS
from bot.model.effects import Post
from bot.model.links import HandOver
from bot.rules import authority, global_commands, intake
from bot.rules.requirement import ending
from bot.rules.requirement.agents import retries
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.thread import status
from bot.rules.requirement.work import closeout, instructions, orders, pauses, urgency
from bot.text.commands import Command


def run(ctx: Context, command: Command, said: Said, person: Person) -> None:
    r, settings = ctx.r, ctx.settings
    if global_commands.run(command, said, person, ctx.change):
        return
    if command.name == "status":
        ctx.change.do(Post(card=r.card, message=status.report(r, ctx.now), purpose="answer"))
    elif not _may_give(ctx, command, person):
        ctx.say("command.not_yours", command=command.name, who=authority.deciders(settings, r))
    elif r.finished and command.name != "done":
        ctx.say("command.finished", phase=r.phase)
    else:
        ctx.journal("command", name=command.name, by=person)
        _carry_out(ctx, command, said, person)


def hand_over(ctx: Context, event: HandOver) -> None:
    person = event.author
    if authority.is_member(ctx.settings, person):
        ctx.journal("handover", to=person, by=event.by)
        asks.hand_over(ctx, person, ctx.words("handover.done", person=person, by=event.by))
    else:
        ctx.say("handover.not_a_member", person=person, who=authority.doorkeepers(ctx.settings))


def _may_give(ctx: Context, command: Command, person: Person) -> bool:
    """Sending an order on from a technical stop, with no new words, is only a retry."""
    ask = asks.of_lane(ctx.r, "work")
    is_retry = command.name == "renew" and not command.argument and ask is not None and ask.kind == "stop"
    changes_what_is_built = COMMANDS[command.name].who == "requester_or_approvers" and not is_retry
    return (authority.decides if changes_what_is_built else authority.commands)(ctx.settings, ctx.r, person)


def _carry_out(ctx: Context, command: Command, said: Said, person: Person) -> None:
    r, argument = ctx.r, command.argument.strip()
    match command.name:
        case "pause":
            pauses.pause(ctx, person, argument)
        case "resume":
            _resume(ctx, argument)
        case "urgent":
            urgency.mark(ctx, person)
        case "retry":
            retries.retry(ctx, person)
        case "cancel":
            ending.finish(ctx, "cancelled", "end.cancelled", by=person)
        case "done":
            closeout.request(ctx, argument, person)
        case "handover":
            _start_hand_over(ctx, command, said, person)
        case "accept" if r.ask and r.ask.kind == "acceptance":
            consent.add(ctx, Consent(said.id, person, "typed", said.text, said.at, said.saw, acceptance=True))
        case "accept":
            ctx.say("command.nothing_to_accept", accepted=bool(asks.of_kind(r, "merge")))
        case "renew" if instructions.renewable(ctx) or ((ask := asks.of_lane(r, "work")) and ask.kind == "business"):
            ctx.say("answer", lead=None, instructed="renewed", questions=[])
            instructions.renew(ctx, argument, person)
        case "renew" if not argument:
            ctx.say("command.nothing_to_renew")
        case "note" if not argument:
            ctx.say("command.usage.note")
        case _:
            _note(ctx, argument, person)


def _note(ctx: Context, text: str, person: Person) -> None:
    r = ctx.r
    words = ctx.words("answer", lead=None, instructed=instructions.add(ctx, text, person), questions=[])
    is_requester = authority.is_same(ctx.settings, person, r.requester)
    if r.ask and r.ask.kind == "requirement" and not is_requester and not r.approvals.consents:
        # An approver's note changes what the requester's yes would start.
        asks.renew(ctx, r.ask, words)
    else:
        ctx.post(words, "answer")


def _resume(ctx: Context, id: str) -> None:
    r = ctx.r
    named = orders.find(ctx, id)
    if not r.work.pause:
        ctx.say("pause.not_paused")
    elif id and not (named and named is r.work.order):
        ctx.say(
            "pause.other_order",
            order=id,
            paused=r.work.order.id if r.work.order and r.work.order.status == "PAUSED" else "",
        )
    else:
        pauses.resume(ctx)


def _start_hand_over(ctx: Context, command: Command, said: Said, person: Person) -> None:
    r, settings = ctx.r, ctx.settings
    people = global_commands.named_people(command, said, settings)
    if len(people) != 1:
        ctx.say("command.usage.handover")
    elif not authority.hands_over(settings, r, person, people[0]):
        ctx.say("command.not_yours", command="handover", who=r.ask.audience if r.ask else [r.requester])
    else:
        intake.forward(HandOver(author=people[0], by=person), ctx.change.address, ctx.change)
