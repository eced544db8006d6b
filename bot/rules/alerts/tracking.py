"""Which problems are open and on which machines, which of them flap, and which are only symptoms of another."""

from bot.model.alerts import Alert, AlertState, Occurrence
from bot.model.problem import ProblemGone, ProblemKind, ProblemSeen
from bot.rules.alerts.fingerprint import fingerprint
from bot.rules.change import Change

# Counted in rounds of the self-check, since nothing can be seen to flap faster than it is looked at.
_MEMORY_ROUNDS = 30
_STABLE_ROUNDS = 10
_GRACE_ROUNDS = 2
"""The symptoms of a problem are seen to clear a little later than the problem itself."""
_CALL_RETRIED_WITHIN = 25
"""A failing call is seen to work again only at its next attempt."""

_FLAPPING_RETURNS = 2
_FLAPPING_CHANGES = 6
"""An error whose text is new each time never repeats a cause, but is as noisy as one that does."""


def problem_seen(state: AlertState, event: ProblemSeen, change: Change) -> None:
    problem = event.problem
    alert = _find(state, problem.kind, problem.subject)
    if not alert:
        state.last_alert += 1
        alert = Alert(f"A{state.last_alert}", problem.kind, problem.subject, change.now)
        state.alerts[alert.id] = alert
    elif alert.ended is not None:
        if not alert.flapping:
            alert.since, alert.paged, alert.acknowledged_by, alert.posts = change.now, 0, None, []
        alert.occurrences, alert.ended = {}, None
    # A warning such as "87% used" changes its text all the time, which is not a new cause.
    cause = fingerprint(problem.content) if alert.pages else ""
    if cause not in alert.causes:
        _note_change(alert, cause, change)
    alert.occurrences[event.machine] = Occurrence(problem, cause, event.waiting)


def problem_gone(state: AlertState, event: ProblemGone, change: Change) -> None:
    alert = _find(state, event.kind, event.subject)
    if not alert or alert.ended is not None or event.machine not in alert.occurrences:
        return
    if len(alert.occurrences) > 1:
        del alert.occurrences[event.machine]
        return
    alert.ended = alert.changed_at = change.now
    alert.ending = event.ending
    if event.waiting > 0:
        alert.occurrences[event.machine].waiting = event.waiting


def expire(state: AlertState, change: Change) -> None:
    known = {id for destination in state.destinations.values() for id in destination.sent}
    for alert in list(state.alerts.values()):
        if alert.silenced_until is not None and alert.silenced_until <= change.now:
            alert.silenced_until = None
        if alert.flapping and _stable_at(alert, change) <= change.now:
            alert.flapping, alert.changes = False, []
        if not (alert.open or alert.silenced_until or alert.id in known) and not _is_recent(alert.changed_at, change):
            del state.alerts[alert.id]


def deadlines(state: AlertState, change: Change) -> list[float]:
    alerts = state.alerts.values()
    return [
        *(alert.silenced_until for alert in alerts if alert.silenced_until is not None),
        *(_stable_at(alert, change) for alert in alerts if alert.flapping),
    ]


def _find(state: AlertState, kind: ProblemKind, subject: str) -> Alert | None:
    return next((alert for alert in state.alerts.values() if (alert.kind, alert.subject) == (kind, subject)), None)


def _note_change(alert: Alert, cause: str, change: Change) -> None:
    recent = [each for each in alert.changes if _is_recent(each[0], change)]
    alert.changes = [*recent, (change.now, cause)][-_FLAPPING_CHANGES:]
    alert.changed_at = change.now
    returns = len(alert.changes) - len({cause for _, cause in alert.changes})
    if returns >= _FLAPPING_RETURNS or len(alert.changes) >= _FLAPPING_CHANGES:
        alert.flapping = True


def _is_recent(at: float, change: Change) -> bool:
    return change.now - at < _MEMORY_ROUNDS * change.settings.health.every


def _stable_at(alert: Alert, change: Change) -> float:
    return alert.changed_at + _STABLE_ROUNDS * change.settings.health.every


def hide_symptoms(state: AlertState, change: Change) -> list[float]:
    """Hides each alert that another explains: a daemon that is down fails its login checks too.
    Returns when to look again."""
    alerts = state.alerts.values()
    deadlines = []
    for alert in alerts:
        grace = max(_GRACE_ROUNDS * change.settings.health.every, _CALL_RETRIED_WITHIN if alert.kind == "effect" else 0)
        causes = [cause for cause in alerts if cause.open or cause.changed_at + grace > change.now]
        by_machine = [[cause for cause in causes if _explains(cause, alert, machine)] for machine in alert.occurrences]
        # Once both have ended, neither is hidden, so that one message says that both have cleared.
        alert.hidden = all(any(cause.open or alert.open for cause in found) for found in by_machine)
        if alert.hidden:
            deadlines += [cause.changed_at + grace for found in by_machine for cause in found if not cause.open]
    return deadlines


def _explains(cause: Alert, alert: Alert, machine: str) -> bool:
    match cause.kind, alert.kind:
        case "machine", kind:
            return kind != "machine" and machine == cause.subject
        case "service" | "runtime", "effect":
            return cause.subject == alert.subject
        case "quota", "quota_low":
            return cause.subject == alert.subject and machine in cause.occurrences
        case "runtime", "login" | "quota" | "quota_low":
            runtime, agent = cause.subject.lower(), alert.occurrences[machine].problem
            is_its_agent = agent.blocks.startswith(f"{runtime}:") or agent.subject.endswith(f"({runtime})")
            return is_its_agent and machine in cause.occurrences
    return False
