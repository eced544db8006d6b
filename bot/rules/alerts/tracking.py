"""What is true: which problems stand, where, and which of them flap."""

from bot.model.alerts import Alert, Board, Sighting
from bot.model.problem import ProblemGone, ProblemKind, ProblemSeen
from bot.rules.alerts.causes import cause_of
from bot.rules.change import Change

# Counted in rounds of the self-check, since nothing can be seen to flap faster than it is looked at.
_MEMORY_ROUNDS = 30
_CALM_ROUNDS = 10

_FLAPPING_RETURNS = 2
_FLAPPING_TURNS = 6
"""Text that differs each time never returns, and must not be told each time either."""


def seen(board: Board, event: ProblemSeen, change: Change) -> None:
    problem = event.problem
    alert = _find(board, problem.kind, problem.subject)
    if not alert:
        board.last_alert += 1
        alert = Alert(f"A{board.last_alert}", problem.kind, problem.subject, change.now)
        board.alerts[alert.id] = alert
    elif alert.ended is not None:
        if not alert.flapping:
            alert.since, alert.paged, alert.acknowledged_by, alert.posts = change.now, 0, None, []
        alert.sightings, alert.ended = {}, None
    # A notice's text is only its figure, which grows.
    cause = cause_of(problem.content) if alert.pages else ""
    if cause not in alert.causes:
        _turn(alert, cause, change)
    alert.sightings[event.machine] = Sighting(problem, cause, event.waiting)


def gone(board: Board, event: ProblemGone, change: Change) -> None:
    alert = _find(board, event.kind, event.subject)
    if not alert or alert.ended is not None or event.machine not in alert.sightings:
        return
    if len(alert.sightings) > 1:
        del alert.sightings[event.machine]
        return
    alert.ended = alert.stirred = change.now
    alert.retired = event.retired
    if event.waiting > 0:
        alert.sightings[event.machine].waiting = event.waiting


def age(board: Board, change: Change) -> None:
    known = {id for listener in board.listeners.values() for id in listener.knows}
    for alert in list(board.alerts.values()):
        if alert.silenced_until is not None and alert.silenced_until <= change.now:
            alert.silenced_until = None
        if alert.flapping and _calm_at(alert, change) <= change.now:
            alert.flapping, alert.turns = False, []
        if not (alert.open or alert.silenced_until or alert.id in known) and not _is_recent(alert.stirred, change):
            del board.alerts[alert.id]


def deadlines(board: Board, change: Change) -> list[float]:
    alerts = board.alerts.values()
    return [
        *(alert.silenced_until for alert in alerts if alert.silenced_until is not None),
        *(_calm_at(alert, change) for alert in alerts if alert.flapping),
    ]


def _find(board: Board, kind: ProblemKind, subject: str) -> Alert | None:
    return next((alert for alert in board.alerts.values() if (alert.kind, alert.subject) == (kind, subject)), None)


def _turn(alert: Alert, cause: str, change: Change) -> None:
    recent = [turn for turn in alert.turns if _is_recent(turn[0], change)]
    alert.turns = [*recent, (change.now, cause)][-_FLAPPING_TURNS:]
    alert.stirred = change.now
    returns = len(alert.turns) - len({cause for _, cause in alert.turns})
    if returns >= _FLAPPING_RETURNS or len(alert.turns) >= _FLAPPING_TURNS:
        alert.flapping = True


def _is_recent(at: float, change: Change) -> bool:
    return change.now - at < _MEMORY_ROUNDS * change.settings.health.every


def _calm_at(alert: Alert, change: Change) -> float:
    return alert.stirred + _CALM_ROUNDS * change.settings.health.every
