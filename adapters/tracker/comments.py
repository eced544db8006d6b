"""A card on which people and the bot talk in comments."""

from contextlib import suppress
from itertools import pairwise

from msgspec.structs import replace

from adapters.tracker import layout
from adapters.tracker.commands import Comment, TrackerCard, TrackerError
from adapters.tracker.state import SentComment, fingerprint
from adapters.tracker.sync import CardSync
from bot.model.card_events import CardEvent, Said, Unsaid
from bot.model.cards import Person
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import NotYet
from bot.support.posting import PartPoster
from bot.support.splitting import split
from bot.text.cards import mentions_bot

_PART_CHARACTERS = 20_000
"""Within Jira's 32,767, and within one argument even in Chinese."""
_LISTED_WITHIN = 20


class CommentSync(CardSync):
    async def post(self, post: Outgoing) -> Posted:
        parts = split(post.markdown, lambda part: len(part) <= _PART_CHARACTERS)
        stamps = [fingerprint(post.marker, str(number)) for number in range(len(parts))]

        async def send(number: int) -> SentComment:
            serial = post.hints.get("serial") if number == len(parts) - 1 else None
            return await self._write(parts[number], stamps[number], serial)

        async def find_sent() -> dict[int, SentComment]:
            sent = self.state.sent
            for stamp in self._own_comments(await self.refresh()).values():
                sent[stamp].done = True
            return {number: sent[stamp] for number, stamp in enumerate(stamps) if stamp in sent and sent[stamp].done}

        # Every attempt looks first, which also submits the replies that were written before this post.
        *_, last = await PartPoster[SentComment]().post_all(post.marker, len(parts), send, find_sent, again=True)
        if last.at is None and last.serial is not None and self.commands.settings.fields.comment_time:
            with suppress(TrackerError):
                own = self._own_comments(await self.commands.read(self.card.id))
                last.at = next((comment.at for comment, stamp in own.items() if stamp == stamps[-1]), None)
        await self.save()
        return Posted(id=f"{self.card.id}/{stamps[-1]}", at=last.at)

    def requester_text(self, fetched: TrackerCard) -> str:
        return fetched.description.replace("\r\n", "\n").strip()

    def editor(self, fetched: TrackerCard) -> Person:
        return self.person(fetched.editor or fetched.author)

    async def replies(self, fetched: TrackerCard) -> list[CardEvent]:
        comments, own, seen = self._in_order(fetched), self._own_comments(fetched), self.state.comments
        events: list[CardEvent] = []
        ask, since = SentComment(0), list[Comment]()
        for comment in comments:
            before, now = seen.get(comment.id), fingerprint(comment.text)
            seen[comment.id] = now
            if comment in own:
                if self.state.sent[own[comment]].serial is not None:
                    ask, since = self.state.sent[own[comment]], []
                continue
            if before != now and comment.text.strip():
                edit = "" if before is None else self.state.next_id(now)
                said = self.said(self._id(comment.id), self.person(comment.author), comment.text.strip(), edit=edit)
                events.append(said if edit else _with_position(said, comment, ask, since))
            since.append(comment)
        there = {comment.id for comment in comments}
        events += [Unsaid(card=self.card, id=self._id(id)) for id in self.state.listed if id not in there]
        self.state.listed = [comment.id for comment in comments if comment not in own]
        return events

    async def _write(self, markdown: str, stamp: str, serial: int | None) -> SentComment:
        sent = self.state.sent.setdefault(stamp, SentComment(serial))
        if self.host.now() < sent.running_until:
            raise NotYet(f"an earlier `comment` for {self.card.id} may still take effect")
        sent.running_until = self.host.now() + self.commands.settings.timeout
        await self.save()
        try:
            await self.commands.write(self.card.id, layout.stamped_comment(markdown, stamp))
        except TrackerError:
            # The tracker may have taken the comment all the same, and list it only a little later.
            sent.running_until = self.host.now() + min(self.commands.settings.poll, _LISTED_WITHIN)
            await self.save()
            raise
        # This is stored, because a tracker may not list a comment as soon as it has taken it.
        sent.done = True
        await self.save()
        return sent

    def _id(self, comment: str) -> str:
        return f"{self.card.id}/c{comment}"

    def _own_comments(self, fetched: TrackerCard) -> dict[Comment, str]:
        """The bot's comments and their stamps. Quotes copy a stamp, so only the first and exact repeats of it count."""
        first: dict[str, Comment] = {}
        own = {}
        for comment in self._in_order(fetched):
            for stamp in layout.comment_stamps(comment.text):
                original = first.setdefault(stamp, comment)
                if stamp in self.state.sent and (original.author, original.text) == (comment.author, comment.text):
                    own[comment] = stamp
        return own

    def _in_order(self, fetched: TrackerCard) -> list[Comment]:
        comments, seen = fetched.comments, self.state.comments
        times = [comment.at for comment in comments if comment.at is not None]
        if len(times) == len(comments) and len(set(times)) > 1:
            return sorted(comments[::-1] if times[0] > times[-1] else comments, key=lambda comment: comment.at or 0)
        if comments and comments[0].id not in seen and comments[-1].id in seen:
            if len(times) == len(comments):
                return comments[::-1]
            raise TrackerError(f"{fetched.id} lists its newest comment first; put reverse(…) around fields.comments")
        return comments


def _with_position(said: Said, comment: Comment, ask: SentComment, between: list[Comment]) -> Said:
    """Tells the rules which ask a reply follows: by its time if the times are distinct, else by the comments' order."""
    times = [ask.at, *(each.at for each in between), comment.at]
    if all(one is not None and other is not None and one < other for one, other in pairwise(times)):
        return replace(said, at=comment.at, saw=None)
    # Without times the rules cannot see that a yes follows someone else's words, and may be meant for them.
    follows_the_ask = mentions_bot(said.text) or all(each.author == comment.author for each in between)
    return replace(said, at=comment.at, saw=ask.serial if follows_the_ask else 0)
