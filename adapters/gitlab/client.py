"""GitLab's calls and quirks, on python-gitlab's objects."""

import html
import re
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from adapters.gitlab import pipelines
from adapters.gitlab.api import Api
from bot.model.cards import Attachment
from bot.model.pictures import Picture
from bot.model.settings import Repo
from bot.ports.errors import Gone, Refused
from bot.ports.plugin import Host
from bot.support.forges.client import ForgeClient, ignoring, seconds
from bot.support.forges.records import (
    SAME_MOMENT,
    Comment,
    Edit,
    Issue,
    IssueCursor,
    MergeRequest,
    Pipeline,
    Project,
    Reaction,
    Ref,
    User,
)
from bot.support.http import Json
from bot.support.notes import Note

if TYPE_CHECKING:
    from gitlab.v4.objects import Project as GitLabProject

PROJECT_IDS = Note("gitlab/project", int)
LIST_CURSORS = Note("gitlab/cursor", float)
ISSUE_CURSORS = Note("gitlab/issue", IssueCursor)

_TOKEN_USER = re.compile(r"(?:project|group)_\d+_bot(?:\d*|_\w+)|service_account_\w+")
_UPLOAD = re.compile(r"(?:/-/project/(\d+))?/uploads/([0-9a-f]{10,32})/([^\s/)\"'<>?#]+)")
_TITLE_EDIT = re.compile(r"(?:<p>)?changed (?:the )?title(?: from (.*))?", re.DOTALL)
_DIFF_MARKUP = re.compile(r"<[^>]*>|\{-|-\}|\\")
_MERGE_UNCHECKED = ("unchecked", "checking", "preparing")


class GitLabClient(ForgeClient):
    service, title, developer_role = "gitlab", "GitLab", "Developer"
    # Sanitizing can make a text four times as long, and a note holds a million characters.
    comment_characters = 200_000
    description_bytes = 1_000_000
    draft_calls = 3
    takes_pictures = True
    project_ids, list_cursors, issue_cursors = PROJECT_IDS, LIST_CURSORS, ISSUE_CURSORS

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.api = Api(self)
        self._bots: dict[int, bool] = {}

    def place_of(self, repo: Repo) -> str:
        return repo.gitlab_project

    async def fetch_project(self, project: int | str) -> Project:
        row = (await self.api.call(lambda gitlab: gitlab.projects.get(project))).attributes
        return Project(
            row["id"], row["path_with_namespace"], row.get("visibility") == "private", row["http_url_to_repo"]
        )

    async def fetch_me(self) -> User:
        from gitlab.v4.objects import CurrentUserManager

        return _user((await self.api.call(lambda gitlab: CurrentUserManager(gitlab).get())).attributes)

    async def fetch_user(self, login: str) -> User | None:
        found = await self.api.call(lambda gitlab: gitlab.users.list(username=login, get_all=True))
        return _user(found[0].attributes) if found else None

    async def fetch_role(self, project: int, user: User) -> int:
        with ignoring(404):
            member = await self.api.get(project, lambda it: it.members_all.get(user.id))
            return int(member["access_level"]) if member.get("state", "active") == "active" else 0
        return 0

    async def is_bot(self, user: User) -> bool:
        if user.id not in self._bots:
            profile: Json = {}
            with ignoring(404):
                profile = (await self.api.call(lambda gitlab: gitlab.users.get(user.id))).attributes
            self._bots[user.id] = bool(profile.get("bot") or _TOKEN_USER.fullmatch(user.login))
        return self._bots[user.id]

    async def changes(self, project: int, since: float, requests: bool) -> tuple[list[Issue], dict[int, float]]:
        query = {"updated_after": datetime.fromtimestamp(since, UTC).isoformat(), "order_by": "updated_at"}
        issues = await self.api.all(project, lambda it: it.issues, **query)
        listed = await self.api.all(project, lambda it: it.mergerequests, **query) if requests else []
        return list(map(_issue, issues)), {row["iid"]: seconds(row["updated_at"]) for row in listed}

    async def issue(self, ref: Ref) -> Issue:
        return _issue(await self.api.get(ref.project, lambda it: it.issues.get(ref.number)))

    async def own_issues(self, project: int) -> list[Issue]:
        return list(
            map(_issue, await self.api.all(project, lambda it: it.issues, author_username=(await self.me()).login))
        )

    async def create_issue(self, project: int, title: str, body: str, confidential: bool) -> Issue:
        fields = {"title": title, "description": body, "confidential": confidential}
        return _issue(await self.api.get(project, lambda it: it.issues.create(fields)))

    async def title_edits(self, ref: Ref) -> list[Edit]:
        return [
            _edit(note, note["author"], html.unescape(_DIFF_MARKUP.sub("", found[1] or "")))
            for note in await self._notes(ref, 0)
            if note["system"] and (found := _TITLE_EDIT.match(note["body"]))
        ]

    async def label_additions(self, ref: Ref, label: str) -> list[Edit]:
        events = await self.api.all(ref.project, lambda it: _item(it, ref).resourcelabelevents)
        added = [event for event in events if event["action"] == "add" and event["user"] and event["label"]]
        return [_edit(event, event["user"]) for event in added if event["label"]["name"].lower() == label]

    async def last_edit(self, ref: Ref, since: float) -> Edit | None:
        edits = [
            Edit(_user(note["author"]), seconds(note["updated_at"]))
            for note in await self._notes(ref, since)
            if note["system"] and (_TITLE_EDIT.match(note["body"]) or note["body"] == "changed the description")
        ]
        return max(edits, key=lambda edit: edit.at, default=None)

    async def comments(self, ref: Ref, since: float) -> list[Comment]:
        return _comments(await self._notes(ref, since))

    async def add_comment(self, ref: Ref, body: str, discussion: str) -> Comment:
        def add(project: "GitLabProject") -> Any:
            item = _item(project, ref)
            return (item.discussions.get(discussion, lazy=True) if discussion else item).notes.create({"body": body})

        if discussion:
            with ignoring(404):
                return _comment(await self.api.get(ref.project, add))
            # The discussion was deleted, so the answer stands beside it.
            discussion = ""
        return _comment(await self.api.get(ref.project, add))

    async def edit_comment(self, ref: Ref, comment: int, body: str) -> None:
        await self.api.in_project(ref.project, lambda it: _item(it, ref).notes.update(comment, {"body": body}))

    async def reactions(self, ref: Ref, comment: int) -> list[Reaction]:
        awards = await self.api.all(ref.project, lambda it: _item(it, ref, comment).awardemojis)
        return [Reaction(_user(award["user"]), award["name"], seconds(award["created_at"])) for award in awards]

    async def add_reaction(self, ref: Ref, comment: int | None, name: str) -> None:
        await self.api.in_project(ref.project, lambda it: _item(it, ref, comment).awardemojis.create({"name": name}))

    async def attachments(self, ref: Ref, comment: int | None, text: str) -> list[Attachment]:
        """Only this project's own: the bot's token must not fetch what the writer could not."""
        found = []
        for owner, secret, written in _UPLOAD.findall(text):
            name = PurePosixPath(unquote(written).replace("\0", "")).name
            if owner in ("", str(ref.project)) and name.strip("."):
                found.append(Attachment(name, f"{ref.project}/uploads/{secret}/{quote(name, safe='')}"))
        return list(dict.fromkeys(found))

    async def download(self, attachment: Attachment, size: int) -> bytes:
        with ignoring(403, 404):
            return await self.api.download(f"/projects/{attachment.ref}", size)
        raise Gone(f"{attachment.name} was deleted, or this GitLab is older than 17.4")

    async def requests(self, place: str, branch: str) -> list[MergeRequest]:
        project = await self.project_id(place)
        rows = await self.api.all(project, lambda it: it.mergerequests, source_branch=branch, state="all")
        return [_request(place, row) for row in rows if row["source_project_id"] == project]

    async def request(self, ref: Ref) -> MergeRequest:
        return _request(ref.place, await self.api.get(ref.project, lambda it: it.mergerequests.get(ref.number)))

    async def update_request(self, ref: Ref, changes: dict[str, str]) -> None:
        await self.api.in_project(ref.project, lambda it: it.mergerequests.update(ref.number, changes))

    async def assign(self, ref: Ref, reviewers: list[User]) -> list[str]:
        changes = {"reviewer_ids": [user.id for user in reviewers]}
        row = await self.api.in_project(ref.project, lambda it: it.mergerequests.update(ref.number, changes))
        return _request(ref.place, row).reviewers

    async def discussions(self, ref: Ref) -> dict[str, list[Comment]]:
        rows = await self.api.all(ref.project, lambda it: _item(it, ref).discussions)
        return {row["id"]: _comments(row["notes"]) for row in rows}

    async def pipeline(self, request: MergeRequest) -> Pipeline | None:
        return await pipelines.pipeline(self.api, request)

    async def preview(self, request: MergeRequest) -> str:
        return await pipelines.preview(self.api, request)

    async def upload(self, project: int, picture: Picture, data: bytes) -> str:
        with ignoring(400, 403, 413):
            return str(
                (await self.api.in_project(project, lambda it: it.upload(picture.id[-16:], filedata=data)))["url"]
            )
        raise Refused("GitLab does not let the bot upload this picture to the project")

    async def aclose(self) -> None:
        self.api.close()

    async def _notes(self, ref: Ref, since: float) -> list[Json]:
        """Oldest first. Paging stops at the first that is too old."""

        def recent(project: "GitLabProject") -> dict[int, Json]:
            notes = _item(project, ref).notes.list(iterator=True, order_by="updated_at", sort="desc")
            return {note.id: note.attributes for note in takewhile(lambda n: seconds(n.updated_at) >= since, notes)}

        return [note for _, note in sorted((await self.api.in_project(ref.project, recent)).items())]


def _item(project: "GitLabProject", ref: Ref, note: int | None = None) -> Any:
    """An issue, a merge request or a note on one, without fetching it."""
    item = (project.mergerequests if ref.is_request else project.issues).get(ref.number, lazy=True)
    return item.notes.get(note, lazy=True) if note else item


def _user(row: Json) -> User:
    return User(row["id"], row["username"], row.get("name") or "")


def _edit(row: Json, user: Json, before: str = "") -> Edit:
    return Edit(_user(user), seconds(row["created_at"]), before)


def _issue(row: Json) -> Issue:
    return Issue(
        number=row["iid"],
        title=row["title"],
        description=row["description"] or "",
        author=_user(row["author"]),
        labels=row["labels"],
        is_open=row["state"] == "opened",
        url=row["web_url"],
        created_at=seconds(row.get("created_at")),
        updated_at=seconds(row["updated_at"]),
        confidential=row["confidential"],
        # Tasks and incidents are listed among issues.
        can_be_card=row.get("issue_type", "issue") == "issue",
    )


def _comments(notes: list[Json]) -> list[Comment]:
    shown = [note for note in notes if not any(map(note.get, ("system", "internal", "confidential")))]
    replies = {note["id"]: seconds(note["created_at"]) for note in shown if note.get("type") == "DiscussionNote"}
    return [_comment(note, replies) for note in shown]


def _comment(note: Json, replies: dict[int, float] | None = None) -> Comment:
    created_at, updated_at, position = seconds(note["created_at"]), seconds(note["updated_at"]), note.get("position")
    may_be_edited = updated_at - created_at >= SAME_MOMENT
    if may_be_edited:
        # Resolving a note moves its `updated_at` too, and so does the reply that turns it into a discussion.
        causes = [at for id, at in replies.items() if id > note["id"]] if replies and note["id"] in replies else []
        may_be_edited = all(abs(updated_at - at) >= 1 for at in [seconds(note.get("resolved_at")), *causes])
    return Comment(
        id=note["id"],
        author=_user(note["author"]),
        body=note["body"],
        created_at=created_at,
        updated_at=updated_at,
        may_be_edited=may_be_edited,
        # An emoji moves its note's `updated_at`.
        reactions_version=note["updated_at"],
        file=(position.get("new_path") or position.get("old_path") or "") if position else "",
        line=(position.get("new_line") or position.get("old_line")) if position else None,
        resolved=bool(note.get("resolved")),
    )


def _request(place: str, row: Json) -> MergeRequest:
    return MergeRequest(
        ref=Ref(place, row["project_id"], row["iid"], is_request=True),
        url=row["web_url"],
        # `locked` is the moment while a merge runs, and that can still fail.
        state=row["state"] if row["state"] in ("merged", "closed") else "opened",
        title=row["title"],
        branch=row["source_branch"],
        target=row["target_branch"],
        commit=row["sha"],
        description=row["description"] or "",
        reviewers=[user["username"] for user in row.get("reviewers") or []],
        conflicts=bool(row.get("has_conflicts")) and row.get("detailed_merge_status") not in _MERGE_UNCHECKED,
        head_pipeline=row.get("head_pipeline"),
    )
