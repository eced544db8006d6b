"""When the digest is sent, and to whom. The scheduler's record remembers the last day, so it goes out once."""

from msgspec import to_builtins

from bot.model.cards import CardRef, Message, message
from bot.model.digest import Digest, DigestRead, DigestRow, ReadDigest
from bot.model.notice import Notice
from bot.model.overview import Overview
from bot.model.schedule import Schedule
from bot.model.settings import Settings
from bot.rules import notices
from bot.rules.change import Change


def start_if_due(schedule: Schedule, change: Change) -> float | None:
    """Returns when the next one is due."""
    settings = change.settings
    if not settings.digest_at:
        return None
    today, due = settings.day_of(change.now), settings.next_time_of_day(settings.digest_at, change.now)
    if schedule.digest_day < today < settings.day_of(due):
        schedule.digest_day = today
        start(change, None)
    return due


def start(change: Change, card: CardRef | None) -> None:
    change.do(ReadDigest(day=change.settings.day_of(change.now), card=card, ticket="digest"))


def send(read: DigestRead, change: Change) -> None:
    if read.card:
        change.post(read.card, words(read.digest))
    elif not read.digest.is_empty:
        notices.deliver(change, Notice("digest", change.now, words(read.digest), details=public(read.digest)))


def row(overview: Overview, settings: Settings, asked_in: CardRef | None) -> DigestRow:
    """Whoever reads the place where it was asked for must learn nothing of cards that they cannot open."""
    is_for_staff = (
        not asked_in or asked_in.recipient or settings.alerts.channels.get(asked_in.service) == asked_in.place
    )
    card = overview.card
    is_here = asked_in and (asked_in.service, asked_in.place) == (card.service, card.place)
    if overview.confidential or not (is_for_staff or is_here):
        return DigestRow(overview.id)
    waits = overview.stop_kind, overview.waiting_for, overview.waiting_since
    return DigestRow(overview.id, overview.title, overview.url, *waits)


def words(digest: Digest) -> Message:
    return message("digest.text", **to_builtins(digest) | {"spent": digest.spent.public})


def public(digest: Digest) -> dict[str, object]:
    """For `reqbot digest --json` and for notifiers."""
    lists = {name: getattr(digest, name) for name in ("delivered", "merged", "waiting", "stopped")}
    rows = {
        name: [to_builtins(row) | {"waiting_for": [who.name for who in row.waiting_for]} for row in each.rows]
        for name, each in lists.items()
    }
    counts = {name: each.count for name, each in lists.items()} | {"queued": digest.queued}
    return {"day": digest.day, **rows, "counts": counts, "spent": digest.spent.public}
