"""Which handler carries out which effect."""

from collections.abc import Awaitable, Callable
from typing import Any

from bot.engine import card_effects, draft_effects, git_effects, order_effects, turn_effects
from bot.engine.attempt import Attempt
from bot.model import effects
from bot.model.effects import Effect
from bot.model.events import Event
from bot.model.outcomes import Outcome

_HANDLERS: dict[type[Effect], Callable[[Attempt, Any], Awaitable[list[Event]]]] = {
    effects.Post: card_effects.post,
    effects.Edit: card_effects.edit,
    effects.Receipt: card_effects.receipt,
    effects.ReadCard: card_effects.read_card,
    effects.FindLink: card_effects.find_link,
    effects.MakeCard: card_effects.make_card,
    effects.PostWaiting: card_effects.post_waiting,
    effects.PostLogin: card_effects.post_login,
    effects.Notify: card_effects.notify,
    effects.StartTurn: turn_effects.start,
    effects.AwaitTurn: turn_effects.wait,
    effects.StopTurn: turn_effects.stop,
    effects.AnswerTurn: turn_effects.answer,
    effects.ReleaseAgent: turn_effects.release,
    effects.SyncOrder: order_effects.write_order,
    effects.Inspect: order_effects.inspect,
    effects.CleanUp: git_effects.clean_up,
    effects.Prepare: git_effects.prepare,
    effects.Check: git_effects.check,
    effects.Push: git_effects.push,
    effects.OpenDraft: draft_effects.open_draft,
    effects.TellDraft: draft_effects.tell_draft,
}


async def carry_out(attempt: Attempt, effect: Effect) -> list[tuple[str, Event]]:
    """The events that result, each with its address."""
    if attempt.again and await _is_stale(attempt, effect):
        return []
    return addressed(attempt, effect, await _HANDLERS[type(effect)](attempt, effect))


def addressed(attempt: Attempt, effect: Effect, events: list[Event]) -> list[tuple[str, Event]]:
    routed: list[tuple[str, Event]] = []
    for event in events:
        if not isinstance(event, Outcome):
            routed.append((event.address, event))
        elif effect.ticket:
            event.ticket = effect.ticket
            routed.append((attempt.job.source, event))
    return routed


async def _is_stale(attempt: Attempt, effect: Effect) -> bool:
    """While it failed, or the bot was down, the requirement may have been cancelled or moved to another machine."""
    if not effect.ticket or not isinstance(effect, effects.TurnEffect | effects.GitEffect | effects.Inspect):
        return False
    requirement = await attempt.bot.requirement(effect.requirement)
    return not (requirement and requirement.awaits(effect.ticket))
