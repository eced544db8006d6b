"""Which of the on-call people are to know of each alert, and from when."""

from bot.model.alerts import Alert, AlertState
from bot.model.effects import ReadCard
from bot.rules.change import Change
from bot.rules.notices import on_call

_READ_BEFORE_PAGING = 20
_NIGHT = "22:00-08:00"


def page(state: AlertState, change: Change) -> list[float]:
    """Pages the next on-call person for each alert that is due, and returns when the next pages are due."""
    people = len(on_call(change.settings))
    morning = quiet_until(change)
    deadlines = []
    for alert in state.alerts.values():
        due = _read_posts_then_page(alert, people, morning, change)
        if due is not None and due <= change.now:
            # Counted from now and not from the message's arrival: a person who cannot be reached must not stop it.
            alert.paged, alert.paged_at = alert.paged + 1, change.now
            due = _read_posts_then_page(alert, people, morning, change)
        if due is not None:
            deadlines.append(due)
    return deadlines


def _read_posts_then_page(alert: Alert, people: int, morning: float | None, change: Change) -> float | None:
    """The alert's posts are read shortly before an escalation, for an answer that was never delivered. The escalation
    does not wait for that read to succeed, since the chat may be what is broken."""
    if (due := _next_page(alert, people, change)) is None:
        return None
    due = max(due, morning or due)
    if not alert.paged or not alert.posts:
        return due
    ahead = min(change.settings.alerts.escalate_after / 2, _READ_BEFORE_PAGING)
    if change.now < due - ahead:
        return due - ahead
    if alert.posts_read_at < max(due - ahead, change.now - 2 * ahead):
        alert.posts_read_at = change.now
        for post in alert.posts:
            change.do(ReadCard(card=post, since=None, posts=[post.id], optional=True))
    return max(due, alert.posts_read_at + ahead)


def quiet_until(change: Change, can_wait: bool = False) -> float | None:
    """The end of the quiet hours, while they last. News that `can_wait` has them even where none are set."""
    if not (hours := change.settings.alerts.quiet_hours or (_NIGHT if can_wait else "")):
        return None
    start, end = (change.settings.next_time_of_day(clock, change.now) for clock in hours.split("-"))
    return end if end < start else None


def _next_page(alert: Alert, people: int, change: Change) -> float | None:
    is_muted = alert.hidden or alert.silenced_until or alert.acknowledged_by
    if is_muted or not alert.open or not alert.pages or alert.paged >= people:
        return None
    if not alert.paged:
        return change.now
    after = change.settings.alerts.escalate_after if alert.kind != "pictures" else 0  # the words still arrive
    return alert.paged_at + after if after and not alert.ends_by_itself else None
