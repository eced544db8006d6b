"""The Forge port: finding, describing and answering on merge requests."""

from adapters.gitlab.api import SERVICE, Api, Json
from adapters.gitlab.directory import Directory
from adapters.gitlab.notes import Notes
from bot.model.drafts import DraftState
from bot.model.outcomes import Drafted
from bot.ports.errors import Gone
from bot.ports.forge import Draft
from bot.ports.plugin import Host
from bot.support import forge_text


def state_of(request: Json) -> DraftState:
    """`locked` is the moment while a merge runs, and it can still fail."""
    return "merged" if request["state"] == "merged" else "closed" if request["state"] == "closed" else "opened"


def path_of(request: Json) -> str:
    return f"/projects/{request['project_id']}/merge_requests/{request['iid']}"


class MergeRequests:
    service = SERVICE

    def __init__(self, host: Host, api: Api, directory: Directory) -> None:
        self._host, self._api, self._directory = host, api, directory
        self._notes = Notes(api, directory)

    def serves(self, repo: str) -> bool:
        return any(each.name == repo and each.gitlab_project for each in self._host.settings.repos)

    async def project_id(self, repo: str) -> str:
        return str(await self._directory.project_id(self._host.settings.repo(repo).gitlab_project))

    async def find(self, draft: Draft) -> Drafted | None:
        request = await self.request_for(draft)
        return Drafted(url=request["web_url"], state=state_of(request), followed=True) if request else None

    async def request_for(self, draft: Draft) -> Json | None:
        """With any target, since people may change it. A fork can have a branch of the same name."""
        project = await self.project_id(draft.repo)
        listed = await self._api.all(f"/projects/{project}/merge_requests", source_branch=draft.branch, state="all")
        return max(
            (request for request in listed if str(request["source_project_id"]) == project),
            key=lambda request: (
                draft.url.endswith(f"/merge_requests/{request['iid']}"),
                request["target_branch"] == draft.target,
                request["state"] == "opened",
                request["iid"],
            ),
            default=None,
        )

    async def describe(self, draft: Draft) -> None:
        if not (request := await self.request_for(draft)):
            return
        changes: Json = {}
        if (description := forge_text.description(draft.description)) != request["description"]:
            changes["description"] = description
        if not request.get("reviewers") and (reviewers := await self._reviewer_ids(draft.repo)):
            changes["reviewer_ids"] = reviewers
        if changes:
            await self._api.put(path_of(request), **changes)

    async def comment(self, draft: Draft, markdown: str, discussion: str, marker: str, again: bool) -> None:
        if not (request := await self.request_for(draft)):
            raise Gone(f"GitLab has no merge request for {draft.branch}")
        path = path_of(request)
        if discussion and not await self._api.get_if_there(f"{path}/discussions/{discussion}"):
            discussion = ""
        await self._notes.write(path, markdown, marker, again, thread=discussion)

    def reviewer_accounts(self, repo: str) -> list[str]:
        """A reviewer whom `people` does not list is taken for a username."""
        people, names = self._host.settings.people, self._host.settings.repo(repo).reviewers
        return [account for name in names if (account := people[name].get(SERVICE) if name in people else name)]

    async def _reviewer_ids(self, repo: str) -> list[int]:
        return [user["id"] for name in self.reviewer_accounts(repo) if (user := await self._directory.user(name))]
