"""Starting and stopping an agent's turn, and what happens while it runs."""

from typing import Any

from bot.model import addresses
from bot.model.asks import AgentWaits, Ask
from bot.model.cards import Message
from bot.model.effects import AnswerTurn, AwaitTurn, ReleaseAgent, StartTurn, StopTurn, TurnRef
from bot.model.outcomes import TurnAsked, TurnEnded, TurnStarted
from bot.model.schedule import AgentWorks, Granted, TurnOver
from bot.model.stages import WRITES_CODE
from bot.model.work import Step, Turn
from bot.rules.requirement.agents import slots
from bot.rules.requirement.agents.recovery_table import FALLBACK
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.work import orders


def start(ctx: Context, step: Step, grant: Granted, prompt: Message, **more: Any) -> None:
    r = ctx.r
    assert grant.agent and grant.role
    r.placement.slots[step.lane].grant = None
    if step.last and (step.last.agent, step.last.machine) != (grant.agent, grant.machine):
        release_agent(ctx, step)
    if grant.role == "fallback" and not step.role:
        step.role = "fallback"
        step.used.append(FALLBACK)
        step.tried.append("fallback")
        ctx.recovered("fallback", step.name)
    id = ctx.ticket()
    agent_id = step.last.agent_id if step.last else id
    ref = TurnRef(id, r.id, step.name, grant.agent, agent_id, grant.role, grant.machine, grant.machine_name)
    step.turn, step.booked, step.force = Turn(ref, ctx.now), None, False
    ctx.progressed()
    asks.withdraw_stop(ctx, step.lane)
    ctx.journal("turn", step=step.name, role=grant.role, agent=grant.agent.label, why=step.why)
    effect = StartTurn(
        **_addressed(ref),
        ticket=id,
        title=f"{r.id} {step.name} {ctx.public_title}".strip(),
        repos=slots.repos_for(ctx, step.lane),
        prompt=prompt,
        service=r.card.service,
        attachments=r.thread.attachments,
        **more,
    )
    ctx.change.do(effect)


def started(ctx: Context, step: Step, event: TurnStarted) -> None:
    r = ctx.r
    assert step.turn
    if step.turn.state != "starting":
        return
    if event.unreadable:
        ctx.say("unreadable_files", files=event.unreadable)
    order = r.work.order if step.lane == "work" else None
    step.turn.state, step.turn.deadline = "running", ctx.now + ctx.settings.recovery.time_limit(step.name)
    orders.filed(order, event.order)
    wait = AwaitTurn(
        **_addressed(step.turn.ref),
        ticket=step.turn.ref.id,
        repos=slots.repos_for(ctx, step.lane),
        checkouts=r.checkouts if step.name in WRITES_CODE else [],
        order=order,
        urgent=r.urgent,
    )
    ctx.change.do(wait)


def ended(ctx: Context, step: Step, event: TurnEnded) -> TurnRef:
    assert step.turn
    ref, began_at = step.turn.ref, step.turn.at
    ctx.progressed()
    if event.exit.how == "vanished":
        release_agent(ctx, step)
    else:
        _forget_turn(ctx, step, ref)
    if step.lane == "work":
        ctx.change.send(addresses.SCHEDULER, TurnOver(requirement=ctx.r.id, lane=step.lane))
    if event.exit.how == "finished":
        works = AgentWorks(agent=ref.agent, machine_name=ref.machine_name, began_at=began_at)
        ctx.change.send(addresses.SCHEDULER, works)
    return ref


def stop(ctx: Context, step: Step | None) -> None:
    """Stops the step's turn. What that turn reports afterwards is ignored."""
    if step and step.turn:
        ctx.change.do(StopTurn(**_addressed(step.turn.ref)))
        _forget_turn(ctx, step, step.turn.ref)


def release_agent(ctx: Context, step: Step | None) -> None:
    stop(ctx, step)
    if step and step.last:
        ctx.change.do(ReleaseAgent(**_addressed(step.last)))
        step.last = None


def asked(ctx: Context, step: Step, event: TurnAsked) -> None:
    """The step's clock stands still while its agent waits for a person."""
    turn, request, waiting = step.turn, event.request, asks.of_lane(ctx.r, step.lane)
    assert turn
    if request and waiting and waiting.about == AgentWaits(request.id):
        return
    asks.withdraw(ctx, lambda ask: ask.lane == step.lane and isinstance(ask.about, AgentWaits))
    if not request:
        _restart_clock(ctx, turn)
        return
    if turn.deadline:
        turn.time_left, turn.deadline = max(turn.deadline - ctx.now, 0), None
    body = ctx.words(f"ask.body.{request.kind}", request=request, requester=ctx.r.requester)
    asks.open(
        ctx, asks.new(ctx, request.kind, body, lane=step.lane, about=AgentWaits(request.id)), detail=request.title
    )


def answer(ctx: Context, ask: Ask, allow: bool, text: str) -> None:
    step = ctx.r.step(ask.lane or "work")
    if step and step.turn and isinstance(ask.about, AgentWaits):
        ctx.change.do(AnswerTurn(**_addressed(step.turn.ref), request=ask.about.request, allow=allow, text=text))
        _restart_clock(ctx, step.turn)
    asks.close(ctx, ask)


def _forget_turn(ctx: Context, step: Step, ref: TurnRef) -> None:
    step.last, step.turn = ref, None
    asks.withdraw(ctx, lambda ask: ask.lane == step.lane)


def _restart_clock(ctx: Context, turn: Turn) -> None:
    if turn.time_left is not None:
        turn.deadline, turn.time_left = ctx.now + turn.time_left, None


def _addressed(ref: TurnRef) -> dict[str, Any]:
    return {"machine": ref.machine, "requirement": ref.requirement, "turn": ref}
