"""Starting and stopping an agent's turn, and what happens while it runs."""

from typing import Any

from bot.model.asks import Ask
from bot.model.cards import Message
from bot.model.effects import AnswerTurn, AwaitTurn, ReleaseAgent, StartTurn, StopTurn, TurnRef
from bot.model.outcomes import TurnAsked, TurnStarted
from bot.model.requirement import Requirement, Step, Turn
from bot.model.schedule import Granted, Lane
from bot.rules import authority
from bot.rules.ladder import FALLBACK
from bot.rules.requirement import asks, orders, seats
from bot.rules.requirement.context import Context


def lane_of(step: Step) -> Lane:
    return "talk" if step.name == "clarify" else "work"


def running(r: Requirement, ticket: str) -> Step | None:
    return next((step for step in (r.talk, r.work) if step and step.turn and step.turn.ref.id == ticket), None)


def start(ctx: Context, step: Step, grant: Granted, prompt: Message, **more: Any) -> None:
    r, lane = ctx.r, lane_of(step)
    assert grant.agent and grant.role
    r.seats[lane].grant = None
    if step.last and (step.last.agent, step.last.machine) != (grant.agent, grant.machine):
        dismiss_agent(ctx, step)
    if grant.role == "fallback" and not step.role:
        step.role = "fallback"
        step.used.append(FALLBACK)
        step.tried.append("fallback")
        ctx.recovered("fallback", step.name)
    id = ctx.ticket()
    agent_id = step.last.agent_id if step.last else id
    ref = TurnRef(id, r.id, step.name, grant.agent, agent_id, grant.role, grant.machine, grant.machine_name)
    step.turn, step.booked, step.insists, r.moved_at = Turn(ref, ctx.now), None, False, ctx.now
    asks.withdraw(ctx, lambda ask: ask.lane == lane and ask.kind == "stop")
    ctx.journal("turn", step=step.name, role=grant.role, agent=grant.agent.label, why=step.why)
    effect = StartTurn(
        **_addressed(ref),
        ticket=id,
        title=f"{r.id} {step.name} {ctx.public_title}".strip(),
        repos=_repos(ctx, step),
        prompt=prompt,
        service=r.card.service,
        attachments=r.attachments,
        **more,
    )
    ctx.change.do(effect)


def started(ctx: Context, step: Step, event: TurnStarted) -> None:
    r = ctx.r
    assert step.turn
    if step.turn.started:
        return
    if event.unreadable:
        ctx.say("unreadable_files", files=event.unreadable)
    is_work = lane_of(step) == "work"
    step.turn.started, step.turn.deadline = True, ctx.now + ctx.settings.recovery.time_limit(step.name)
    if is_work:
        orders.filed(r.order, event.order)
    wait = AwaitTurn(
        **_addressed(step.turn.ref),
        ticket=step.turn.ref.id,
        repos=_repos(ctx, step),
        checkouts=r.checkouts if is_work and step.name in orders.WRITES_CODE else [],
        order=r.order if is_work else None,
        urgent=r.urgent,
    )
    ctx.change.do(wait)


def stop(ctx: Context, step: Step | None) -> None:
    """Whatever the turn still reports is then stale."""
    if step and step.turn:
        ctx.change.do(StopTurn(**_addressed(step.turn.ref)))
        step.last, step.turn = step.turn.ref, None
        lane = lane_of(step)
        asks.withdraw(ctx, lambda ask: ask.lane == lane)


def dismiss_agent(ctx: Context, step: Step | None) -> None:
    stop(ctx, step)
    if step and step.last:
        ctx.change.do(ReleaseAgent(**_addressed(step.last)))
        step.last = None


def asked(ctx: Context, step: Step, event: TurnAsked) -> None:
    """The step's clock stands still while its agent waits for a person."""
    turn, lane, request = step.turn, lane_of(step), event.request
    assert turn
    waiting = asks.of_lane(ctx.r, lane)
    if request and waiting and waiting.about.get("request") == request.id:
        return
    asks.withdraw(ctx, lambda ask: ask.lane == lane and ask.kind in ("permission", "question"))
    if not request:
        _restart_clock(ctx, turn)
        return
    if turn.deadline:
        turn.time_left, turn.deadline = max(turn.deadline - ctx.now, 0), None
    is_permission = request.kind == "permission"
    ask = Ask(
        request.kind,
        ctx.words(f"ask.body.{request.kind}", request=request, requester=ctx.r.requester),
        authority.staff(ctx.settings) if is_permission else [ctx.r.requester],
        ctx.now,
        stop="permission" if is_permission else "business",
        lane=lane,
        about={"request": request.id},
    )
    asks.open(ctx, ask, detail=request.title)


def answer(ctx: Context, ask: Ask, allow: bool, text: str) -> None:
    step = ctx.r.step(ask.lane or "work")
    if step and step.turn:
        ctx.change.do(AnswerTurn(**_addressed(step.turn.ref), request=ask.about["request"], allow=allow, text=text))
        _restart_clock(ctx, step.turn)
    asks.close(ctx, ask)


def _restart_clock(ctx: Context, turn: Turn) -> None:
    if turn.time_left is not None:
        turn.deadline, turn.time_left = ctx.now + turn.time_left, None


def _addressed(ref: TurnRef) -> dict[str, Any]:
    return {"machine": ref.machine, "requirement": ref.requirement, "turn": ref}


def _repos(ctx: Context, step: Step) -> list[str]:
    return seats.repos_of_card(ctx) if lane_of(step) == "talk" else [each.repo for each in ctx.r.checkouts]
