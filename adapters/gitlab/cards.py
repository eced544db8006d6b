"""The Cards port: what the bot does on issues."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from adapters.gitlab import issues, notes
from adapters.gitlab.api import Api, GitLabError, Json, ignoring, seconds
from adapters.gitlab.directory import Directory, HiddenProject
from adapters.gitlab.issues import Issue
from adapters.gitlab.notes import Notes
from adapters.gitlab.reading import Reader
from bot.model.card_events import CardEvent
from bot.model.cards import Attachment, CardRef
from bot.model.limits import ATTACHMENT_BYTES
from bot.model.outcomes import Posted
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone, Unpostable
from bot.ports.plugin import Host
from bot.support import forge_text
from bot.support.files import write_whole
from bot.support.http import require_attachment_fits
from bot.text.cards import untagged

_RECEIPT = "eyes"
_TAG = "[AI] "


@asynccontextmanager
async def gone_if_deleted(api: Api, issue: Issue) -> AsyncIterator[None]:
    """A project that has shut the bot out answers 404 too, but that can be put right, so nothing is dropped for it."""
    try:
        yield
    except GitLabError as error:
        if error.status != 404:
            raise
        if not await api.get_if_there(f"/projects/{issue.project}"):
            raise HiddenProject(issue.place) from error
        raise Gone(f"{issue.place}#{issue.iid}, or the note on it, was deleted") from error


class IssueCards:
    def __init__(self, host: Host, api: Api, directory: Directory, reader: Reader) -> None:
        self._host, self._api, self._directory, self._reader = host, api, directory, reader
        self._notes = Notes(api, directory)

    async def post(self, card: CardRef, post: Outgoing) -> Posted:
        if not card.id:
            raise Gone("GitLab has no direct messages, and no posts outside an issue")
        issue, age = Issue.of(card), self._host.now() - post.since
        async with gone_if_deleted(self._api, issue):
            try:
                note = await self._notes.write(issue.path, post.markdown, post.marker, post.again, age)
            except GitLabError as error:
                if error.status in (400, 413, 422):
                    raise Unpostable(str(error)) from error
                raise
        return Posted(id=issue.note_id(note), at=seconds(note["created_at"]))

    async def edit(self, card: CardRef, id: str, post: Outgoing) -> None:
        if post.purpose == "ask":
            return
        async with gone_if_deleted(self._api, Issue.of(card)):
            await self._api.put(issues.path_of(id), body=forge_text.marked(notes.parts(post.markdown)[-1], post.marker))

    async def receipt(self, card: CardRef, id: str) -> None:
        # GitLab answers 404 for an emoji that is there already.
        with ignoring(403, 404):
            await self._api.post(f"{issues.path_of(id)}/award_emoji", name=_RECEIPT)

    async def read(self, card: CardRef, since: float | None, posts: list[str], reply: str = "") -> list[CardEvent]:
        async with gone_if_deleted(self._api, issue := Issue.of(card)):
            return await self._reader.read(issue, since or 0, posts, reply)

    async def link(self, card: CardRef) -> str:
        async with gone_if_deleted(self._api, issue := Issue.of(card)):
            return str((await self._api.get(issue.path))["web_url"])

    async def make_card(self, beside: CardRef, title: str, post: Outgoing, confidential: bool) -> Posted | None:
        project = Issue.of(beside).project
        path = f"/projects/{project}/issues"
        with ignoring(403, 404):
            made = (await self._made(path, post.marker) if post.again else None) or await self._api.post(
                path,
                title=_TAG + forge_text.title(untagged(title), _TAG),
                description=forge_text.marked(notes.parts(post.markdown)[0], post.marker),
                confidential=confidential,
            )
            return Posted(id=Issue(beside.place, project, made["iid"]).card.id, at=seconds(made["created_at"]))
        return None

    async def download(self, attachment: Attachment, to: Path) -> None:
        data = None
        with ignoring(403, 404):
            data = await self._api.download(f"/projects/{attachment.ref}", ATTACHMENT_BYTES + 1)
        if data is None:
            raise Gone(f"{attachment.name} was deleted, or this GitLab is older than 17.4")
        require_attachment_fits(attachment.name, len(data))
        await asyncio.to_thread(write_whole, to, data)

    async def _made(self, path: str, marker: str) -> Json | None:
        async for issue in self._api.each(path, author_username=(await self._directory.me())["username"]):
            if forge_text.marker_of(issue["description"] or "") == marker:
                return issue
        return None
