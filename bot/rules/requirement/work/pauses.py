"""Holding a requirement where it stands, for a person, for urgent work or a closed card, and carrying on."""

from bot.model import addresses
from bot.model.cards import Person
from bot.model.relations import Branched
from bot.model.requirement import Requirement
from bot.model.schedule import Interruption
from bot.model.work import Pause
from bot.rules.requirement.agents import turns
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import orders

_REASON = 200


def pause(ctx: Context, by: Person, task: str = "", words: str = "") -> None:
    was_paused = bool(ctx.r.work.pause)
    hold(ctx, task or words[:_REASON])
    ctx.say("pause.done", task=task, by=by, already=was_paused)
    if task:
        linked_cards.open_card(ctx, task, by, urgent=True)


def hold(ctx: Context, reason: str, preempted_by: str = "") -> None:
    r, order = ctx.r, ctx.r.work.order
    if r.work.pause:
        if r.work.pause.preempted:  # it is now a person's pause, which does not end by itself
            r.work.pause = Pause("", r.work.pause.at)
        r.work.pause.reason = r.work.pause.reason or reason
    else:
        r.work.pause = Pause(reason, ctx.now, for_urgent=preempted_by, preempted=bool(preempted_by))
        linked_cards.note_hotfix(ctx, None)
        # Neither making room for urgent work nor closing the card of delivered work needs a person.
        if not preempted_by and not (r.closed and r.phase == "acceptance"):
            ctx.stopped("paused", reason)
    if order and order.status in ("IN_PROGRESS", "PENDING", "URGENT", "PAUSED"):
        turns.stop(ctx, r.work.step)
        orders.mark(ctx, order, "PENDING")
    if order:
        r.work.pause.ticket = ctx.ticket()
        orders.inspect(ctx, order, r.work.pause.ticket)
    _announce(ctx)


def resume(ctx: Context) -> None:
    r, order, paused = ctx.r, ctx.r.work.order, ctx.r.work.pause
    assert paused
    end(ctx)
    top = r.ask
    asks.withdraw(ctx, lambda ask: ask.kind == "reopen", uncover=False)
    ctx.progressed()
    if r.work.step and order and order.pause and order.status == "PAUSED":
        order.pause.resumed_at = ctx.now
        orders.mark(ctx, order, "PENDING")
        r.work.step.why = "resume" if order.started_at and r.work.step.why in ("first", "retry") else r.work.step.why
    if r.work.step or r.phase in ("plan_approval", "check"):
        r.work.resumed = True
        checkouts.fetch_again(ctx)
    report = order.report if order else ""
    ctx.say("pause.resumed", pause=paused, hotfix=r.relations.hotfix, report=report, shared=_touched_by_both(r))
    if r.ask and r.ask is not top:
        asks.renew(ctx, r.ask)
    elif r.ask and r.ask.posts:
        asks.show(ctx, r.ask)


def end(ctx: Context) -> None:
    if ctx.r.work.pause:
        ctx.r.work.pause = None
        ctx.change.send(addresses.SCHEDULER, Interruption(requirement=ctx.r.id, paused=False))


def wait_for_urgent(ctx: Context, opened: Branched) -> None:
    if opened.urgent and ctx.r.work.pause:
        ctx.r.work.pause.for_urgent = opened.id
        _announce(ctx)


def card_closed(ctx: Context) -> None:
    asks.withdraw(ctx, lambda ask: ask.kind == "reopen", uncover=False)
    if not ctx.r.finished:
        hold(ctx, "closed")
        turns.stop(ctx, ctx.r.conversation.step)


def card_reopened(ctx: Context) -> None:
    if ctx.r.work.pause:
        asks.open(ctx, asks.new(ctx, "reopen", None))


def _announce(ctx: Context) -> None:
    r = ctx.r
    by = r.work.pause.for_urgent if r.work.pause else ""
    news = Interruption(requirement=r.id, paused=True, title=ctx.public_title, place=r.card.place, by=by)
    ctx.change.send(addresses.SCHEDULER, news)


def _touched_by_both(r: Requirement) -> list[str]:
    evidence = [each.evidence for each in r.checkouts if each.evidence]
    mine = {*r.work.affects_files, *(file for each in evidence for file in (*each.files, *each.uncommitted))}
    theirs = r.relations.hotfix.files if r.relations.hotfix else {}
    return sorted({file for repo, files in theirs.items() if r.checkout(repo) for file in files} & mine)
