"""Gathers what people say, and gives it to the conversation's agent a turn at a time."""

from itertools import accumulate

from bot.model.agents import Question
from bot.model.effects import CardContext, CleanUp
from bot.model.work import PendingReply
from bot.rules.requirement import prompts
from bot.rules.requirement.agents import recovery, slots, turns
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context

_TURN_CHARACTERS = 150_000
_OTHERS_REPLIES, _OTHERS_CHARACTERS = 100, 60_000


def add(ctx: Context, reply: PendingReply) -> None:
    conversation = ctx.r.conversation
    conversation.inbox.append(reply)
    if not reply.decides:
        _bound_others(ctx)
    if reply.wakes:
        ctx.keep_card_active()
        stop = asks.of_lane(ctx.r, "talk")
        if reply.decides and stop and stop.kind == "stop" and not stop.ends_by_itself and not conversation.step.turn:
            # The agent that would read a request to retry is the one that failed, so any reply retries.
            recovery.start_afresh(ctx, "talk")


def start_turn(ctx: Context) -> None:
    """Starts a turn if there is anything to answer and none is running."""
    r, conversation, step = ctx.r, ctx.r.conversation, ctx.r.conversation.step
    if step.turn:
        return
    if not conversation.is_busy or r.closed or asks.stops(r, "talk") or (step.booked or 0) > ctx.now:
        slots.release(ctx, "talk")
    elif grant := slots.grant_for(ctx, step):
        waiting = sorted([*conversation.in_turn, *conversation.inbox], key=lambda reply: reply.at)
        # What does not fit into this turn gets the next one.
        sizes = accumulate((len(reply.text) for reply in waiting[:-1]), initial=0)
        fitting = sum(size < _TURN_CHARACTERS for size in sizes)
        conversation.in_turn, conversation.inbox = waiting[:fitting], waiting[fitting:]
        consent.read_card_again(ctx)
        more = {
            "heard": [reply.id for reply in waiting],
            "lines": r.thread.lines,
            "pictures": prompts.pictures(r, step),
        }
        context = CardContext(r.card, r.title, r.requester, r.work.order if r.work.turn else None)
        turns.start(ctx, step, grant, prompts.conversation(ctx), context=context, **more)


def close_question(ctx: Context) -> None:
    ctx.r.conversation.open_question, ctx.r.conversation.questions = False, []


def take_questions(ctx: Context) -> list[Question]:
    """The questions that the conversation has open become part of the next ask, so that a yes cannot pass over them."""
    questions = ctx.r.conversation.questions
    close_question(ctx)
    return questions


def leave_out(ctx: Context, count: int) -> None:
    ctx.r.conversation.left_out += count


def forget(ctx: Context, id: str) -> None:
    conversation = ctx.r.conversation
    conversation.inbox = [reply for reply in conversation.inbox if reply.id != id]
    for reply in [reply for reply in conversation.in_turn if reply.id == id]:
        reply.text, reply.files, reply.decides = "(deleted)", [], False


def drop(ctx: Context) -> None:
    conversation = ctx.r.conversation
    turns.stop(ctx, conversation.step)
    conversation.inbox, conversation.in_turn = [], []


def release_agent(ctx: Context, if_lost: str = "") -> None:
    """Releases the conversation's agent and its checkouts, unless it is answering. A later reply gets a new one.
    An agent that was lost earlier has left checkouts too, and `if_lost` is the machine on which to remove those."""
    step = ctx.r.conversation.step
    machine = step.last.machine if step.last else if_lost
    if machine and not step.turn:
        turns.release_agent(ctx, step)
        ctx.change.do(CleanUp(machine=machine, requirement=ctx.r.id, what="talk"))


def _bound_others(ctx: Context) -> None:
    """Limits the replies of people who may not decide. Those not meant for the bot go first, then the oldest."""
    conversation = ctx.r.conversation
    others = sorted((reply for reply in conversation.inbox if not reply.decides), key=lambda reply: reply.wakes)
    while len(others) > _OTHERS_REPLIES or sum(len(reply.text) for reply in others[1:]) > _OTHERS_CHARACTERS:
        conversation.inbox.remove(others.pop(0))
        conversation.left_out += 1
