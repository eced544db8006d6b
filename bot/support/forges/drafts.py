"""The Forge port: finding a draft, writing on it, and reading what has happened to it."""

from dataclasses import dataclass, field

from bot.model.cards import Person
from bot.model.drafts import DraftChanged, DraftComment, DraftConflicts, DraftEvent, PipelineEnded
from bot.model.outcomes import Drafted
from bot.model.overview import OpenDraftView
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone
from bot.ports.forge import Draft
from bot.support import forge_text
from bot.support.forges.cards import write_comment
from bot.support.forges.client import ForgeClient
from bot.support.forges.records import Comment, Ref, Request, Role


@dataclass
class DraftCursor:
    """Kept in memory to save calls. After a restart everything is reported again, and acts once."""

    ref: Ref | None = None
    comments: set[int] = field(default_factory=set)
    pipeline: tuple[str, bool] | None = None
    running: bool = False
    """A pipeline is under way, and no listing will show its end."""


class ForgeDrafts:
    def __init__(self, client: ForgeClient) -> None:
        self._client, self._host, self.service = client, client.host, client.service

    def serves(self, repo: str) -> bool:
        return repo in self._client.places

    async def project_id(self, repo: str) -> str:
        return str(await self._client.project_id(self._client.places[repo]))

    async def find(self, draft: Draft) -> Drafted | None:
        request = await self._request_for(draft)
        return Drafted(url=request.url, state=request.state, followed=True) if request else None

    async def describe(self, draft: Draft) -> None:
        client = self._client
        if not (request := await self._request_for(draft)):
            return
        description = forge_text.description(draft.description)
        accounts = [] if request.has_reviewers else client.reviewer_accounts(self._host.settings.repo(draft.repo))
        reviewers = [user for account in accounts if (user := await client.user(account))]
        await client.update_request(request.ref, None if description == request.description else description, reviewers)

    async def comment(self, draft: Draft, markdown: str, discussion: str, marker: str, again: bool) -> None:
        if not (request := await self._request_for(draft)):
            raise Gone(f"{self._client.title} has no merge request for {draft.branch}")
        await write_comment(self._client, request.ref, Outgoing(markdown, marker, again=again), discussion)

    async def catch_up(self, view: OpenDraftView, cursor: DraftCursor) -> None:
        client = self._client
        if not cursor.ref:
            listed = await self._request_for(Draft(view.requirement, view.repo, view.branch, view.target, view.url))
            if not listed:
                return
            cursor.ref = listed.ref
        try:
            async with client.gone_if_deleted(cursor.ref):
                request = await client.request(cursor.ref)
            state = request.state
        except Gone:
            state = "closed"
        if state != "opened":
            await self._host.submit(DraftChanged(requirement=view.requirement, repo=view.repo, state=state))
            return

        discussions, events = await client.discussions(request.ref), []
        for id, comments in discussions.items():
            if any(comment.id not in cursor.comments for comment in comments):
                events += await self._new_comments(view, request.ref.project, id, comments, cursor.comments)
        pipeline, reported = await client.pipeline(request), cursor.pipeline
        if pipeline and pipeline.passed is not None and reported != (pipeline.id, pipeline.passed):
            reported = pipeline.id, pipeline.passed
            ended = PipelineEnded(
                requirement=view.requirement,
                repo=view.repo,
                id=pipeline.id,
                commit=request.commit,
                passed=pipeline.passed,
                url=pipeline.url,
                jobs=[] if pipeline.passed else await client.failed_jobs(request, pipeline),
            )
            events.append(ended)
        if request.conflicts:
            commit, target = request.commit, request.target
            events.append(DraftConflicts(requirement=view.requirement, repo=view.repo, commit=commit, target=target))
        if events:
            await self._host.submit(*events)
        cursor.comments = {comment.id for comments in discussions.values() for comment in comments}
        cursor.pipeline, cursor.running = reported, bool(pipeline and pipeline.running)

    async def _request_for(self, draft: Draft) -> Request | None:
        def likelihood(request: Request) -> tuple[int, ...]:
            is_known = draft.url.endswith(f"/{request.ref.number}")
            return is_known, request.target == draft.target, request.state == "opened", request.ref.number

        requests = await self._client.requests(self._client.places[draft.repo], draft.branch)
        return max(requests, key=likelihood, default=None)

    async def _new_comments(
        self, view: OpenDraftView, project: int, discussion: str, comments: list[Comment], seen: set[int]
    ) -> list[DraftEvent]:
        client = self._client
        events: list[DraftEvent] = []
        earlier: list[tuple[Person, str]] = []
        for comment in comments:
            author = await client.person(project, comment.author)
            if author.standing == "bot" or await client.is_me(comment.author):
                continue
            event = DraftComment(
                requirement=view.requirement,
                repo=view.repo,
                id=str(comment.id),
                discussion=discussion,
                opens_discussion=comment is comments[0],
                author=author,
                developer=await client.role(project, comment.author) >= Role.DEVELOPER,
                text=await client.plain(comment.body),
                file=comment.file or comments[0].file,
                line=comment.line or comments[0].line,
                earlier=earlier,
            )
            earlier = [*earlier, (author, event.text)]
            if comment.id not in seen and not comment.resolved:
                events.append(event)
        return events
