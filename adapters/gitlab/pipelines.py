"""The pipeline of a merge request's newest commit: how it ended, its failed jobs' logs, and what it deployed."""

import re
from functools import partial

from adapters.gitlab.api import Api
from bot.model.drafts import FailedJob
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.support.forges.client import MOST_JOBS, ignoring, job_log
from bot.support.forges.records import MergeRequest, Pipeline
from bot.support.http import Json

_LOG_SECTION = re.compile(rb"section_(?:start|end):\d+:\S+\r")
_RUNNING = ("created", "waiting_for_resource", "preparing", "pending", "running", "scheduled")
_DEEPEST_CHILD_PIPELINE = 2


async def pipeline(api: Api, request: MergeRequest) -> Pipeline | None:
    if not (row := request.head_pipeline):
        return None
    passed = {"success": True, "failed": False}.get(row["status"])
    # A job that waits for a person or a timer gives the pipeline its status, whatever became of the others.
    if row["status"] in ("manual", "scheduled") and (
        await _failed(api, row, "jobs") or await _failed(api, row, "bridges")
    ):
        passed = False
    if passed is not None and not await _ran_on_newest_commit(api, request, row):
        return None
    return Pipeline(str(row["id"]), passed, row["web_url"], row["status"] in _RUNNING, partial(_failed_jobs, api, row))


async def preview(api: Api, request: MergeRequest) -> str:
    if not (pipeline := request.head_pipeline):
        return ""
    query: Json = {"status": "success", "order_by": "updated_at", "sort": "desc", "per_page": 20, "get_all": False}
    for row in await api.in_project(request.ref.project, lambda it: it.deployments.list(**query)):
        url = row.environment.get("external_url")
        # A merged-results pipeline deploys its own merge commit.
        if (
            url
            and row.sha in (request.commit, pipeline["sha"])
            and await _ran_on_newest_commit(api, request, row.attributes)
        ):
            return str(url)
    return ""


async def _ran_on_newest_commit(api: Api, request: MergeRequest, pipeline: Json) -> bool:
    """Just after a push the head pipeline is still the last one. A merged-results one runs on a merge commit."""
    if pipeline["sha"] != request.commit and pipeline["ref"].startswith("refs/merge-requests/"):
        with ignoring(404):
            commit = await api.get(request.ref.project, lambda it: it.commits.get(pipeline["sha"]))
            return request.commit in commit["parent_ids"]
    return bool(pipeline["sha"] == request.commit)


async def _failed_jobs(api: Api, pipeline: Json, depth: int = 0) -> list[FailedJob]:
    if pipeline.get("yaml_errors"):
        return [FailedJob(".gitlab-ci.yml", pipeline["yaml_errors"])]
    if jobs := await _failed(api, pipeline, "jobs"):
        return [FailedJob(job["name"], await _log_tail(api, pipeline["project_id"], job)) for job in jobs]
    found = []
    for trigger in await _failed(api, pipeline, "bridges") if depth < _DEEPEST_CHILD_PIPELINE else []:
        child = trigger.get("downstream_pipeline")
        # Another project's logs are not for this repository's agents.
        is_own = child and child["project_id"] == pipeline["project_id"]
        inner = await _failed_jobs(api, child, depth + 1) if child and is_own else []
        found += inner or [FailedJob(trigger["name"], trigger.get("failure_reason") or "")]
    return found[:MOST_JOBS]


async def _failed(api: Api, pipeline: Json, kind: str) -> list[Json]:
    """`kind` is `jobs`, or `bridges`: the jobs that start another pipeline."""
    jobs = []
    with ignoring(404):
        project, id = pipeline["project_id"], pipeline["id"]
        jobs = await api.all(project, lambda it: getattr(it.pipelines.get(id, lazy=True), kind))
    return [job for job in jobs if job["status"] == "failed" and not job["allow_failure"]][:MOST_JOBS]


async def _log_tail(api: Api, project: int, job: Json) -> str:
    log = b""
    with ignoring(403, 404):
        log = await api.download(f"/projects/{project}/jobs/{job['id']}/trace", OUTPUT_TAIL_BYTES, tail=True)
    return job_log(_LOG_SECTION.sub(b"", log)) or job.get("failure_reason", "")
