"""GitHub's calls and quirks."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import quote

from adapters.github import attachments, checks
from adapters.github.api import Api
from bot.model.cards import Attachment
from bot.model.settings import Repo
from bot.ports.plugin import Host
from bot.support.forges.client import ForgeClient, ForgeError, HiddenProject, ignoring, seconds
from bot.support.forges.records import (
    NO_REACTIONS,
    Comment,
    Edit,
    Issue,
    IssueCursor,
    MergeRequest,
    Pipeline,
    Project,
    Reaction,
    Ref,
    Role,
    User,
)
from bot.support.http import Json
from bot.support.notes import Note

PROJECT_IDS = Note("github/project", int)
LIST_CURSORS = Note("github/cursor", float)
ISSUE_CURSORS = Note("github/issue", IssueCursor)

_EDITOR = """query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) {
  issue(number: $number) { lastEditedAt editor { login } } } }"""
_THREADS = """query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) {
  pullRequest(number: $number) { reviewThreads(last: 100) { nodes {
    isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }"""
_ID_CYCLE, _IDS_A_SECOND = 2**20, 10_000


class GitHubClient(ForgeClient):
    service, title, developer_role = "github", "GitHub", "Write"
    # Sanitizing can make a text four times as long, and a body holds 65,536 characters.
    comment_characters, description_bytes = 15_000, 60_000
    # Only a first read is charged, since later ones answer 304. This keeps idle use under 400 of 5,000 an hour.
    draft_calls, first_read_cost = 7, 10
    reactions_move_comments = False
    project_ids, list_cursors, issue_cursors = PROJECT_IDS, LIST_CURSORS, ISSUE_CURSORS

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.api = Api(self)
        self._is_resolved: dict[int, bool] = {}
        """By a line comment's id. Only GraphQL tells, and it has no free 304, so it is asked only at a new comment."""

    def place_of(self, repo: Repo) -> str:
        return repo.github_repo

    async def path(self, project: int) -> str:
        """The API's path of a repository. GitHub has no documented call that takes an id, so names are looked up."""
        for place in self.places.values() if project not in self.projects else ():
            with suppress(HiddenProject):
                await self.project_id(place)
        if project not in self.projects:
            raise ForgeError("no github_repo in the settings leads to that repository", 404)
        return f"/repos/{self.projects[project].path}"

    async def name_for_command(self, place: str) -> str:
        return (await self.fetch_project(await self.project_id(place))).path

    async def own_links(self, text: str) -> set[str]:
        if not re.search("/(?:issues|pull)/", text):
            return set()
        cards, drafts = await self.host.open_cards(self.service), await self.host.open_drafts()
        return {url for card in cards for url in (card.url, *card.merge_requests)} | {draft.url for draft in drafts}

    async def fetch_project(self, project: int | str) -> Project:
        if isinstance(project, int) and project not in self.projects:
            raise ForgeError("the repository's name is not known yet", 404)
        row = await self.api.get(
            f"/repos/{self.projects[project].path if isinstance(project, int) else quote(project)}"
        )
        return Project(row["id"], row["full_name"], row["private"], row["clone_url"])

    async def fetch_me(self) -> User:
        return _user(await self.api.get("/user"))

    async def fetch_user(self, login: str) -> User | None:
        with ignoring(404):
            return _user(await self.api.get(f"/users/{quote(login, safe='')}"))
        return None

    async def fetch_role(self, project: int, user: User) -> int:
        """Never from `author_association`, which says nothing of this repository."""
        with ignoring(404):
            row = await self.api.get(f"{await self.path(project)}/collaborators/{quote(user.login)}/permission")
            if row["permission"] in ("write", "admin"):
                return Role.DEVELOPER
            if row.get("role_name") == "triage" or (row.get("user") or {}).get("permissions", {}).get("triage"):
                return Role.REPORTER
            # In a public repository every account has `read`.
            if row["permission"] == "read" and self.projects[project].is_private:
                return Role.PLANNER
        return Role.NONE

    async def changes(self, project: int, since: float, requests: bool) -> tuple[list[Issue], dict[int, float]]:
        repo, query = await self.path(project), {"sort": "updated", "direction": "desc", "since": _iso(since)}
        rows = {row["number"]: row for row in await self.api.all(f"{repo}/issues", "", state="all", **query)}
        changed = {number: seconds(row["updated_at"]) for number, row in rows.items()}
        # Editing a comment need not move its issue's `updated_at`.
        for comment in await self.api.all(f"{repo}/issues/comments", "", **query):
            number = int(comment["issue_url"].rpartition("/")[2])
            with ignoring(404):
                rows[number] = rows.get(number) or await self.api.get(f"{repo}/issues/{number}")
                changed[number] = max(changed.get(number, 0), seconds(comment["updated_at"]))
        issues = [replace(_issue(row), updated_at=changed[n]) for n, row in rows.items() if "pull_request" not in row]
        return issues, {number: changed[number] for number, row in rows.items() if "pull_request" in row}

    async def issue(self, ref: Ref) -> Issue:
        return _issue(await self.api.get(await self._issue_path(ref)))

    async def own_issues(self, project: int) -> list[Issue]:
        rows = await self.api.get(f"{await self.path(project)}/issues", state="all", creator=(await self.me()).login)
        return list(map(_issue, rows))

    async def create_issue(self, project: int, title: str, body: str, confidential: bool) -> Issue:
        return _issue(await self.api.write(f"{await self.path(project)}/issues", title=title, body=body))

    async def title_edits(self, ref: Ref) -> list[Edit]:
        return [_edit(row, row["rename"]["from"]) for row in await self._events(ref, "renamed")]

    async def label_additions(self, ref: Ref, label: str) -> list[Edit]:
        return [_edit(row) for row in await self._events(ref, "labeled") if row["label"]["name"].lower() == label]

    async def last_edit(self, ref: Ref, since: float) -> Edit:
        """The description's editor comes first, so that a member's new title does not vouch for a stranger's text."""
        found = (await self._query(_EDITOR, ref)).get("issue")
        if found and found["editor"] and (at := seconds(found["lastEditedAt"])) >= since:
            return Edit(await self.user(found["editor"]["login"]) or _user(None), at)
        if found and (renames := [edit for edit in await self.title_edits(ref) if edit.at >= since]):
            return renames[-1]
        # An issue's author can always edit it, so where GitHub does not say, it counts for no more than they do.
        issue = await self.issue(ref)
        return Edit(issue.author, issue.updated_at)

    async def comments(self, ref: Ref, since: float) -> list[Comment]:
        """Ignores `since`: GitHub does not count a repeated request whose answer is unchanged."""
        if ref.is_request:
            return [comment for comments in (await self.discussions(ref)).values() for comment in comments]
        return [await self._comment(row) for row in await self.api.all(f"{await self._issue_path(ref)}/comments")]

    async def add_comment(self, ref: Ref, body: str, discussion: str) -> Comment:
        repo = await self.path(ref.project)
        if discussion.startswith("discussion_r"):
            with ignoring(404, 422):
                path = f"{repo}/pulls/{ref.number}/comments/{discussion.removeprefix('discussion_r')}/replies"
                return await self._comment(await self.api.write(path, body=body))
        elif discussion:
            # Only line comments have threads, so this answer links to what it answers.
            page = f"{self.settings.web_url}/{self.projects[ref.project].path}/pull/{ref.number}"
            body = f"[↩]({page}#{discussion})\n\n{body}"
        return await self._comment(await self.api.write(f"{repo}/issues/{ref.number}/comments", body=body))

    async def edit_comment(self, ref: Ref, comment: int, body: str) -> None:
        await self.api.write(await self._issue_path(ref, comment), edit=True, body=body)

    async def reactions(self, ref: Ref, comment: int) -> list[Reaction]:
        rows = await self.api.all(f"{await self._issue_path(ref, comment)}/reactions")
        # Times are in whole seconds, and the added one puts a reaction after a comment of the same second.
        return [Reaction(_user(row["user"]), row["content"], seconds(row["created_at"]) + 1) for row in rows]

    async def add_reaction(self, ref: Ref, comment: int | None, name: str) -> None:
        await self.api.write(f"{await self._issue_path(ref, comment)}/reactions", content=name)

    async def attachments(self, ref: Ref, comment: int | None, text: str) -> list[Attachment]:
        return attachments.found_in(text, self.settings.web_url, await self._issue_path(ref, comment))

    async def download(self, attachment: Attachment, size: int) -> bytes:
        return await attachments.download(self.api, attachment, size)

    async def requests(self, place: str, branch: str) -> list[MergeRequest]:
        project = await self.project_id(place)
        head = f"{self.projects[project].path.partition('/')[0]}:{branch}"
        rows = await self.api.all(f"{await self.path(project)}/pulls", head=head, state="all")
        own = [row for row in rows if (row["head"]["repo"] or {}).get("id") == project]
        return [_request(Ref(place, project, row["number"], is_request=True), row) for row in own]

    async def request(self, ref: Ref) -> MergeRequest:
        return _request(ref, await self.api.get(await self._pull_path(ref)))

    async def update_request(self, ref: Ref, changes: dict[str, str]) -> None:
        fields = {"body" if key == "description" else key: text for key, text in changes.items()}
        await self.api.write(await self._pull_path(ref), edit=True, **fields)

    async def assign(self, ref: Ref, reviewers: list[User]) -> list[str]:
        path, taken = await self._pull_path(ref), []
        # GitHub takes a reviewer off the list once they have reviewed, and one whom it refuses fails the whole call.
        reviewed = {_user(row["user"]).id for row in await self.api.all(f"{path}/reviews")}
        for user in reviewers:
            with ignoring(403, 422):
                if user.id not in reviewed:
                    await self.api.write(f"{path}/requested_reviewers", reviewers=[user.login])
                taken.append(user.login)
        return taken

    async def discussions(self, ref: Ref) -> dict[str, list[Comment]]:
        """Keyed by their anchors on the page.

        A comment, a review and a line comment can have the same id n, so they become 3n, 3n + 1 and 3n + 2.
        """
        path, found = await self._pull_path(ref), {}
        for row in await self.api.all(f"{await self._issue_path(ref)}/comments"):
            found[f"issuecomment-{row['id']}"] = [replace(await self._comment(row), id=3 * row["id"])]
        # Line comments are listed first, so that a review which is begun in between cannot pass for a submitted one.
        lines = await self.api.all(f"{path}/comments")
        reviews = {row["id"]: row for row in await self.api.all(f"{path}/reviews")}
        for id, row in reviews.items():
            if row["body"] and row["state"] not in ("PENDING", "DISMISSED"):
                at = seconds(row.get("submitted_at"))
                found[f"pullrequestreview-{id}"] = [Comment(3 * id + 1, _user(row["user"]), row["body"], at, at)]
        lines = [row for row in lines if reviews.get(row["pull_request_review_id"], {}).get("state") != "PENDING"]
        if any(row["id"] not in self._is_resolved for row in lines):
            resolved = await self._resolved(ref)
            self._is_resolved |= {row["id"]: _thread(row) in resolved for row in lines}
        for row in sorted(lines, key=lambda row: row["id"]):
            line, is_resolved = row.get("line") or row.get("original_line"), self._is_resolved[row["id"]]
            comment = replace(await self._comment(row), id=3 * row["id"] + 2, file=row["path"], line=line)
            found.setdefault(f"discussion_r{_thread(row)}", []).append(replace(comment, resolved=is_resolved))
        return found

    async def pipeline(self, request: MergeRequest) -> Pipeline | None:
        repo = await self.path(request.ref.project)
        return await checks.pipeline(self.api, repo, request.commit, request.url, self.now())

    async def preview(self, request: MergeRequest) -> str:
        path = f"{await self.path(request.ref.project)}/deployments"
        for deployment in await self.api.get(path, sha=request.commit, per_page=3):
            for status in await self.api.get(f"{path}/{deployment['id']}/statuses", per_page=1):
                if status["state"] == "success" and status.get("environment_url"):
                    return str(status["environment_url"])
        return ""

    async def aclose(self) -> None:
        await self.api.aclose()

    async def _issue_path(self, ref: Ref, comment: int | None = None) -> str:
        return f"{await self.path(ref.project)}/issues/{f'comments/{comment}' if comment else ref.number}"

    async def _pull_path(self, ref: Ref) -> str:
        return f"{await self.path(ref.project)}/pulls/{ref.number}"

    async def _events(self, ref: Ref, kind: str) -> list[Json]:
        return [row for row in await self.api.all(f"{await self._issue_path(ref)}/events") if row["event"] == kind]

    async def _query(self, query: str, ref: Ref) -> Json:
        owner, name = (await self.path(ref.project)).split("/")[2:]
        return await self.api.query(query, owner=owner, name=name, number=ref.number)

    async def _resolved(self, ref: Ref) -> set[int]:
        """The first comment of each resolved thread."""
        pull = (await self._query(_THREADS, ref)).get("pullRequest")
        threads = [thread for thread in pull["reviewThreads"]["nodes"] if thread["isResolved"]] if pull else []
        return {int(first["fullDatabaseId"]) for thread in threads for first in thread["comments"]["nodes"]}

    async def _comment(self, row: Json) -> Comment:
        """Times are in whole seconds. Ids rise, so a fraction made from the id orders a yes and an ask within one."""
        author, place = _user(row["user"]), row["id"] % _ID_CYCLE
        # Just before the fraction starts again at 0, a person's comment could seem later than the ask that followed it.
        fraction = 0 if place > _ID_CYCLE - _IDS_A_SECOND and not await self.is_me(author) else place / _ID_CYCLE
        thumbs = row.get("reactions", {}).get("+1")
        return Comment(
            id=row["id"],
            author=author,
            body=row.get("body") or "",
            created_at=seconds(row["created_at"]) + fraction,
            updated_at=seconds(row["updated_at"]) + fraction,
            may_be_edited=row["updated_at"] != row["created_at"],
            # The count does not show one thumb giving way to another, so any that are there are listed at each read.
            reactions_version=NO_REACTIONS if thumbs == 0 else str(self.host.now()),
        )


def _thread(line_comment: Json) -> int:
    """The id of its thread's first comment."""
    return int(line_comment.get("in_reply_to_id") or line_comment["id"])


def _iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user(row: Json | None) -> User:
    """A deleted account is null."""
    return (
        User(row["id"], row["login"], row.get("name") or "", row["type"] == "Bot")
        if row
        else User(0, "ghost", "", True)
    )


def _edit(row: Json, before: str = "") -> Edit:
    return Edit(_user(row["actor"]), seconds(row["created_at"]), before)


def _issue(row: Json) -> Issue:
    return Issue(
        number=row["number"],
        title=row["title"],
        description=row.get("body") or "",
        author=_user(row["user"]),
        labels=[label if isinstance(label, str) else label["name"] for label in row["labels"]],
        is_open=row["state"] == "open",
        url=row["html_url"],
        created_at=seconds(row["created_at"]),
        updated_at=seconds(row["updated_at"]),
        can_be_card="pull_request" not in row,
    )


def _request(ref: Ref, row: Json) -> MergeRequest:
    return MergeRequest(
        ref=ref,
        url=row["html_url"],
        state="merged" if row["merged_at"] else "opened" if row["state"] == "open" else "closed",
        title=row["title"],
        branch=row["head"]["ref"],
        target=row["base"]["ref"],
        commit=row["head"]["sha"],
        description=row["body"] or "",
        reviewers=[user["login"] for user in row.get("requested_reviewers") or []],
        # Null means that GitHub is still working it out.
        conflicts=row.get("mergeable") is False,
    )
