"""One requirement, while one event is applied to it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from msgspec import to_builtins

from bot.model import addresses
from bot.model.cards import Message, Person, Purpose, message
from bot.model.effects import Post
from bot.model.notice import Notice, NoticeType
from bot.model.overview import NEEDED_STOPS, RecoveryKind, StopKind
from bot.model.pictures import Picture
from bot.model.requirement import Entry, Line, Requirement
from bot.model.settings import Settings
from bot.rules import notices
from bot.rules.change import Change


@dataclass(slots=True)
class Context:
    r: Requirement
    change: Change
    now: float
    settings: Settings
    cause: str = ""
    """The id of the reply or the click that is being acted on."""
    draft_was_read: str = ""
    """The repository whose draft this event has just brought up to date."""
    only_looked: bool = False
    """The event changed nothing, so nothing can follow from it."""
    figures: dict[str, float] = field(default_factory=dict)

    def ticket(self) -> str:
        """Names an effect, so that its outcome finds its way back. It is unique across restored backups too."""
        return f"{self.r.id}-{self.change.random_token()}"

    def words(self, key: str, /, **values: Any) -> Message:
        return message(key, id=self.r.id, **values)

    @property
    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.now, UTC)

    @property
    def public_title(self) -> str:
        """For anywhere but the card itself."""
        return "" if self.r.confidential else self.r.title

    def say(self, key: str, /, **values: Any) -> None:
        self.post(self.words(key, **values))

    def note(self, key: str, /, **values: Any) -> None:
        """For what needs no answer: it goes onto the status line, and makes no new post."""
        thread = self.r.thread
        thread.note = self.log(self.words(key, **values))
        thread.note_line = thread.lines

    def log(self, words: Message, pictures: list[Picture] | None = None) -> Message:
        """Keep the bot's words in the thread's log, which the console and the terminal show."""
        words = self.change.freeze(words)
        self.add_line(Line(self.now, message=words, pictures=pictures or [], cause=self.cause))
        return words

    def echo(self, key: str, /, **values: Any) -> None:
        """Show on the card what the thread holds already."""
        self.change.post(self.r.card, self.words(key, **values))

    def post(self, words: Message, purpose: Purpose = "note", **more: Any) -> None:
        self.change.do(Post(card=self.r.card, message=self.log(words, more.get("pictures")), purpose=purpose, **more))

    def add_line(self, line: Line) -> None:
        self.r.thread.lines += 1
        self.change.rows.append((addresses.thread(self.r.id), line))

    def notify(
        self, type: NoticeType, words: Message, recipients: list[Person], *, groups_know: bool = False, **details: Any
    ) -> None:
        r = self.r
        notice = Notice(
            type,
            self.now,
            self.words("notice.card", title=self.public_title, url=r.url, news=words),
            audience="requester" if r.requester in recipients else "team",
            recipients=recipients,
            requirement=r.id,
            title=self.public_title,
            requester=r.requester,
            card=r.card,
            card_url=r.url,
            details=details,
        )
        notices.deliver(self.change, notice, groups_know)

    def journal(self, entry: str, /, **detail: Any) -> None:
        self.change.rows.append((addresses.journal(self.r.id), Entry(self.now, entry, to_builtins(detail), self.cause)))

    def count(self, figure: str, amount: float = 1) -> None:
        if amount:
            self.figures[figure] = self.figures.get(figure, 0) + amount

    def progressed(self) -> None:
        self.r.history.moved_at = self.now

    def keep_card_active(self) -> None:
        """Adapters read an active card more often."""
        self.r.thread.active_at = self.now

    def recovered(self, kind: RecoveryKind, step: str, detail: str = "") -> None:
        self.r.history.recoveries.append(kind)
        self.count(f"recovery.{kind}")
        self.journal("recovery", kind=kind, step=step, detail=detail[-300:])

    def stopped(self, kind: StopKind, detail: str = "") -> None:
        self.r.history.stops.append(kind)
        self.count(f"stop.{kind}")
        self.journal("stop", kind=kind, detail=detail[-300:])
        if kind not in NEEDED_STOPS:
            if self.r.delivery.count and not self.r.history.needless_stops:
                self.count("only_needed", -1)
            self.r.history.needless_stops += 1
