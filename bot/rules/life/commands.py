"""Commands on a card."""

from bot.model.asks import Consent
from bot.model.card_events import Said
from bot.model.cards import Person
from bot.model.effects import Post
from bot.model.links import TakeOver
from bot.rules import authority, intake, outside
from bot.rules.life import addenda, asks, closeout, ending, interrupts, orders, pauses, status
from bot.rules.life.case import Case
from bot.text.commands import Command

ONLY_ASK = ("status", "queue", "help")
"""These change nothing, so any member may give them and they leave no trace on the requirement."""


def obey(case: Case, command: Command, said: Said, person: Person) -> None:
    r, settings = case.r, case.settings
    if command.name == "status":
        case.change.do(Post(card=r.card, message=status.report(r, case.now), purpose="answer"))
    elif outside.obey_anywhere(command, said, person, case.change):
        return
    elif not (authority.decides if _changes_what_is_built(case, command) else authority.commands)(settings, r, person):
        case.say("command.not_yours", command=command.name, who=authority.deciders(settings, r))
    elif r.finished and command.name != "done":
        case.say("command.finished", phase=r.phase)
    else:
        case.journal("command", name=command.name, by=person)
        _carry_out(case, command, said, person)


def take_over(case: Case, event: TakeOver) -> None:
    r, ask, person = case.r, case.r.ask, event.author
    if not authority.is_member(case.settings, person):
        case.say("handover.not_a_member", person=person, who=authority.doorkeepers(case.settings))
        return
    case.journal("handover", to=person, by=event.by)
    lead = case.words("handover.done", person=person, by=event.by)
    if not ask or ask.kind in authority.REQUESTERS_ASKS:
        r.requester = person
        for other in filter(None, [*r.asks, r.shelved]):
            if other.kind in authority.REQUESTERS_ASKS:
                other.audience = [person]
    else:
        ask.handed_to = person
    if ask:
        asks.hand_to(case, ask, person, lead)
    else:
        case.post(lead)


def _changes_what_is_built(case: Case, command: Command) -> bool:
    """Sending an order on from a technical stop, with no new words, is only a retry."""
    ask = asks.of_lane(case.r, "work")
    is_retry = command == Command("renew") and ask is not None and ask.kind == "stop"
    return command.name in ("note", "renew", "accept") and not is_retry


def _carry_out(case: Case, command: Command, said: Said, person: Person) -> None:
    r, argument = case.r, command.argument.strip()
    match command.name:
        case "pause":
            pauses.pause(case, person, argument)
        case "resume":
            _resume(case, argument)
        case "retry":
            interrupts.retry(case, person)
        case "cancel":
            ending.finish(case, "cancelled", "end.cancelled", by=person)
        case "done":
            closeout.request(case, argument, person)
        case "handover":
            _hand_over(case, command, said, person)
        case "accept" if r.ask and r.ask.kind == "acceptance":
            r.consents.append(Consent(said.id, person, "typed", said.text, said.at, said.saw, acceptance=True))
        case "accept":
            case.say("command.nothing_to_accept", accepted=any(ask.kind == "merge" for ask in r.asks))
        case "renew" if addenda.renewable(case) or ((ask := asks.of_lane(r, "work")) and ask.kind == "business"):
            case.say("answer", lead=None, instructed="renewed", questions=[])
            addenda.renew(case, argument, person)
        case "renew" if not argument:
            case.say("command.nothing_to_renew")
        case "note" if not argument:
            case.say("command.usage.note")
        case _:
            _note(case, argument, person)


def _note(case: Case, text: str, person: Person) -> None:
    r = case.r
    words = case.words("answer", lead=None, instructed=addenda.instruct(case, text, person), questions=[])
    is_requester = authority.is_same(case.settings, person, r.requester)
    if r.ask and r.ask.kind == "requirement" and not is_requester and not r.consents:
        # An approver's note changes what the requester's yes would start.
        asks.renew(case, r.ask, words)
    else:
        case.post(words, "answer")


def _resume(case: Case, id: str) -> None:
    r = case.r
    named = orders.find(case, id)
    if not r.pause:
        case.say("pause.not_paused")
    elif id and id.upper() != r.id and not (named and named is r.order):
        case.say("pause.other_order", order=id, paused=r.order.id if r.order and r.order.status == "PAUSED" else "")
    else:
        pauses.resume(case)


def _hand_over(case: Case, command: Command, said: Said, person: Person) -> None:
    r, settings = case.r, case.settings
    people = outside.named(command, said, settings)
    if len(people) != 1:
        case.say("command.usage.handover")
    elif not authority.hands_over(settings, r, person, people[0]):
        case.say("command.not_yours", command="handover", who=r.ask.audience if r.ask else [r.requester])
    else:
        intake.forward(TakeOver(author=people[0], by=person), case.change.address, case.change)
