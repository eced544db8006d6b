"""`*urgent` puts a requirement first in line. From staff, it also pauses other work to make room."""

from bot.model import addresses
from bot.model.cards import Person
from bot.model.schedule import MarkUrgent, Preempted
from bot.rules import authority
from bot.rules.requirement.context import Context
from bot.rules.requirement.work import pauses


def mark(ctx: Context, by: Person) -> None:
    placement = ctx.r.placement
    preempts = placement.urgency == "preempts" or authority.is_staff(ctx.settings, by)
    placement.urgency = "preempts" if preempts else "first"
    ctx.change.send(addresses.SCHEDULER, MarkUrgent(requirement=ctx.r.id, preempts=preempts))
    ctx.say("urgent.marked", preempts=preempts)


def make_room(ctx: Context, event: Preempted) -> None:
    if not ctx.r.work.pause and not ctx.r.finished:
        pauses.hold(ctx, "", preempted_by=event.by)
        ctx.say("urgent.preempted", other=event.by)
