"""Moves a requirement from one stage to the next. Nothing else changes its phase."""

from typing import cast

from bot.model.agents import StepName
from bot.model.stages import FROM_ANY_STAGE, STAGES, Phase
from bot.model.work import Step, Task
from bot.rules.requirement.agents import slots, turns
from bot.rules.requirement.context import Context


def advance(ctx: Context, outcome: str, task: Task | None = None) -> None:
    """Go where the table of stages leads from here on this outcome."""
    enter(ctx, (FROM_ANY_STAGE | STAGES[ctx.r.phase].next)[outcome], task)


def enter(ctx: Context, phase: Phase, task: Task | None = None, order: str = "") -> None:
    """Called directly only to do a stage again. `order` is the key of an order to carry on with."""
    r = ctx.r
    turns.release_agent(ctx, r.work.step)
    has_worker = STAGES[phase].kind == "agent"
    r.work.step = Step(cast(StepName, phase), task=task or Task(), order=order) if has_worker else None
    slots.ask_afresh(ctx, "work")
    ctx.progressed()
    if phase != r.phase:
        r.phase = phase
        ctx.journal("phase", phase=phase)
