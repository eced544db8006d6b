"""The requirement's conversation: what it is told, and when."""

from bot.model.asks import Ask
from bot.model.cards import Message
from bot.model.requirement import PendingReply, Requirement
from bot.rules.requirement import asks, recovery, seats, status, turns
from bot.rules.requirement.context import Context


def hear(ctx: Context, heard: PendingReply) -> None:
    r = ctx.r
    r.inbox.append(heard)
    r.attachments += [file for file in heard.files if file not in r.attachments]
    if heard.wakes:
        r.active_at = ctx.now
        stop = asks.of_lane(r, "talk")
        if heard.decides and stop and stop.kind == "stop" and stop.stop != "login" and not r.talk.turn:
            # Plain words cannot ask for a retry while the one who would read them is what failed.
            recovery.start_afresh(ctx, "talk")


def is_busy(r: Requirement) -> bool:
    return bool(r.hearing) or any(heard.wakes for heard in r.inbox)


def advance(ctx: Context) -> None:
    r, step = ctx.r, ctx.r.talk
    if step.turn:
        return
    if not is_busy(r) or r.closed or asks.stops(r, "talk") or (step.booked or 0) > ctx.now:
        seats.release(ctx, "talk")
    elif grant := seats.grant_for(ctx, "talk", step):
        r.hearing, r.inbox = sorted([*r.hearing, *r.inbox], key=lambda heard: heard.at), []
        for consent in r.consents:
            consent.reading, consent.card_was_read = "", False
        turns.start(ctx, step, grant, _prompt(ctx), heard=[heard.id for heard in r.hearing], lines=r.lines)


def _prompt(ctx: Context) -> Message:
    r = ctx.r
    ask: Ask | None = next((ask for ask in reversed(r.asks) if ask.lane != "talk" or ask.kind == "business"), None)
    return ctx.words(
        "prompts/conversation.md",
        now=ctx.now,
        why=r.talk.why,
        detail=r.talk.detail,
        heard=r.hearing,
        agreed=[consent.author for consent in r.consents if consent.how != "auto"],
        requester=r.requester,
        phase=r.phase,
        status=status.line(r, ctx.now),
        summary=r.summary,
        confirmations=r.confirmations,
        answers=r.answers,
        instructions=r.instructions,
        plan=r.plan,
        built=r.built,
        ask=asks.view(ask) | {"body": ask.body if ask.lane == "work" else None} if ask else None,
        checkouts=[{"repo": each.repo, "branch": each.branch, "draft_url": each.draft_url} for each in r.checkouts],
        interrupted=r.interrupted,
    )
