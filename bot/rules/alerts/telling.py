"""Sends each destination the difference between what is true and what it knows."""

from bot.model import addresses
from bot.model.alerts import Alert, Board, Listener, News, TestAlert, Told
from bot.model.cards import Button, CardRef, Person, message
from bot.model.links import LinkTo
from bot.model.notice import Notice
from bot.model.outcomes import Posted
from bot.rules.alerts.paging import quiet_until
from bot.rules.alerts.wording import bulletin
from bot.rules.change import Change
from bot.rules.destinations import Destination, groups, on_call

_GATHER_ROUNDS = 1.5
_LONGEST_GATHER = 2.0
_POSTS_KEPT = 200
_POSTS_READ = 10


def tell(board: Board, change: Change) -> list[float]:
    """Returns when news that is held back falls due."""
    ranks: dict[Destination, int | None] = dict.fromkeys(groups(change.settings, "alert"))
    ranks |= {person: rank for rank, person in enumerate(on_call(change.settings))}
    board.listeners = {to.key: board.listeners.get(to.key) or Listener() for to in ranks}
    deadlines = (_tell_one(board, to, rank, change) for to, rank in ranks.items())
    return [deadline for deadline in deadlines if deadline is not None]


def taken(board: Board, posted: Posted, change: Change) -> None:
    for listener in board.listeners.values():
        if listener.ticket and listener.ticket == posted.ticket:
            if listener.service and posted.id:
                link = addresses.link(listener.service, posted.id)
                change.send(link, LinkTo(to=addresses.ALERTS))
                board.posts = dict([*board.posts.items(), (link, listener.about)][-_POSTS_KEPT:])
                for alert in filter(None, map(board.alerts.get, listener.about if listener.place else [])):
                    alert.posts = [*alert.posts, CardRef(listener.service, listener.place, posted.id)][-_POSTS_READ:]
            listener.ticket, listener.about = "", []


def test(event: TestAlert, change: Change) -> None:
    notice = Notice("alert", change.now, message("alerts.test", by=event.by), details={"test": True})
    for destination in (*groups(change.settings, None), *on_call(change.settings)):
        change.do(destination.carry(notice))


def _tell_one(board: Board, to: Destination, rank: int | None, change: Change) -> float | None:
    """`rank` is a person's place in the on-call list."""
    listener = board.listeners[to.key]
    news = _unknown_to(board, listener, rank)
    if not news:
        listener.gathering_until = None
        return None
    if listener.gathering_until is None:
        listener.gathering_until = change.now + min(_GATHER_ROUNDS * change.settings.health.every, _LONGEST_GATHER)
    if listener.ticket:
        # The outbox keeps trying that one. Queueing more behind it would deliver a history in place of the truth.
        return None
    if rank is not None and (morning := quiet_until(change)):
        return morning
    if change.now < listener.gathering_until:
        return listener.gathering_until
    _send(board, to, rank, news, change)
    return None


def _unknown_to(board: Board, listener: Listener, rank: int | None) -> list[tuple[Alert, News]]:
    found = []
    for alert in board.alerts.values():
        told = listener.knows.get(alert.id)
        is_theirs = told or rank is None or rank < alert.paged
        if not is_theirs or alert.hidden or (alert.silenced_until and alert.open):
            continue
        if news := _news(alert, told):
            found.append((alert, news))
    return found


def _news(alert: Alert, told: Told | None) -> News | None:
    if not alert.open:
        return "cleared" if told else None
    if alert.flapping:
        return None if told and told.flapping else "flapping"
    if not told:
        return "appeared"
    if told.flapping:
        return "settled"
    return None if alert.causes == told.causes else "changed"


def _send(board: Board, to: Destination, rank: int | None, news: list[tuple[Alert, News]], change: Change) -> None:
    listener = board.listeners[to.key]
    board.last_message += 1
    listener.ticket, listener.gathering_until = f"alert {board.last_message}", None
    listener.about = [alert.id for alert, _ in news]
    listener.service, listener.place = (to.card.service, to.card.place) if to.card else ("", "")
    for alert, _ in news:
        if alert.open:
            listener.knows[alert.id] = Told(alert.causes, alert.flapping)
        else:
            del listener.knows[alert.id]

    urgent = [alert for alert, _ in news if alert.open and alert.pages]
    # A mention in a channel would wake the person whom the quiet hours let sleep.
    mentions = urgent and rank is None and not quiet_until(change)
    people = [Person.named(name) for name in change.settings.alerts.on_call[:1] if mentions]
    unanswered = any(not alert.acknowledged_by for alert in urgent)
    escalated = bool(rank) and unanswered and any(what == "appeared" for _, what in news)
    needs_someone = any(not alert.acknowledged_by and not alert.problem.until for alert in urgent)
    button = Button("ack", board.last_message, "alerts.button") if needs_someone else None
    change.do(to.carry(bulletin(board, news, people, escalated, change.now), listener.ticket, button))
