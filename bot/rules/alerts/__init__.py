"""Each destination hears of a problem once when it appears, once when it changes and once when it clears.

An event never sends a message by itself. It updates the alerts, and then each destination is sent the difference
between the alerts and what it was last sent. So repeats, restarts and a destination that was away need no special rule.
"""

from bot.model.alerts import Acknowledge, AlertState, Silence, TestAlert
from bot.model.card_events import Clicked, Reacted, Said
from bot.model.events import Event
from bot.model.outcomes import Posted
from bot.model.problem import ProblemGone, ProblemSeen
from bot.rules.alerts import commands, paging, sending, tracking
from bot.rules.alerts.commands import command_event, matching
from bot.rules.alerts.sending import open_alerts
from bot.rules.change import Change

__all__ = ["apply", "command_event", "due", "matching", "open_alerts"]


def apply(state: AlertState, event: Event, change: Change) -> None:
    tracking.expire(state, change)
    match event:
        case ProblemSeen():
            tracking.problem_seen(state, event, change)
        case ProblemGone():
            tracking.problem_gone(state, event, change)
        case Posted():
            sending.delivered(state, event, change)
        case Acknowledge() | Silence():
            commands.run(state, event, change)
        case Said() | Reacted() | Clicked():
            commands.handle_reply(state, event, change)
        case TestAlert():
            sending.send_test(event, change)
    deadlines = [
        *tracking.deadlines(state, change),
        *tracking.hide_symptoms(state, change),
        *paging.page(state, change),
        *sending.send_news(state, change),
    ]
    state.due = min(deadlines, default=None)


def due(state: AlertState) -> float | None:
    return state.due
