"""How a requirement stands: its status line, and the overview that lists show."""

from msgspec import to_builtins

from bot.model.cards import Message
from bot.model.durations import DAY
from bot.model.effects import Edit, Post, ReadReport
from bot.model.outcomes import Posted, ReportRead
from bot.model.overview import OpenDraftView, Overview
from bot.model.requirement import Requirement, StatusLine
from bot.model.stages import REVIEWS, SETTLED, STAGES
from bot.rules.requirement.context import Context
from bot.rules.requirement.work import orders
from bot.text.progress import progress_of


def line(r: Requirement, now: float) -> Message:
    hold, ask, pause = r.placement.hold, r.ask, r.work.pause
    step = r.work.step if r.work.step and (r.work.step.recovering or r.work.step.booked) else r.conversation.step
    start_at = r.summary.start_at if r.work.step and r.summary.start_at and r.summary.start_at > now else None
    values = {
        "id": r.id,
        "phase": r.phase,
        "column": STAGES[r.phase].column,
        "note": to_builtins(r.thread.note) if r.thread.note_line == r.thread.lines else None,
        "parts": [
            {"id": each.id, "title": each.part.title, "phase": each.phase, "waits": each.waits_for}
            for each in r.relations.parts
            if each.id
        ],
        "after": r.relations.after,
        "same_as": r.relations.same_as,
        "taken_by": pause.takeover.by.name if pause and pause.takeover else "",
        "has_plan": r.summary.profile == "standard",
        "paused": bool(pause),
        "closed": r.closed,
        "urgent": pause.for_urgent if pause else "",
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
    values["progress"] = progress_of(r.work.order.report) if r.work.order and r.work.order.step not in REVIEWS else []
    return Message("status.report", values)


def answer(ctx: Context, read: ReportRead | None = None) -> None:
    """Answer `*status`. While a worker runs, its report is read first."""
    r, order = ctx.r, ctx.r.work.order
    if not read and order and order.file and r.work.turn and not r.placement.hold:
        ctx.change.do(ReadReport(machine=r.placement.machine, ticket=ctx.ticket(), requirement=r.id, order=order))
        return
    if read and read.order and order and order.file == read.order.file:
        orders.filed(order, read.order)
    ctx.change.do(Post(card=r.card, message=report(r, ctx.now), purpose="answer"))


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


def note_posted(ctx: Context, posted: Posted) -> bool:
    """Returns whether it was the status line."""
    status = ctx.r.thread.status
    if not status or status.ticket != posted.ticket:
        return False
    status.post = posted.id
    return True


def dormant_at(r: Requirement) -> float | None:
    """When adapters may stop watching the card."""
    return r.thread.active_at + DAY if r.phase in SETTLED and not r.conversation.is_busy else None


def update_dormant(ctx: Context) -> bool:
    ctx.r.thread.dormant = (at := dormant_at(ctx.r)) is not None and at <= ctx.now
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
        waiting_since=ask.since if ask else r.work.pause.at if r.work.pause and r.awaited else None,
        ask_serial=ask.serial if ask else 0,
        ask_posts=[post.id for post in ask.posts if post.id][-3:] if ask else [],
        machine=r.placement.machine_name,
        confidential=r.confidential,
        closed=r.closed,
        recoveries=r.history.recoveries,
        stops=r.history.stops,
        waiting_for=r.awaited,
        cost_usd=r.spending.total.cost_usd,
        tokens=r.spending.total.tokens,
        merge_requests=r.draft_urls,
        parent=r.relations.parent,
        after=r.relations.after,
        same_as=r.relations.same_as,
        drafts=[
            OpenDraftView(r.id, each.repo, each.branch, each.target, each.draft_url, each.pushed)
            for each in r.checkouts
            if each.draft_state == "opened" and not r.finished
        ],
    )
