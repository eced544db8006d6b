"""Words the alerts, and sends each destination the difference between them and what it was last sent."""

from typing import Any

from bot.model import addresses
from bot.model.alerts import Alert, AlertState, DestinationState, LastSent, News, OpenAlert, TestAlert
from bot.model.cards import Button, CardRef, Person, message
from bot.model.links import LinkTo
from bot.model.notice import Notice
from bot.model.outcomes import Posted
from bot.model.problem import ALL_TURNS
from bot.rules.alerts.paging import quiet_until
from bot.rules.change import Change
from bot.rules.notices import Destination, groups, on_call

_BATCH_ROUNDS = 1.5
_LONGEST_BATCH = 2.0
_POSTS_KEPT = 200
_POSTS_READ = 10


def send_news(state: AlertState, change: Change) -> list[float]:
    """Returns when news that is held back falls due."""
    ranks: dict[Destination, int | None] = dict.fromkeys(groups(change.settings, "alert"))
    ranks |= {person: rank for rank, person in enumerate(on_call(change.settings))}
    state.destinations = {to.key: state.destinations.get(to.key) or DestinationState() for to in ranks}
    deadlines = (_send_when_due(state, to, rank, change) for to, rank in ranks.items())
    return [deadline for deadline in deadlines if deadline is not None]


def delivered(state: AlertState, posted: Posted, change: Change) -> None:
    for destination in state.destinations.values():
        if destination.ticket and destination.ticket == posted.ticket:
            if destination.service and posted.id:
                link = addresses.link(destination.service, posted.id)
                change.send(link, LinkTo(to=addresses.ALERTS))
                state.posts = dict([*state.posts.items(), (link, destination.about)][-_POSTS_KEPT:])
                post = CardRef(destination.service, destination.place, posted.id)
                for alert in filter(None, map(state.alerts.get, destination.about if destination.place else [])):
                    alert.posts = [*alert.posts, post][-_POSTS_READ:]
            destination.ticket, destination.about = "", []


def send_test(event: TestAlert, change: Change) -> None:
    notice = Notice("alert", change.now, message("alerts.test", by=event.by), details={"test": True})
    for destination in (*groups(change.settings, None), *on_call(change.settings)):
        change.do(destination.effect(notice))


def _send_when_due(state: AlertState, to: Destination, rank: int | None, change: Change) -> float | None:
    """`rank` is a person's place in the on-call list."""
    destination = state.destinations[to.key]
    news = _unsent_news(state, destination, rank)
    if not news:
        destination.batch_until = None
        return None
    if destination.batch_until is None:
        destination.batch_until = change.now + min(_BATCH_ROUNDS * change.settings.health.every, _LONGEST_BATCH)
    if destination.ticket:
        # The outbox is still retrying the last message. More would queue behind it, and be out of date on arrival.
        return None
    can_wait = all(alert.ends_by_itself for alert, _ in news)
    if rank is not None and (morning := quiet_until(change, can_wait)):
        return morning
    if change.now < destination.batch_until:
        return destination.batch_until
    _send(state, to, rank, news, change)
    return None


def _unsent_news(state: AlertState, destination: DestinationState, rank: int | None) -> list[tuple[Alert, News]]:
    found = []
    for alert in state.alerts.values():
        told = destination.sent.get(alert.id)
        is_theirs = told or rank is None or rank < alert.paged
        if not is_theirs or alert.hidden or (alert.silenced_until and alert.open):
            continue
        if news := _news(alert, told):
            found.append((alert, news))
    return found


def _news(alert: Alert, told: LastSent | None) -> News | None:
    if not alert.open:
        return "cleared" if told else None
    if alert.flapping:
        return None if told and told.flapping else "flapping"
    if not told:
        return "appeared"
    if told.flapping:
        return "settled"
    return None if alert.causes == told.causes else "changed"


def _send(state: AlertState, to: Destination, rank: int | None, news: list[tuple[Alert, News]], change: Change) -> None:
    destination = state.destinations[to.key]
    state.last_message += 1
    destination.ticket, destination.batch_until = f"alert {state.last_message}", None
    destination.about = [alert.id for alert, _ in news]
    destination.service, destination.place = (to.card.service, to.card.place) if to.card else ("", "")
    for alert, _ in news:
        if alert.open:
            destination.sent[alert.id] = LastSent(alert.causes, alert.flapping)
        else:
            del destination.sent[alert.id]

    urgent = [alert for alert, _ in news if alert.open and alert.pages]
    # A mention in a channel would wake the person whom the quiet hours let sleep.
    mentions = rank is None and any(not alert.ends_by_itself for alert in urgent) and not quiet_until(change)
    people = [Person.named(name) for name in change.settings.alerts.on_call[:1] if mentions]
    unanswered = any(not alert.acknowledged_by for alert in urgent)
    escalated = bool(rank) and unanswered and any(what == "appeared" for _, what in news)
    needs_someone = any(not alert.acknowledged_by and not alert.problem.until for alert in urgent)
    button = Button("ack", state.last_message, "alerts.button") if needs_someone else None
    change.do(to.effect(_update_notice(state, news, people, escalated, change.now), destination.ticket, button))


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
                alert=_template_values(alert, "flapping" if alert.flapping else "appeared"),
                by=alert.acknowledged_by,
                silenced_until=alert.silenced_until,
            ),
            flapping=alert.flapping,
            hidden=alert.hidden,
        )
        for alert in sorted(state.alerts.values(), key=lambda alert: alert.since)
        if alert.open
    ]


def _update_notice(
    state: AlertState, news: list[tuple[Alert, News]], people: list[Person], escalated: bool, now: float
) -> Notice:
    """One message for all that a destination has to learn, with what is still wrong first."""
    ordered = sorted(news, key=lambda item: (not item[0].open, not item[0].pages))
    lines = [_template_values(alert, what) for alert, what in ordered]
    # Work that another problem may still hold is not said to have gone on.
    resumed = not any(alert.ended is None and alert.problem.blocks for alert in state.alerts.values())
    problems = [_as_json(alert, what) for alert, what in ordered if alert.open]
    details = {
        "source": "reqbot",
        "machine": ", ".join(dict.fromkeys(machine for alert, _ in ordered for machine in alert.machines)),
        "problems": problems,
        "cleared": [_as_json(alert, what) for alert, what in ordered if not alert.open],
        "recovered": not problems,
    }
    words = message("alerts.bulletin", alerts=lines, people=people, escalated=escalated, resumed=resumed)
    return Notice("alert", now, words, recipients=people, details=details)


def _template_values(alert: Alert, news: News) -> dict[str, Any]:
    problem = alert.problem
    contents: dict[str, str] = {}
    for occurrence in alert.occurrences.values():
        contents.setdefault(occurrence.cause, occurrence.problem.content)
    return _as_json(alert, news) | {
        "contents": [content for content in contents.values() if content.strip()],
        "ended": alert.ended,
        "ending": alert.ending,
        "pages": alert.pages,
        "holds_all": problem.blocks == ALL_TURNS,
        "cure": problem.cure,
        "used": problem.used,
        "resets_at": problem.resets_at,
    }


def _as_json(alert: Alert, news: News) -> dict[str, Any]:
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
