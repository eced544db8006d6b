"""The Cards port for issues, and writing a comment exactly once."""

import asyncio
from pathlib import Path

from bot.model.card_events import CardEvent
from bot.model.cards import Attachment, CardRef
from bot.model.durations import DAY
from bot.model.limits import ATTACHMENT_BYTES
from bot.model.outcomes import Posted
from bot.model.pictures import Picture
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone, Refused, Unpostable
from bot.support import forge_text
from bot.support.files import write_whole
from bot.support.forges.client import ForgeClient, ForgeError, ignoring
from bot.support.forges.issue_reader import IssueReader
from bot.support.forges.records import Comment, Ref, comment_in
from bot.support.http import require_attachment_fits
from bot.support.posting import plan_edit, remember_parts
from bot.support.splitting import split
from bot.text.cards import untagged

_TAG = "[AI] "


class IssueCards:
    def __init__(self, client: ForgeClient, reader: IssueReader) -> None:
        self._client, self._reader = client, reader

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        if not card.id:
            raise Gone(f"{self._client.title} has no direct messages, and no posts outside an issue")
        async with self._client.gone_if_deleted(ref := Ref.of(card)):
            comments = await write_comment(self._client, ref, post)
        ids = [ref.post_id(comment.id) for comment in comments]
        await remember_parts(self._client.host.store, self._client.service, ids)
        return Posted(id=ids[-1], at=comments[-1].created_at)

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> bool:
        client = self._client
        async with client.gone_if_deleted(ref := Ref.of(card)):
            for each, parts in await plan_edit(client.host.store, client.service, id, _parts(client, post)):
                body = await _body(client, "\n\n".join(parts), post.marker)
                await client.edit_comment(ref, comment_in(each) or 0, body)
        return True

    async def receipt(self, card: CardRef, id: str) -> None:
        # GitLab answers 404 for an emoji that is there already.
        with ignoring(403, 404):
            await self._client.add_reaction(Ref.of(card), comment_in(id), "eyes")

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        async with self._client.gone_if_deleted(ref := Ref.of(card)):
            return await self._reader.read(ref, since or 0, posts, reply)

    async def link(self, card: CardRef) -> str:
        async with self._client.gone_if_deleted(ref := Ref.of(card)):
            return (await self._client.issue(ref)).url

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted | None:
        client, project = self._client, Ref.of(beside).project
        title = _TAG + forge_text.title(untagged(title), _TAG)
        body = await _body(client, _parts(client, post)[0], post.marker)
        with ignoring(403, 404):
            earlier = await client.own_issues(project) if post.again else []
            made = next((issue for issue in earlier if forge_text.marker_of(issue.description) == post.marker), None)
            made = made or await client.create_issue(project, title, body, confidential)
            return Posted(id=Ref(beside.place, project, made.number).id, at=made.created_at)
        return None

    async def download(self, attachment: Attachment, to: Path) -> None:
        data = await self._client.download(attachment, ATTACHMENT_BYTES + 1)
        require_attachment_fits(attachment.name, len(data))
        await asyncio.to_thread(write_whole, to, data)


class IssueCardsWithPictures(IssueCards):
    async def upload(self, card: CardRef, picture: Picture, data: bytes) -> str:
        return await self._client.upload(Ref.of(card).project, picture, data)


async def write_comment(client: ForgeClient, ref: Ref, post: Outgoing, discussion: str = "") -> list[Comment]:
    """A long post becomes several comments, which are returned in order."""
    parts = _parts(client, post)
    markers = [f"{post.marker}_{number}" if number else post.marker for number in range(len(parts))]

    async def send(number: int) -> Comment:
        try:
            return await client.add_comment(ref, await _body(client, parts[number], markers[number]), discussion)
        except ForgeError as error:
            # A locked discussion or an archived project answers 403 until a person opens it again.
            if error.status in (400, 403, 413, 422):
                raise (Refused if error.status == 403 else Unpostable)(str(error)) from error
            raise

    async def find_sent() -> dict[int, Comment]:
        # The day allows for any difference between the two clocks.
        comments = await client.comments(ref, post.since + client.clock_lead - DAY)
        own = {forge_text.marker_of(each.body): each for each in comments if await client.is_me(each.author)}
        return {number: own[marker] for number, marker in enumerate(markers) if marker in own}

    return await client.poster.post_all(post.marker, len(parts), send, find_sent, post.again)


async def _body(client: ForgeClient, markdown: str, marker: str) -> str:
    # Parsing a long text takes seconds.
    return await asyncio.to_thread(forge_text.marked, markdown, marker, await client.own_links(markdown))


def _parts(client: ForgeClient, post: Outgoing) -> list[str]:
    return split(
        forge_text.with_pictures(post.markdown, post.pictures), lambda part: len(part) <= client.comment_characters
    )
