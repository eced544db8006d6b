"""The values that alerts' templates and the JSON event are made of."""

from typing import Any

from bot.model.alerts import Alert, AlertState, News, OpenAlert
from bot.model.cards import Person, message
from bot.model.notice import Notice
from bot.model.problem import ALL_TURNS


def open_alerts(state: AlertState) -> list[OpenAlert]:
    """The oldest first."""
    return [
        OpenAlert(
            id=alert.id,
            kind=alert.kind,
            subject=alert.subject,
            content=alert.problem.content,
            machines=alert.machines,
            since=alert.since,
            waiting=alert.waiting,
            acknowledged_by=alert.acknowledged_by,
            silenced_until=alert.silenced_until,
            message=message(
                "alerts.standing",
                alert=_line(alert, "flapping" if alert.flapping else "appeared"),
                by=alert.acknowledged_by,
                silenced_until=alert.silenced_until,
            ),
            flapping=alert.flapping,
            hidden=alert.hidden,
        )
        for alert in sorted(state.alerts.values(), key=lambda alert: alert.since)
        if alert.open
    ]


def update_notice(
    state: AlertState, news: list[tuple[Alert, News]], people: list[Person], escalated: bool, now: float
) -> Notice:
    """One message for all that a destination has to learn, with what is still wrong first."""
    ordered = sorted(news, key=lambda item: (not item[0].open, not item[0].pages))
    lines = [_line(alert, what) for alert, what in ordered]
    # Work that another problem may still hold is not said to have gone on.
    resumed = not any(alert.ended is None and alert.problem.blocks for alert in state.alerts.values())
    problems = [_fact(alert, what) for alert, what in ordered if alert.open]
    details = {
        "source": "reqbot",
        "machine": ", ".join(dict.fromkeys(machine for alert, _ in ordered for machine in alert.machines)),
        "problems": problems,
        "cleared": [_fact(alert, what) for alert, what in ordered if not alert.open],
        "recovered": not problems,
    }
    words = message("alerts.bulletin", alerts=lines, people=people, escalated=escalated, resumed=resumed)
    return Notice("alert", now, words, recipients=people, details=details)


def _line(alert: Alert, news: News) -> dict[str, Any]:
    problem = alert.problem
    contents: dict[str, str] = {}
    for occurrence in alert.occurrences.values():
        contents.setdefault(occurrence.cause, occurrence.problem.content)
    return _fact(alert, news) | {
        "contents": [content for content in contents.values() if content.strip()],
        "ended": alert.ended,
        "ending": alert.ending,
        "pages": alert.pages,
        "holds_all": problem.blocks == ALL_TURNS,
        "cure": problem.cure,
        "used": problem.used,
        "resets_at": problem.resets_at,
    }


def _fact(alert: Alert, news: News) -> dict[str, Any]:
    return {
        "id": alert.id,
        "news": news,
        "kind": alert.kind,
        "subject": alert.subject,
        "content": alert.problem.content,
        "machines": alert.machines,
        "since": alert.since,
        "until": alert.problem.until,
        "waiting": alert.waiting,
    }
