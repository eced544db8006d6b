"""How a requirement stands: its status line, and the overview that lists show."""

from bot.model.cards import Message
from bot.model.durations import DAY
from bot.model.effects import Edit, Post
from bot.model.outcomes import Posted
from bot.model.overview import OpenDraftView, Overview
from bot.model.requirement import Requirement, StatusLine
from bot.model.stages import SETTLED
from bot.rules.requirement.context import Context


def line(r: Requirement, now: float) -> Message:
    hold, ask = r.placement.hold, r.ask
    step = r.work.step if r.work.step and (r.work.step.recovering or r.work.step.booked) else r.conversation.step
    start_at = r.summary.start_at if r.work.step and r.summary.start_at and r.summary.start_at > now else None
    values = {
        "id": r.id,
        "phase": r.phase,
        "has_plan": r.summary.profile == "standard",
        "paused": bool(r.work.pause),
        "closed": r.closed,
        "urgent": r.work.pause.for_urgent if r.work.pause else "",
        "ask": ask.kind if ask and not ask.double_checks else "",
        "stop": r.stop_kind,
        "hold": hold.reason if hold else "",
        "ahead": hold.ahead if hold else 0,
        "until": step.booked or (hold.until if hold else None) or start_at,
        "recovering": step.recovering,
        "limit": step.turn.deadline if step.turn and step.recovering == "extend_timeout" else None,
        "booked": bool(start_at),
        "machine": r.placement.machine_name if hold and hold.reason == "machine" else "",
    }
    return Message("status.line", values)


def report(r: Requirement, now: float) -> Message:
    """The answer to `*status`. It names people without pinging them."""
    ask, values = r.ask, line(r, now).values
    values["who"] = [{"name": person.name} for person in ask.audience] if ask else []
    values["drafts"] = r.draft_urls
    values["order"] = r.work.order.id if r.work.step and r.work.order else ""
    return Message("status.report", values)


def show(ctx: Context) -> None:
    r = ctx.r
    if any(slot.asked and not slot.hold for slot in r.placement.slots.values()):
        return  # the scheduler answers within this transaction
    words, hints = line(r, ctx.now), {"phase": r.phase}
    if not r.thread.status:
        r.thread.status = StatusLine(ctx.ticket(), words)
        ctx.change.do(Post(card=r.card, ticket=r.thread.status.ticket, message=words, purpose="status", hints=hints))
    elif r.thread.status.post and words != r.thread.status.shown:
        r.thread.status.shown = words
        ctx.change.do(Edit(card=r.card, post=r.thread.status.post, message=words, hints=hints))


def landed(ctx: Context, posted: Posted) -> bool:
    status = ctx.r.thread.status
    if not status or status.ticket != posted.ticket:
        return False
    status.post = posted.id
    return True


def sleeps_at(r: Requirement) -> float | None:
    """When adapters may stop watching the card."""
    return r.thread.active_at + DAY if r.phase in SETTLED and not r.conversation.is_busy else None


def let_sleep(ctx: Context) -> bool:
    ctx.r.thread.dormant = (at := sleeps_at(ctx.r)) is not None and at <= ctx.now
    return ctx.r.thread.dormant


def overview(r: Requirement) -> Overview:
    hold, ask = r.placement.hold, r.ask
    return Overview(
        id=r.id,
        title=r.title,
        phase=r.phase,
        card=r.card,
        url=r.url,
        requester=r.requester,
        created_at=r.created_at,
        active_at=r.thread.active_at,
        stop_kind=r.stop_kind,
        hold="paused" if r.work.pause else hold.reason if hold else "",
        waiting_since=ask.since if ask else r.work.pause.at if r.work.pause else None,
        ask_serial=ask.serial if ask else 0,
        ask_posts=[post.id for post in ask.posts if post.id][-3:] if ask else [],
        machine=r.placement.machine_name,
        confidential=r.confidential,
        closed=r.closed,
        recoveries=r.history.recoveries,
        stops=r.history.stops,
        waiting_for=ask.audience if ask else [],
        cost_usd=r.spending.total.cost_usd,
        tokens=r.spending.total.tokens,
        merge_requests=r.draft_urls,
        parent=r.relations.parent,
        after=r.relations.after,
        drafts=[
            OpenDraftView(r.id, each.repo, each.branch, each.target, each.draft_url, each.pushed)
            for each in r.checkouts
            if each.draft_state == "opened" and not r.finished
        ],
    )
