"""Each destination hears of a problem once when it appears, changes and clears.

No event is itself news. Events change what is true; then each destination is sent the difference between that and what
it knows. So repeats, restarts and a destination that was away need no rule of their own.
"""

from bot.model.alerts import Acknowledge, Board, Silence, TestAlert
from bot.model.card_events import Clicked, Reacted, Said
from bot.model.events import Event
from bot.model.outcomes import Posted
from bot.model.problem import ProblemGone, ProblemSeen
from bot.rules.alerts import answers, hiding, paging, telling, tracking
from bot.rules.alerts.answers import command_event, matching
from bot.rules.alerts.wording import standing
from bot.rules.change import Change

__all__ = ["apply", "command_event", "due", "matching", "standing"]


def apply(board: Board, event: Event, change: Change) -> None:
    tracking.age(board, change)
    match event:
        case ProblemSeen():
            tracking.seen(board, event, change)
        case ProblemGone():
            tracking.gone(board, event, change)
        case Posted():
            telling.taken(board, event, change)
        case Acknowledge() | Silence():
            answers.obey(board, event, change)
        case Said() | Reacted() | Clicked():
            answers.hear(board, event, change)
        case TestAlert():
            telling.test(event, change)
    deadlines = [
        *tracking.deadlines(board, change),
        *hiding.hide(board, change),
        *paging.page(board, change),
        *telling.tell(board, change),
    ]
    board.due = min(deadlines, default=None)


def due(board: Board) -> float | None:
    return board.due
