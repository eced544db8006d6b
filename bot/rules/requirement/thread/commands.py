"""Commands on a card."""

from bot.model.asks import Consent
from bot.model.card_events import Said
from bot.model.cards import Person
from bot.model.commands import COMMANDS
from bot.model.effects import Post, Receipt
from bot.model.links import HandOver
from bot.model.work import Takeover
from bot.rules import authority, global_commands, intake
from bot.rules.requirement import ending
from bot.rules.requirement.agents import retries
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import drafts, takeover
from bot.rules.requirement.thread import status
from bot.rules.requirement.work import closeout, instructions, orders, pauses, urgency
from bot.text.commands import Command


def run(ctx: Context, command: Command, said: Said, person: Person) -> None:
    r, before = ctx.r, len(ctx.change.effects)
    if global_commands.run(command, said, person, ctx.change):
        if not COMMANDS[command.name].read_only:
            # The console learns what became of a command from the journal and the thread.
            ctx.journal("bot_command", name=command.name, by=person)
            for answer in [each for each in ctx.change.effects[before:] if isinstance(each, Post)]:
                ctx.log(answer.message)
        return
    if command.name == "status":
        status.answer(ctx)
    elif not may_give(ctx, command, person):
        ctx.say("command.not_yours", command=command.name, who=who_may_give(ctx, command.name))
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
        ctx.say("handover.not_a_member", person=person, who=authority.who_lets_in(ctx.settings))


def who_may_give(ctx: Context, name: str) -> list[Person]:
    if COMMANDS[name].who == "staff":
        return [*drafts.reviewers(ctx), *authority.staff(ctx.settings)]
    return authority.deciders(ctx.settings, ctx.r)


def may_give(ctx: Context, command: Command, person: Person) -> bool:
    """A `*renew` with no text, at a technical stop, changes nothing that is built, so it counts as a `*retry`."""
    ask = asks.of_lane(ctx.r, "work")
    is_retry = command.name == "renew" and not command.argument and ask is not None and ask.kind == "stop"
    if COMMANDS[command.name].on_draft and authority.is_reviewer(ctx.settings, ctx.r, person):
        # A task after `*pause` opens a card, which is more than holding the branch.
        return command.name != "pause" or not command.argument or authority.commands(ctx.settings, ctx.r, person)
    if COMMANDS[command.name].who == "staff":
        return authority.is_staff(ctx.settings, person)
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
        case "done" | "renew" if r.work.takeover:
            ctx.say("takeover.stands", by=r.work.takeover.by)
        case "done":
            closeout.request(ctx, argument, person)
        case "handover":
            _start_hand_over(ctx, command, said, person)
        case "accept" if (asked := r.ask or r.approvals.shelved) and asked.kind == "acceptance":
            yes = Consent(said.id, person, "typed", said.text, said.at, said.saw, acceptance=True, mentions_bot=True)
            consent.add(ctx, yes)
        case "accept":
            ctx.say("command.nothing_to_accept", accepted=bool(asks.of_kind(r, "merge")))
        case "takeover":
            takeover.begin(ctx, Takeover(person))
        case "handback":
            takeover.hand_back(ctx, person)
        case "note" | "renew" if not instructions.has_room(r, argument):
            ctx.say("instructed.too_much")
        case "renew" if instructions.renewable(ctx) or ((ask := asks.of_lane(r, "work")) and ask.kind == "business"):
            ctx.say("instructed.renewed")
            instructions.renew(ctx, argument, person)
        case "renew" if not argument:
            ctx.say("command.nothing_to_renew")
        case "note" if not argument:
            ctx.say("command.usage.note")
        case _:
            _note(ctx, argument, said, person)


def _note(ctx: Context, text: str, said: Said, person: Person) -> None:
    r, key = ctx.r, f"instructed.{instructions.add(ctx, text, person)}"
    is_requester = authority.is_same(ctx.settings, person, r.requester)
    if r.ask and r.ask.kind == "requirement" and not is_requester and not r.approvals.consents:
        # An approver's note changes what the requester's yes would start.
        asks.renew(ctx, r.ask, ctx.words(key))
    elif key in instructions.ONLY_NOTED and not said.echo:
        ctx.note(key)
        ctx.change.do(Receipt(card=r.card, post=said.id))
    else:
        ctx.post(ctx.words(key), "answer")


def _resume(ctx: Context, id: str) -> None:
    r = ctx.r
    named = orders.find(ctx, id)
    if not r.work.pause:
        ctx.say("pause.not_paused")
    elif r.work.pause.takeover:
        ctx.say("takeover.stands", by=r.work.pause.takeover.by)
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
