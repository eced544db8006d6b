"""A requirement ends: it is complete, or cancelled."""

from typing import Literal

from bot.model.cards import Person
from bot.model.effects import CleanUp
from bot.rules.requirement import stages
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import inbox
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import orders, pauses, pipeline


def finish(
    ctx: Context, outcome: Literal["complete", "cancelled"], key: str, by: Person | None = None, **values: object
) -> None:
    r = ctx.r
    pipeline.drop_step(ctx)
    asks.withdraw(ctx, lambda ask: outcome == "cancelled" or ask.lane != "talk")
    if outcome == "cancelled":
        inbox.drop(ctx)
        linked_cards.cancel_parts(ctx, r.relations.parts, by or r.requester)
        checkouts.tell_drafts(ctx, "draft.cancelled")
    inbox.close_question(ctx)
    pauses.end(ctx)
    consent.drop_all(ctx)
    checkouts.drop_follow_ups(ctx)
    stages.advance(ctx, outcome)
    ctx.count(r.phase)
    ctx.keep_card_active()
    orders.announce_files(ctx, [])
    drafts = r.delivery.open_draft_urls
    ctx.post(ctx.words(key, requester=r.requester, drafts=drafts, by=by, **values), hints={"outcome": r.phase})
    if outcome == "complete":
        ctx.notify("completed", ctx.words("notice.completed"), [r.requester])
    linked_cards.report_to_origin(ctx)
    if r.placement.machine and r.checkouts:
        ctx.change.do(CleanUp(machine=r.placement.machine, requirement=r.id, what="work", checkouts=r.checkouts))
    inbox.release_agent(ctx, if_lost=r.placement.machine)
