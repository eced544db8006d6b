"""Turns a marked issue into a card, and finds out who is behind it."""

from dataclasses import replace

from bot.model.card_events import Opened
from bot.model.cards import Person
from bot.support import pacing
from bot.support.forges.client import ForgeClient
from bot.support.forges.records import LABEL, SAME_MOMENT, Comment, Edit, Issue, Ref
from bot.text.cards import has_tag, mentions_bot, untagged


async def backlog_before(client: ForgeClient, project: int) -> float:
    return await pacing.backlog_before(client.host.store, f"{client.service}/first_start/{project}", client.now())


async def openings(client: ForgeClient, ref: Ref, issue: Issue, comments: list[Comment]) -> list[Opened]:
    """One for each person who wants the issue taken up. The rules take the first that has a member."""
    if await client.is_me(issue.author):
        return []
    author = await client.person(ref.project, issue.author)
    cutoff = await backlog_before(client, ref.project)
    marking = await _marking(client, ref, issue, author)
    created = issue.created_at or client.now()
    sponsors = []
    if max(created, marking.at if marking else 0) >= cutoff:
        sponsors.append(await client.person(ref.project, marking.user) if marking else author)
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


async def _marking(client: ForgeClient, ref: Ref, issue: Issue, author: Person) -> Edit | None:
    """The edit or label that made it a card. None if it was one from the start, or the forge does not say."""
    if has_tag(issue.title):
        for edit in reversed(await client.title_edits(ref)):
            if not has_tag(edit.before):
                # Where the old title is not known, the edit may only have reworded it, so it ends no backlog.
                return edit if edit.before else replace(edit, at=0)
        if author.standing == "member" or not issue.has_label:
            return None
    if author.standing == "member" and issue.updated_at - issue.created_at < SAME_MOMENT:
        return None
    return max(await client.labellings(ref, LABEL), key=lambda edit: edit.at, default=None)
