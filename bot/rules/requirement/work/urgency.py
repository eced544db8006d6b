"""`*urgent` puts a requirement first in line. From staff, it also pauses other work to make room."""

from bot.model.cards import Person
from bot.model.schedule import Preempted
from bot.model.work import Pause
from bot.rules import authority
from bot.rules.requirement.agents import slots
from bot.rules.requirement.context import Context
from bot.rules.requirement.work import pauses


def mark(ctx: Context, by: Person) -> None:
    slots.raise_urgency(ctx, "preempts" if authority.is_staff(ctx.settings, by) else "first")
    ctx.say("urgent.marked", preempts=ctx.r.placement.urgency == "preempts")


def make_room(ctx: Context, event: Preempted) -> None:
    if not ctx.r.work.pause and not ctx.r.finished:
        pauses.hold(ctx, Pause("", ctx.now, for_urgent=event.by, preempted=True))
        ctx.say("urgent.preempted", other=event.by)
