"""Holding a requirement where it stands, for a person, for urgent work or a closed card, and carrying on."""

from bot.model import addresses
from bot.model.cards import Person
from bot.model.links import Branched
from bot.model.requirement import Hotfix, Pause, Requirement
from bot.model.schedule import Interruption
from bot.rules.requirement import asks, ending, orders, turns
from bot.rules.requirement.context import Context

_REASON = 200


def pause(ctx: Context, by: Person, task: str = "", words: str = "") -> None:
    was_paused = bool(ctx.r.pause)
    hold(ctx, task or words[:_REASON])
    ctx.say("pause.done", task=task, by=by, already=was_paused)
    if task:
        ending.open_card(ctx, task, by, urgent=True)


def hold(ctx: Context, reason: str) -> None:
    r, order = ctx.r, ctx.r.order
    if r.pause:
        r.pause.reason = r.pause.reason or reason
    else:
        r.pause, r.hotfix = Pause(reason, ctx.now), None
        if not r.closed or r.phase != "acceptance":  # closing the card of delivered work interrupts nothing
            ctx.stopped("paused", reason)
    if order and order.status in ("IN_PROGRESS", "PENDING", "URGENT", "PAUSED"):
        turns.stop(ctx, r.work)
        orders.mark(ctx, order, "PENDING")
    if order:
        r.pause.ticket = ctx.ticket()
        orders.inspect(ctx, order, r.pause.ticket)
    _announce(ctx)


def resume(ctx: Context) -> None:
    r, order, paused = ctx.r, ctx.r.order, ctx.r.pause
    assert paused
    ending.end_pause(ctx)
    top = r.ask
    asks.withdraw(ctx, lambda ask: ask.kind == "reopen", uncover=False)
    r.moved_at = ctx.now
    if r.work and order and order.pause and order.status == "PAUSED":
        order.pause.resumed_at = ctx.now
        orders.mark(ctx, order, "PENDING")
        r.work.why = "resume" if order.started_at and r.work.why in ("first", "retry") else r.work.why
    if r.work or r.phase in ("plan_approval", "check"):
        r.resumed = True
        for checkout in r.checkouts:
            checkout.ready = False
    report = order.report if order else ""
    ctx.say("pause.resumed", pause=paused, hotfix=r.hotfix, report=report, shared=_touched_by_both(r))
    if r.ask and r.ask is not top:
        asks.renew(ctx, r.ask)
    elif r.ask and r.ask.posts:
        asks.show(ctx, r.ask)


def branched(ctx: Context, event: Branched) -> None:
    r = ctx.r
    if event.urgent and r.pause:
        r.pause.for_urgent = event.id
        _announce(ctx)
    ctx.journal("linked", other=event.id, urgent=event.urgent)
    ctx.say("linked.opened", other=event.id, url=event.url, urgent=event.urgent)


def hear_of_hotfix(ctx: Context, hotfix: Hotfix) -> None:
    r = ctx.r
    if r.pause and r.pause.for_urgent == hotfix.id:
        hotfix.patch = hotfix.patch or (r.hotfix.patch if r.hotfix else "")
        r.hotfix = hotfix
        if hotfix.ended and not r.closed:
            resume(ctx)


def card_closed(ctx: Context) -> None:
    ctx.r.closed = True
    asks.withdraw(ctx, lambda ask: ask.kind == "reopen", uncover=False)
    if not ctx.r.finished:
        hold(ctx, "closed")
        turns.stop(ctx, ctx.r.talk)


def card_reopened(ctx: Context) -> None:
    ctx.r.closed = False
    if ctx.r.pause:
        asks.open(ctx, asks.for_requester(ctx, "reopen", None))


def _announce(ctx: Context) -> None:
    r = ctx.r
    by = r.pause.for_urgent if r.pause else ""
    news = Interruption(requirement=r.id, paused=True, title=ctx.public_title, place=r.card.place, by=by)
    ctx.change.send(addresses.SCHEDULER, news)


def _touched_by_both(r: Requirement) -> list[str]:
    evidence = [each.evidence for each in r.checkouts if each.evidence]
    mine = {*r.affects_files, *(file for each in evidence for file in (*each.files, *each.uncommitted))}
    theirs = r.hotfix.files if r.hotfix else {}
    return sorted({file for repo, files in theirs.items() if r.checkout(repo) for file in files} & mine)
