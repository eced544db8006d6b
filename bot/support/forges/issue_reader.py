"""Reads an issue: whether it becomes a card, who asked for that, and what people have done on it since."""

import asyncio
import re
from dataclasses import replace
from weakref import WeakValueDictionary

import msgspec

from bot.model.card_events import CardChanged, CardEvent, Opened, Reacted, Said, Unsaid
from bot.model.cards import Person
from bot.model.overview import Overview
from bot.ports.errors import Gone
from bot.support import pacing
from bot.support.forges.client import ForgeClient, ignoring
from bot.support.forges.records import (
    LABEL,
    NO_REACTIONS,
    SAME_MOMENT,
    Comment,
    Edit,
    Issue,
    IssueCursor,
    Ref,
    TextVersion,
    comment_in,
)
from bot.support.pacing import NEW_CARDS_A_POLL
from bot.text.cards import has_tag, mentions_bot, untagged

NEW_CARDS_WAIT = 5
"""Seconds until the next few new cards may be taken, however long `poll` is."""
_OVERLAP = 60
"""Seconds that are read twice, since a comment can become visible after one with a later time."""
_FEW_COMMENTS = 50
"""Up to this many replies fit in one page with the bot's comments. Listing them all shows which were deleted."""
_TICKED = re.compile(r"(?m)^([\s>]*(?:[-*+]|\d+[.)]) +)\[[xX~]]")


class IssueReader:
    def __init__(self, client: ForgeClient) -> None:
        self._client, self._host = client, client.host
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._opened_at: list[float] = []

    async def catch_up(self, ref: Ref, issue: Issue | None) -> bool:
        """Submits what is new, at the cost of one call when nothing is. `issue` is given where it may have changed.
        Returns False for a new card that has to wait for its turn."""
        if not issue or not issue.is_marked or await self._host.requirement_of(self._client.card(ref)):
            await self._catch_up_or_close(ref, issue)
            return True
        async with self._locks.setdefault("new cards", asyncio.Lock()):
            now, wait = self._host.now(), min(self._client.settings.poll / 2, NEW_CARDS_WAIT)
            self._opened_at = [at for at in self._opened_at if now - at < wait]
            if len(self._opened_at) >= NEW_CARDS_A_POLL:
                return False
            if await self._catch_up_or_close(ref, issue):
                self._opened_at.append(now)
        return True

    async def read(self, ref: Ref, since: float, posts: list[str], reply: str) -> list[CardEvent]:
        """Returns the events instead of submitting them. The cursor is not saved, since they may not get applied."""
        card, cursor = self._client.card(ref), await self._load(ref)
        issue, comments = await self._client.issue(ref), await self._client.comments(ref, 0)
        recent = [comment for comment in comments if comment.updated_at >= since]
        events = [*await self._edits(ref, issue, cursor), *await self._replies(ref, recent, cursor, repeat=True)]
        deleted = {reply, *map(ref.post_id, cursor.notes)} - {"", *(ref.post_id(each.id) for each in comments)}
        events += [Unsaid(card=card, id=id) for id in sorted(deleted)]
        for post in posts:
            events += await self._reactions(ref, post, cursor)
        overview = await self._host.requirement_of(card)
        return _with_state(events, overview, issue) if overview else events

    async def _catch_up_or_close(self, ref: Ref, issue: Issue | None) -> bool:
        """Returns whether it was a new card. An issue that was deleted counts as closed."""
        try:
            async with self._locks.setdefault(ref.id, asyncio.Lock()), self._client.gone_if_deleted(ref):
                return await self._catch_up(ref, issue)
        except Gone:
            overview = await self._host.requirement_of(card := self._client.card(ref))
            if overview and not overview.closed:
                with ignoring(404):
                    await self._client.issue(ref)
                    return False
                await self._host.submit(CardChanged(card=card, closed=True, confidential=overview.confidential))
            return False

    async def _catch_up(self, ref: Ref, issue: Issue | None) -> bool:
        client, host, card = self._client, self._host, self._client.card(ref)
        overview, cursor = await host.requirement_of(card), await self._load(ref)
        before = msgspec.json.encode(cursor)
        if issue and issue.updated_at < cursor.text_at:
            issue = None
        if overview and issue and _state_differs(overview, issue):
            # The listing may be older than what `read` has told the requirement since.
            issue = await client.issue(ref)
        reads_all = not overview or len(cursor.notes) < _FEW_COMMENTS
        comments = await client.comments(ref, 0 if reads_all else cursor.notes_at - _OVERLAP)
        is_new = not overview and not cursor.text
        if not overview:
            openings = await _openings(client, ref, issue, comments) if issue and issue.is_marked else []
            if is_new and not openings:
                return False
            for opened in openings:
                if not await host.requirement_of(card):
                    await host.submit(opened)
            if not await host.requirement_of(card):
                await self._while_refused(ref, issue, comments, cursor)
                return is_new
        events = [*await self._edits(ref, issue, cursor), *await self._replies(ref, comments, cursor)]
        if overview:
            events += await self._deletions(ref, comments, cursor) if reads_all else []
            events += await self._new_reactions(ref, overview.ask_posts, comments, cursor)
            events = _with_state(events, overview, issue)
        if events:
            await host.submit(*events)
        cursor.notes_at = max([cursor.notes_at, *(comment.updated_at for comment in comments)])
        if msgspec.json.encode(cursor) != before:
            await self._client.issue_cursors.set(self._host.store, cursor, ref.id)
        return is_new

    async def _while_refused(self, ref: Ref, issue: Issue | None, comments: list[Comment], cursor: IssueCursor) -> None:
        """A reply may be an `*allow`. No reply is noted as read, so that a requirement opened later gets them all."""
        if issue and not cursor.text:
            cursor.text = TextVersion.of(_unticked(issue))
            await self._client.issue_cursors.set(self._host.store, cursor, ref.id)
        if replies := await self._replies(ref, comments, IssueCursor()):
            await self._host.submit(*replies)

    async def _edits(self, ref: Ref, issue: Issue | None, cursor: IssueCursor) -> list[CardEvent]:
        if not issue:
            return []
        before, since = cursor.text or TextVersion.of(_unticked(issue)), cursor.text_at
        cursor.text, cursor.text_at = before.changed_to(_unticked(issue)), issue.updated_at
        if cursor.text == before:
            return []
        edit, text = await self._client.last_edit(ref, since - _OVERLAP), await self._client.plain(issue.text)
        said = Said(
            card=self._client.card(ref),
            id=ref.id,
            author=await self._client.person(ref.project, edit.user) if edit else None,
            text=text,
            at=edit.at if edit else issue.updated_at,
            edit=cursor.text.edit,
            attachments=await self._client.attachments(ref, None, text),
        )
        return [said]

    async def _replies(
        self, ref: Ref, comments: list[Comment], cursor: IssueCursor, repeat: bool = False
    ) -> list[CardEvent]:
        events: list[CardEvent] = []
        for comment in comments:
            if await self._client.is_me(comment.author):
                continue
            before = cursor.notes.get(comment.id) or await self._before_first_read(ref, comment)
            now = cursor.notes[comment.id] = before.changed_to(comment.body) if before else TextVersion.of(comment.body)
            if now != before or (repeat and now.edit):
                events.append(await self._said(ref, comment, now.edit))
        return events

    async def _deletions(self, ref: Ref, comments: list[Comment], cursor: IssueCursor) -> list[CardEvent]:
        if missing := cursor.notes.keys() - {comment.id for comment in comments}:
            # A comment can also be missed because it moved to another page during the listing.
            missing -= {comment.id for comment in await self._client.comments(ref, 0)}
        cursor.notes = {id: version for id, version in cursor.notes.items() if id not in missing}
        return [Unsaid(card=self._client.card(ref), id=ref.post_id(id)) for id in sorted(missing)]

    async def _before_first_read(self, ref: Ref, comment: Comment) -> TextVersion | None:
        """The version to assume for a comment that the bot has not listed before; None if it is as it was written."""
        if not comment.may_be_edited:
            return None
        # Its `updated_at` has moved, which means an edit unless a reaction was added at that moment.
        reactions = await self._client.reactions(ref, comment.id) if self._client.reactions_move_comments else []
        if not any(abs(reaction.at - comment.updated_at) < 1 for reaction in reactions):
            return TextVersion("")
        # The bot's own 👀 shows that `read` has returned it, perhaps as an edit, so it must not come again as new.
        has_receipt = any([await self._client.is_me(reaction.user) for reaction in reactions])
        return TextVersion.of(comment.body) if has_receipt else None

    async def _said(self, ref: Ref, comment: Comment, edit: str) -> Said:
        client = self._client
        text = await client.plain(comment.body)
        return Said(
            card=client.card(ref),
            id=ref.post_id(comment.id),
            author=await client.person(ref.project, comment.author),
            text=text,
            at=comment.updated_at if edit else comment.created_at,
            edit=edit,
            attachments=await client.attachments(ref, comment.id, text),
            mentions=await client.mentioned(ref.project, text),
        )

    async def _new_reactions(
        self, ref: Ref, posts: list[str], comments: list[Comment], cursor: IssueCursor
    ) -> list[CardEvent]:
        """Lists an ask's reactions only if its comment shows that they may have changed."""
        versions = {ref.post_id(comment.id): comment.reactions_version for comment in comments}
        listed, events = cursor.asks, []
        cursor.asks = {post: versions.get(post, listed.get(post, "")) for post in posts}
        cursor.reactions = [reaction for reaction in cursor.reactions if reaction.post in posts]
        for post, version in cursor.asks.items():
            if version != listed.get(post, NO_REACTIONS):
                events += await self._reactions(ref, post, cursor)
        return events

    async def _reactions(self, ref: Ref, post: str, cursor: IssueCursor) -> list[CardEvent]:
        """A post's present reactions, and a removal for each that has gone since the last read."""
        client, present = self._client, []
        with ignoring(404):
            for each in await client.reactions(ref, comment_in(post) or 0):
                if not await client.is_me(each.user):
                    author = await client.person(ref.project, each.user)
                    present.append(
                        Reacted(service=client.service, post=post, author=author, name=each.name, at=each.at)
                    )
        known = {reaction.once: reaction for reaction in cursor.reactions if reaction.post == post}
        cursor.reactions = [reaction for reaction in cursor.reactions if reaction.post != post] + present
        withdrawn = known.keys() - {reaction.once for reaction in present}
        return [*present, *(msgspec.structs.replace(known[once], removed=True) for once in withdrawn)]

    async def _load(self, ref: Ref) -> IssueCursor:
        return await self._client.issue_cursors.get(self._host.store, ref.id) or IssueCursor()


def _state_differs(overview: Overview, issue: Issue) -> bool:
    return (not issue.is_open, issue.confidential) != (overview.closed, overview.confidential)


def _with_state(events: list[CardEvent], overview: Overview, issue: Issue | None) -> list[CardEvent]:
    """The state comes first, so that nothing is confirmed on a closed issue or shown from a confidential one."""
    events = sorted(events, key=lambda event: event.written_at or 0)
    if issue and _state_differs(overview, issue):
        events.insert(0, CardChanged(card=overview.card, closed=not issue.is_open, confidential=issue.confidential))
    return events


def _unticked(issue: Issue) -> str:
    """Ticking a task list's box rewrites the description, and says nothing new."""
    return _TICKED.sub(r"\1[ ]", issue.text.replace("\r", ""))


async def backlog_before(client: ForgeClient, project: int) -> float:
    return await pacing.backlog_before(client.host.store, f"{client.service}/first_start/{project}", client.now())


async def _openings(client: ForgeClient, ref: Ref, issue: Issue, comments: list[Comment]) -> list[Opened]:
    """An Opened for each person who asked the bot to take the issue. The rules accept the first from a member."""
    if await client.is_me(issue.author):
        return []
    author = await client.person(ref.project, issue.author)
    cutoff = await backlog_before(client, ref.project)
    tagging = await _edit_that_tagged_it(client, ref, issue, author)
    created = issue.created_at or client.now()
    sponsors = []
    if max(created, tagging.at if tagging else 0) >= cutoff:
        sponsors.append(await client.person(ref.project, tagging.user) if tagging else author)
    for comment in comments:
        if comment.created_at >= cutoff and mentions_bot(await client.plain(comment.body)):
            person = await client.person(ref.project, comment.author)
            sponsors += [person] if person.standing in ("member", "colleague") else []
    text = await client.plain(issue.text)
    return [
        Opened(
            card=client.card(ref),
            author=author,
            text=text,
            at=created,
            title=untagged(issue.title) or issue.title,
            url=issue.url,
            attachments=await client.attachments(ref, None, text),
            confidential=issue.confidential,
            sponsor=None if sponsor.key == author.key else sponsor,
        )
        for sponsor in dict.fromkeys(sponsors)
    ]


async def _edit_that_tagged_it(client: ForgeClient, ref: Ref, issue: Issue, author: Person) -> Edit | None:
    """The edit or label that made it a card. None if it was one from the start, or the forge does not say."""
    if has_tag(issue.title):
        for edit in reversed(await client.title_edits(ref)):
            if not has_tag(edit.before):
                # With the old title unknown, it may have had the tag before, so the edit counts as an old one.
                return edit if edit.before else replace(edit, at=0)
        if author.standing == "member" or not issue.has_label:
            return None
    if author.standing == "member" and issue.updated_at - issue.created_at < SAME_MOMENT:
        return None
    return max(await client.label_additions(ref, LABEL), key=lambda edit: edit.at, default=None)
