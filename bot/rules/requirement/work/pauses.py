"""Holding a requirement where it stands, for a person, for urgent work or a closed card, and carrying on."""

from msgspec.structs import replace

from bot.model import addresses
from bot.model.cards import Person
from bot.model.relations import Branched
from bot.model.schedule import Interruption
from bot.model.work import Pause
from bot.rules.requirement.agents import turns
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import orders
from bot.text.progress import progress_of

_REASON = 200


def pause(ctx: Context, by: Person, task: str = "", words: str = "") -> None:
    was_paused = bool(ctx.r.work.pause)
    hold(ctx, Pause(task or words[:_REASON], ctx.now))
    ctx.say("pause.done", task=task, by=by, already=was_paused)
    if task:
        linked_cards.open_card(ctx, task, by, urgent=True)


def hold(ctx: Context, pause: Pause) -> None:
    """A pause that is there already stays, unless it would end by itself, or a person now takes the branch."""
    r, work, order = ctx.r, ctx.r.work, ctx.r.work.order
    if pause.takeover:
        ctx.stopped("taken_over", pause.takeover.by.name)
        pause.takeover.state = "stopping" if order else "pushing"
    elif not (work.pause or pause.ends_by_itself or (r.closed and r.phase == "acceptance")):
        ctx.stopped("paused", pause.reason)  # closing the card of delivered work interrupts nothing
    if not work.pause:
        linked_cards.note_hotfix(ctx, None)
    if not work.pause or work.pause.ends_by_itself or pause.takeover:
        work.pause = replace(pause, at=(work.pause or pause).at)
    work.pause.reason = work.pause.reason or pause.reason
    if not pause.ends_by_itself:
        # Whoever pauses it now does not expect it to go on when the urgent work ends.
        work.pause.for_urgent = ""
    if order and order.status in ("IN_PROGRESS", "PENDING", "URGENT", "PAUSED"):
        turns.stop(ctx, work.step)
        orders.mark(ctx, order, "PENDING")
    if order:
        work.pause.ticket = ctx.ticket()
        orders.inspect(ctx, order, work.pause.ticket)
    if r.phase == "push" and not work.takeover:
        # A push that is still being tried must not go out after all.
        checkouts.drop_git_job(ctx)
    _announce(ctx)


def worker_has_stopped(ctx: Context) -> None:
    if (takeover := ctx.r.work.takeover) and takeover.state == "stopping":
        takeover.state = "pushing"


def leave_unpushed(ctx: Context, repo: str, reason: str) -> None:
    """Records why a takeover could not push a repository. The commits stay in the worktree."""
    if takeover := ctx.r.work.takeover:
        takeover.unpushed[repo] = reason[-300:]


def finish_takeover(ctx: Context) -> None:
    if takeover := ctx.r.work.takeover:
        takeover.state = "told"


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
    if r.work.step or r.phase in ("mockups", "plan_approval", "check", "verify"):
        r.work.resumed = True
        checkouts.fetch_again(ctx)
    tell = ctx.note if paused.ends_by_itself or paused.takeover else ctx.say
    tell("pause.resumed", pause=paused, hotfix=r.relations.hotfix, progress=progress_of(order.report) if order else [])
    if r.ask and r.ask is not top:
        asks.renew(ctx, r.ask)
    elif r.ask and r.ask.posts and not (paused.takeover or paused.with_whole):
        asks.show(ctx, r.ask)


def end(ctx: Context) -> None:
    if ctx.r.work.pause:
        ctx.r.work.pause = None
        ctx.change.send(addresses.SCHEDULER, Interruption(requirement=ctx.r.id, paused=False))


def wait_for_urgent(ctx: Context, opened: Branched) -> None:
    if opened.urgent and ctx.r.work.pause and not ctx.r.work.takeover:
        ctx.r.work.pause.for_urgent = opened.id
        _announce(ctx)


def card_closed(ctx: Context) -> None:
    asks.withdraw(ctx, lambda ask: ask.kind == "reopen", uncover=False)
    if not ctx.r.finished:
        hold(ctx, Pause("closed", ctx.now))
        turns.stop(ctx, ctx.r.conversation.step)


def card_reopened(ctx: Context) -> None:
    if ctx.r.work.pause and not ctx.r.work.takeover:
        asks.open(ctx, asks.new(ctx, "reopen", None))


def _announce(ctx: Context) -> None:
    r = ctx.r
    by = r.work.pause.for_urgent if r.work.pause else ""
    news = Interruption(requirement=r.id, paused=True, title=ctx.public_title, place=r.card.place, by=by)
    ctx.change.send(addresses.SCHEDULER, news)
