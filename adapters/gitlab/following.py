"""Reads one draft, and says what has happened to it."""

import re
from dataclasses import dataclass, field

from adapters.gitlab.api import Api, Json, ignoring
from adapters.gitlab.directory import DEVELOPER, Directory
from adapters.gitlab.forge import MergeRequests, path_of, state_of
from adapters.gitlab.issues import is_internal
from bot.model.cards import Person
from bot.model.drafts import DraftChanged, DraftComment, DraftConflicts, DraftEvent, FailedJob, PipelineEnded
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.model.overview import OpenDraftView
from bot.ports.forge import Draft
from bot.ports.plugin import Host
from bot.support.secrets import mask
from bot.text.terminal import without_codes

_MOST_JOBS = 5
_MOST_LEVELS = 2
"""GitLab nests child pipelines no deeper."""
_UNDER_WAY = ("created", "waiting_for_resource", "preparing", "pending", "running")
_UNSETTLED = ("unchecked", "checking", "preparing")
_LOG_NOISE = re.compile(r"section_(?:start|end):\d+:\S+\r|[\r\0]")


@dataclass
class Following:
    """Kept in memory to save calls. After a restart everything is reported again, and acts once."""

    path: str = ""
    notes: set[int] = field(default_factory=set)
    pipeline: tuple[int, str] | None = None
    busy: bool = False
    """A pipeline is under way, and its end will not move `updated_at`."""


class Follower:
    def __init__(self, host: Host, api: Api, directory: Directory, forge: MergeRequests) -> None:
        self._host, self._api, self._directory, self._forge = host, api, directory, forge

    async def catch_up(self, view: OpenDraftView, known: Following) -> None:
        if not known.path:
            draft = Draft(view.requirement, view.repo, view.branch, view.target, view.url)
            if not (listed := await self._forge.request_for(draft)):
                return
            known.path = path_of(listed)
        request = await self._api.get_if_there(known.path)
        if not request:
            # Deleted, unless the whole project is out of sight, in which case this raises.
            await self._api.get(known.path.partition("/merge_requests")[0])
        if not request or state_of(request) != "opened":
            state = state_of(request) if request else "closed"
            await self._host.submit(DraftChanged(requirement=view.requirement, repo=view.repo, state=state))
            return

        threads = await self._api.all(f"{known.path}/discussions")
        events = await self._comments(view, request["project_id"], threads, known.notes)
        pipeline = request.get("head_pipeline")
        reported = known.pipeline
        ended = pipeline and pipeline["status"] in ("success", "failed")
        if pipeline and ended and reported != (pipeline["id"], pipeline["status"]) and await self._is_newest(request):
            events.append(await self._ended(view, request["sha"], pipeline))
            reported = pipeline["id"], pipeline["status"]
        if request.get("has_conflicts") and request.get("detailed_merge_status") not in _UNSETTLED:
            commit, target = request["sha"], request["target_branch"]
            events.append(DraftConflicts(requirement=view.requirement, repo=view.repo, commit=commit, target=target))
        if events:
            await self._host.submit(*events)
        known.notes = {note["id"] for thread in threads for note in thread["notes"]}
        known.pipeline, known.busy = reported, bool(pipeline and pipeline["status"] in _UNDER_WAY)

    async def _comments(
        self, view: OpenDraftView, project: int, threads: list[Json], seen: set[int]
    ) -> list[DraftEvent]:
        events: list[DraftEvent] = []
        for thread in threads:
            if all(note["id"] in seen for note in thread["notes"]):
                continue
            earlier: list[tuple[Person, str]] = []
            for number, note in enumerate(thread["notes"]):
                if note["system"] or is_internal(note):
                    continue
                author = await self._directory.person(project, note["author"])
                if author.standing == "bot" or await self._directory.is_me(note["author"]):
                    continue
                position = note.get("position") or thread["notes"][0].get("position") or {}
                comment = DraftComment(
                    requirement=view.requirement,
                    repo=view.repo,
                    id=str(note["id"]),
                    discussion=thread["id"],
                    opens_discussion=number == 0,
                    author=author,
                    developer=await self._directory.level(project, note["author"]) >= DEVELOPER,
                    text=await self._directory.plain(note["body"]),
                    file=position.get("new_path") or position.get("old_path") or "",
                    line=position.get("new_line") or position.get("old_line"),
                    earlier=earlier,
                )
                earlier = [*earlier, (author, comment.text)]
                if note["id"] not in seen and not note.get("resolved"):
                    events.append(comment)
        return events

    async def _is_newest(self, request: Json) -> bool:
        """Just after a push the head pipeline is still the last one. A merged-results one runs on a merge commit."""
        pipeline = request["head_pipeline"]
        if pipeline["sha"] == request["sha"] or not pipeline["ref"].startswith("refs/merge-requests/"):
            return bool(pipeline["sha"] == request["sha"])
        commit = await self._api.get_if_there(f"/projects/{request['project_id']}/repository/commits/{pipeline['sha']}")
        return bool(commit and request["sha"] in commit["parent_ids"])

    async def _ended(self, view: OpenDraftView, commit: str, pipeline: Json) -> PipelineEnded:
        passed = pipeline["status"] == "success"
        return PipelineEnded(
            requirement=view.requirement,
            repo=view.repo,
            id=str(pipeline["id"]),
            commit=commit,
            passed=passed,
            url=pipeline["web_url"],
            jobs=[] if passed else await self._failed_jobs(pipeline),
        )

    async def _failed_jobs(self, pipeline: Json, level: int = 0) -> list[FailedJob]:
        if pipeline.get("yaml_errors"):
            return [FailedJob(".gitlab-ci.yml", pipeline["yaml_errors"])]
        project = f"/projects/{pipeline['project_id']}"
        path = f"{project}/pipelines/{pipeline['id']}"
        if jobs := await self._failed(f"{path}/jobs"):
            return [FailedJob(job["name"], await self._log_tail(project, job)) for job in jobs]
        found = []
        for trigger in await self._failed(f"{path}/bridges") if level < _MOST_LEVELS else []:
            child = trigger.get("downstream_pipeline")
            # Another project's logs are not for this repository's agents.
            is_own = child and child["project_id"] == pipeline["project_id"]
            inner = await self._failed_jobs(child, level + 1) if child and is_own else []
            found += inner or [FailedJob(trigger["name"], trigger.get("failure_reason") or "")]
        return found[:_MOST_JOBS]

    async def _failed(self, path: str) -> list[Json]:
        jobs = await self._api.all_if_there(path)
        return [job for job in jobs if job["status"] == "failed" and not job["allow_failure"]][:_MOST_JOBS]

    async def _log_tail(self, project: str, job: Json) -> str:
        log = b""
        with ignoring(403, 404):
            log = await self._api.download(f"{project}/jobs/{job['id']}/trace", OUTPUT_TAIL_BYTES, tail=True)
        return mask(_LOG_NOISE.sub("", without_codes(log.decode(errors="replace")))).strip() or job.get(
            "failure_reason", ""
        )
