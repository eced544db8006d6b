"""A cause hides what follows from it."""

from bot.model.alerts import Alert, Board
from bot.rules.change import Change

_GRACE_ROUNDS = 2
"""What followed from a cause is seen to clear a little later than the cause itself."""


def hide(board: Board, change: Change) -> list[float]:
    """Marks the hidden alerts, and returns when that may change by itself."""
    grace = _GRACE_ROUNDS * change.settings.health.every
    alerts = board.alerts.values()
    causes = [alert for alert in alerts if alert.open or alert.stirred + grace > change.now]
    deadlines = []
    for alert in alerts:
        by_machine = [[cause for cause in causes if _explains(cause, alert, machine)] for machine in alert.sightings]
        # Once both have ended, they are told to have cleared together.
        alert.hidden = all(any(cause.open or alert.open for cause in found) for found in by_machine)
        if alert.hidden:
            deadlines += [cause.stirred + grace for found in by_machine for cause in found if not cause.open]
    return deadlines


def _explains(cause: Alert, alert: Alert, machine: str) -> bool:
    match cause.kind, alert.kind:
        case "machine", kind:
            return kind != "machine" and machine == cause.subject
        case "service", "effect":
            return cause.subject == alert.subject
        case "quota", "quota_low":
            return cause.subject == alert.subject and machine in cause.sightings
        case "runtime", "login" | "quota" | "quota_low":
            runtime, agent = cause.subject.lower(), alert.sightings[machine].problem
            is_its_agent = agent.blocks.startswith(f"{runtime}:") or agent.subject.endswith(f"({runtime})")
            return is_its_agent and machine in cause.sightings
    return False
