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
from bot.rules.requirement import asks, orders, seats, turns
from bot.rules.requirement.context import Context
from bot.text.cards import title_of

_PATCH_KEPT = 30_000


def drop_work(ctx: Context) -> None:
    """Stop the worker and forget the step. What is in the worktree stays."""
    r = ctx.r
    turns.dismiss_agent(ctx, r.work)
    if r.order and r.order.status not in ("DONE", "PARTIAL", "FAILED"):
        orders.abandon(ctx, r.order)
    r.work = r.errand = r.closeout = None
    asks.clear_shelf(ctx)
    seats.release(ctx, "work")


def finish(ctx: Context, phase: Literal["done", "cancelled"], key: str, **values: object) -> None:
    r = ctx.r
    drop_work(ctx)
    asks.withdraw(ctx, lambda ask: phase == "cancelled" or ask.lane != "talk")
    if phase == "cancelled":
        turns.stop(ctx, r.talk)
        r.inbox, r.hearing = [], []
        tell_drafts(ctx, "draft.cancelled")
    end_pause(ctx)
    r.consents, r.follow_ups, r.follow_up_at, r.hotfix = [], [], None, None
    ctx.enter(phase)
    ctx.count(phase)
    r.active_at = ctx.now
    orders.announce_files(ctx, [])
    drafts = [checkout.draft_url for checkout in r.checkouts if checkout.draft_state == "opened"]
    ctx.post(ctx.words(key, requester=r.requester, drafts=drafts, **values), hints={"outcome": phase})
    if phase == "done":
        ctx.notify("completed", ctx.words("notice.completed"), [r.requester])
    report_to_origin(ctx)
    if r.machine and r.checkouts:
        ctx.change.do(CleanUp(machine=r.machine, requirement=r.id, what="work", checkouts=r.checkouts))
    put_conversation_away(ctx)


def put_conversation_away(ctx: Context) -> None:
    talk = ctx.r.talk
    if talk.last and not talk.turn:
        machine = talk.last.machine
        turns.dismiss_agent(ctx, talk)
        ctx.change.do(CleanUp(machine=machine, requirement=ctx.r.id, what="talk"))


def end_pause(ctx: Context) -> None:
    if ctx.r.pause:
        ctx.r.pause = None
        ctx.change.send(addresses.SCHEDULER, Interruption(requirement=ctx.r.id, paused=False))


def tell_drafts(ctx: Context, key: str, **values: object) -> None:
    r = ctx.r
    for checkout in r.checkouts:
        if checkout.draft_state == "opened":
            ctx.change.do(TellDraft(requirement=r.id, checkout=checkout, message=ctx.words(key, **values)))


def report_to_origin(ctx: Context) -> None:
    r = ctx.r
    if r.origin and r.urgent:
        evidence = [checkout.evidence for checkout in r.checkouts if checkout.evidence]
        hotfix = Hotfix(
            id=r.id,
            ended="done" if r.phase == "done" else "cancelled" if r.phase == "cancelled" else "",
            files={each.repo: each.files for each in evidence},
            patch="\n".join(each.patch for each in evidence)[:_PATCH_KEPT],
        )
        ctx.change.send(addresses.requirement(r.origin.id), hotfix)


def open_card(ctx: Context, text: str, requester: Person, urgent: bool = False) -> None:
    r, ticket = ctx.r, ctx.ticket()
    r.new_cards[ticket] = NewCard(text, requester, urgent)
    words = ctx.words("linked.card", text=text, requester=requester, urgent=urgent, url=r.url)
    ctx.change.do(
        MakeCard(card=r.card, ticket=ticket, title=title_of(text), message=words, confidential=r.confidential)
    )


def card_made(ctx: Context, made: CardMade) -> None:
    r = ctx.r
    if new := r.new_cards.pop(made.ticket, None):
        opened = Opened(card=made.card, author=new.requester, text=new.text, at=made.at, confidential=r.confidential)
        begin = Begin(opened=opened, requester=new.requester, origin=Origin(r.id, r.url, new.urgent))
        ctx.change.send(addresses.COUNTER, begin)
