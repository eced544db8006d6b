"""Gathers what people say, and gives it to the conversation's agent a turn at a time."""

from bot.model.cards import Message
from bot.model.effects import CleanUp
from bot.model.work import PendingReply
from bot.rules.requirement.agents import recovery, slots, turns
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.thread import status


def add(ctx: Context, reply: PendingReply) -> None:
    conversation = ctx.r.conversation
    conversation.inbox.append(reply)
    if reply.wakes:
        ctx.keep_card_active()
        stop = asks.of_lane(ctx.r, "talk")
        if reply.decides and stop and stop.kind == "stop" and not stop.ends_by_itself and not conversation.step.turn:
            # Plain words cannot ask for a retry while the one who would read them is what failed.
            recovery.start_afresh(ctx, "talk")


def start_turn(ctx: Context) -> None:
    """If there is anything to answer, and no turn runs."""
    r, conversation, step = ctx.r, ctx.r.conversation, ctx.r.conversation.step
    if step.turn:
        return
    if not conversation.is_busy or r.closed or asks.stops(r, "talk") or (step.booked or 0) > ctx.now:
        slots.release(ctx, "talk")
    elif grant := slots.grant_for(ctx, step):
        conversation.in_turn = sorted([*conversation.in_turn, *conversation.inbox], key=lambda reply: reply.at)
        conversation.inbox = []
        consent.read_card_again(ctx)
        heard = [reply.id for reply in conversation.in_turn]
        turns.start(ctx, step, grant, _prompt(ctx), heard=heard, lines=r.thread.lines)


def close_question(ctx: Context) -> None:
    ctx.r.conversation.open_question = False


def drop(ctx: Context) -> None:
    conversation = ctx.r.conversation
    turns.stop(ctx, conversation.step)
    conversation.inbox, conversation.in_turn = [], []


def dismiss_agent(ctx: Context) -> None:
    """Unless it is answering. A later reply gets a new one."""
    step = ctx.r.conversation.step
    if step.last and not step.turn:
        machine = step.last.machine
        turns.dismiss_agent(ctx, step)
        ctx.change.do(CleanUp(machine=machine, requirement=ctx.r.id, what="talk"))


def _prompt(ctx: Context) -> Message:
    r, step = ctx.r, ctx.r.conversation.step
    ask = next((ask for ask in reversed(r.approvals.asks) if ask.lane != "talk"), None)
    return ctx.words(
        "prompts/conversation.md",
        now=ctx.now,
        why=step.why,
        detail=step.detail,
        heard=r.conversation.in_turn,
        agreed=[yes.author for yes in r.approvals.consents if yes.how != "auto"],
        requester=r.requester,
        phase=r.phase,
        status=status.line(r, ctx.now),
        summary=r.summary,
        confirmations=r.approvals.confirmations,
        answers=r.work.answers,
        instructions=r.work.instructions,
        plan=r.work.plan.text,
        built=r.work.built,
        ask=asks.view(r, ask) | {"body": ask.body if ask.lane == "work" else None} if ask else None,
        checkouts=[{"repo": each.repo, "branch": each.branch, "draft_url": each.draft_url} for each in r.checkouts],
        interrupted=r.interrupted,
    )
