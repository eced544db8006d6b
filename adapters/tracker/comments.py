"""A card whose comments are the thread."""

from contextlib import suppress
from itertools import pairwise

from msgspec.structs import replace

from adapters.tracker import page
from adapters.tracker.commands import TrackerError
from adapters.tracker.memory import Sent, fingerprint
from adapters.tracker.tickets import Comment, Ticket
from adapters.tracker.visit import Visit
from bot.model.card_events import CardEvent, Said, Unsaid
from bot.model.cards import Person
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import NotYet
from bot.support.splitting import split
from bot.text.cards import mentions_bot

_PART_CHARACTERS = 20_000
"""Within Jira's 32,767, and within one argument even in Chinese."""


class CommentVisit(Visit):
    async def post(self, post: Outgoing) -> Posted:
        parts = split(post.markdown, lambda part: len(part) <= _PART_CHARACTERS)
        stamps = [fingerprint(post.marker, str(number)) for number in range(len(parts))]
        there = self._own_comments(await self.look())
        for stamp, part in zip(stamps, parts, strict=True):
            sent = self.memory.sent.setdefault(stamp, Sent(post.hints.get("serial") if stamp == stamps[-1] else None))
            if not sent.done and stamp not in there.values():
                await self._write(sent, f"{page.defused(part)}\n\n{page.comment_mark(stamp)}")
            # Noted, because a tracker may not list a comment as soon as it has taken it.
            sent.done = True
            await self.notebook.save()
        if sent.at is None and sent.serial is not None and self.commands.settings.fields.comment_time:
            with suppress(TrackerError):
                own = self._own_comments(await self.commands.read(self.card.id))
                sent.at = next((comment.at for comment, each in own.items() if each == stamp), None)
            await self.notebook.save()
        return Posted(id=f"{self.card.id}/{stamp}", at=sent.at)

    def own_text(self, ticket: Ticket) -> str:
        return ticket.description.replace("\r\n", "\n").strip()

    def editor(self, ticket: Ticket) -> Person:
        return self.person(ticket.editor or ticket.author)

    async def replies(self, ticket: Ticket) -> list[CardEvent]:
        comments, own, seen = self._in_order(ticket), self._own_comments(ticket), self.memory.comments
        events: list[CardEvent] = []
        ask, since = Sent(0), list[Comment]()
        for comment in comments:
            before, now = seen.get(comment.id), fingerprint(comment.text)
            seen[comment.id] = now
            if comment in own:
                if self.memory.sent[own[comment]].serial is not None:
                    ask, since = self.memory.sent[own[comment]], []
                continue
            if before != now and comment.text.strip():
                edit = "" if before is None else self.memory.next_id(now)
                said = self.said(self._id(comment.id), self.person(comment.author), comment.text.strip(), edit=edit)
                events.append(said if edit else _placed(said, comment, ask, since))
            since.append(comment)
        there = {comment.id for comment in comments}
        events += [Unsaid(card=self.card, id=self._id(id)) for id in self.memory.listed if id not in there]
        self.memory.listed = [comment.id for comment in comments if comment not in own]
        return events

    async def _write(self, sent: Sent, text: str) -> None:
        if self.host.now() < sent.running_until:
            raise NotYet(f"a `comment` for {self.card.id} from before the restart may still be running")
        sent.running_until = self.host.now() + self.commands.settings.timeout
        await self.notebook.save()
        try:
            await self.commands.write(self.card.id, text)
        except TrackerError:
            sent.running_until = 0
            await self.notebook.save()
            raise

    def _id(self, comment: str) -> str:
        return f"{self.card.id}/c{comment}"

    def _own_comments(self, ticket: Ticket) -> dict[Comment, str]:
        """With their stamps. Whoever quotes one copies its stamp, so only the first counts, and exact repeats."""
        first: dict[str, Comment] = {}
        own = {}
        for comment in self._in_order(ticket):
            for stamp in page.comment_stamps(comment.text):
                original = first.setdefault(stamp, comment)
                if stamp in self.memory.sent and (original.author, original.text) == (comment.author, comment.text):
                    own[comment] = stamp
        return own

    def _in_order(self, ticket: Ticket) -> list[Comment]:
        comments, seen = ticket.comments, self.memory.comments
        times = [comment.at for comment in comments if comment.at is not None]
        if len(times) == len(comments) and len(set(times)) > 1:
            return sorted(comments[::-1] if times[0] > times[-1] else comments, key=lambda comment: comment.at or 0)
        if comments and comments[0].id not in seen and comments[-1].id in seen:
            if len(times) == len(comments):
                return comments[::-1]
            raise TrackerError(f"{ticket.id} lists its newest comment first; put reverse(…) around fields.comments")
        return comments


def _placed(said: Said, comment: Comment, ask: Sent, between: list[Comment]) -> Said:
    """By its time where times tell what came first since the ask, and otherwise by its place among the comments."""
    times = [ask.at, *(each.at for each in between), comment.at]
    if all(one is not None and other is not None and one < other for one, other in pairwise(times)):
        return replace(said, at=comment.at, saw=None)
    # Without times the rules cannot see that a yes follows someone else's words, and may be meant for them.
    follows_the_ask = mentions_bot(said.text) or all(each.author == comment.author for each in between)
    return replace(said, at=comment.at, saw=ask.serial if follows_the_ask else 0)
