"""The Forge port: finding a draft, writing on it, and reading what has happened to it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from bot.model.cards import Person
from bot.model.drafts import (
    DraftChanged,
    DraftComment,
    DraftConflicts,
    DraftDeployed,
    DraftEvent,
    DraftPushed,
    PipelineEnded,
)
from bot.model.outcomes import Drafted
from bot.model.overview import OpenDraftView
from bot.model.pictures import Picture
from bot.ports.cards import MENTION, Outgoing, mention
from bot.ports.errors import Gone
from bot.ports.forge import Draft
from bot.support import forge_text
from bot.support.forges.cards import write_comment
from bot.support.forges.client import ForgeClient, ForgeError, ignoring
from bot.support.forges.records import Comment, Ref, Request, Role, TextVersion, number_in
from bot.text.cards import mentions_bot

_WEB_ADDRESS = re.compile(r"https?://[\w.:/~%+=&?#-]+", re.ASCII)


@dataclass
class DraftCursor:
    """Kept in memory to save calls. After a restart everything is reported again, and acts once."""

    ref: Ref | None = None
    shown_push: str = ""
    """The latest of the bot's own pushes that the forge has shown."""
    comments: dict[int, TextVersion] = field(default_factory=dict)
    pipeline: tuple[str, bool] | None = None
    previewed: str = ""
    """The commit whose deployment was reported."""
    running: bool = False
    """A pipeline is under way, and no listing will show its end."""


class ForgeDrafts:
    def __init__(self, client: ForgeClient) -> None:
        self._client, self._host, self.service = client, client.host, client.service

    def serves(self, repo: str) -> bool:
        return repo in self._client.places

    async def project_id(self, repo: str) -> str:
        return await self._client.name_for_command(self._client.places[repo])

    async def find(self, draft: Draft) -> Drafted | None:
        request = await self._request_for(draft)
        return Drafted(url=request.url, state=request.state, followed=True) if request else None

    async def upload(self, repo: str, picture: Picture, data: bytes) -> str:
        return await self._client.upload(await self._client.project_id(self._client.places[repo]), picture, data)

    async def is_own(self, draft: Draft) -> bool:
        requests = await self._client.requests(self._client.places[draft.repo], draft.branch)
        return any(
            each.state == "opened" and draft.token in forge_text.tokens_in(each.description) for each in requests
        )

    async def describe(self, draft: Draft) -> None:
        client = self._client
        if not (request := await self._request_for(draft)):
            return
        links = await client.own_links(draft.description)
        links = None if links is None else links | {draft.card_url}
        wanted = {
            "description": forge_text.description(draft.description, draft.token, client.description_bytes, links)
        }
        if draft.confidential:
            wanted["title"] = forge_text.draft_prefix(request.title) + forge_text.title(draft.title)
        if changes := {key: text for key, text in wanted.items() if text != getattr(request, key)}:
            await client.update_request(request.ref, changes)
        if not request.reviewers:
            await self._ask_for_review(request.ref, draft)

    async def read(self, draft: Draft) -> None:
        view = OpenDraftView(draft.requirement, draft.repo, draft.branch, draft.target, draft.url, draft.pushed)
        await self._read_people(view, DraftCursor())

    async def comment(self, draft: Draft, markdown: str, discussion: str, marker: str, again: bool) -> None:
        if not (request := await self._request_for(draft)):
            raise Gone(f"{self._client.title} has no merge request for {draft.branch}")
        await write_comment(self._client, request.ref, Outgoing(markdown, marker, again=again), discussion)

    async def catch_up(self, view: OpenDraftView, cursor: DraftCursor) -> None:
        """What people did is submitted first, so that a log which cannot be read holds up no comment."""
        if request := await self._read_people(view, cursor):
            await self._read_ci(view, request, cursor)

    async def _read_people(self, view: OpenDraftView, cursor: DraftCursor) -> Request | None:
        """Returns the request if it is still open."""
        client = self._client
        cursor.ref = cursor.ref or await self._locate(view)
        request = None
        with suppress(Gone):
            async with client.gone_if_deleted(cursor.ref):
                request = await client.request(cursor.ref)
        if request and request.branch != view.branch:
            raise ForgeError(f"{request.url} is not the draft of {view.requirement}; has its project changed?")
        if not request or request.state != "opened":
            state = request.state if request else "closed"
            await self._host.submit(DraftChanged(requirement=view.requirement, repo=view.repo, state=state))
            return None

        discussions, events = await client.discussions(request.ref), []
        for id, comments in discussions.items():
            if any(cursor.comments.get(comment.id) != TextVersion.of(comment.body) for comment in comments):
                events += await self._new_comments(view, request.ref.project, id, comments, cursor.comments)
        if request.commit != view.pushed:
            pushed = DraftPushed(requirement=view.requirement, repo=view.repo, commit=request.commit, known=view.pushed)
            pushed.goes_back = cursor.shown_push == view.pushed
            events.append(pushed)
        else:
            cursor.shown_push = view.pushed
        if events:
            await self._host.submit(*events)
        cursor.comments = {each.id: TextVersion.of(each.body) for comments in discussions.values() for each in comments}
        return request

    async def _read_ci(self, view: OpenDraftView, request: Request, cursor: DraftCursor) -> None:
        client, submit = self._client, self._host.submit
        pipeline = await client.pipeline(request)
        cursor.running = bool(pipeline and pipeline.running)
        if pipeline and pipeline.passed is not None and cursor.pipeline != (pipeline.id, pipeline.passed):
            ended = PipelineEnded(
                requirement=view.requirement,
                repo=view.repo,
                id=pipeline.id,
                commit=request.commit,
                passed=pipeline.passed,
                url=pipeline.url,
                jobs=[] if pipeline.passed else await client.failed_jobs(request, pipeline),
            )
            await submit(ended)
            cursor.pipeline = pipeline.id, pipeline.passed
        commit, target = request.commit, request.target
        if request.conflicts:
            await submit(DraftConflicts(requirement=view.requirement, repo=view.repo, commit=commit, target=target))
        with ignoring(403, 404):
            if cursor.previewed != commit and _WEB_ADDRESS.fullmatch(url := await client.preview(request)):
                await submit(DraftDeployed(requirement=view.requirement, repo=view.repo, commit=commit, url=url))
                cursor.previewed = commit

    async def _locate(self, view: OpenDraftView) -> Ref:
        draft = Draft(view.requirement, view.repo, view.branch, view.target, view.url, pushed=view.pushed)
        if request := await self._request_for(draft):
            return request.ref
        # A deleted request is in no list. Its number means something only in the project where it was opened.
        place = self._client.place_of_draft(view.repo, view.url)
        if f"/{place}/" in view.url and (number := number_in(view.url)):
            return Ref(place, await self._client.project_id(place), number, is_request=True)
        raise ForgeError(f"{place} has no merge request for {view.branch}, so {view.requirement} cannot be followed")

    async def _request_for(self, draft: Draft) -> Request | None:
        requests = await self._client.requests(self._client.place_of_draft(draft.repo, draft.url), draft.branch)
        return max(
            (request for request in requests if request.branch == draft.branch and _belongs_to(request, draft)),
            key=lambda request: (request.target == draft.target, request.state == "opened", request.ref.number),
            default=None,
        )

    async def _ask_for_review(self, ref: Ref, draft: Draft) -> None:
        """A forge leaves out whom it will not assign, as GitLab's Free plan does all but one. Those are mentioned."""
        client = self._client
        accounts = client.reviewer_accounts(self._host.settings.repo(draft.repo))
        users = [user for account in accounts if (user := await client.user(account))]
        told = {name.lower() for name in await client.assign(ref, users)} if users else set()
        told |= {name.lower() for name in MENTION.findall(draft.description)}
        if left_out := [mention(user.login) for user in users if user.login.lower() not in told]:
            words = f"{' '.join(left_out)} {self._host.text('forge.please_review')}"
            await write_comment(client, ref, Outgoing(words, f"review{ref.project}x{ref.number}", again=True))

    async def _new_comments(
        self, view: OpenDraftView, project: int, discussion: str, comments: list[Comment], seen: dict[int, TextVersion]
    ) -> list[DraftEvent]:
        client = self._client
        events: list[DraftEvent] = []
        earlier: list[tuple[Person, str]] = []
        for comment in comments:
            author = await client.person(project, comment.author)
            if author.standing == "bot" or await client.is_me(comment.author):
                continue
            role, text = await client.role(project, comment.author), await client.plain(comment.body)
            version = TextVersion.of(comment.body)
            # Most edits mend a typo, so one counts as a new comment only if it is addressed to the bot.
            is_edit = seen.get(comment.id, version) != version and mentions_bot(text)
            event = DraftComment(
                requirement=view.requirement,
                repo=view.repo,
                id=f"{comment.id}x{version.digest}" if is_edit else str(comment.id),
                discussion=discussion,
                opens_discussion=comment is comments[0],
                author=author,
                developer=role >= Role.DEVELOPER,
                text=text,
                file=comment.file or comments[0].file,
                line=comment.line or comments[0].line,
                earlier=earlier,
                at=comment.created_at,
                role_hidden=not role,
            )
            earlier = [*earlier, (author, event.text)]
            if (is_edit or comment.id not in seen) and not comment.resolved:
                event.mentions = await client.mentioned(project, text)
                events.append(event)
        return events


def _belongs_to(request: Request, draft: Draft) -> bool:
    """A branch's name can have been used before, by a requirement of another store."""
    if number := number_in(draft.url):
        return number == request.ref.number
    if draft.token and (tokens := forge_text.tokens_in(request.description)):
        return draft.token in tokens
    # A person, or a command that sets no description, may have opened it.
    return request.state == "opened" or request.commit == draft.pushed
