"""Reads one draft, and submits what has happened to it: comments, pushes, pipelines, conflicts and its end."""

import re
from contextlib import suppress

from bot.model.cards import Person
from bot.model.drafts import DraftChanged, DraftComment, DraftConflicts, DraftDeployed, DraftPushed, PipelineEnded
from bot.ports.errors import Gone
from bot.ports.forge import Draft
from bot.support import forge_text
from bot.support.forges.client import ForgeClient, ForgeError, ignoring
from bot.support.forges.records import Comment, MergeRequest, Ref, Role, TextVersion, number_in
from bot.text.cards import mentions_bot

_WEB_ADDRESS = re.compile(r"https?://[\w.:/~%+=&?#-]+", re.ASCII)


class DraftReader:
    """It remembers what it has submitted only to save calls. A new reader submits it all again, which is harmless."""

    def __init__(self, client: ForgeClient, draft: Draft) -> None:
        self._client, self._submit, self.draft = client, client.host.submit, draft
        self.ref: Ref | None = None
        self.is_pipeline_running = False
        self._has_seen_own_push = False
        self._comments: dict[int, TextVersion] = {}
        self._pipeline: tuple[str, bool] | None = None
        self._deployed_commit = ""

    async def catch_up(self) -> None:
        """Each kind of news is submitted before the next is read, so that a failing call holds up nothing before it."""
        if not (request := await self.read_people()):
            return
        await self._read_pipeline(request)
        id, repo, commit = self.draft.requirement, self.draft.repo, request.commit
        if request.conflicts:
            await self._submit(DraftConflicts(requirement=id, repo=repo, commit=commit, target=request.target))
        with ignoring(403, 404):
            if self._deployed_commit != commit and _WEB_ADDRESS.fullmatch(url := await self._client.preview(request)):
                await self._submit(DraftDeployed(requirement=id, repo=repo, commit=commit, url=url))
                self._deployed_commit = commit

    async def read_people(self) -> MergeRequest | None:
        """Submits what people did: comments, a push, or merging or closing it. Returns the request if it is open."""
        id, repo, pushed = self.draft.requirement, self.draft.repo, self.draft.pushed
        request = await self._fetch()
        if not request or request.state != "opened":
            await self._submit(DraftChanged(requirement=id, repo=repo, state=request.state if request else "closed"))
            return None

        discussions = await self._client.discussions(request.ref)
        events: list[DraftComment | DraftPushed] = []
        for discussion, comments in discussions.items():
            if any(self._comments.get(comment.id) != TextVersion.of(comment.body) for comment in comments):
                events += await self._new_comments(request.ref.project, discussion, comments)
        if request.commit == pushed:
            self._has_seen_own_push = True
        else:
            commit, goes_back = request.commit, self._has_seen_own_push
            events.append(DraftPushed(requirement=id, repo=repo, commit=commit, known=pushed, goes_back=goes_back))
        if events:
            await self._submit(*events)
        self._comments = {each.id: TextVersion.of(each.body) for comments in discussions.values() for each in comments}
        return request

    async def _fetch(self) -> MergeRequest | None:
        """None if it was deleted."""
        client, draft = self._client, self.draft
        self.ref = self.ref or await self._locate()
        with suppress(Gone):
            async with client.gone_if_deleted(self.ref):
                request = await client.request(self.ref)
            if request.branch != draft.branch:
                raise ForgeError(f"{request.url} is not the draft of {draft.requirement}; has its project changed?")
            return request
        return None

    async def _locate(self) -> Ref:
        client, draft = self._client, self.draft
        if request := await find_request(client, draft):
            return request.ref
        # A deleted request is in no list. Its number means something only in the project where it was opened.
        place = client.place_of_draft(draft.repo, draft.url)
        if f"/{place}/" in draft.url and (number := number_in(draft.url)):
            return Ref(place, await client.project_id(place), number, is_request=True)
        raise ForgeError(f"{place} has no merge request for {draft.branch}, so {draft.requirement} cannot be followed")

    async def _read_pipeline(self, request: MergeRequest) -> None:
        pipeline = await self._client.pipeline(request)
        self.is_pipeline_running = bool(pipeline and pipeline.running)
        if pipeline and pipeline.passed is not None and self._pipeline != (pipeline.id, pipeline.passed):
            ended = PipelineEnded(
                requirement=self.draft.requirement,
                repo=self.draft.repo,
                id=pipeline.id,
                commit=request.commit,
                passed=pipeline.passed,
                url=pipeline.url,
                jobs=[] if pipeline.passed else await pipeline.failed_jobs(),
            )
            await self._submit(ended)
            self._pipeline = pipeline.id, pipeline.passed

    async def _new_comments(self, project: int, discussion: str, comments: list[Comment]) -> list[DraftComment]:
        client, events = self._client, []
        earlier: list[tuple[Person, str]] = []
        for comment in comments:
            author = await client.person(project, comment.author)
            if author.standing == "bot" or await client.is_me(comment.author):
                continue
            role, text = await client.role(project, comment.author), await client.plain(comment.body)
            before, version = self._comments.get(comment.id), TextVersion.of(comment.body)
            # Most edits mend a typo, so one counts as a new comment only if it is addressed to the bot.
            is_edit = before not in (None, version) and mentions_bot(text)
            if (is_edit or not before) and not comment.resolved:
                event = DraftComment(
                    requirement=self.draft.requirement,
                    repo=self.draft.repo,
                    id=f"{comment.id}x{version.digest}" if is_edit else str(comment.id),
                    discussion=discussion,
                    opens_discussion=comment is comments[0],
                    author=author,
                    developer=role >= Role.DEVELOPER,
                    text=text,
                    file=comment.file or comments[0].file,
                    line=comment.line or comments[0].line,
                    earlier=list(earlier),
                    mentions=await client.mentioned(project, text),
                    at=comment.created_at,
                    role_hidden=not role,
                )
                events.append(event)
            earlier.append((author, text))
        return events


async def find_request(client: ForgeClient, draft: Draft) -> MergeRequest | None:
    requests = await client.requests(client.place_of_draft(draft.repo, draft.url), draft.branch)
    return max(
        (request for request in requests if request.branch == draft.branch and _belongs_to(request, draft)),
        key=lambda request: (request.target == draft.target, request.state == "opened", request.ref.number),
        default=None,
    )


def _belongs_to(request: MergeRequest, draft: Draft) -> bool:
    """The branch's name is not enough: a requirement of an earlier store may have had the same."""
    if number := number_in(draft.url):
        return number == request.ref.number
    if draft.token and (tokens := forge_text.tokens_in(request.description)):
        return draft.token in tokens
    # A person, or a command that sets no description, may have opened it.
    return request.state == "opened" or request.commit == draft.pushed
