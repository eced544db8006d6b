"""How a requirement stands: its status line, and the overview that lists show."""

from bot.model.cards import Message
from bot.model.effects import Edit, Post
from bot.model.outcomes import Posted
from bot.model.overview import OpenDraftView, Overview, StopKind
from bot.model.requirement import Requirement, StatusLine
from bot.rules.requirement import asks, seats
from bot.rules.requirement.context import Context


def line(r: Requirement, now: float) -> Message:
    hold, ask = seats.hold(r), r.ask
    step = r.work if r.work and (r.work.recovering or r.work.booked) else r.talk
    start_at = r.summary.start_at if r.work and r.summary.start_at and r.summary.start_at > now else None
    values = {
        "id": r.id,
        "phase": r.phase,
        "has_plan": r.summary.profile == "standard",
        "paused": bool(r.pause),
        "closed": r.closed,
        "urgent": r.pause.for_urgent if r.pause else "",
        "ask": ask.kind if ask and ask.kind not in asks.PASSING else "",
        "stop": stop_kind(r),
        "hold": hold.reason if hold else "",
        "ahead": hold.ahead if hold else 0,
        "until": step.booked or (hold.until if hold else None) or start_at,
        "recovering": step.recovering,
        "limit": step.turn.deadline if step.turn and step.recovering == "extend_timeout" else None,
        "booked": bool(start_at),
        "machine": r.machine_name if hold and hold.reason == "machine" else "",
    }
    return Message("status.line", values)


def report(r: Requirement, now: float) -> Message:
    """The answer to `*status`. It names people without pinging them."""
    ask, values = r.ask, line(r, now).values
    values["who"] = [{"name": person.name} for person in ask.audience] if ask else []
    values["drafts"] = r.draft_urls
    values["order"] = r.order.id if r.work and r.order else ""
    return Message("status.report", values)


def show(ctx: Context) -> None:
    r = ctx.r
    if any(seat.asked and not seat.hold for seat in r.seats.values()):
        return  # the scheduler answers within this transaction
    words, hints = line(r, ctx.now), {"phase": r.phase}
    if not r.status:
        r.status = StatusLine(ctx.ticket(), words)
        ctx.change.do(Post(card=r.card, ticket=r.status.ticket, message=words, purpose="status", hints=hints))
    elif r.status.post and words != r.status.shown:
        r.status.shown = words
        ctx.change.do(Edit(card=r.card, post=r.status.post, message=words, hints=hints))


def landed(ctx: Context, posted: Posted) -> bool:
    status = ctx.r.status
    if not status or status.ticket != posted.ticket:
        return False
    status.post = posted.id
    return True


def stop_kind(r: Requirement) -> StopKind | None:
    return "paused" if r.pause else next((ask.stop for ask in reversed(r.asks) if ask.stop), None)


def overview(r: Requirement) -> Overview:
    hold, ask = seats.hold(r), r.ask
    return Overview(
        id=r.id,
        title=r.title,
        phase=r.phase,
        card=r.card,
        url=r.url,
        requester=r.requester,
        created_at=r.created_at,
        active_at=r.active_at,
        stop_kind=stop_kind(r),
        hold="paused" if r.pause else hold.reason if hold else "",
        waiting_since=ask.since if ask else r.pause.at if r.pause else None,
        ask_serial=ask.serial if ask else 0,
        ask_posts=[post.id for post in ask.posts if post.id][-3:] if ask else [],
        machine=r.machine_name,
        confidential=r.confidential,
        closed=r.closed,
        recoveries=r.recoveries,
        stops=r.stops,
        merge_requests=r.draft_urls,
        drafts=[
            OpenDraftView(r.id, each.repo, each.branch, each.target, each.draft_url, each.pushed)
            for each in r.checkouts
            if each.draft_state == "opened" and not r.finished
        ],
    )
