"""Which handler carries out which effect."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from bot.engine import browser_effects, card_effects, digest, draft_effects, git_effects, order_effects, turn_effects
from bot.engine.attempt import Attempt
from bot.model import effects, trials
from bot.model.digest import ReadDigest
from bot.model.effects import BrowserEffect, Effect
from bot.model.events import Event
from bot.model.outcomes import Outcome
from bot.ports.store import StoreError

_STALE_CHECK_EVERY = 2
HANDLERS: dict[type[Effect], Callable[[Attempt, Any], Awaitable[list[Event]]]] = {
    effects.Post: card_effects.post,
    effects.Edit: card_effects.edit,
    effects.Receipt: card_effects.receipt,
    effects.ReadCard: card_effects.read_card,
    effects.ReadDiscussion: card_effects.read_discussion,
    effects.FindLink: card_effects.find_link,
    effects.MakeCard: card_effects.make_card,
    effects.PostWaiting: card_effects.post_waiting,
    effects.PostLogin: card_effects.post_login,
    ReadDigest: digest.read,
    effects.Notify: card_effects.notify,
    effects.StartTurn: turn_effects.start,
    effects.AwaitTurn: turn_effects.wait,
    effects.StopTurn: turn_effects.stop,
    effects.AnswerTurn: turn_effects.answer,
    effects.ReleaseAgent: turn_effects.release,
    trials.TryAgent: turn_effects.trial,
    effects.SyncOrder: order_effects.write_order,
    effects.ReadReport: order_effects.read_report,
    effects.Inspect: order_effects.inspect,
    effects.CleanUp: git_effects.clean_up,
    effects.Prepare: git_effects.prepare,
    effects.Check: git_effects.check,
    effects.Verify: browser_effects.verify,
    effects.RenderMockups: browser_effects.render_mockups,
    effects.Push: git_effects.push,
    effects.OpenDraft: draft_effects.open_draft,
    effects.ReadDraft: draft_effects.read_draft,
    effects.TellDraft: draft_effects.tell_draft,
}


async def carry_out(attempt: Attempt, effect: Effect) -> list[tuple[str, Event]]:
    """The events that result, each with its address."""
    if attempt.again and await _is_stale(attempt, effect):
        return []
    running = HANDLERS[type(effect)](attempt, effect)
    is_long = isinstance(effect, effects.Check | BrowserEffect)
    return addressed(attempt, effect, await (_until_stale(attempt, effect, running) if is_long else running))


def addressed(attempt: Attempt, effect: Effect, events: list[Event]) -> list[tuple[str, Event]]:
    """An outcome goes to the record that asked for the effect, if it waits for one. Other events name their record."""
    routed: list[tuple[str, Event]] = []
    for event in events:
        if not isinstance(event, Outcome):
            routed.append((event.address, event))
        elif effect.ticket:
            event.ticket = effect.ticket
            routed.append((attempt.job.source, event))
    return routed


async def _until_stale(attempt: Attempt, effect: Effect, running: Awaitable[list[Event]]) -> list[Event]:
    """A check can run for hours, and has to end with the work that it was for."""
    task = asyncio.ensure_future(running)
    try:
        while not (await asyncio.wait([task], timeout=_STALE_CHECK_EVERY))[0]:
            with suppress(StoreError):
                if await _is_stale(attempt, effect):
                    return []
        return task.result()
    finally:
        if task.cancel():
            await asyncio.wait([task])


async def _is_stale(attempt: Attempt, effect: Effect) -> bool:
    """While it failed, or the bot was down, the requirement may have been cancelled or moved to another machine."""
    if not effect.ticket or not isinstance(
        effect, effects.TurnEffect | effects.GitEffect | effects.Inspect | BrowserEffect
    ):
        return False
    requirement = await attempt.bot.requirement(effect.requirement)
    return not (requirement and requirement.awaits(effect.ticket))
