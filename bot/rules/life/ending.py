"""Dropping the work in hand, ending a requirement, and opening another from its card."""

from typing import Literal

from bot.model import addresses
from bot.model.card_events import Opened
from bot.model.cards import Person
from bot.model.effects import CleanUp, MakeCard, TellDraft
from bot.model.links import Begin, Origin
from bot.model.outcomes import CardMade
from bot.model.requirement import Hotfix, NewCard
from bot.model.schedule import Interruption
from bot.rules.life import asks, orders, seats, turns
from bot.rules.life.case import Case
from bot.text.cards import title_of

_PATCH_KEPT = 30_000


def drop_work(case: Case) -> None:
    """Stop the worker and forget the step. What is in the worktree stays."""
    r = case.r
    turns.dismiss_agent(case, r.work)
    if r.order and r.order.status not in ("DONE", "PARTIAL", "FAILED"):
        orders.abandon(case, r.order)
    r.work = r.errand = r.closeout = None
    asks.clear_shelf(case)
    seats.release(case, "work")


def finish(case: Case, phase: Literal["done", "cancelled"], key: str, **values: object) -> None:
    r = case.r
    drop_work(case)
    asks.withdraw(case, lambda ask: phase == "cancelled" or ask.lane != "talk")
    if phase == "cancelled":
        turns.stop(case, r.talk)
        r.inbox, r.hearing = [], []
        tell_drafts(case, "draft.cancelled")
    end_pause(case)
    r.consents, r.follow_ups, r.follow_up_at, r.hotfix = [], [], None, None
    case.enter(phase)
    case.count(phase)
    r.active_at = case.now
    orders.announce_files(case, [])
    drafts = [checkout.draft_url for checkout in r.checkouts if checkout.draft_state == "opened"]
    case.post(case.words(key, requester=r.requester, drafts=drafts, **values), hints={"outcome": phase})
    if phase == "done":
        case.notify("completed", case.words("notice.completed"), [r.requester])
    report_to_origin(case)
    if r.machine and r.checkouts:
        case.change.do(CleanUp(machine=r.machine, requirement=r.id, what="work", checkouts=r.checkouts))
    put_conversation_away(case)


def put_conversation_away(case: Case) -> None:
    talk = case.r.talk
    if talk.last and not talk.turn:
        machine = talk.last.machine
        turns.dismiss_agent(case, talk)
        case.change.do(CleanUp(machine=machine, requirement=case.r.id, what="talk"))


def end_pause(case: Case) -> None:
    if case.r.pause:
        case.r.pause = None
        case.change.send(addresses.SCHEDULER, Interruption(requirement=case.r.id, paused=False))


def tell_drafts(case: Case, key: str, **values: object) -> None:
    r = case.r
    for checkout in r.checkouts:
        if checkout.draft_state == "opened":
            case.change.do(TellDraft(requirement=r.id, checkout=checkout, message=case.words(key, **values)))


def report_to_origin(case: Case) -> None:
    r = case.r
    if r.origin and r.urgent:
        evidence = [checkout.evidence for checkout in r.checkouts if checkout.evidence]
        hotfix = Hotfix(
            id=r.id,
            ended="done" if r.phase == "done" else "cancelled" if r.phase == "cancelled" else "",
            files={each.repo: each.files for each in evidence},
            patch="\n".join(each.patch for each in evidence)[:_PATCH_KEPT],
        )
        case.change.send(addresses.requirement(r.origin.id), hotfix)


def open_card(case: Case, text: str, requester: Person, urgent: bool = False) -> None:
    r, ticket = case.r, case.ticket()
    r.new_cards[ticket] = NewCard(text, requester, urgent)
    words = case.words("linked.card", text=text, requester=requester, urgent=urgent, url=r.url)
    case.change.do(
        MakeCard(card=r.card, ticket=ticket, title=title_of(text), message=words, confidential=r.confidential)
    )


def card_made(case: Case, made: CardMade) -> None:
    r = case.r
    if new := r.new_cards.pop(made.ticket, None):
        opened = Opened(card=made.card, author=new.requester, text=new.text, at=made.at, confidential=r.confidential)
        begin = Begin(opened=opened, requester=new.requester, origin=Origin(r.id, r.url, new.urgent))
        case.change.send(addresses.COUNTER, begin)
